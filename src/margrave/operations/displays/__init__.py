"""The report's plots as scikit-learn-style displays."""
