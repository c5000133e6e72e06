from typing import Any

import numpy as np
from numpy.typing import NDArray

from popcore.core.common.hash_table import HashTable

def quantize_probabilities(probabilities: NDArray[np.float64]) -> NDArray[Any]: ...
def dequantize_probabilities(codes: NDArray[np.uint16]) -> NDArray[np.float64]: ...
def hash_trigrams(
    contexts: NDArray[np.uint64], symbols: NDArray[np.uint32]
) -> NDArray[np.uint64]: ...

class NgramModel:
    def __init__(
        self,
        *,
        tables: tuple[HashTable, ...],
        arcs: HashTable,
        symbol_rows: NDArray[np.uint16],
        class_rows: NDArray[np.float32],
        initial_backoffs: NDArray[np.float32],
        max_key_id: int,
        separate_suffixes: bool,
        unknown_key_probability: float,
        spelling_entropy: float,
        unattested_cost: float,
        unseen_class_arc_ratio: float = 0,
        user: NgramModel | None = None,
        key_shares: NDArray[np.uint16] | None = None,
        user_weight: float = 0,
        key_weight: float = 0,
    ) -> None: ...
