"""Statistics from the review: rates, curves, comparisons, and the accuracy of the models."""
