"""The window's editor of detectors."""
