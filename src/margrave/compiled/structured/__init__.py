"""Decoders and solver loops for structured outputs."""
