"""Second review: packs, agreement between reviewers, and adjudication."""
