"""Kernels that turn text into words, keys and heads."""
