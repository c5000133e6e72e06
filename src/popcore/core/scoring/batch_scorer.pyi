from collections.abc import Callable
from typing import final

import numpy as np
from numpy.typing import NDArray

from popcore.core.analysis.analyser import AnalyserKernel
from popcore.core.scoring.count_model import CountModel
from popcore.core.scoring.feature_set import FeatureSet
from popcore.core.scoring.token_table import TokenTable

@final
class BatchWorkspace:
    @property
    def table(self) -> TokenTable: ...

@final
class BatchScorer:
    def __init__(
        self,
        kernel: AnalyserKernel,
        model: CountModel,
        report_counts: Callable[[int, int, int], None],
    ) -> None: ...
    def clear_token_tables(self) -> None: ...
    def score_utf8(
        self,
        data: bytes | memoryview | NDArray[np.uint8],
        starts: NDArray[np.int64],
        ends: NDArray[np.int64],
        features: FeatureSet,
        first_index: int = ...,
    ) -> NDArray[np.float64]: ...
    def score_text(self, text: str, features: FeatureSet) -> float: ...
    def score_texts(
        self, texts: tuple[str, ...], features: FeatureSet, first_index: int = ...
    ) -> NDArray[np.float64]: ...
