"""Kernels that score a text one word at a time."""
