"""Putting right what an earlier version stored wrongly, and keeping the review work on it."""
