"""Readers for input file formats: text, tables, treebanks, corpora and n-best lists."""
