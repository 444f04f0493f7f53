"""Inner loops. This is the only layer that imports Numba."""
