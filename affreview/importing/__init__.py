"""Importing logs: reading files, matching them to what is stored, and removing an import."""
