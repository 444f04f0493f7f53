"""scikit-learn's interface: parameters, input checks and warnings."""
