"""Hiding personal details. It lowers exposure, and does not make text de-identified."""
