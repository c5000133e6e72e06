import numpy as np
from numpy.typing import NDArray

LANES: int

def compute_rank_correlations(
    weights: NDArray[np.uint8],
    item_indices: NDArray[np.int32],
    x: NDArray[np.int32],
    y: NDArray[np.int32],
) -> NDArray[np.float64]: ...
