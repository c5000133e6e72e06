"""The implementation of a scorer's calls for decoders. `Scorer` documents them."""

import math
from collections.abc import Iterable
from functools import cached_property, partial
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from popcore.analysers.compiled import CompiledAnalyser
from popcore.core.incremental.engine import FeatureScorer, IncrementalEngine, State, check_state
from popcore.core.scoring.feature_set import Aggregation, Statistic
from popcore.errors import ModelError
from popcore.languages.characters import PLAIN_PUNCTUATION
from popcore.scoring.batch import to_tuple
from popcore.scoring.features import FeatureWeights, compile_features, get_feature
from popcore.scoring.model import Model
from popcore.scoring.subwords import PrefixCompleter, SubwordScorer

_MIN_F = 0.1  # What DLM substitutes for f = 0.


def _create_feature_scorer(
    model: Model,
    analyser: CompiledAnalyser | None,
    signature: str,
    weights: FeatureWeights,
    key: tuple[str, str, bool],
) -> FeatureScorer:
    state_signature, name, additive = key
    if state_signature != signature:
        raise ModelError(f"this state belongs to {state_signature}, not to {signature}")
    feature, means = get_feature(name), model.corpus.means
    if feature.is_perplexity:
        raise ValueError(
            f"the feature {name!r} has no incremental form: use 'order', "
            "the log probability from which it is computed"
        )
    if analyser is None:
        raise ModelError(
            "incremental scoring needs a compiled analyser: load the model with "
            "analyser='compiled', or with a file from `popcore learn`"
        )
    coefficients = feature.get_coefficients(weights)
    word_mean = coefficients.get(Statistic.CMC, 0) * means.cmc
    word_mean += coefficients.get(Statistic.CMC_DF, 0) * means.cmc_df
    if feature.aggregation == Aggregation.MEAN_PER_TOKEN and model.ngram_metadata:
        word_mean = model.ngram_metadata.fluency_mean
    return FeatureScorer(
        analyser.kernel,
        model.kernel,
        compile_features([feature], weights),
        key,
        additive=additive,
        head_final=model.language.head_final,
        word_mean=word_mean,
        arc_mean=coefficients.get(Statistic.DLM, 0) * means.dlm,
        typical_log_f=math.log(max(means.cmc_df, _MIN_F)),
        plain_punctuation=PLAIN_PUNCTUATION,
    )


class IncrementalScorer:
    """Scores a text one word or subword at a time."""

    def __init__(
        self,
        model: Model,
        analyser: CompiledAnalyser | None,
        signature: str,
        weights: FeatureWeights,
    ) -> None:
        self._model, self._analyser, self._signature = model, analyser, str(signature)
        self.engine = IncrementalEngine(
            partial(_create_feature_scorer, model, analyser, self._signature, weights)
        )

    def start(self, feature: str, additive: bool) -> State:
        return self.engine.start((self._signature, feature, bool(additive)))

    def advance_beam(
        self, states: Iterable[State], words: Iterable[str] | Iterable[Iterable[str]]
    ) -> NDArray[np.float64]:
        beam, rows = tuple(states), to_tuple(words, "words")
        if not rows or isinstance(rows[0], str):
            return self.engine.score_continuations(beam, rows, len(rows), True)
        rows = tuple(to_tuple(row, "a row of words") for row in rows)
        if len(rows) != len(beam):
            raise ValueError(f"words must have a row for each state: {len(beam)}, got {len(rows)}")
        if len(widths := set(map(len, rows))) != 1:
            raise ValueError(f"the rows of words must be of one length, got {sorted(widths)}")
        return self.engine.score_continuations(
            beam, tuple(chain.from_iterable(rows)), len(rows[0]), False
        )

    @cached_property
    def _subword_scorer(self) -> SubwordScorer:
        assert self._analyser, "a valid state implies a compiled analyser"
        return SubwordScorer(self.engine, PrefixCompleter(self._model, self._analyser))

    def _validate_state(self, state: State) -> None:
        self.engine.get_scorer(check_state(state)._key)

    def advance_piece(self, state: State, piece: str | bytes) -> tuple[float, State]:
        self._validate_state(state)
        return self._subword_scorer.advance(state, piece)

    def advance_pieces(self, state: State, pieces: Iterable[str | bytes]) -> NDArray[np.float64]:
        self._validate_state(state)
        return self._subword_scorer.score_pieces(state, to_tuple(pieces, "pieces"))

    def create_capsule(self, words: Iterable[str], feature: str, additive: bool) -> object:
        from popcore.core.incremental.capi import create_capsule

        scorer = self.engine.get_scorer((self._signature, feature, bool(additive)))
        return create_capsule(scorer, to_tuple(words, "words"))
