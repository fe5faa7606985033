"""Masking, erasure, backups and the trail."""
