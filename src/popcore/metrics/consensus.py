"""The mean score of each hypothesis against the other hypotheses of its list."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from popcore.metrics._kernels.base import MetricKernel
from popcore.metrics._kernels.pooling import count_pooled_matches
from popcore.metrics._kernels.tokenizers import get_visible_lengths
from popcore.metrics._kernels.tokens import TokenBatch

MAX_PAIRWISE_SIZE = 5000
"""The most distinct hypotheses of a list that are compared in pairs."""


class MergedList(NamedTuple):
    """The hypotheses of one list, with equal ones merged.

    Attributes:
        texts: The distinct hypotheses.
        weights: How often each of `texts` is a reference: its count, or 0 if it is blank.
        indices: The index in `texts` of each hypothesis.
    """

    texts: tuple[str, ...]
    weights: NDArray[np.float64]
    indices: list[int]

    @property
    def reference_counts(self) -> NDArray[np.float64]:
        """The number of other non-blank hypotheses of each of `texts`, but at least 1."""
        counts: NDArray[np.float64] = np.maximum(self.weights.sum() - np.sign(self.weights), 1)
        return counts


def merge_duplicates(texts: Sequence[str], *, keeps_duplicates: bool) -> MergedList:
    """Merge equal `texts`, unless `keeps_duplicates`."""
    if keeps_duplicates:
        distinct, counts, indices = list(texts), [1] * len(texts), list(range(len(texts)))
    else:
        counter = Counter(texts)
        distinct, counts = list(counter), list(counter.values())
        index_by_text = {text: index for index, text in enumerate(distinct)}
        indices = [index_by_text[text] for text in texts]
    return MergedList(tuple(distinct), np.sign(get_visible_lengths(distinct)) * counts, indices)


def compute_pairwise_means(
    kernel: MetricKernel, tokens: TokenBatch, merged: MergedList
) -> NDArray[np.float64]:
    """Return the mean score of each distinct text, in time quadratic in their number."""
    size = len(merged.texts)
    group = np.array([0, size])
    scores = kernel.evaluate_groups(tokens, tokens, np.arange(size + 1), group, group, False)
    self_totals = scores[:: size + 1] * np.maximum(merged.weights - 1, 0)
    scores[:: size + 1] = 0  # The diagonal.
    totals: NDArray[np.float64] = (scores.reshape(size, size) * merged.weights).sum(axis=1)
    return (totals + self_totals) / merged.reference_counts


def compute_mean_ngram_counts(
    tokens: TokenBatch, layer: int, order_count: int, merged: MergedList
) -> NDArray[np.float64]:
    """Return each text's n-grams, and the mean n-grams and clipped matches of its references.

    These three are the first axis of the result, followed by the order and the text.
    """
    counts, matches = count_pooled_matches(tokens, layer, order_count, merged.weights)
    totals = (counts * merged.weights).sum(axis=1, keepdims=True)
    self_counts, divisors = counts * np.sign(merged.weights), merged.reference_counts
    return np.array([counts, (totals - self_counts) / divisors, (matches - self_counts) / divisors])
