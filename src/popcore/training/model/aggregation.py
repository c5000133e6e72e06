"""Sums of counts by 64-bit key. All are computed by sorting, which releases the GIL."""

from collections.abc import Sequence
from pathlib import Path
from threading import Lock
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from popcore.utils.atomic import translate_write_errors

Column: TypeAlias = NDArray[Any]
"""An array of uint64. The type is `Any` because numpy's stubs make arithmetic on uint64 signed."""

LOW_32_MASK = np.uint64(0xFFFFFFFF)

_BYTES_PER_ROW = 120  # Peak, while the row's partition is processed.
_PREFERRED_PARTITION_ROWS = 1 << 20  # Larger sorts have more cache misses.
_PREFERRED_MAX_PARTITIONS = 256  # At this count, partitions grow up to the memory limit.
_MAX_PARTITIONS = 1 << 16
_MAX_BUFFER_BYTES = 1 << 28
_MIN_BATCH_ROWS = 1 << 20


def make_empty_column() -> Column:
    return np.zeros(0, np.uint64)


def pack_pairs(high: NDArray[Any], low: NDArray[Any]) -> Column:
    """Return `(high << 32) | low` as uint64."""
    packed: Column = np.left_shift(high, 32, dtype=np.uint64, casting="unsafe")
    np.bitwise_or(packed, low, packed, dtype=np.uint64, casting="unsafe")
    return packed


def as_indices(column: Column) -> NDArray[np.int64]:
    """Return a signed view of `column`, which numpy uses as an index without copying."""
    return column.view(np.int64)


def mark_run_starts(values: NDArray[Any]) -> NDArray[np.bool_]:
    """Return whether each element of `values` starts a run of equal elements."""
    is_start = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=is_start[1:])
    return is_start


def count_unique(values: Column) -> tuple[Column, Column]:
    """Sort `values` in place, and return the unique values and their counts."""
    values.sort()
    starts = np.flatnonzero(mark_run_starts(values))
    return values[starts], np.diff(starts, append=len(values)).view(np.uint64)


def get_excess_counts(keys: Column, counts: Column, default: int) -> Column:
    """Return a row (key, count - default modulo 2**64) for each count other than `default`.

    Most counts are equal, and sorting keys alone is much faster than sorting them with counts.
    """
    indices = np.flatnonzero(counts != default)
    return np.column_stack([keys[indices], counts[indices] - np.uint64(default)])


def add_excess_counts(sorted_keys: Column, counts: Column, excess: Column) -> Column:
    """Add the rows of `get_excess_counts` to `counts` in place, and return `counts`."""
    excess = excess.take(np.argsort(excess[:, 0]), axis=0)
    np.add.at(counts, np.searchsorted(sorted_keys, excess[:, 0]), excess[:, 1])
    return counts


class GroupBy:
    """Groups the equal elements of `keys`. The attribute `keys` has each group's key, sorted."""

    def __init__(self, keys: Column, *, has_sorted_runs: bool = False) -> None:
        # The stable sort merges sorted runs; the default sort is faster on any other input.
        self._order = np.argsort(keys, kind="stable" if has_sorted_runs else None)
        sorted_keys = keys[self._order]
        self._is_start = mark_run_starts(sorted_keys)
        self._starts = np.flatnonzero(self._is_start)
        self.keys = sorted_keys[self._starts]

    def get_representatives(self) -> NDArray[np.intp]:
        """Return the index of one element of each group."""
        return self._order[self._starts]

    def get_sizes(self) -> Column:
        return np.diff(self._starts, append=len(self._order)).view(np.uint64)

    def get_group_indices(self) -> NDArray[np.uint32]:
        """Return the index of each element's group."""
        group_indices = np.empty(len(self._order), np.uint32)
        group_indices[self._order] = np.cumsum(self._is_start, dtype=np.uint32) - 1
        return group_indices

    def sum_values(self, chunks: Sequence[Column]) -> Column:
        """Return the sum for each group. The concatenated `chunks` have a value per element."""
        return np.add.reduceat(np.concatenate(chunks)[self._order], self._starts)


