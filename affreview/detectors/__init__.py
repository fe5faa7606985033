"""Detectors: flags that the team defines with phrases, examples and a question."""
