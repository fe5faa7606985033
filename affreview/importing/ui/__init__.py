"""Importing in the window."""
