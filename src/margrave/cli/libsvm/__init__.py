"""The work of the commands that stand in for the tools of LIBSVM and LIBLINEAR."""
