"""Everything that can be exported, and the reports that draw on several features."""
