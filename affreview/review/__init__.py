"""Working through the queue: today's batch, the sample, verdicts and findings."""
