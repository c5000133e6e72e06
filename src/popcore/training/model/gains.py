"""Pruning by gain: the log likelihood of the corpus, in nats, that an entry adds to its backoff.

This is relative entropy pruning (Stolcke 1998), with a context's other entries taken together.
"""

import numpy as np
from numpy.typing import NDArray

from popcore.training.model.aggregation import Column, mark_run_starts
from popcore.training.model.smoothing import smooth_counts

Floats = NDArray[np.float64]

MIN_GAIN_COUNT = 2  # One occurrence is no evidence of a gain.


def interpolate_counts(
    contexts: Column, counts: Column, weights: Floats, counts_of_counts: NDArray[np.int64]
) -> tuple[Floats, Floats, Floats]:
    """Return each n-gram's discounted probability, and its context's backoff and total weight."""
    smoothed = smooth_counts(contexts, counts, counts_of_counts, weights=weights)
    context_ids = np.cumsum(mark_run_starts(contexts)) - 1
    totals = np.bincount(context_ids, weights).astype(np.float64)
    return smoothed.probabilities, smoothed.backoffs[context_ids], totals[context_ids]


def select_by_gain(
    contexts: Column,
    counts: Column,
    weights: Floats,
    counts_of_counts: NDArray[np.int64],
    lower_probabilities: Floats,
    min_gain: float,
) -> tuple[NDArray[np.bool_], Floats]:
    """Return which n-grams gain `min_gain`, and the weight that each passes to the lower order.

    A kept n-gram passes on its discount, as in Kneser-Ney smoothing. A pruned one passes on all
    its weight, since the lower order must then predict it (Siivola et al. 2007).
    """
    discounted, backoffs, totals = interpolate_counts(contexts, counts, weights, counts_of_counts)
    lower = np.minimum(lower_probabilities, 0.999)
    kept, pruned = discounted + backoffs * lower, (discounted + backoffs) * lower
    divergences = kept * np.log(kept / pruned) + (1 - kept) * np.log((1 - kept) / (1 - pruned))
    keep_mask = (totals * divergences >= min_gain) & (counts >= MIN_GAIN_COUNT)
    return keep_mask, np.where(keep_mask, weights / counts, weights)
