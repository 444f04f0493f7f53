"""The Nyström approximation of a kernel matrix, and the choice of its landmarks."""
