"""Converts merged counts to the sections that `popcore.scoring.model` reads, and writes them."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from marisa_trie import Trie
from msgspec.structs import replace
from numpy.typing import NDArray

from popcore.analysers.compiled import CompiledAnalyser
from popcore.core.common.hash_table import HashTable
from popcore.errors import LimitError, PopcoreWarning
from popcore.languages.registry import get_language
from popcore.scoring.model import create_ngram_model
from popcore.storage import container
from popcore.storage.container import Arrays
from popcore.storage.schema import (
    AnalyserSections,
    CorpusMetadata,
    CountSections,
    FileMetadata,
    FluencyWeights,
    LsaSections,
    NgramMetadata,
    NgramSections,
)
from popcore.storage.tables import add_prefix, dump_hash_table
from popcore.training.model.aggregation import LOW_32_MASK, pack_pairs
from popcore.training.model.combine import MergedCounts, Pruning, merge_shards
from popcore.training.model.counts import ShardLoader
from popcore.training.model.lsa import LsaTrainer
from popcore.training.model.means import compute_feature_means, compute_fluency_mean
from popcore.training.model.ngrams import build_ngram_sections
from popcore.training.model.resources import (
    SpillStore,
    parse_memory_limit,
    release_freed_memory,
    warn_if_over_memory_limit,
)
from popcore.training.privacy import redact_inventory
from popcore.utils.parallel import map_in_threads

_MAX_TABLE_ENTRIES = 4_000_000_000  # Keeps the slot count of a hash table below 2**32.


def _find_unique_values(columns: list[NDArray[np.uint64]]) -> NDArray[np.uint64]:
    """Return the sorted unique values of `columns` and 0."""
    # With `return_counts`, numpy sorts, which here is several times faster than its hashing.
    unique_columns = [np.unique(column, return_counts=True)[0] for column in columns]
    return np.unique(np.concatenate([np.zeros(1, np.uint64), *unique_columns]))


def _factorize_values(values: NDArray[np.uint64]) -> tuple[NDArray[np.uint64], NDArray[np.uint32]]:
    """Return the sorted unique `values` and 0, and the index of each value among them."""
    unique_values = _find_unique_values([values])
    return unique_values, np.searchsorted(unique_values, values).astype(np.uint32)


def build_key_sections(merged: MergedCounts) -> Arrays:
    """Return the sections for keys. Clears `merged.keys` to free memory."""
    trie = np.frombuffer(Trie(merged.keys).tobytes(), np.uint8)
    merged.keys.clear()
    occurrences, occurrence_ids = _factorize_values(merged.occurrences)
    frequencies, frequency_ids = _factorize_values(merged.document_frequencies)
    count_classes, class_ids = _factorize_values(pack_pairs(occurrence_ids, frequency_ids))
    key_ids = np.arange(1, len(merged.key_hashes) + 1)
    return {
        CountSections.VOCABULARY: trie,
        CountSections.COUNT_CLASS_IDS: np.append(np.uint32(0), class_ids),
        CountSections.COUNT_CLASSES: np.column_stack(
            [occurrences[count_classes >> 32], frequencies[count_classes & LOW_32_MASK]]
        ),
        **dump_hash_table(CountSections.KEY_TABLE, HashTable.build(merged.key_hashes, key_ids)),
    }


def _build_pair_sections(merged: MergedCounts, is_mergeable: bool) -> Arrays:
    """Return the sections for pairs. Clears `merged.pair_partitions` to free memory.

    A hash table cannot be enumerated, so a model that `is_mergeable` also has adjacency lists.
    """
    unique_counts = _find_unique_values([counts for _, counts in merged.pair_partitions])
    end = merged.kept_pair_count
    pairs, count_indices = np.empty(end, np.uint64), np.empty(end, np.uint32)
    while merged.pair_partitions:
        partition, counts = merged.pair_partitions.pop()
        start = end - len(partition)
        pairs[start:end] = partition
        count_indices[start:end] = np.searchsorted(unique_counts, counts)
        end = start
    sections: dict[str, NDArray[Any]] = {CountSections.PAIR_COUNTS: unique_counts}
    sections |= dump_hash_table(CountSections.PAIR_TABLE, HashTable.build(pairs, count_indices))
    if is_mergeable:
        pairs.sort()
        governors = np.arange(len(merged.key_hashes) + 2, dtype=np.uint64)
        offsets = np.searchsorted(pairs, governors << 32)
        sections[CountSections.OUT_DEGREES] = np.diff(offsets).astype(np.uint32)
        sections[CountSections.DEPENDENTS] = pairs.astype(np.uint32)
    return sections


def _warn_about_corpus(merged: MergedCounts) -> None:
    if merged.document_count == 1:
        message = (
            "the corpus is one document: every document frequency is 1, so every cmc_df is 0. "
            "Split it into documents"
        )
        warnings.warn(message, PopcoreWarning, stacklevel=4)
    if 2 * merged.foreign_word_count > merged.word_count:
        message = (
            f"most words of the corpus are not in the script of its language, "
            f"{merged.source_analyser.language}: specify the language with --lang"
        )
        warnings.warn(message, PopcoreWarning, stacklevel=4)


def _build_ngram_metadata(merged: MergedCounts, unseen_class_arc_ratio: float) -> NgramMetadata:
    language = get_language(merged.source_analyser.language)
    return NgramMetadata(
        max_key_id=merged.max_ngram_key_id,
        unseen_class_arc_ratio=unseen_class_arc_ratio,
        separate_suffixes=language.separate_suffixes,
        fluency_weights=FluencyWeights(**language.fluency_weights),
    )


@dataclass(frozen=True)
class ModelWriter:
    """The reduce step that `build` and `merge` have in common. `memory` is their argument."""

    pruning: Pruning
    memory: int | str | None
    threads: int

    def __post_init__(self) -> None:
        parse_memory_limit(self.memory)  # Reject an invalid value before any counting.

    @property
    def memory_limit(self) -> int:
        return parse_memory_limit(self.memory)

    def _build_count_sections(self, merged: MergedCounts) -> Arrays:
        jobs = [
            partial(build_key_sections, merged),
            partial(
                _build_pair_sections, merged, not (self.pruning.is_enabled or merged.is_weighted)
            ),
        ]
        threads = self.threads if self.memory is None else 1
        sections: dict[str, NDArray[Any]] = {}
        for result in map_in_threads(lambda job: job(), jobs, threads):
            sections |= result
        return sections

    def write_model(
        self,
        path: Path,
        shards: Sequence[ShardLoader],
        work_directory: Path,
        analyser: CompiledAnalyser | None,
        credit: str,
        lsa_trainer: LsaTrainer | None = None,
    ) -> None:
        """Merge `shards` in `work_directory`, and write the model with `analyser` to `path`."""
        merged = merge_shards(shards, self.pruning, work_directory, self.memory_limit, self.threads)
        key_count, pair_count = len(merged.keys), merged.kept_pair_count
        check_memory = partial(warn_if_over_memory_limit, self.memory, key_count)
        check_memory("pairs", pair_count)
        _warn_about_corpus(merged)
        if max(key_count, pair_count) > _MAX_TABLE_ENTRIES:
            raise LimitError(
                f"the model has {key_count:,} keys and {pair_count:,} pairs; the limit for each is "
                f"{_MAX_TABLE_ENTRIES:,}: prune it with --min-count and --min-pair-count"
            )

        sections: dict[str, NDArray[Any]] = {}
        if lsa_trainer:
            lsa_sections = lsa_trainer.build_sections(shards, merged, self.memory_limit)
            sections |= add_prefix(LsaSections.PREFIX, lsa_sections)

        store = SpillStore(work_directory)
        count_sections = self._build_count_sections(merged)
        means, pairing_sum = compute_feature_means(merged, count_sections)
        corpus = CorpusMetadata(
            source_analyser=merged.source_analyser,
            document_count=merged.document_count,
            word_count=merged.word_count,
            key_count=merged.unpruned_key_count,
            pair_count=merged.unpruned_pair_count,
            kept_key_count=key_count,
            kept_pair_count=pair_count,
            min_count=self.pruning.min_count,
            min_pair_count=self.pruning.min_pair_count,
            min_gram_count=self.pruning.min_gram_count,
            means=means,
            spelling_counts=merged.spelling_counts,
            min_gain=self.pruning.min_gain,
            credit=credit,
        )
        sections |= add_prefix(CountSections.PREFIX, store.spill_to_mmap(count_sections))
        del count_sections

        ngram_metadata = analyser_metadata = None
        if merged.source_analyser.has_sequences:
            sequences = merged.merge_sequences()
            ngram_sections, samples, unseen_ratio = build_ngram_sections(
                sequences,
                self.pruning,
                store,
                self.memory_limit,
                self.threads,
                check_memory,
            )
            ngram_metadata = _build_ngram_metadata(merged, unseen_ratio)
            ngram_model = create_ngram_model(ngram_sections, ngram_metadata, corpus)
            fluency_mean = compute_fluency_mean(
                merged, sequences, samples, ngram_model, pairing_sum
            )
            ngram_metadata = replace(ngram_metadata, fluency_mean=fluency_mean)
            sections |= add_prefix(NgramSections.PREFIX, ngram_sections)
        if analyser:
            analyser_metadata = redact_inventory(analyser.metadata)
            sections |= add_prefix(AnalyserSections.PREFIX, analyser.arrays)
        release_freed_memory()
        metadata = FileMetadata(corpus=corpus, ngrams=ngram_metadata, analyser=analyser_metadata)
        container.write(path, metadata, sections)
