"""The interface that `Scorer` and `Contrast` share."""

from collections.abc import Iterable
from typing import Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

StateT = TypeVar("StateT")


class SupportsIncrementalScoring(Protocol[StateT]):
    """Scores a text one word or subword at a time. `Scorer` documents each method."""

    def start(self, feature: str = ..., additive: bool = ...) -> StateT: ...

    def advance(self, state: StateT, word: str) -> tuple[float, StateT]: ...

    def advance_many(self, state: StateT, words: Iterable[str]) -> NDArray[np.float64]: ...

    def advance_beam(
        self, states: Iterable[StateT], words: Iterable[str] | Iterable[Iterable[str]]
    ) -> NDArray[np.float64]: ...

    def advance_piece(self, state: StateT, piece: str | bytes) -> tuple[float, StateT]: ...

    def advance_pieces(
        self, state: StateT, pieces: Iterable[str | bytes]
    ) -> NDArray[np.float64]: ...

    def finish(self, state: StateT) -> float: ...
