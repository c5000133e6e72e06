import numpy as np
from numpy.typing import NDArray

from popcore.metrics._kernels.tokens import TokenBatch

def count_pooled_matches(
    tokens: TokenBatch, layer: int, order_count: int, weights: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
