from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import IntEnum
from typing import TypeAlias, final

import numpy as np
from numpy.typing import NDArray

from popcore.core.scoring.batch_scorer import BatchScorer
from popcore.core.scoring.feature_set import FeatureSet

_Floats: TypeAlias = NDArray[np.float64]

class Quantity(IntEnum):
    ROW = 0
    DECODER_SCORE = 1
    SCORE_GAP = 2
    RANK = 3
    RANK_WITHOUT_SCORES = 4
    IS_PLACEHOLDER = 5
    GIBBERISH = 6
    REPETITION = 7
    LENGTH = 8
    LENGTH_GAP = 9
    SENTENCE_GAP = 10
    UNFINISHED = 11
    MISSING_CHARACTERS = 12
    EXTRA_CHARACTERS = 13
    WORD_COUNT_GAP = 14

class Scaling(IntEnum):
    RAW = 0
    STANDARDIZED = 1
    TIMES_MEAN_LENGTH = 2

@final
class RankingWorkspace: ...

@final
class RankingKernel:
    def __init__(
        self,
        terms: Iterable[tuple[Quantity, int, float, Scaling]],
        constants: Mapping[str, object],
        terminators: str,
        normalize_texts: Callable[[list[str]], tuple[list[str], _Floats]],
        scorer: BatchScorer | None,
        features: FeatureSet | None,
    ) -> None: ...
    def compute_totals(
        self,
        texts: Sequence[str],
        bounds: NDArray[np.int64],
        scores: _Floats | None,
        external_rows: _Floats | None,
        term_values: _Floats | None = ...,
    ) -> _Floats: ...
    def select_best(self, texts: object, scores: object) -> str | None: ...
