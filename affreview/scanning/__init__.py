"""Scanning turns with the screener and a judge, to give scores, flags and reasons."""
