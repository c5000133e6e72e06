"""Ranking of one batch of n-best lists, shared by `Reranker` and `popcore rerank`."""

from collections.abc import Mapping

import numpy as np

from popcore.formats.nbest import NBestBatch
from popcore.formats.nbest.base import SCORE, parse_finite_float
from popcore.formats.nbest.utf8_texts import select_texts
from popcore.rerank._annotation import format_feature_rows
from popcore.rerank._segments import SegmentedArray
from popcore.rerank.defaults import LENGTH_TERMS, get_builtin_weights
from popcore.rerank.features import RerankFeatureSet
from popcore.rerank.ranking import Ranking, create_rankings
from popcore.rerank.terms import Evaluation, Term, TermSum, create_builtin_terms
from popcore.rerank.weights import (
    Weights,
    compute_decoder_totals,
    create_tuned_terms,
    validate_signatures,
)

_MIN_ANNOTATED_TOTAL = -1e9  # Replaces -inf, which JSON cannot represent.


class BatchRanker:
    """A linear model over `feature_set`. It is immutable, so threads can share it.

    `weights` is either tuned weights or overrides of the built-in weights.
    """

    def __init__(
        self, feature_set: RerankFeatureSet, weights: Weights | Mapping[str, float]
    ) -> None:
        self.feature_set = feature_set
        self._tuned_weights = None
        if isinstance(weights, Weights):
            if weights.consensus:  # The file may name the tokeniser that references selected.
                metric = feature_set.consensus_metric
                feature_set.consensus_metric = metric.match_signature(weights.consensus) or metric
            validate_signatures(weights, feature_set)
            self._tuned_weights = weights
            self._terms = create_tuned_terms(weights)
        else:
            feature_set.validate_feature_names(weights.keys() - {SCORE, *LENGTH_TERMS})
            overrides = {
                name: parse_finite_float(weight, f"weight of {name}")
                for name, weight in weights.items()
            }
            self._terms = create_builtin_terms(get_builtin_weights(feature_set, overrides))
        self._term_sum = TermSum(feature_set, self._terms)

    def rank_batch(self, batch: NBestBatch) -> list[Ranking]:
        """Return the ranking of each list in `batch`."""
        return create_rankings(batch, self._evaluate_batch(self._term_sum, batch).totals)

    def select_best_texts(self, batch: NBestBatch) -> list[str]:
        """Return the best text of each list in `batch`, without sorting the lists."""
        totals = self._evaluate_batch(self._term_sum, batch).totals
        return select_texts(batch.texts, SegmentedArray(batch.bounds).argmax(totals))

    def select_best_text(self, texts: object, scores: object) -> str | None:
        """Return the best of one list in one compiled call, or None if that is not possible.

        It requires valid arguments that are lists, tuples or arrays, and no external feature.
        """
        weights = self._tuned_weights
        if weights and (scores is not None) != (SCORE in weights.decoder):
            return None
        return self._term_sum.kernel.select_best(texts, scores)

    def annotate_batch(self, batch: NBestBatch) -> list[str]:
        """Return each record of `batch`, which is from a file, with features and total added."""
        assert batch.format
        assert batch.block
        feature_set = self.feature_set
        # `consensus` is quadratic in the list size, so it is written only on request.
        names = [
            name
            for name in feature_set.reported_names
            if name != "consensus" or feature_set.has_custom_consensus
        ]
        term_sum = TermSum(feature_set, self._terms, list(map(Term, names)))
        totals, columns = self._evaluate_batch(term_sum, batch)
        columns["total"] = np.maximum(totals, _MIN_ANNOTATED_TOTAL)
        rows = format_feature_rows(tuple(columns), np.array(list(columns.values())))
        return [
            batch.format.annotate_record(record, row)
            for record, row in zip(batch.block.records, rows, strict=True)
        ]

    def _evaluate_batch(self, term_sum: TermSum, batch: NBestBatch) -> Evaluation:
        weights = self._tuned_weights
        decoder_totals = compute_decoder_totals(weights, batch) if weights else None
        return term_sum.evaluate_batch(batch, decoder_totals)
