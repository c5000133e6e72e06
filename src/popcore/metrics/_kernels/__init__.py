"""Compiled tokenizers and metric kernels."""
