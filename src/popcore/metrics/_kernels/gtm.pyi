from typing import Any

import numpy as np
from numpy.typing import NDArray

from popcore.metrics._kernels.alignment import AlignmentKernel

class SynonymTable:
    def __init__(self, tokens: NDArray[np.uint64], synset_ids: NDArray[Any]) -> None: ...

class GtmKernel(AlignmentKernel):
    def __init__(self, exponent: float, synonyms: SynonymTable | None) -> None: ...
