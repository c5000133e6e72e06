from typing import Any

import numpy as np
from numpy.typing import NDArray

from popcore.metrics._kernels.base import Measure

class Edits(Measure):
    def __init__(self, accuracy: bool, own: bool) -> None: ...

class Thesaurus:
    def __init__(self, tokens: NDArray[np.uint64], senses: NDArray[Any]) -> None: ...

class Matching(Measure):
    def __init__(self, exponent: float, thesaurus: Thesaurus | None) -> None: ...
