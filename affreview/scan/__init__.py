"""From what the screener read to scores, flags and reasons."""
