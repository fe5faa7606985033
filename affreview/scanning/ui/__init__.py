"""Scanning and the judge in the window."""
