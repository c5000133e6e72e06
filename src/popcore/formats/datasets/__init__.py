"""Streaming readers of data sets, and writers that copy their records with added columns."""
