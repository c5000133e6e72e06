from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from popcore.core.analysis.analyser import AnalyserKernel
from popcore.core.scoring.count_model import CountModel
from popcore.core.scoring.feature_set import FeatureSet

@dataclass
class Word:
    text: str
    start: int
    end: int
    head: int | None
    key: str | None = None
    governor: int | None = None
    count: int = 0
    df: int = 0
    pair_count: int = 0
    probability: float | None = None
    share: float = 0.0
    log_probability: float | None = None
    fluency_share: float | None = None

@final
class ExplanationWorkspace: ...

@final
class Explainer:
    def __init__(
        self,
        *,
        model: CountModel,
        count_classes: NDArray[np.uint64],
        pair_counts: NDArray[np.uint64],
        features: FeatureSet,
        feature_names: tuple[str, ...],
        word_features: FeatureSet | None,
        alpha: float,
        beta: float,
        explanation_type: type,
        report_counts: Callable[[int, int, int], None],
    ) -> None: ...
    def explain_text(self, kernel: AnalyserKernel, text: str) -> Any: ...
    def explain_analysis(
        self, text: str, analysed: Any, spans: list[tuple[int, int]], keys: list[str]
    ) -> Any: ...
