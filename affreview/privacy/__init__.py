"""Masking, as pure functions. It lowers exposure, and does not make text de-identified."""
