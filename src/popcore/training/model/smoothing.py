"""Modified Kneser-Ney smoothing (Chen and Goodman 1998), one order at a time."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from popcore.training.model.aggregation import Column, as_indices, mark_run_starts


class SmoothedOrder(NamedTuple):
    """The n-grams of one order that remain after pruning, and their contexts."""

    ngram_indices: NDArray[np.intp] | slice
    probabilities: NDArray[np.float64]
    """The discounted probability of each remaining n-gram."""
    context_indices: NDArray[np.intp]
    """For each context with a remaining n-gram, the index of its first n-gram."""
    backoffs: NDArray[np.float64]
    """The backoff weight of each such context: the discounted mass plus the pruned mass."""


def compute_counts_of_counts(counts: Column) -> NDArray[np.int64]:
    """Return how many of `counts` are 0, 1, 2, 3, 4 and above 4."""
    return np.bincount(as_indices(np.minimum(counts, 5)), minlength=6)


def estimate_discounts(counts_of_counts: NDArray[np.int64]) -> NDArray[np.float64]:
    """Return the discounts for counts of 0, 1, 2 and above 2.

    Adding 1 and clipping keep each discount between 0 and its count on a very small corpus.
    """
    n, k = counts_of_counts + 1.0, np.arange(1, 4)
    estimates = k - (k + 1) * n[1] / (n[1] + 2 * n[2]) * n[k + 1] / n[k]
    return np.append(0, np.clip(estimates, 0.1, k - 0.01))


def smooth_counts(
    contexts: NDArray[np.integer],
    counts: Column,
    counts_of_counts: NDArray[np.int64] | None = None,
    keep_mask: NDArray[np.bool_] | None = None,
    weights: NDArray[np.float64] | None = None,
) -> SmoothedOrder:
    """Smooth the `counts` of n-grams that are sorted by their `contexts`.

    `counts_of_counts` covers all n-grams of this order, and defaults to that of `counts`.
    N-grams for which `keep_mask` is false are pruned. `weights` are weighted counts, of which each
    loses the fraction that the discount takes of its raw count.
    """
    if counts_of_counts is None:
        counts_of_counts = compute_counts_of_counts(counts)
    discounts = estimate_discounts(counts_of_counts)
    is_start = mark_run_starts(contexts)
    starts, context_ids = np.flatnonzero(is_start), np.cumsum(is_start) - 1
    float_counts = counts.astype(np.float64)
    context_totals = np.bincount(context_ids, float_counts if weights is None else weights)
    kept = slice(None) if keep_mask is None else np.flatnonzero(keep_mask)
    context_ids = context_ids[kept]
    probabilities = float_counts[kept] - discounts[as_indices(np.minimum(counts[kept], 3))]
    if weights is not None:
        probabilities *= weights[kept] / float_counts[kept]
    probabilities /= context_totals[context_ids]
    masses = np.bincount(context_ids, probabilities, len(starts))
    nonempty = slice(None) if keep_mask is None else np.flatnonzero(masses)
    return SmoothedOrder(kept, probabilities, starts[nonempty], np.subtract(1.0, masses[nonempty]))
