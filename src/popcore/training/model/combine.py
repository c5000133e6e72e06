"""Merges the counts of shards, with all keys in memory but only one partition of the pairs."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from popcore.core.analysis.lexicon import SpellingField
from popcore.errors import InputError, LimitError, ModelError
from popcore.storage.schema import SourceAnalyser, SpellingCounts
from popcore.training.model.aggregation import (
    LOW_32_MASK,
    Column,
    ExternalAggregator,
    InMemoryAggregator,
    compute_partition_starts,
)
from popcore.training.model.counts import ShardCounts, ShardLoader, remap_pairs
from popcore.training.model.gains import MIN_GAIN_COUNT
from popcore.training.model.sampling import sample_counts
from popcore.training.model.sequences import SequenceCounts, merge_sequence_counts
from popcore.training.model.spellings import sum_spelling_counts
from popcore.training.model.weighting import MAX_WEIGHTED_COUNT, CountCodec
from popcore.utils.parallel import map_in_threads

_MIN_RAW_COUNT = 3
_MAX_GAIN_WEIGHT = 3  # A higher weight adds no evidence for a pair.
_PAIR_GAIN_FACTOR = 2.5  # A pair's gain is not discounted, and it weighs less than an n-gram.


@dataclass(frozen=True)
class Pruning:
    """The counts below which keys, pairs and n-grams are dropped.

    A `min_gain` in nats drops the pairs and n-grams that add less, and replaces the threshold on
    the counts of bigrams, trigrams and arcs.
    """

    min_count: int = 1
    min_pair_count: int = 1
    min_gram_count: int = 1
    min_gain: float = 0

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if not value >= (minimum := int(name != "min_gain")):
                raise ValueError(f"{name} must be at least {minimum}, got {value}")

    def get_ngram_mask(self, counts: NDArray[Any]) -> NDArray[np.bool_] | None:
        """Return which of the weighted `counts` reach the threshold, or `None` if there is none."""
        return counts >= self.ngram_threshold if self.ngram_threshold > 1 else None

    @property
    def ngram_threshold(self) -> int:
        return max(self.min_count, self.min_gram_count)

    @property
    def is_enabled(self) -> bool:
        return self != Pruning()


@dataclass(kw_only=True)
class MergedCounts:
    """The counts that remain after pruning. A key's id is 1 plus its index in these arrays."""

    source_analyser: SourceAnalyser
    is_weighted: bool
    document_count: int
    foreign_word_count: int
    word_count: int
    spelling_counts: SpellingCounts
    pruned_length_counts: Column
    """The occurrences of pruned keys, indexed by their saturated length."""
    unpruned_key_count: int
    unpruned_pair_count: int
    keys: list[str]
    """In descending order of count, so that arrays indexed by id have good cache locality."""
    key_hashes: Column
    occurrences: Column
    document_frequencies: Column
    pair_partitions: list[tuple[Column, Column]]
    """Partitions of `(governor id << 32) | dependent id`, with their counts."""
    pair_sample: tuple[Column, ...]
    """A sample of the pairs before pruning, and the number of arcs that each represents."""
    max_ngram_key_id: int
    """Higher ids are out of vocabulary for the n-gram model."""
    merge_sequences: Callable[[], SequenceCounts]
    """Deferred, so that it can run after the memory of the pairs is freed."""

    @property
    def kept_pair_count(self) -> int:
        return sum(len(pairs) for pairs, _ in self.pair_partitions)


def _describe_analyser(source: SourceAnalyser) -> str:
    if source.has_arcs:
        return f"{source.name} ({source.language})"
    missing = "pairs" if source.has_frequencies else "pairs or documents"
    return f"{source.name} with no {missing} ({source.language})"


def check_compatible(first: SourceAnalyser, second: SourceAnalyser) -> None:
    """Raise `ModelError` unless the counts of `first` and `second` can be merged."""
    if replace(first, teacher=None) != replace(second, teacher=None):
        raise ModelError(
            "counts can be merged only if they come from one analyser and one type of source, "
            f"got {_describe_analyser(first)} and {_describe_analyser(second)}"
        )


def _compute_pair_gains(
    pairs: Column, counts: Column, occurrences_by_id: NDArray[np.float64], total: int
) -> NDArray[np.float64]:
    """Return the Poisson log likelihood ratio of each count against an unseen pair's."""
    heads, dependents = (occurrences_by_id[ids] for ids in (pairs >> 32, pairs & LOW_32_MASK))
    expected = 0.4 * heads * dependents / total
    gains: NDArray[np.float64] = counts * np.log(counts / expected) - counts + expected
    return gains


