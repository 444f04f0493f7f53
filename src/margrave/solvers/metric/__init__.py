"""Learning a metric for the exponential kernel."""
