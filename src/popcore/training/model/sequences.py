"""Merges the shards' inputs to the n-gram model: trigrams, class n-grams and arcs."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from popcore.errors import LimitError
from popcore.training.model.aggregation import (
    LOW_32_MASK,
    Column,
    ExternalAggregator,
    InMemoryAggregator,
    as_indices,
    compute_partition_starts,
    pack_pairs,
)
from popcore.training.model.counts import ShardCounts, ShardLoader, remap_symbols
from popcore.training.model.weighting import CountCodec, pack_counts
from popcore.utils.parallel import map_in_threads

MAX_SYMBOLS = 1 << 25

TrigramPartition = tuple[int, Callable[[], tuple[Column, Column]]]
"""The offset to add to v, and a function that pops the partition's rows and counts."""


class TrigramAggregator:
    """Sums the counts of trigrams (u, v, w), partitioned by v as smoothing requires.

    A row packs v, u and w into 64 bits, with `symbol_bits` for each. If they do not fit, the row
    has only the low bits of v, and the high bits select one of several aggregators.
    """

    def __init__(
        self,
        path_prefix: Path,
        symbol_count: int,
        starts: Column,
        memory_limit: int,
        default_count: int = 1,
    ) -> None:
        self.symbol_bits = max(symbol_count - 1, 1).bit_length()
        self._low_bits = min(64 - 2 * self.symbol_bits, self.symbol_bits)
        self._aggregators = []
        aggregator_count = ((symbol_count - 1) >> self._low_bits) + 1
        for high in range(aggregator_count):
            local_starts = starts[(starts >> self._low_bits) == high] - (high << self._low_bits)
            row_starts = np.union1d(local_starts, np.uint64(0)) << (2 * self.symbol_bits)
            self._aggregators.append(
                ExternalAggregator(
                    Path(f"{path_prefix}-{high}"),
                    row_starts,
                    memory_limit // aggregator_count,
                    default_count,
                )
            )

    def add_rows(self, u: Column, v: Column, w: Column, counts: Column | None) -> None:
        """Add `counts`, or else `default_count`, to the trigrams (u, v, w)."""
        rows = (((v << self.symbol_bits) | u) << self.symbol_bits) | w
        if len(self._aggregators) == 1:
            self._aggregators[0].add_rows(rows, counts)
            return
        high_bits = (v >> self._low_bits).astype(np.uint16)
        order = np.argsort(high_bits, kind="stable")
        ends = np.cumsum(np.bincount(high_bits, minlength=len(self._aggregators)))
        row_mask = (1 << (self._low_bits + 2 * self.symbol_bits)) - 1
        for aggregator, indices in zip(self._aggregators, np.split(order, ends), strict=False):
            aggregator.add_rows(
                rows[indices] & row_mask, None if counts is None else counts[indices]
            )

    def get_partitions(self) -> list[TrigramPartition]:
        """Return the partitions, in order of v."""
        return [
            (high << self._low_bits, partial(aggregator.pop_partition, index))
            for high, aggregator in enumerate(self._aggregators)
            for index in range(aggregator.partition_count)
        ]


@dataclass
class SequenceCounts:
    """The merged counts for the n-gram model. Trigrams and arcs hold indices into `symbols`."""

    symbols: NDArray[np.uint32]
    codec: CountCodec
    """Reads `symbol_counts`, `class_ngram_counts` and the counts of the aggregators."""
    symbol_counts: Column
    trigrams: TrigramAggregator
    class_ngrams: Column
    """Sorted."""
    class_ngram_counts: Column
    arcs: ExternalAggregator
    """Its keys are `(index of the head's symbol << 32) | label of the dependent`."""

    @cached_property
    def occurrences(self) -> Column:
        """The weighted count of each symbol."""
        return self.codec.get_rounded(self.symbol_counts)

    @cached_property
    def total(self) -> int:
        return int(self.occurrences.sum())


def merge_sequence_counts(
    shards: Sequence[ShardLoader],
    get_key_ids: Callable[[ShardCounts], NDArray[np.uint32]],
    codec: CountCodec,
    work_directory: Path,
    memory_limit: int,
    threads: int,
) -> SequenceCounts:
    """Merge `shards`. `get_key_ids` returns the ids of a shard's keys: 0 if out of vocabulary."""

    def load_symbols(load_shard: ShardLoader) -> tuple[ShardCounts, Column]:
        shard = load_shard()
        return shard, remap_symbols(shard.symbols, get_key_ids(shard))

    symbol_sums, class_sums = InMemoryAggregator(1), InMemoryAggregator(1)
    row_counts: Counter[float | None] = Counter()
    for shard, shard_symbols in map_in_threads(load_symbols, shards, threads):
        order = np.argsort(shard_symbols)
        symbol_sums.add_rows(shard_symbols[order], shard.symbol_counts[order])
        class_sums.add_rows(shard.class_ngrams, shard.class_ngram_counts)
        row_counts[shard.sequence_weight] += len(shard.stream_counts) or len(shard.stream)
    symbols, occurrences = symbol_sums.compute_sums()
    if len(symbols) > MAX_SYMBOLS or symbols[-1] > LOW_32_MASK:
        raise LimitError(
            f"the vocabulary of the n-gram model exceeds the limit of {MAX_SYMBOLS:,} symbols: "
            "prune it with --min-gram-count"
        )
    starts = compute_partition_starts(
        codec.get_raw(occurrences), row_counts.total(), memory_limit, threads
    )
    [(weight, _)] = row_counts.most_common(1)
    default_count = 1 if weight is None else int(pack_counts(np.ones(1, np.uint64), weight)[0])
    trigrams = TrigramAggregator(
        work_directory / "trigrams", len(symbols), starts, memory_limit, default_count
    )
    arcs = ExternalAggregator(work_directory / "arcs", starts << 32, memory_limit)

    def partition_shard(load_shard: ShardLoader) -> None:
        shard, symbol_ids = load_symbols(load_shard)
        order = np.argsort(symbol_ids)  # Searching for sorted values has fewer cache misses.
        symbol_ids[order] = np.searchsorted(symbols, symbol_ids[order])
        trigrams.add_rows(*shard.get_trigrams(symbol_ids))
        heads = symbol_ids[as_indices(shard.arcs >> 32)]
        arcs.add_rows(pack_pairs(heads, shard.arcs & LOW_32_MASK), shard.arc_counts)

    for _ in map_in_threads(partition_shard, shards, threads):
        pass
    class_ngrams, class_ngram_counts = class_sums.compute_sums()
    return SequenceCounts(
        symbols.astype(np.uint32),
        codec,
        occurrences,
        trigrams,
        class_ngrams,
        class_ngram_counts,
        arcs,
    )
