"""The two ways that solvers see data: `Gram` for kernel models and `Design` for linear ones."""
