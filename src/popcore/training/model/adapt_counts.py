"""Adds a user's scaled counts of keys and pairs to those of a base model."""

import dataclasses
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from popcore.core.common.hash_table import HashTable, hash_strings
from popcore.errors import LimitError
from popcore.scoring.model import Model
from popcore.storage.container import Arrays
from popcore.storage.schema import CorpusMetadata, CountSections, FeatureMeans
from popcore.storage.tables import dump_hash_table, load_hash_table, select_prefix
from popcore.training.model.aggregation import LOW_32_MASK, Column, make_empty_column, pack_pairs
from popcore.training.model.combine import MergedCounts
from popcore.training.model.counts import remap_pairs
from popcore.training.model.freeze import build_key_sections
from popcore.training.model.means import compute_feature_means

_MAX_COUNT_WEIGHT = 0.99  # The scale of the counts is infinite at a weight of 1.
_MAX_DOCUMENT_COUNT = 2**63 - 1


class CountAdapter:
    """The union of two vocabularies. The base's keys keep their ids, and new keys follow them.

    Attributes:
        key_ids: The adapted model's id for each id of `user`, from 0.
        key_table: The adapted model's id for the hash of each key of `user`.
        key_count: The number of keys in the adapted model.
    """

    def __init__(self, base: Model, user: MergedCounts) -> None:
        self._base, self._user = base, user
        self._arrays = select_prefix(CountSections.PREFIX, base.file.arrays)
        self._base_key_count = len(self._arrays[CountSections.COUNT_CLASS_IDS]) - 1
        key_ids = base.keys.find(user.key_hashes)
        self._new_indices = np.flatnonzero(key_ids == 0)
        self.key_count = self._base_key_count + len(self._new_indices)
        key_ids[self._new_indices] = np.arange(self._base_key_count, self.key_count) + 1
        self.key_ids = np.append(np.uint32(0), key_ids)
        self.key_table = HashTable.build(user.key_hashes, key_ids)

    def _add_keys(self, scale: float) -> MergedCounts:
        """Return the user's counts with their keys replaced by those of the adapted model."""
        base, user = self._base, self._user
        keys = list(base.iter_keys(""))
        hashes, base_hashes = np.zeros(self.key_count + 1, np.uint64), hash_strings(keys)
        hashes[base.keys.find(base_hashes)] = base_hashes
        hashes[self.key_ids[1:]] = user.key_hashes
        counts = np.zeros((self.key_count + 1, 2), np.uint64)
        base_ids = np.arange(self._base_key_count + 1, dtype=np.uint32)
        counts[: len(base_ids)] = base.get_counts(base_ids)
        counts[self.key_ids[1:], 0] += _scale_counts(user.occurrences, scale)
        if base.corpus.source_analyser.has_frequencies:
            has_frequencies = user.source_analyser.has_frequencies
            frequencies = user.document_frequencies if has_frequencies else user.occurrences
            counts[self.key_ids[1:], 1] += _scale_counts(frequencies, scale)
        pruned_count = user.word_count - int(user.occurrences.sum())
        added_count = int(_scale_counts(user.occurrences, scale).sum())
        pairs, pair_weights = user.pair_sample
        governors, dependents = (
            self.key_ids[np.where(ids < len(self.key_ids), ids, 0)]
            for ids in (pairs >> 32, pairs & LOW_32_MASK)
        )
        return dataclasses.replace(
            user,
            word_count=base.total + added_count + round(scale * pruned_count),
            keys=keys + [user.keys[index] for index in self._new_indices.tolist()],
            key_hashes=hashes[1:],
            occurrences=counts[1:, 0].copy(),
            document_frequencies=counts[1:, 1].copy(),
            pair_sample=(pack_pairs(governors, dependents), pair_weights),
        )

    def _build_pair_sections(self, scale: float) -> tuple[Arrays, int]:
        """Return the table that overrides the base's, and the number of pairs that are new."""
        pairs, counts = [make_empty_column()], [make_empty_column()]
        while self._base.corpus.source_analyser.has_arcs and self._user.pair_partitions:
            partition, partition_counts = self._user.pair_partitions.pop()
            pairs.append(remap_pairs(partition, self.key_ids))
            counts.append(_scale_counts(partition_counts, scale))
        new_pairs = np.concatenate(pairs)
        earlier_pairs = self._arrays.get(CountSections.RAW_USER_PAIRS, make_empty_column())
        all_pairs = np.append(new_pairs, np.setdiff1d(earlier_pairs, new_pairs, assume_unique=True))

        ranks = load_hash_table(self._arrays, CountSections.PAIR_TABLE).find(all_pairs)
        if len(earlier_pairs):
            user_ranks = load_hash_table(self._arrays, CountSections.USER_PAIR_TABLE).find(
                all_pairs
            )
            ranks = np.where(user_ranks, user_ranks, ranks)
        base_counts = self._arrays[CountSections.PAIR_COUNTS]
        sums = base_counts.take(ranks, mode="clip")
        sums[: len(new_pairs)] += np.concatenate(counts)
        distinct_sums = np.unique(sums)
        table = HashTable.build(all_pairs, len(base_counts) + np.searchsorted(distinct_sums, sums))
        sections = {
            **dump_hash_table(CountSections.USER_PAIR_TABLE, table),
            CountSections.PAIR_COUNTS: np.append(base_counts, distinct_sums),
            CountSections.RAW_USER_PAIRS: np.sort(all_pairs),
        }
        return sections, int(np.count_nonzero(ranks == 0))

    def build_sections(self, weight: float, min_scale: float) -> tuple[Arrays, CorpusMetadata]:
        """Return the sections and metadata in which the user's text has `weight` of all words."""
        base, user, corpus = self._base, self._user, self._base.corpus
        weight = min(weight, _MAX_COUNT_WEIGHT)
        scale = max(weight / (1 - weight) * base.total / user.word_count, min_scale)
        if base.total + (scale + 1) * user.word_count >= 2**64:
            raise LimitError(
                f"with weight={weight:g}, the {base.total:,} words of {base.file.path} would "
                "become 2**64 or more: use a smaller weight"
            )
        merged = self._add_keys(scale)
        pair_sections, new_pair_count = self._build_pair_sections(scale)
        sections: dict[str, NDArray[Any]] = {
            **dump_hash_table(
                CountSections.PAIR_TABLE, load_hash_table(self._arrays, CountSections.PAIR_TABLE)
            ),
            **build_key_sections(merged),
            **pair_sections,
        }
        # The base's pairs cannot be enumerated, so their stored mean stands for them.
        means, _ = compute_feature_means(merged, sections)
        dlm_weight = weight if len(merged.pair_sample[0]) and corpus.source_analyser.has_arcs else 0
        dlm = round(corpus.means.dlm + dlm_weight * (means.dlm - corpus.means.dlm), 4)
        document_count = corpus.document_count and (
            corpus.document_count + int(np.ceil(scale * user.document_count))
        )
        return sections, replace(
            corpus,
            document_count=min(document_count, _MAX_DOCUMENT_COUNT),
            word_count=merged.word_count,
            key_count=corpus.key_count + len(self._new_indices),
            kept_key_count=self.key_count,
            pair_count=corpus.pair_count + new_pair_count,
            kept_pair_count=corpus.kept_pair_count + new_pair_count,
            means=FeatureMeans(means.cmc, means.cmc_df, dlm),
        )


def _scale_counts(counts: Column, scale: float) -> Column:
    scaled: Column = np.maximum(np.rint(counts * float(scale)), 1).astype(np.uint64)
    return scaled
