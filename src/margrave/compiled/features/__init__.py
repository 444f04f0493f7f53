"""Loops that compute features of images, series and columns."""
