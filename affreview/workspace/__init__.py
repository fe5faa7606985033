"""The DuckDB file, with a module for each kind of record it holds."""
