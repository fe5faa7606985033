"""Repairs data that an earlier version stored wrongly, and keeps the review work on it."""
