"""Estimates the user component of an adapted model, with the adapted model's key ids."""

import copy
import dataclasses
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from popcore.core.scoring.symbols import LAYOUT, get_symbol_classes
from popcore.scoring.model import Model
from popcore.storage.container import Arrays
from popcore.storage.schema import AdaptedCorpus, NgramSections, UserSections
from popcore.storage.tables import add_prefix, select_prefix
from popcore.training.model.aggregation import Column, count_unique, make_empty_column
from popcore.training.model.combine import Pruning
from popcore.training.model.counts import ShardCounts, ShardLoader
from popcore.training.model.freeze import ModelWriter
from popcore.training.model.merge import extract_sequence_counts
from popcore.training.model.ngrams import build_ngram_sections
from popcore.training.model.resources import SpillStore, warn_if_over_memory_limit
from popcore.training.model.sequences import merge_sequence_counts
from popcore.training.model.weighting import (
    MAX_WEIGHT,
    MAX_WEIGHTED_COUNT,
    MIN_WEIGHT,
    CountCodec,
)

_BOUNDARY = LAYOUT["boundary"]


class UserNgrams(NamedTuple):
    """The arrays of `NgramSections`, and the least ratio of an arc from a head's class."""

    sections: Arrays
    unseen_class_arc_ratio: float


@dataclass(frozen=True)
class UserEstimator:
    """Estimates n-gram models from shards whose symbols have key ids of up to `key_count`."""

    base: Model
    key_count: int
    writer: ModelWriter
    work_directory: Path

    @property
    def _key_ids(self) -> NDArray[np.uint32]:
        return np.arange(self.key_count + 1, dtype=np.uint32)

    def _create_shard(self, **sequence_counts: Any) -> ShardCounts:
        return ShardCounts(
            source_analyser=self.base.corpus.source_analyser,
            document_count=0,
            foreign_word_count=0,
            key_hashes=make_empty_column(),
            key_bytes=np.zeros(0, np.uint8),
            key_lengths=np.zeros(0, np.uint32),
            occurrences=make_empty_column(),
            document_frequencies=make_empty_column(),
            **sequence_counts,
        )

    def count_stream(self, stream: NDArray[np.uint32]) -> ShardCounts:
        """Return the n-gram counts of the symbols `stream`, which ends with a sentence boundary."""
        symbols, indices, counts = np.unique(stream, return_inverse=True, return_counts=True)
        classes = get_symbol_classes(stream).astype(np.uint64)
        class_ngrams: Column = classes.copy()
        is_outside = np.zeros(len(stream), bool)  # Whether the context has passed a boundary.
        for distance in range(1, LAYOUT["class_order"]):
            is_outside |= np.roll(stream, distance) == _BOUNDARY
            context = np.where(is_outside, classes[-1], np.roll(classes, distance))
            class_ngrams |= context << (distance * LAYOUT["class_bits"])
        class_ngrams, class_ngram_counts = count_unique(class_ngrams)
        return self._create_shard(
            symbols=symbols.astype(np.uint64),
            symbol_counts=counts.astype(np.uint64),
            stream=indices.astype(np.uint32),
            class_ngrams=class_ngrams,
            class_ngram_counts=class_ngram_counts,
        )

    def estimate_ngrams(
        self, shards: Sequence[ShardLoader], pruning: Pruning, *, is_weighted: bool = False
    ) -> UserNgrams:
        """Return the model of `shards`. Without pruning or weights, it has their raw counts."""
        writer, key_ids = self.writer, self._key_ids
        directory = Path(tempfile.mkdtemp(dir=self.work_directory))
        limits = writer.memory_limit, writer.threads
        counts = merge_sequence_counts(
            shards, lambda _: key_ids, CountCodec(is_weighted), directory, *limits
        )
        check_memory = partial(warn_if_over_memory_limit, writer.memory, self.key_count)
        sections, _, unseen_ratio = build_ngram_sections(
            counts, pruning, SpillStore(directory), *limits, check_memory
        )
        return UserNgrams(sections, unseen_ratio)

    def _load_earlier_corpus(self, index: int) -> ShardCounts:
        """Recover the raw counts of a corpus that the base was adapted to."""
        file, view = self.base.file, copy.copy(self.base)
        raw_counts = select_prefix(UserSections.get_corpus_prefix(index), file.arrays)
        view.file = dataclasses.replace(file, arrays=add_prefix(NgramSections.PREFIX, raw_counts))
        return self._create_shard(**extract_sequence_counts(view, self._key_ids))

    def fold_corpora(
        self, corpora: Sequence[AdaptedCorpus], last_shards: Sequence[ShardLoader]
    ) -> UserNgrams:
        """Return the model of all `corpora`, of which the base stores all but the last."""
        sizes = np.array([max(corpus.symbol_count, 1) for corpus in corpora], np.float64)
        weights = np.maximum([corpus.ngram_weight for corpus in corpora], 1e-9) / sizes
        # The least weight is 1, so that no threshold prunes more than it would unweighted.
        weights /= weights.min()
        weights *= min(1, MAX_WEIGHT / weights.max(), MAX_WEIGHTED_COUNT / (weights @ sizes))
        weights = np.maximum(weights, MIN_WEIGHT)
        loaders: list[Sequence[ShardLoader]] = [
            [partial(self._load_earlier_corpus, index)] for index in range(len(corpora) - 1)
        ]
        shards = [
            partial(_load_with_weight, load_shard, weight)
            for corpus_shards, weight in zip([*loaders, last_shards], weights.tolist(), strict=True)
            for load_shard in corpus_shards
        ]
        return self.estimate_ngrams(shards, self.writer.pruning, is_weighted=True)


def _load_with_weight(load_shard: ShardLoader, weight: float) -> ShardCounts:
    return load_shard().apply_weight(weight)
