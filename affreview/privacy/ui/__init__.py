"""Masking, erasure, backups and the trail in the window."""
