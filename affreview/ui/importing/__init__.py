"""Importing in the window: the questions before, the summary after, and the list of imports."""
