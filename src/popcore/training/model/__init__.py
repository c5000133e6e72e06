"""Counting, merging and freezing a model."""
