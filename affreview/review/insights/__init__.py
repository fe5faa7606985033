"""What the review adds up to: rates, curves, comparisons, and trust in the models."""
