"""Margrave's own model file, as docs/format.md describes it."""
