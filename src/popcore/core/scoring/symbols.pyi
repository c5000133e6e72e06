from typing import Any

import numpy as np
from numpy.typing import NDArray

LAYOUT: dict[str, int]

def pack_suffix_hashes(hashes: NDArray[np.uint64]) -> NDArray[np.uint16]: ...
def get_morph_features(words: NDArray[Any]) -> NDArray[np.uint32]: ...
def get_symbol_classes(symbols: NDArray[np.uint32]) -> NDArray[np.uint32]: ...
def get_class_arcs(arcs: NDArray[np.uint64]) -> NDArray[np.uint64]: ...
def compute_symbols(
    morph_features: NDArray[np.uint32],
    heads: NDArray[np.int32],
    key_ids: NDArray[np.uint32],
    separate_suffixes: bool,
) -> tuple[NDArray[np.uint32], NDArray[np.uint64], NDArray[np.uint64], NDArray[np.uint32]]: ...
