"""Hashing, hash tables and memory, shared by all kernels."""
