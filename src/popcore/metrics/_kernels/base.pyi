from collections.abc import Callable
from typing import final

import numpy as np
from numpy.typing import NDArray

from popcore.metrics._kernels.tokens import TokenBatch

class MetricKernel:
    width: int
    def score_rows(self, rows: NDArray[np.float64], is_sentence: bool) -> NDArray[np.float64]: ...
    def evaluate_groups(
        self,
        hypotheses: TokenBatch,
        references: TokenBatch,
        reference_offsets: NDArray[np.int64],
        hypothesis_offsets: NDArray[np.int64],
        set_offsets: NDArray[np.int64],
        return_statistics: bool,
    ) -> NDArray[np.float64]: ...

@final
class SentenceEvaluator:
    def __init__(
        self,
        tokenizer: Callable[[tuple[str, ...], int], TokenBatch],
        kernel: MetricKernel | Callable[[TokenBatch], MetricKernel],
    ) -> None: ...
    def evaluate(self, hypothesis: str, references: tuple[str, ...]) -> float | None: ...
