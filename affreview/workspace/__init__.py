"""The DuckDB file: opening it, its events and current state, and the tables that features share."""
