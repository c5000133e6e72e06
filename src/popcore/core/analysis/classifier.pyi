from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

USES_AVX2: bool

class LinearClassifier:
    @property
    def masks(self) -> NDArray[np.uint64]: ...
    @property
    def rows(self) -> NDArray[np.uint32]: ...
    def __init__(self, masks: NDArray[np.uint64], rows: NDArray[np.uint32]) -> None: ...
    @staticmethod
    def create_zeroed(
        templates: Iterable[str], fields: Mapping[str, int], bits: int
    ) -> LinearClassifier: ...
