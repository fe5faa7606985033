"""The judge in the window: choosing one, setting it to read, and asking it about a turn."""
