from typing import Any

import numpy as np
from numpy.typing import NDArray

from popcore.core.analysis.analyser import AnalyserKernel

WORD_DTYPE: np.dtype[np.void]
EXAMPLE_DTYPE: np.dtype[np.void]

def analyse_texts(
    kernel: AnalyserKernel, texts: tuple[str, ...], first_index: int = ..., for_scoring: bool = ...
) -> tuple[NDArray[Any], NDArray[np.int32], NDArray[np.int64], str, NDArray[np.int64], int]: ...
def scan_text(
    kernel: AnalyserKernel, text: str
) -> tuple[str, list[tuple[int, int, int]], list[int]]: ...
def parse_words(
    kernel: AnalyserKernel, words: NDArray[Any]
) -> tuple[NDArray[Any], NDArray[np.int32]]: ...
def collect_examples(kernel: AnalyserKernel, texts: tuple[str, ...]) -> NDArray[Any]: ...
def filter_content_words(
    key_hashes: NDArray[np.uint64], heads: NDArray[np.int32]
) -> tuple[NDArray[np.uint64], NDArray[np.int32], NDArray[np.uint32]]: ...
