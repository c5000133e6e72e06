import numpy as np
from numpy.typing import NDArray

from popcore.core.common.hash_table import HashTable
from popcore.metrics._kernels.base import MetricKernel

class CosineKernel(MetricKernel):
    def __init__(
        self, key_table: HashTable, vectors: NDArray[np.int16], scales: NDArray[np.float32]
    ) -> None: ...
