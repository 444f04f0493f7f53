"""Estimators whose model is a hyperplane over the columns."""
