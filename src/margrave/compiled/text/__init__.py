"""Loops that read and write text."""