def merge_shards(
    shards: Sequence[ShardLoader],
    pruning: Pruning,
    work_directory: Path,
    memory_limit: int,
    threads: int,
) -> MergedCounts:
    """Merge and prune `shards`, which must have no document in common.

    Data beyond `memory_limit` bytes is spilled to `work_directory`.
    """
    source_analyser = None
    foreign_word_count = pair_row_count = 0
    document_count = max_count = 0.0
    codec = CountCodec(is_weighted=False)
    key_sums, spelling_counts = InMemoryAggregator(2), []
    for shard in (load_shard() for load_shard in shards):
        if len(shard.key_hashes) or shard.document_count:
            source_analyser = source_analyser or shard.source_analyser
            check_compatible(source_analyser, shard.source_analyser)
            codec, weight = CountCodec(shard.weight is not None), shard.weight or 1
            document_count += weight * shard.document_count
            foreign_word_count += round(weight * shard.foreign_word_count)
            max_count += max(weight, shard.sequence_weight or 1, 1) * max(
                int(codec.get_raw(counts).max(initial=0))
                for counts in (shard.occurrences, shard.symbol_counts)
            )
            spelling_counts.append(shard.spelling_counts)
            pair_row_count += len(shard.pairs)
            key_sums.add_rows(shard.key_hashes, shard.occurrences, shard.document_frequencies)
    if codec.is_weighted and max_count >= MAX_WEIGHTED_COUNT:
        raise LimitError(
            f"with weights, no word may count {MAX_WEIGHTED_COUNT:,} times or more, "
            f"got up to {max_count:,.0f}: use smaller weights"
        )
    hashes, *key_counts = key_sums.compute_sums()
    occurrences, document_frequencies = map(codec.get_rounded, key_counts)
    if source_analyser is None or not len(hashes):
        raise InputError("the corpus has no content words")
    key_count, word_count = len(hashes), int(occurrences.sum())

    # A weight does not lift a key that is rarer than _MIN_RAW_COUNT above a threshold.
    is_attested = codec.get_raw(key_counts[0]) >= min(pruning.min_count, _MIN_RAW_COUNT)
    effective_counts = occurrences * is_attested if codec.is_weighted else occurrences
    by_count = np.argsort(~effective_counts, kind="stable")
    ids = np.empty(key_count, np.uint32)
    ids[by_count] = np.arange(1, key_count + 1)
    kept = by_count[: np.count_nonzero(effective_counts >= pruning.min_count)]
    if not len(kept):
        raise InputError(
            f"min_count={pruning.min_count} would prune every key: "
            f"the highest count is {occurrences.max()}"
        )

    def get_key_ids(shard: ShardCounts, max_id: int = key_count) -> NDArray[np.uint32]:
        key_ids = ids[np.searchsorted(hashes, shard.key_hashes)]
        return np.where(key_ids <= max_id, key_ids, 0)

    starts = compute_partition_starts(
        np.append(np.uint64(0), occurrences[by_count]), pair_row_count, memory_limit, threads
    )
    pair_sums = ExternalAggregator(work_directory / "pairs", starts << 32, memory_limit)

    def partition_shard(load_shard: ShardLoader) -> tuple[ShardCounts, NDArray[np.uint32]]:
        shard = load_shard()
        key_ids = get_key_ids(shard)
        pair_sums.add_rows(remap_pairs(shard.pairs, key_ids), shard.pair_counts)
        return shard, key_ids

    keys = np.empty(len(kept) + 1, object)
    needs_decoding = np.arange(key_count + 1) <= len(kept)
    max_length = SpellingField.KEY_LENGTH_MASK.value
    pruned_length_counts = np.zeros(max_length + 1, np.uint64)
    for shard, key_ids in map_in_threads(partition_shard, shards, threads):
        pruned = np.flatnonzero(key_ids > len(kept))
        lengths = np.minimum(shard.key_lengths[pruned], max_length)
        np.add.at(pruned_length_counts, lengths, codec.get_rounded(shard.occurrences[pruned]))
        new_indices = np.flatnonzero(needs_decoding[key_ids])
        keys[key_ids[new_indices]] = shard.decode_keys(new_indices)
        needs_decoding[key_ids[new_indices]] = False

    pair_partitions, pair_sample = [], InMemoryAggregator(1)
    pair_count = 0
    partition_indices = range(pair_sums.partition_count)
    occurrences_by_id = np.append(0.0, occurrences[by_count])
    for pairs, sums in map_in_threads(pair_sums.pop_partition, partition_indices, threads):
        counts = codec.get_rounded(sums)
        pair_count += len(pairs)
        pair_sample.add_rows(*sample_counts(pairs, counts, word_count))
        keep_mask = np.maximum(pairs >> 32, pairs & LOW_32_MASK) <= len(kept)
        keep_mask &= counts >= pruning.min_pair_count
        if pruning.min_gain:
            gains = _compute_pair_gains(pairs, counts, occurrences_by_id, word_count)
            gains *= np.minimum(_MAX_GAIN_WEIGHT * codec.get_raw(sums) / counts, 1)
            keep_mask &= gains >= _PAIR_GAIN_FACTOR * pruning.min_gain
            keep_mask &= codec.get_raw(sums) >= MIN_GAIN_COUNT
        pair_partitions.append((pairs[keep_mask], counts[keep_mask]))

    max_ngram_key_id = int(np.count_nonzero(effective_counts >= pruning.ngram_threshold))
    get_ngram_key_ids = partial(get_key_ids, max_id=max_ngram_key_id)
    return MergedCounts(
        source_analyser=source_analyser,
        is_weighted=codec.is_weighted,
        document_count=math.ceil(document_count),
        foreign_word_count=foreign_word_count,
        word_count=word_count,
        spelling_counts=sum_spelling_counts(spelling_counts),
        pruned_length_counts=pruned_length_counts,
        unpruned_key_count=key_count,
        unpruned_pair_count=pair_count,
        keys=keys[1:].tolist(),
        key_hashes=hashes[kept],
        occurrences=occurrences[kept],
        document_frequencies=document_frequencies[kept],
        pair_partitions=pair_partitions,
        pair_sample=pair_sample.compute_sums(),
        max_ngram_key_id=max_ngram_key_id,
        merge_sequences=partial(
            merge_sequence_counts,
            shards,
            get_ngram_key_ids,
            codec,
            work_directory,
            memory_limit,
            threads,
        ),
    )
