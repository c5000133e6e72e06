"""Kernels that turn analysed texts into feature values."""
