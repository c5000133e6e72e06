"""Weighted sums of features, compiled for the kernel that evaluates them."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np

from popcore.formats.detokenise import join_clitics, unescape_moses
from popcore.formats.nbest import NBestBatch
from popcore.formats.nbest.base import SCORE
from popcore.languages.characters import RERANK_SENTENCE_TERMINATORS
from popcore.metrics._kernels.tokenizers import get_visible_lengths, normalize_nfc_batch
from popcore.metrics.base import Floats
from popcore.rerank import defaults
from popcore.rerank._kernel import Quantity, RankingKernel, Scaling
from popcore.rerank.features import RerankFeatureSet
from popcore.scoring import features as scoring

DECODER_TOTAL = "decoder_total"
"""The name of the term whose values the caller of `TermSum.evaluate_batch` supplies."""

_QUANTITIES = {quantity.name.lower(): quantity for quantity in Quantity}
_BUILTIN_TERM_NAMES = {SCORE: "score_gap", "rank": "rank_without_scores"}


class Term(NamedTuple):
    """A weighted value. `name` is a feature, `DECODER_TOTAL` or a lower-case `Quantity`."""

    name: str
    weight: float = 0
    scaling: Scaling = Scaling.RAW


class Evaluation(NamedTuple):
    """The candidates' totals, -inf for an ineligible one, and their reported features."""

    totals: Floats
    features: dict[str, Floats]


def create_builtin_terms(weights: Mapping[str, float]) -> list[Term]:
    """Return the terms of the built-in formula, in the order that the length terms require."""
    raw_names = (*defaults.PRIOR_TERMS, *defaults.LENGTH_TERMS)
    terms = [
        Term(_BUILTIN_TERM_NAMES.get(name, name), weights[name])
        for name in raw_names
        if name in weights
    ]
    for name, weight in weights.items():
        if name not in raw_names:
            is_raw = name in defaults.UNSTANDARDIZED_FEATURES
            terms.append(Term(name, weight, Scaling.RAW if is_raw else Scaling.STANDARDIZED))
    return terms


def create_tunable_term(name: str, weight: float = 0) -> Term:
    """Return the term that a tuned weight applies to.

    A per-word mean is multiplied by the mean candidate length of its list, so that one word error
    has the same cost at every sentence length.
    """
    is_mean = name in scoring.MEAN_FEATURES
    return Term(name, weight, Scaling.TIMES_MEAN_LENGTH if is_mean else Scaling.RAW)


def _normalize_texts(texts: list[str], *, is_unescaped: bool) -> tuple[list[str], Floats]:
    """Return the texts that features are computed on, and their lengths, 0 for a blank one.

    The kernel skips this for a text without the characters that `_text_counts.pxd` marks unstable.
    """
    texts = normalize_nfc_batch(join_clitics(texts if is_unescaped else unescape_moses(texts)))
    return texts, get_visible_lengths(texts)


