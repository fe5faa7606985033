"""Exchange vectors: a small language model's reading of a reply in its context."""
