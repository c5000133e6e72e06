from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

MAX_MAGNITUDE: float

_Floats: TypeAlias = NDArray[np.float64]
_Indices: TypeAlias = NDArray[np.int64]

class SegmentedArray:
    offsets: _Indices
    starts: _Indices
    sizes: _Indices
    def __init__(self, offsets: _Indices) -> None: ...
    def broadcast(self, values: NDArray[Any]) -> NDArray[Any]: ...
    def argmax(self, values: _Floats) -> _Indices: ...
    def argsort_descending(self, values: _Floats) -> _Indices: ...

def concatenate_lists(
    lists: tuple[Any, ...], score_lists: tuple[Any, ...] | None
) -> tuple[list[str], _Indices, _Floats | None] | None: ...
