"""This module has a C interface only."""
