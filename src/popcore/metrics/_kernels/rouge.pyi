from enum import IntEnum
from typing import final

from popcore.metrics._kernels.base import MetricKernel
from popcore.metrics._kernels.tokens import MetricTokenizer

class Measure(IntEnum):
    PRECISION = 0
    RECALL = 1
    F_MEASURE = 2

def extract_words(text: str, splits_unspaced: bool = ...) -> str: ...

class RougeTokenizer(MetricTokenizer): ...

@final
class LcsMatcher: ...

@final
class RougeKernel(MetricKernel):
    def __init__(self, ngram_length: int, measure: Measure) -> None: ...
