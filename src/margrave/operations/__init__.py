"""Things to do with a fitted model."""
