"""Kernel matrices, which compute their entries as a solver asks for them."""
