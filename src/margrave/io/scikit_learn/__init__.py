"""Conversion from and to scikit-learn's own fitted SVMs."""
