from collections.abc import Callable, Hashable
from typing import TypeAlias, final

import numpy as np
from numpy.typing import NDArray

from popcore.core.analysis.analyser import AnalyserKernel
from popcore.core.scoring.count_model import CountModel
from popcore.core.scoring.feature_set import FeatureSet

_Key: TypeAlias = tuple[str, str, bool]

class FeatureScorer:
    @property
    def key(self) -> _Key: ...
    def __init__(
        self,
        kernel: AnalyserKernel,
        model: CountModel,
        features: FeatureSet,
        key: _Key,
        *,
        additive: bool,
        head_final: bool,
        word_mean: float,
        arc_mean: float,
        typical_log_f: float,
        plain_punctuation: str,
    ) -> None: ...

@final
class State:
    @property
    def _key(self) -> _Key: ...
    @property
    def _partial_word(self) -> bytes: ...
    @property
    def score(self) -> float: ...
    @property
    def context(self) -> Hashable: ...
    def __copy__(self) -> State: ...
    def __deepcopy__(self, memo: object) -> State: ...

def restore_state(
    key: _Key, partial_word: bytes, partial_word_score: float, data: bytes
) -> State: ...
def check_state(state: object) -> State: ...

@final
class IncrementalEngine:
    def __init__(self, create_scorer: Callable[[_Key], FeatureScorer]) -> None: ...
    def clear_token_caches(self) -> None: ...
    def get_scorer(self, key: _Key) -> FeatureScorer: ...
    def start(self, key: _Key) -> State: ...
    def with_partial_word(
        self, state: State, partial_word: bytes, provisional_score: float
    ) -> State: ...
    def advance(self, state: State, word: str) -> tuple[float, State]: ...
    def finish(self, state: State) -> float: ...
    def score_continuations(
        self, states: tuple[State, ...], words: tuple[str, ...], width: int, is_shared: bool
    ) -> NDArray[np.float64]: ...
