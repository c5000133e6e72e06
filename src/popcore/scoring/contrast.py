"""The difference between a text's scores under two models."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from popcore.core.incremental.engine import State
from popcore.errors import ModelError
from popcore.scoring.batch import to_tuple
from popcore.scoring.protocol import SupportsIncrementalScoring
from popcore.scoring.scorer import Scorer, get_pipeline, to_scorer
from popcore.storage.container import StrPath

StatePair: TypeAlias = tuple[State, State]


def check_comparable(scorers: Iterable[Scorer]) -> None:
    """Raise `ModelError` unless one analyser counted all the models."""
    if len(names := sorted({get_pipeline(scorer).input.source.name for scorer in scorers})) > 1:
        raise ModelError(f"models must share an analyser to be compared, not {' and '.join(names)}")


class Contrast(SupportsIncrementalScoring[StatePair]):
    """A feature under model `a` minus the same feature under model `b`.

    It has a scorer's incremental interface. Its state is a pair of `State`s.

    Args:
        a: The model whose style scores high: a name, a path or a `Scorer`.
        b: The model whose style scores low.
        feature: The feature to compare. The default gives a log-likelihood ratio. For
            "perplexity", where lower is better, the style of `a` scores low.

    Raises:
        ModelError: Different analysers counted the models, or one cannot compute `feature`.

    >>> Contrast("en", "en").score("a powerful computer")
    0.0
    """

    def __init__(self, a: StrPath | Scorer, b: StrPath | Scorer, feature: str = "order") -> None:
        self.a, self.b, self.feature = to_scorer(a), to_scorer(b), feature
        check_comparable((self.a, self.b))
        self.score_batch(())  # Validates `feature`.

    @property
    def signature(self) -> str:
        """The feature and the two models, without popcore's version."""
        a, b = self.a.signature.without_version, self.b.signature.without_version
        return f"{self.feature}({a}) - {self.feature}({b})"

    def score(self, text: str, feature: str | None = None) -> float:
        """Score one text.

        Args:
            text: A raw text.
            feature: The feature to compare. The default is this contrast's.

        Returns:
            The difference of its two scores.
        """
        return float(self.score_batch([text], feature=feature)[0])

    def score_batch(
        self, texts: Iterable[str], threads: int | None = 1, *, feature: str | None = None
    ) -> NDArray[np.float64]:
        """Score many texts.

        Args:
            texts: An iterable of raw texts.
            threads: The number of threads; `None` for all cores.
            feature: The feature to compare. The default is this contrast's.

        Returns:
            The difference of each text's two scores.
        """
        if not hasattr(texts, "__getitem__"):  # Both scorers read it, which a stream cannot serve.
            texts = tuple(texts)
        feature = self.feature if feature is None else feature
        a = self.a.score_batch(texts, threads, feature=feature)
        return a - self.b.score_batch(texts, threads, feature=feature)

    def start(self, feature: str | None = None, additive: bool = False) -> StatePair:
        """Start scoring a text incrementally.

        Args:
            feature: The feature to compare. The default is this contrast's.
            additive: As for `Scorer.start`.

        Returns:
            The state of an empty text.
        """
        feature = feature or self.feature
        return self.a.start(feature, additive), self.b.start(feature, additive)

    def advance(self, state: StatePair, word: str) -> tuple[float, StatePair]:
        """Append one word to a text.

        Args:
            state: A state from `start` or `advance`.
            word: The text between two spaces.

        Returns:
            The change of the score, and the new state.
        """
        return _subtract_steps(self.a.advance(state[0], word), self.b.advance(state[1], word))

    def advance_piece(self, state: StatePair, piece: str | bytes) -> tuple[float, StatePair]:
        """Append one subword to a text.

        Args:
            state: A state from `start`, `advance` or `advance_piece`.
            piece: A subword, as for `Scorer.advance_piece`.

        Returns:
            The change of the score, and the new state.
        """
        return _subtract_steps(
            self.a.advance_piece(state[0], piece), self.b.advance_piece(state[1], piece)
        )

    def advance_many(self, state: StatePair, words: Iterable[str]) -> NDArray[np.float64]:
        """Score several continuations of one state.

        Args:
            state: A state from `start` or `advance`.
            words: The candidates for the next word.

        Returns:
            The delta of each word.
        """
        words = to_tuple(words, "words")
        return self.a.advance_many(state[0], words) - self.b.advance_many(state[1], words)

    def advance_pieces(
        self, state: StatePair, pieces: Iterable[str | bytes]
    ) -> NDArray[np.float64]:
        """Score several subword continuations of one state.

        Args:
            state: A state from `start`, `advance` or `advance_piece`.
            pieces: The candidates for the next subword.

        Returns:
            The delta of each piece.
        """
        pieces = to_tuple(pieces, "pieces")
        return self.a.advance_pieces(state[0], pieces) - self.b.advance_pieces(state[1], pieces)

    def advance_beam(
        self, states: Iterable[StatePair], words: Iterable[Any]
    ) -> NDArray[np.float64]:
        """Score several continuations of several states.

        Args:
            states: States of one feature.
            words: One list of candidates for all states, or an equally long row for each state.

        Returns:
            A row of deltas for each state.
        """
        beam, rows = list(states), to_tuple(words, "words")
        if rows and not isinstance(rows[0], str):  # Both models read each row.
            rows = tuple(to_tuple(row, "a row of words") for row in rows)
        a = self.a.advance_beam([state[0] for state in beam], rows)
        return a - self.b.advance_beam([state[1] for state in beam], rows)

    def finish(self, state: StatePair) -> float:
        """End a text.

        Args:
            state: The state after its last word or subword.

        Returns:
            The closing delta.
        """
        return self.a.finish(state[0]) - self.b.finish(state[1])


def _subtract_steps(a: tuple[float, State], b: tuple[float, State]) -> tuple[float, StatePair]:
    return a[0] - b[0], (a[1], b[1])
