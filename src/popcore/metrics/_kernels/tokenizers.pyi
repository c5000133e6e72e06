from collections.abc import Sequence
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from popcore.metrics._kernels.tokens import MetricTokenizer

class TokenizerMode(IntEnum):
    SPACES = 0
    MTEVAL = 1
    CHARACTERS = 2
    ALL_CHARACTERS = 3
    CHRF_WORDS = 4
    CHINESE = 5
    INTERNATIONAL = 6
    STRIPPED_CHARACTERS = 7

class CaseFolding(IntEnum):
    KEEP_CASE = 0
    LOWER_ASCII = 1
    LOWER = 2

def load_categories() -> None: ...
def normalize_nfc(text: str) -> str: ...
def normalize_nfc_batch(texts: list[str]) -> list[str]: ...
def detect_script(texts: tuple[str, ...]) -> tuple[str | None, bool]: ...
def get_visible_lengths(texts: list[str]) -> NDArray[np.float64]: ...

class RuleTokenizer(MetricTokenizer):
    def __init__(self, modes: Sequence[TokenizerMode], case_folding: CaseFolding = ...) -> None: ...
    def normalize_text(self, text: str) -> str: ...
    def split(self, text: str) -> list[str]: ...
