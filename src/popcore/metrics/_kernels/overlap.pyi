from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from popcore.metrics._kernels.base import MetricKernel
from popcore.metrics._kernels.tokens import TokenBatch

class Smoothing(IntEnum):
    NONE = 0
    FLOOR = 1
    ADD_K = 2
    EXP = 3

MAX_ORDER: int

class BleuKernel(MetricKernel):
    def __init__(
        self,
        order_count: int,
        smoothing: Smoothing,
        smoothing_value: float,
        use_effective_order: tuple[bool, bool],
    ) -> None: ...
    def compute_factors(self, row: NDArray[np.float64]) -> tuple[list[float], float]: ...

class ChrfKernel(MetricKernel):
    def __init__(
        self, char_order: int, word_order: int, beta: float, eps_smoothing: bool
    ) -> None: ...

def compute_nist_weights(
    references: TokenBatch, pool_offsets: NDArray[np.int64]
) -> NDArray[np.float64]: ...

class NistKernel(MetricKernel):
    def __init__(
        self, references: TokenBatch | None = ..., weights: NDArray[np.float64] | None = ...
    ) -> None: ...
