"""Finding turns by meaning, grouping them into themes, and tagging a whole group."""
