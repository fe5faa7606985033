"""Building the desktop bundle, and checking it."""
