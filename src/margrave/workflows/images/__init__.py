"""From pictures to a tuned classifier."""
