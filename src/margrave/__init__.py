"""Fast support vector machines with a certificate of optimality."""
