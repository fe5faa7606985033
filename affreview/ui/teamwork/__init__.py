"""Second review."""
