from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from popcore.core.scoring.ngram_model import NgramModel

OOV_WORD_RATIO: int

def classify_separator(
    char_flags: Iterable[int],
    previous_char_flags: int,
    is_single_letter: bool,
    next_char_flags: int,
) -> int: ...
def get_class_symbols(classes: NDArray[Any]) -> NDArray[np.uint32]: ...
def mark_token_symbols(model: NgramModel, symbols: NDArray[np.uint32]) -> NDArray[np.bool_]: ...
def sum_ngram_statistics(
    model: NgramModel, ngrams: NDArray[np.uint32], weights: NDArray[np.uint64]
) -> NDArray[np.float64]: ...
def compute_arc_log_ratios(model: NgramModel, arcs: NDArray[np.uint64]) -> NDArray[np.float64]: ...
def get_spelling_log_prob(model: NgramModel, spelling: int, *, is_known: bool) -> float: ...
def get_symbol_key_ids(model: NgramModel, key_ids: NDArray[np.uint32]) -> NDArray[np.uint32]: ...
def compute_symbol_probabilities(
    model: NgramModel, symbols: NDArray[np.uint32]
) -> NDArray[np.float64]: ...
