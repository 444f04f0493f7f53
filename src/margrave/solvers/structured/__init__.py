"""The solver of structured SVMs."""
