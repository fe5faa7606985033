"""Second review in the window."""