class TermSum:
    """The weighted sum of `terms`. It is immutable, so threads can share it.

    `reported_terms` have no weight, and their values are returned with the totals.

    Attributes:
        kernel: The kernel for texts that no reader has unescaped.
    """

    def __init__(
        self,
        feature_set: RerankFeatureSet,
        terms: Iterable[Term],
        reported_terms: Sequence[Term] = (),
    ) -> None:
        self._feature_set = feature_set
        self._reported_names = [term.name for term in reported_terms]
        all_terms = [*terms, *reported_terms]
        self._term_count = len(all_terms)
        input_names = ["unknown" if term.name == "gibberish" else term.name for term in all_terms]
        row_names = [name for name in dict.fromkeys(input_names) if name not in _QUANTITIES]
        model_names = tuple(name for name in row_names if name in scoring.FEATURES)
        batch_scorer = model_features = None
        pipeline = feature_set.scorer._pipeline if feature_set.scorer else None
        if model_names and pipeline and (batch_scorer := pipeline.raw_text_scorer):
            model_features = pipeline.get_feature_set(model_names)
        else:
            model_names = ()
        self._external_names = [name for name in row_names if name not in model_names]
        rows = {name: row for row, name in enumerate([*model_names, *self._external_names])}
        kernel_terms = [
            (_QUANTITIES.get(name, Quantity.ROW), rows.get(input_name, 0), weight, scaling)
            for (name, weight, scaling), input_name in zip(all_terms, input_names, strict=True)
        ]
        self.kernel, self._unescaped_kernel = (
            RankingKernel(
                kernel_terms,
                defaults.KERNEL_CONSTANTS,
                RERANK_SENTENCE_TERMINATORS,
                partial(_normalize_texts, is_unescaped=is_unescaped),
                batch_scorer,
                model_features,
            )
            for is_unescaped in (False, True)
        )

    def evaluate_batch(self, batch: NBestBatch, decoder_totals: Floats | None = None) -> Evaluation:
        """Compute the terms for every candidate of `batch`, which must not be empty."""
        kernel = self._unescaped_kernel if batch.is_unescaped else self.kernel
        scores = _get_decoder_scores(batch)
        columns = {DECODER_TOTAL: decoder_totals, **self._compute_external_features(batch, scores)}
        rows = [columns[name] for name in self._external_names]
        names = self._reported_names
        values = np.empty((self._term_count, len(batch.texts))) if names else None
        totals = kernel.compute_totals(
            batch.texts, batch.bounds, scores, np.array(rows, np.float64) if rows else None, values
        )
        reported_rows = () if values is None else values[-len(names) :]
        return Evaluation(totals, dict(zip(names, reported_rows, strict=True)))

    def _compute_external_features(
        self, batch: NBestBatch, scores: Floats | None
    ) -> dict[str, Floats]:
        """Compute `consensus`, `contrast`, and the model's features under an external analyser."""
        names = [name for name in self._external_names if name != DECODER_TOTAL]
        if not names:
            return {}
        scorer, contrast = self._feature_set.scorer, self._feature_set.contrast
        texts, _ = _normalize_texts(list(batch.texts), is_unescaped=batch.is_unescaped)
        columns: dict[str, Floats] = {}
        if model_names := [name for name in names if name in scoring.FEATURES]:
            assert scorer, f"the feature {model_names[0]!r} requires RerankFeatureSet.scorer"
            columns.update(scorer.features(texts, model_names))
        if "contrast" in names:
            assert contrast, "the feature 'contrast' requires RerankFeatureSet.contrast"
            # A positive weight prefers the style of the contrast's first model.
            sign = -1 if scoring.get_feature(contrast.feature).is_perplexity else 1
            columns["contrast"] = sign * contrast.score_batch(texts)
        if "consensus" in names:
            columns["consensus"] = self._compute_consensus(batch, texts, scores)
        return columns

    def _compute_consensus(
        self, batch: NBestBatch, texts: list[str], scores: Floats | None
    ) -> Floats:
        """Return the consensus among the candidates that are not placeholders."""
        is_placeholder = np.empty((1, len(texts)))
        kernel = TermSum(self._feature_set, [Term("is_placeholder")]).kernel
        kernel.compute_totals(batch.texts, batch.bounds, scores, None, is_placeholder)
        is_included = is_placeholder[0] == 0
        sizes = np.add.reduceat(is_included, batch.bounds[:-1], dtype=np.int64)
        metric = self._feature_set.consensus_metric
        values = np.zeros(len(texts))
        values[is_included] = metric.compute_consensus(compress(texts, is_included.tolist()), sizes)
        return values if metric.higher_is_better else np.negative(values, values, where=is_included)


def _get_decoder_scores(batch: NBestBatch) -> Floats | None:
    """Return the decoder's scores, else the sums of its features, else None."""
    scores = batch.scores
    if scores is None and (decoder_features := batch.get_decoder_features()):
        scores = np.nansum(list(decoder_features.values()), axis=0)
    return scores
