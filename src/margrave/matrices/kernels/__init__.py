"""The kernel functions."""
