"""What the review adds up to: rates, charts, comparisons, problems and trust in the models."""
