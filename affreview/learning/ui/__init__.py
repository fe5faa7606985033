"""Learning from verdicts while the window is in use."""
