"""Vector registers as a Numba type."""
