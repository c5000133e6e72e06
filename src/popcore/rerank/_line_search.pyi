import numpy as np
from numpy.typing import NDArray

from popcore.metrics._kernels.base import MetricKernel

def find_best_step(
    measure: MetricKernel,
    statistics: NDArray[np.float64],
    offsets: NDArray[np.int64],
    intercepts: NDArray[np.float64],
    slopes: NDArray[np.float64],
) -> tuple[float, float]: ...
