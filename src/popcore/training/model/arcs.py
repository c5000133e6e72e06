"""Estimates the arc model: how much likelier a dependent's label is under its head than anywhere.

A head backs off to its class, which keeps its inflection. So "he" before a plural verb scores low
even under a verb that the corpus never had with it.
"""

from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from popcore.core.scoring.symbols import get_class_arcs
from popcore.training.model import _varint
from popcore.training.model.aggregation import (
    LOW_32_MASK,
    Column,
    GroupBy,
    InMemoryAggregator,
    as_indices,
    pack_pairs,
)
from popcore.training.model.combine import Pruning
from popcore.training.model.gains import Floats, select_by_gain
from popcore.training.model.sampling import sample_counts
from popcore.training.model.sequences import SequenceCounts
from popcore.training.model.smoothing import compute_counts_of_counts, smooth_counts

Columns = dict[str, NDArray[Any]]

_LABEL_COUNT = 1 << 15
_CLASS_PRIOR_COUNT = 50  # Pseudo-counts of the marginal distribution, for each class of heads.
_MIN_CLASS_RATIO = 0.01
_GAIN_FACTOR = 4  # Arcs weigh less in `fluency` than n-grams do, and nothing in `order`.


def encode_triples(
    first: NDArray[Any], second: NDArray[Any], third: NDArray[Any], counts: Column
) -> NDArray[np.uint8]:
    """Encode the raw counts that `merge` reads."""
    return _varint.encode(
        first.astype(np.uint32), second.astype(np.uint32), third.astype(np.uint32), counts
    )


def _encode_ratios(ratios: Floats) -> NDArray[np.uint32]:
    return ratios.astype(np.float32).view(np.uint32)


class ArcEstimator:
    """Call `collect_statistics` on all partitions, `estimate_classes`, and `smooth_partition`."""

    def __init__(self, counts: SequenceCounts, pruning: Pruning, keeps_raw_counts: bool) -> None:
        self._counts, self._pruning, self._keeps_raw_counts = counts, pruning, keeps_raw_counts
        self._class_sums, self._lock = InMemoryAggregator(1), Lock()
        self.backoffs = np.ones(len(counts.symbols))
        """By index of the head's symbol."""

    def _pack_symbol_arcs(self, arcs: Column) -> Column:
        return pack_pairs(self._counts.symbols[as_indices(arcs >> 32)], arcs & LOW_32_MASK)

    def collect_statistics(self, partition_index: int) -> tuple[Columns, Columns]:
        arcs, counts = self._counts.arcs.pop_partition(partition_index)
        groups = GroupBy(get_class_arcs(self._pack_symbol_arcs(arcs)))
        with self._lock:
            self._class_sums.add_rows(groups.keys, groups.sum_values([counts]))
        counts_of_counts = compute_counts_of_counts(self._counts.codec.get_raw(counts))
        return {"arcs": arcs, "counts": counts}, {"counts_of_counts": counts_of_counts}

    def estimate_classes(self) -> None:
        """Set `class_arcs`, `class_values` and `unseen_class_ratio`."""
        self.class_arcs, counts = self._class_sums.compute_sums()
        weights = self._counts.codec.get_weighted(counts)
        labels = as_indices(self.class_arcs % _LABEL_COUNT)
        self._label_probabilities = np.bincount(labels, weights, _LABEL_COUNT) / max(
            weights.sum(), 1e-9
        )
        heads = GroupBy(self.class_arcs >> 32).get_group_indices()
        totals = np.bincount(heads, weights) + _CLASS_PRIOR_COUNT
        typical_total = float(np.median(totals)) if len(totals) else _CLASS_PRIOR_COUNT
        self.unseen_class_ratio = round(
            max(_CLASS_PRIOR_COUNT / typical_total, _MIN_CLASS_RATIO), 4
        )
        ratios = (weights / self._label_probabilities[labels] + _CLASS_PRIOR_COUNT) / totals[heads]
        self._class_ratios = np.maximum(ratios, self.unseen_class_ratio)
        self.class_values = _encode_ratios(self._class_ratios)

    def smooth_partition(self, partition: Columns, statistics: Columns) -> Columns:
        """Compute the discounted P(label | head) / P(label) for the arcs of a partition."""
        codec, counts_of_counts = self._counts.codec, statistics["counts_of_counts"]
        counts, weights = (
            codec.get_raw(partition["counts"]),
            codec.get_weighted(partition["counts"]),
        )
        heads, labels = partition["arcs"] >> 32, partition["arcs"] & LOW_32_MASK
        arcs = self._pack_symbol_arcs(partition["arcs"])
        marginals = self._label_probabilities[as_indices(labels)]
        keep_mask = self._pruning.get_ngram_mask(weights)
        if min_gain := _GAIN_FACTOR * self._pruning.min_gain:
            class_ratios = self._class_ratios[
                np.searchsorted(self.class_arcs, get_class_arcs(arcs))
            ]
            keep_mask, _ = select_by_gain(
                heads, counts, weights, counts_of_counts, class_ratios * marginals, min_gain
            )
        kept, probabilities, context_indices, backoffs = smooth_counts(
            heads, counts, counts_of_counts, keep_mask, weights
        )
        self.backoffs[heads[context_indices]] = backoffs
        result: Columns = {
            "arcs": arcs[kept],
            "values": _encode_ratios(probabilities / marginals[kept]),
        }
        if self._keeps_raw_counts:
            result["raw_counts"] = encode_triples(heads, np.zeros_like(heads), labels, counts)
        sampled_arcs, result["sample_weights"] = sample_counts(
            partition["arcs"], codec.get_rounded(partition["counts"]), self._counts.total
        )
        result["sample"] = self._pack_symbol_arcs(sampled_arcs)
        return result
