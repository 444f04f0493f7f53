"""Design matrices, through which the linear solvers see the rows."""
