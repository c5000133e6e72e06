"""Samples counted items by hash, so that a sample is independent of partitions and threads."""

from typing import NamedTuple

import numpy as np

from popcore.training.model.aggregation import Column

_SAMPLE_SIZE = 200_000
_FIBONACCI_MULTIPLIER = 0x9E3779B97F4A7C15


class Sample(NamedTuple):
    """The selected `items`, and the number of occurrences that each represents."""

    items: Column
    weights: Column


def sample_counts(keys: Column, counts: Column, total: int) -> Sample:
    """Sample `keys`, which are part of a table with up to `total` occurrences.

    The table's sample has about `_SAMPLE_SIZE` occurrences. A smaller table is selected completely.
    """
    interval = total // _SAMPLE_SIZE + 1
    hashes = (keys * _FIBONACCI_MULTIPLIER) >> 32
    indices = np.flatnonzero(((hashes * interval) >> 32) < counts)
    return Sample(keys[indices], np.maximum(counts[indices], interval))
