"""From raw data to a tuned model in one call."""
