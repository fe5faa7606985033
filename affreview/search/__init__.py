"""Finding turns by meaning, and grouping them into themes."""
