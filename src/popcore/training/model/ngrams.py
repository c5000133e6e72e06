"""Estimates the n-gram model of `popcore.core.scoring.ngram_model` from merged counts."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from popcore.core.common.hash_table import HashTable
from popcore.core.scoring.ngram_model import hash_trigrams, quantize_probabilities
from popcore.core.scoring.symbols import LAYOUT, get_symbol_classes
from popcore.storage.container import Arrays
from popcore.storage.schema import NgramSections
from popcore.storage.tables import dump_hash_table
from popcore.training.model.aggregation import (
    Column,
    GroupBy,
    as_indices,
    count_unique,
    pack_pairs,
)
from popcore.training.model.arcs import ArcEstimator, Columns, encode_triples
from popcore.training.model.combine import Pruning
from popcore.training.model.gains import Floats, interpolate_counts, select_by_gain
from popcore.training.model.resources import SpillStore, release_freed_memory
from popcore.training.model.sampling import Sample, sample_counts
from popcore.training.model.sequences import SequenceCounts, TrigramPartition
from popcore.training.model.smoothing import compute_counts_of_counts, smooth_counts
from popcore.utils.parallel import map_in_threads

_UNSEEN_SYMBOL_COUNT = 1e7  # A class's backoff mass is divided among this many unseen symbols.
_CLASS_GAIN_FACTOR = 3  # A class n-gram needs this many occurrences for each nat of `min_gain`.
_CLASS_BITS, _CLASS_ORDER = LAYOUT["class_bits"], LAYOUT["class_order"]
_CLASS_COUNT = 1 << _CLASS_BITS
_BOUNDARY = LAYOUT["boundary"]
_PARALLEL_BYTES_PER_TOKEN = 40  # Peak, if all tables are constructed concurrently.


class NgramSamples(NamedTuple):
    """Samples of the counts before pruning, in the order of the merged counts."""

    trigrams: Sample
    """Each item is a row of three symbols."""
    arcs: Sample
    """Each item is `(head's symbol << 32) | label of the dependent`."""


class _Selection(NamedTuple):
    """The n-grams of a partition to keep (`None` for all), and the counts of the bigram order."""

    trigram_mask: NDArray[np.bool_] | None
    bigram_mask: NDArray[np.bool_] | None
    bigram_counts: Column
    bigram_weights: Floats | None


def _build_table(hashes: Column, values: NDArray[np.uint32]) -> HashTable:
    try:
        return HashTable.build(hashes, values)
    except ValueError:  # A trigram hash collision: about one in 10**5 Wikipedia-sized corpora.
        hashes, first_indices = np.unique(hashes, return_index=True)
        return HashTable.build(hashes, values[first_indices])


def _scatter_values(size: int, indices: NDArray[Any], values: Floats, default: float) -> Floats:
    result = np.full(size, float(default))
    result[indices] = values
    return result


class _NgramEstimator:
    """Processes trigrams and arcs one partition at a time, and spills the results to `store`."""

    def __init__(
        self, counts: SequenceCounts, pruning: Pruning, store: SpillStore, threads: int
    ) -> None:
        self.counts, self.pruning, self.store, self.threads = counts, pruning, store, threads
        self.codec, self.symbol_count = counts.codec, len(counts.symbols)
        self.keeps_raw_counts = not (pruning.is_enabled or self.codec.is_weighted)
        self.arc_estimator = ArcEstimator(counts, pruning, self.keeps_raw_counts)
        self.sections: Columns = {}
        # At a sentence start: two backoffs of the symbol model, then those of the class model.
        self.initial_backoffs = np.ones(2 + _CLASS_ORDER - 1, np.float32)
        self.bigram_backoffs = np.ones(self.symbol_count)

    def run_two_passes(
        self,
        table_name: str,
        partitions: Iterable[Any],
        collect: Callable[[Any], tuple[Columns, Columns]],
        smooth: Callable[[Columns, Columns], Columns],
        between_passes: Callable[[], None] = lambda: None,
    ) -> Columns:
        """Smooth `partitions` into the spilled table `table_name`, and return the statistics.

        Smoothing a partition needs statistics summed over all partitions. In the first pass,
        `collect` returns a partition's columns and statistics. In the second, `smooth` receives
        those columns and the summed statistics.
        """

        def collect_partition(item: tuple[int, Any]) -> Columns:
            index, partition = item
            columns, partition_statistics = collect(partition)
            self.store.append_columns(f"{table_name}-{index}", columns)
            return partition_statistics

        statistics: Columns = {}
        partition_count = 0
        for result in map_in_threads(collect_partition, enumerate(partitions), self.threads):
            partition_count += 1
            for name, values in result.items():
                statistics[name] = statistics.get(name, 0) + values
        between_passes()

        def smooth_partition(index: int) -> Columns:
            return smooth(self.store.pop_table(f"{table_name}-{index}"), statistics)

        for columns in map_in_threads(smooth_partition, range(partition_count), self.threads):
            self.store.append_columns(table_name, columns)
        return statistics

    def collect_trigram_statistics(self, partition: TrigramPartition) -> tuple[Columns, Columns]:
        v_offset, pop_rows = partition
        rows, counts = pop_rows()
        mask = (1 << self.counts.trigrams.symbol_bits) - 1
        bigrams, continuations = count_unique(self.get_suffixes(rows))
        columns = {
            "rows": rows,
            "counts": counts,
            "bigrams": bigrams,
            "continuations": continuations,
            "v_offset": np.array([v_offset], np.uint64),
        }
        return columns, {
            "trigram_counts_of_counts": compute_counts_of_counts(self.codec.get_raw(counts)),
            "bigram_counts_of_counts": compute_counts_of_counts(continuations),
            "continuations": np.bincount(as_indices(bigrams & mask), minlength=self.symbol_count),
        }

    def get_suffixes(self, rows: Column) -> Column:
        """Return (v, w) of each row (v, u, w)."""
        bits = self.counts.trigrams.symbol_bits
        return ((rows >> (2 * bits)) << bits) | (rows & ((1 << bits) - 1))

    def select_by_count(self, partition: Columns) -> _Selection:
        """Select the n-grams whose weighted counts reach the threshold."""
        continuations = partition["continuations"]
        if self.keeps_raw_counts:
            return _Selection(None, None, continuations, None)
        counts, weights = partition["counts"], self.codec.get_weighted(partition["counts"])
        suffix_ids = GroupBy(self.get_suffixes(partition["rows"])).get_group_indices()
        mean_weights = np.bincount(suffix_ids, weights / self.codec.get_raw(counts))
        return _Selection(
            self.pruning.get_ngram_mask(weights),
            self.pruning.get_ngram_mask(np.bincount(suffix_ids, weights)),
            continuations,
            mean_weights.astype(np.float64),
        )

    def select_by_gain(
        self, partition: Columns, statistics: Columns, result: Columns
    ) -> _Selection:
        """Select the n-grams that gain enough. Add what they pass on to the symbols to `result`."""
        bits, min_gain = self.counts.trigrams.symbol_bits, self.pruning.min_gain
        counts = self.codec.get_raw(partition["counts"])
        weights = self.codec.get_weighted(partition["counts"])
        suffix_ids = GroupBy(self.get_suffixes(partition["rows"])).get_group_indices()
        v, w = partition["bigrams"] >> bits, as_indices(partition["bigrams"] % (1 << bits))
        unigrams = self.counts.occurrences[w] / self.counts.total
        bigram_statistics = statistics["bigram_counts_of_counts"]

        def sum_by_bigram(values: NDArray[Any]) -> Floats:
            return np.bincount(suffix_ids, values.astype(np.float64)).astype(np.float64)

        discounted, backoffs, _ = interpolate_counts(
            v, sum_by_bigram(counts).astype(np.uint64), sum_by_bigram(weights), bigram_statistics
        )
        trigram_mask, weights = select_by_gain(
            partition["rows"] >> bits,
            counts,
            weights,
            statistics["trigram_counts_of_counts"],
            (discounted + backoffs * unigrams)[suffix_ids],
            min_gain,
        )
        counts = sum_by_bigram(np.where(trigram_mask, 1, counts)).astype(np.uint64)
        weights = sum_by_bigram(weights)
        bigram_mask, _ = select_by_gain(v, counts, weights, bigram_statistics, unigrams, min_gain)
        bigram_mask[suffix_ids[trigram_mask]] = True  # A trigram is found only through this.
        passed_weights = np.bincount(w, np.where(bigram_mask, weights / counts, weights))
        result["emitted_symbols"] = np.flatnonzero(passed_weights)
        result["emitted_weights"] = passed_weights[result["emitted_symbols"]]
        return _Selection(trigram_mask, bigram_mask, counts, weights)

    def smooth_trigrams(self, partition: Columns, statistics: Columns) -> Columns:
        """Smooth the trigrams (u, v, w) of a partition, and their suffixes (v, w)."""
        bits, symbols = self.counts.trigrams.symbol_bits, self.counts.symbols
        mask, v_offset = (1 << bits) - 1, partition["v_offset"][0]
        rows, counts, bigrams = partition["rows"], partition["counts"], partition["bigrams"]
        contexts = rows >> bits
        v = as_indices((contexts >> bits) + v_offset)
        u, w = as_indices(contexts & mask), as_indices(rows & mask)
        result: Columns = {}
        if self.pruning.min_gain:
            selection = self.select_by_gain(partition, statistics, result)
        else:
            selection = self.select_by_count(partition)
        kept, probabilities, context_indices, backoffs = smooth_counts(
            contexts,
            self.codec.get_raw(counts),
            statistics["trigram_counts_of_counts"],
            selection.trigram_mask,
            self.codec.get_weighted(counts) if self.codec.is_weighted else None,
        )
        # The context at a sentence start is the only one that is not itself a bigram.
        is_initial = symbols[v[context_indices]] == _BOUNDARY
        if is_initial.any():
            self.initial_backoffs[1] = backoffs[is_initial][0]
        context_indices = context_indices[~is_initial]
        prefixes = pack_pairs(symbols[u[kept]], symbols[v[kept]])
        result |= {
            "trigrams": hash_trigrams(prefixes, symbols[w[kept]]),
            "trigram_values": quantize_probabilities(probabilities),
            "contexts": pack_pairs(symbols[u[context_indices]], symbols[v[context_indices]]),
            "context_values": quantize_probabilities(backoffs[~is_initial]) << 16,
        }
        if self.keeps_raw_counts:
            result["raw_counts"] = encode_triples(v, u, w, counts)
        sampled_rows, result["sample_weights"] = sample_counts(
            rows, self.codec.get_rounded(counts), self.counts.total
        )
        indices = np.searchsorted(rows, sampled_rows)
        result["sample"] = symbols[np.column_stack([u[indices], v[indices], w[indices]]).ravel()]

        v, w = as_indices((bigrams >> bits) + v_offset), as_indices(bigrams & mask)
        kept, probabilities, context_indices, backoffs = smooth_counts(
            v,
            selection.bigram_counts,
            statistics["bigram_counts_of_counts"],
            selection.bigram_mask,
            selection.bigram_weights,
        )
        self.bigram_backoffs[v[context_indices]] = backoffs
        result["bigrams"] = pack_pairs(symbols[v[kept]], symbols[w[kept]])
        result["bigram_values"] = quantize_probabilities(probabilities)
        return result

    def add_table(self, name: str, table: HashTable) -> None:
        self.sections |= self.store.spill_to_mmap(dump_hash_table(name, table))

    def estimate_class_model(self) -> tuple[Floats, Floats]:
        """Add the tables of class n-grams. Return each class's probability and backoff."""
        ngrams, counts = self.counts.class_ngrams, self.counts.class_ngram_counts
        if self.keeps_raw_counts:
            self.sections[NgramSections.RAW_CLASS_NGRAMS] = encode_triples(
                ngrams >> (2 * _CLASS_BITS),
                (ngrams >> _CLASS_BITS) % _CLASS_COUNT,
                ngrams % _CLASS_COUNT,
                counts,
            )
        boundary = int(get_symbol_classes(np.array([_BOUNDARY], np.uint32))[0])
        occurrences, contexts, backoffs = self.codec.get_weighted(counts), ngrams[:0], np.zeros(0)
        counts, weights = self.codec.get_raw(counts), occurrences
        min_count = max(self.pruning.ngram_threshold, _CLASS_GAIN_FACTOR * self.pruning.min_gain)
        for order in range(_CLASS_ORDER, 1, -1):
            keep_mask = occurrences >= min_count if min_count > 1 else None
            smoothed = smooth_counts(ngrams >> _CLASS_BITS, counts, None, keep_mask, weights)
            table = _build_table(
                ngrams[smoothed.ngram_indices], quantize_probabilities(smoothed.probabilities)
            )
            table.merge_value_bits(contexts, quantize_probabilities(backoffs) << 16)
            self.add_table(NgramSections.CLASS_NGRAM_TABLES[order - 2], table)
            contexts, backoffs = ngrams[smoothed.context_indices] >> _CLASS_BITS, smoothed.backoffs
            is_initial = contexts == sum(boundary << (_CLASS_BITS * i) for i in range(order - 1))
            self.initial_backoffs[order] = backoffs[is_initial].prod()
            contexts, backoffs = contexts[~is_initial], backoffs[~is_initial]
            suffixes = GroupBy(ngrams % _CLASS_COUNT ** (order - 1))
            weights = suffixes.sum_values([weights / counts])
            ngrams, counts = suffixes.keys, suffixes.get_sizes()
            occurrences = suffixes.sum_values([occurrences])
        smoothed = smooth_counts(np.zeros_like(ngrams), counts, weights=weights)
        probabilities = _scatter_values(_CLASS_COUNT, ngrams, smoothed.probabilities, 0)
        probabilities += smoothed.backoffs / _CLASS_COUNT
        return probabilities, _scatter_values(_CLASS_COUNT, contexts, backoffs, 1)

    def estimate_emissions(self, counts: Column, weights: Floats) -> tuple[Floats, Floats]:
        """Return each symbol's discounted P(symbol | class), and each class's probability floor."""
        classes = get_symbol_classes(self.counts.symbols)
        order = np.argsort(classes, kind="stable")
        keep_mask = self.pruning.get_ngram_mask(self.counts.occurrences[order])
        kept, probabilities, context_indices, backoffs = smooth_counts(
            classes[order], counts[order], None, keep_mask, weights[order]
        )
        class_backoffs = _scatter_values(_CLASS_COUNT, classes[order][context_indices], backoffs, 1)
        emissions = _scatter_values(self.symbol_count, order[kept], probabilities, 0)
        return emissions, class_backoffs / _UNSEEN_SYMBOL_COUNT

    def build_rows(self, continuations: Column) -> None:
        """Add the rows of classes and of symbols, and the table that indexes the latter."""
        symbols, occurrences = self.counts.symbols, self.counts.occurrences
        classes = get_symbol_classes(symbols)
        class_counts = np.bincount(classes, occurrences.astype(np.float64), _CLASS_COUNT)
        class_priors = (class_counts + 0.5) / (int(occurrences.sum()) + _CLASS_COUNT / 2)
        counts = self.codec.get_raw(self.counts.symbol_counts)
        weights = self.codec.get_weighted(self.counts.symbol_counts)
        unigrams, unigram_floors = self.estimate_emissions(counts, weights)
        weights = continuations * (weights / counts)
        if self.pruning.min_gain:
            pop_column = partial(self.store.pop_column, "trigrams")
            weights = np.bincount(
                pop_column("emitted_symbols"), pop_column("emitted_weights"), self.symbol_count
            ).astype(np.float64)
        emissions, floors = self.estimate_emissions(continuations, weights)
        self.sections[NgramSections.CLASS_ROWS] = np.column_stack(
            [*self.estimate_class_model(), floors, class_priors * unigram_floors]
        ).astype(np.float32)
        self.initial_backoffs[0] = self.bigram_backoffs[symbols == _BOUNDARY].prod()
        rows = np.column_stack(
            [
                emissions,
                unigrams * class_priors[classes],
                self.bigram_backoffs,
                self.arc_estimator.backoffs,
            ]
        )
        kept = np.flatnonzero(occurrences >= self.pruning.ngram_threshold)
        rows = np.vstack([[0, 0, 1, 1], rows[kept]])  # Row 0 is for unseen symbols.
        self.sections[NgramSections.SYMBOL_ROWS] = quantize_probabilities(rows).astype(np.uint16)
        row_indices = np.arange(1, len(kept) + 1, dtype=np.uint32)
        table = _build_table(symbols[kept].astype(np.uint64), row_indices)
        self.add_table(NgramSections.SYMBOL_TABLE, table)

    def pop_samples(self) -> NgramSamples:
        trigrams, arcs = (
            Sample(*(self.store.pop_column(table, name) for name in ("sample", "sample_weights")))
            for table in ("trigrams", "arcs")
        )
        return NgramSamples(Sample(trigrams.items.reshape(-1, 3), trigrams.weights), arcs)

    def build_sections(
        self, table_threads: int, check_memory: Callable[[str, int], None]
    ) -> Arrays:
        statistics = self.run_two_passes(
            "trigrams",
            self.counts.trigrams.get_partitions(),
            self.collect_trigram_statistics,
            self.smooth_trigrams,
        )
        arc_partitions = range(self.counts.arcs.partition_count)
        arcs = self.arc_estimator
        self.run_two_passes(
            "arcs",
            arc_partitions,
            arcs.collect_statistics,
            arcs.smooth_partition,
            arcs.estimate_classes,
        )
        pop_ngram_column = partial(self.store.pop_column, "trigrams")
        pop_arc_column = partial(self.store.pop_column, "arcs")

        def build_trigram_table() -> None:
            hashes = pop_ngram_column("trigrams")
            check_memory("trigrams", len(hashes))
            table = _build_table(hashes, pop_ngram_column("trigram_values"))
            self.add_table(NgramSections.TRIGRAM_TABLE, table)

        def build_bigram_table() -> None:
            bigrams, values = pop_ngram_column("bigrams"), pop_ngram_column("bigram_values")
            contexts = pop_ngram_column("contexts")
            if self.pruning.min_gain:  # A pruned bigram may be the context of a kept trigram.
                bigrams = np.append(bigrams, np.setdiff1d(contexts, bigrams, assume_unique=True))
                values = np.pad(values, (0, len(bigrams) - len(values)), constant_values=1)
            table = _build_table(bigrams, values)
            del bigrams, values
            table.merge_value_bits(contexts, pop_ngram_column("context_values"))
            self.add_table(NgramSections.BIGRAM_TABLE, table)

        def build_arc_table() -> None:
            table = _build_table(
                np.append(pop_arc_column("arcs"), arcs.class_arcs),
                np.append(pop_arc_column("values"), arcs.class_values),
            )
            self.add_table(NgramSections.ARC_TABLE, table)

        jobs: list[Callable[[], None]] = [
            build_trigram_table,
            build_bigram_table,
            build_arc_table,
            partial(self.build_rows, statistics["continuations"].view(np.uint64)),
        ]
        release_freed_memory()
        for _ in map_in_threads(lambda job: job(), jobs, table_threads):
            pass
        if self.keeps_raw_counts:
            self.sections |= self.store.spill_to_mmap(
                {
                    NgramSections.RAW_TRIGRAMS: pop_ngram_column("raw_counts"),
                    NgramSections.RAW_ARCS: pop_arc_column("raw_counts"),
                }
            )
            self.sections[NgramSections.RAW_SYMBOLS] = self.counts.symbols
        return self.sections | {NgramSections.INITIAL_BACKOFFS: self.initial_backoffs}


def build_ngram_sections(
    counts: SequenceCounts,
    pruning: Pruning,
    store: SpillStore,
    memory_limit: int,
    threads: int,
    check_memory: Callable[[str, int], None],
) -> tuple[Arrays, NgramSamples, float]:
    """Return the n-gram model's sections, samples of `counts`, and its unseen class arc ratio.

    Without pruning or weights, the sections include the raw counts. `check_memory` is called with
    the name and entry count of the largest table before its construction.
    """
    can_parallelize = (
        _PARALLEL_BYTES_PER_TOKEN * int(counts.codec.get_raw(counts.symbol_counts).sum())
        < memory_limit
    )
    estimator = _NgramEstimator(counts, pruning, store, threads)
    sections = estimator.build_sections(threads if can_parallelize else 1, check_memory)
    return sections, estimator.pop_samples(), estimator.arc_estimator.unseen_class_ratio
