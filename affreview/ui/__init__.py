"""The window: the only package with widgets. It holds no SQL and no rules."""
