"""What reviewers do: the queue, verdicts, findings and the codebook."""
