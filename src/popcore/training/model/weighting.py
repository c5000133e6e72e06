"""Weighted counts, which keep the raw count too: smoothing discounts by the number of events.

Both share one uint64, so that every aggregator sums them unchanged.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from popcore.training.model.aggregation import Column

_RAW_BITS = 29
_WEIGHT_UNIT = 128  # A weight is rounded to a multiple of 1 / this.
MIN_WEIGHT, MAX_WEIGHT = 0.01, 1000
MAX_WEIGHTED_COUNT = 1 << 28
"""The limit on the raw and the weighted count of any one item."""


def validate_weight(weight: float) -> None:
    if not MIN_WEIGHT <= weight <= MAX_WEIGHT:
        raise ValueError(f"a weight must be from {MIN_WEIGHT} to {MAX_WEIGHT}, got {weight}")


def pack_counts(counts: Column, weight: float) -> Column:
    """Return raw `counts` together with their products with `weight`."""
    return counts * np.uint64(1 + (round(weight * _WEIGHT_UNIT) << _RAW_BITS))


@dataclass(frozen=True)
class CountCodec:
    """Reads sums of `pack_counts` if `is_weighted`, and plain counts otherwise."""

    is_weighted: bool

    def get_raw(self, counts: Column) -> Column:
        return counts & np.uint64((1 << _RAW_BITS) - 1) if self.is_weighted else counts

    def get_weighted(self, counts: Column) -> NDArray[np.float64]:
        if not self.is_weighted:
            return counts.astype(np.float64)
        weighted: NDArray[np.float64] = (counts >> np.uint64(_RAW_BITS)) / _WEIGHT_UNIT
        return weighted

    def get_rounded(self, counts: Column) -> Column:
        """Return the weighted counts as integers, of at least 1 for an item that occurred."""
        if not self.is_weighted:
            return counts
        return np.maximum(np.rint(self.get_weighted(counts)), counts > 0).astype(np.uint64)
