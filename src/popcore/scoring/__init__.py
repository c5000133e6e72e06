"""The public scorer, and the calls that are built on it."""
