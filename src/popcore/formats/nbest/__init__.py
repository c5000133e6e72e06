"""Readers of n-best lists: the candidates that a decoder outputs for each source segment."""

from popcore.formats.nbest.base import NBestBatch
from popcore.formats.nbest.reader import FORMATS, NBestReader

__all__ = ["FORMATS", "NBestBatch", "NBestReader"]
