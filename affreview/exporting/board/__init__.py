"""Documents for a safety board. They hold counts, and no word or id from the logs."""
