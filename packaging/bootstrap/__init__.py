"""Set-up from a bare Python. Nothing here may import anything but the standard library."""
