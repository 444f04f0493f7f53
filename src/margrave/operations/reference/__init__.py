"""The mathematics of each model stated a second time, in plain float64 and apart from the fast path."""
