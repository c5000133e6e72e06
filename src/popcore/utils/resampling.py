"""Seeded resampling. Resamples are rows of item weights, generated in batches."""

import operator
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

DEFAULT_SEED = 12345
MAX_RESAMPLES = 1_000_000

_BATCH_ELEMENTS = 1 << 17  # A batch of this many weights fits in the CPU cache.
_MIN_BATCH_ROWS = 8


def check_resamples(resamples: int, name: str = "resamples") -> None:
    """Raise `ValueError` if `resamples` is out of range. `name` is the parameter to report."""
    if not 1 <= operator.index(resamples) <= MAX_RESAMPLES:
        raise ValueError(f"{name} must be from 1 to {MAX_RESAMPLES:,}, got {resamples}")


def _iter_row_counts(item_count: int, resamples: int, batch_rows: int = 0) -> Iterator[int]:
    batch_rows = batch_rows or max(_BATCH_ELEMENTS // item_count, _MIN_BATCH_ROWS)
    return (min(batch_rows, resamples - start) for start in range(0, resamples, batch_rows))


def sample_bootstrap_weights(
    item_count: int, resamples: int, seed: int, batch_rows: int = 0
) -> Iterator[NDArray[np.float64]]:
    """Yield matrices with a row for each resample, containing each item's number of draws.

    `batch_rows` is the number of rows in a matrix. 0 selects a number that fits in the cache.
    """
    rng = np.random.default_rng(seed)
    for row_count in _iter_row_counts(item_count, resamples, batch_rows):
        row_offsets = item_count * np.arange(row_count)[:, None]
        draws = rng.integers(item_count, size=(row_count, item_count)) + row_offsets
        draw_counts = np.bincount(draws.ravel(), minlength=draws.size)
        yield draw_counts.reshape(row_count, -1).astype(np.float64)


def sample_swap_masks(item_count: int, resamples: int, seed: int) -> Iterator[NDArray[np.float64]]:
    """Yield matrices with a row for each resample, containing a Bernoulli(0.5) value per item."""
    rng = np.random.default_rng(seed)
    for row_count in _iter_row_counts(item_count, resamples):
        yield rng.integers(2, size=(row_count, item_count), dtype=bool).astype(np.float64)


def compute_percentile_interval(samples: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the 2.5th and 97.5th percentiles of each column of `samples`."""
    return np.percentile(samples, [2.5, 97.5], axis=0)
