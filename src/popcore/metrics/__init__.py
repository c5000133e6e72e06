"""Metrics that compare generated text with references (Stent et al. 2005).

>>> from popcore.metrics import BLEU
>>> round(BLEU().sentence("a x c", "a b c"), 4)
34.6681
"""

from popcore.metrics.alignment import CER, SSA, WER
from popcore.metrics.base import Metric, References
from popcore.metrics.chunks import ChunkSSA
from popcore.metrics.edits import Alignment, CorpusAlignment, Edit
from popcore.metrics.gtm import GTM
from popcore.metrics.lsa import LSA
from popcore.metrics.meteor import METEOR
from popcore.metrics.overlap import BLEU, NIST, BLEUDetails, ChrF
from popcore.metrics.registry import NAMES, get_metric
from popcore.metrics.rouge import ROUGE
from popcore.metrics.significance import Comparison, compare
from popcore.metrics.ter import TER

__all__ = [
    "BLEU",
    "CER",
    "GTM",
    "LSA",
    "METEOR",
    "NAMES",
    "NIST",
    "ROUGE",
    "SSA",
    "TER",
    "WER",
    "Alignment",
    "BLEUDetails",
    "ChrF",
    "ChunkSSA",
    "Comparison",
    "CorpusAlignment",
    "Edit",
    "Metric",
    "References",
    "compare",
    "get_metric",
]
