"""Correcting conversations that an earlier version, or another mapping, read or merged wrongly."""
