from collections.abc import Callable
from typing import Self, final

import numpy as np
from numpy.typing import NDArray

from popcore.core.incremental.engine import FeatureScorer

def select_top_k(logits: NDArray[np.float32], k: int) -> NDArray[np.int64]: ...

@final
class BatchScorer:
    def __new__(
        cls,
        scorer: FeatureScorer,
        complete_prefixes: Callable[[list[bytes]], list[str]],
        token_bytes: list[bytes],
        eos_ids: frozenset[int],
    ) -> Self: ...
    @property
    def cache_size(self) -> int: ...
    def clear_cache(self) -> None: ...
    def score_tokens(
        self, token_ids: NDArray[np.int64], candidate_ids: NDArray[np.int64]
    ) -> tuple[NDArray[np.float64], NDArray[np.bool_]]: ...