class InMemoryAggregator:
    """Sums `column_count` columns by key, in memory."""

    def __init__(self, column_count: int) -> None:
        # The first table has the sums so far, and the others are pending.
        self._tables = [tuple(make_empty_column() for _ in range(1 + column_count))]
        self._pending_row_count = 0

    def add_rows(self, keys: Column, *columns: Column) -> None:
        """Add a row for each of `keys`. Sorted keys are the fastest."""
        self._tables.append(tuple(np.array(column, np.uint64) for column in (keys, *columns)))
        self._pending_row_count += len(keys)
        if self._pending_row_count > max(len(self._tables[0][0]), _MIN_BATCH_ROWS):
            self.compute_sums()

    def compute_sums(self) -> tuple[Column, ...]:
        """Return the sorted unique keys, followed by the sums of each column."""
        keys, *columns = zip(*self._tables, strict=True)
        groups = GroupBy(np.concatenate(keys), has_sorted_runs=True)
        self._tables = [(groups.keys, *map(groups.sum_values, columns))]
        self._pending_row_count = 0
        return self._tables[0]


def compute_partition_starts(
    weights: Column, row_count: int, memory_limit: int, threads: int
) -> Column:
    """Split the indices of `weights` into ranges of similar weight, and return their starts.

    There are enough ranges for `threads` to process `row_count` rows within `memory_limit` bytes.
    """
    max_rows = memory_limit // (2 * threads * _BYTES_PER_ROW) + 1
    preferred_rows = max(_PREFERRED_PARTITION_ROWS, row_count // _PREFERRED_MAX_PARTITIONS)
    partition_count = min(row_count // min(preferred_rows, max_rows) + 1, _MAX_PARTITIONS)
    cumulative_weights = np.cumsum(weights, dtype=np.float64)
    targets = np.arange(1, partition_count) * (cumulative_weights[-1] / partition_count)
    starts = np.searchsorted(cumulative_weights, targets, "right")
    return np.unique(np.append(0, starts)).astype(np.uint64)


class ExternalAggregator:
    """Sums counts by key, range-partitioned at the keys `starts`, and spills to files.

    Each partition has two buffers: its keys, and their excess counts. `add_rows` is thread-safe.
    """

    def __init__(
        self, path_prefix: Path, starts: Column, memory_limit: int, default_count: int = 1
    ) -> None:
        self._starts, self._default_count = starts, default_count
        self._paths = [Path(f"{path_prefix}-{i}") for i in range(2 * len(starts))]
        self._buffers: list[list[Column]] = [[] for _ in self._paths]
        self._buffered_bytes = 0
        self._max_buffered_bytes = min(memory_limit // 8, _MAX_BUFFER_BYTES)
        self._lock = Lock()
        for path in self._paths:
            path.unlink(missing_ok=True)  # A killed build may have left the file.

    @property
    def partition_count(self) -> int:
        return len(self._starts)

    def add_rows(self, keys: Column, counts: Column | None = None) -> None:
        """Add `counts`, or else `default_count`, to `keys`. Sorts `keys` in place."""
        excess = np.zeros((0, 2), np.uint64)
        if counts is not None:
            excess = get_excess_counts(keys, counts, self._default_count)
        excess = excess.take(np.argsort(excess[:, 0]), axis=0)
        keys.sort()
        chunks = np.split(keys, np.searchsorted(keys, self._starts[1:]))
        chunks += np.split(excess, np.searchsorted(excess[:, 0], self._starts[1:]))
        with self._lock:
            for buffer, chunk in zip(self._buffers, chunks, strict=True):
                if len(chunk):
                    buffer.append(chunk)
            self._buffered_bytes += keys.nbytes + excess.nbytes
            if self._buffered_bytes > self._max_buffered_bytes:
                self._flush_buffers()

    def _flush_buffers(self) -> None:
        for path, buffer in zip(self._paths, self._buffers, strict=True):
            if buffer:
                with translate_write_errors(path), path.open("ab") as file:
                    file.writelines(chunk.data for chunk in buffer)
                buffer.clear()
        self._buffered_bytes = 0

    def _pop_buffer(self, index: int) -> Column:
        path, chunks = self._paths[index], self._buffers[index]
        self._buffers[index] = []
        spilled = np.fromfile(path, np.uint64) if path.exists() else make_empty_column()
        path.unlink(missing_ok=True)
        return np.concatenate([spilled, *(chunk.ravel() for chunk in chunks)])

    def pop_partition(self, index: int) -> tuple[Column, Column]:
        """Remove the partition `index`, and return its sorted unique keys and their counts."""
        keys, counts = count_unique(self._pop_buffer(index))
        excess = self._pop_buffer(self.partition_count + index).reshape(-1, 2)
        counts *= np.uint64(self._default_count)
        return keys, add_excess_counts(keys, counts, excess)
