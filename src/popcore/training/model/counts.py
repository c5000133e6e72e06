"""The raw counts of one shard of a corpus. They are computed by sorting, which releases the GIL."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, repeat
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import astuple, replace
from numpy.typing import NDArray

from popcore.analysers.parse import AnalysedBatch, Analyser
from popcore.core.analysis.analyser import MAX_TEXT_LENGTH
from popcore.core.common.hash_table import hash_strings
from popcore.core.scoring.symbols import LAYOUT, compute_symbols, get_morph_features
from popcore.errors import LimitError, ModelError
from popcore.formats.corpus.frequencies import FrequencyList
from popcore.languages.registry import get_language
from popcore.storage import container
from popcore.storage.schema import (
    SHARD_SECTIONS,
    FileMetadata,
    ShardAnalyser,
    ShardMetadata,
    SourceAnalyser,
    SpellingCounts,
)
from popcore.training.model.aggregation import (
    LOW_32_MASK,
    Column,
    GroupBy,
    as_indices,
    count_unique,
    make_empty_column,
    mark_run_starts,
    pack_pairs,
)
from popcore.training.model.spellings import count_spellings
from popcore.training.model.weighting import pack_counts
from popcore.training.privacy import redact_text

_FIRST_KEY_SYMBOL, _KEY_SHIFT = LAYOUT["first_key"], LAYOUT["key_shift"]
_KEY_FIELDS = "occurrences", "document_frequencies", "pair_counts"
_SEQUENCE_FIELDS = "symbol_counts", "stream_counts", "class_ngram_counts", "arc_counts"


@dataclass(frozen=True, kw_only=True)
class ShardCounts:
    """The counts of one shard. Keys are sorted by hash, and other arrays refer to them by index."""

    source_analyser: SourceAnalyser
    document_count: int
    foreign_word_count: int
    """The number of words that are not in a script of the language."""
    spelling_counts: SpellingCounts = field(default_factory=SpellingCounts)
    key_hashes: Column
    key_bytes: NDArray[np.uint8]
    """The concatenated keys, in UTF-8."""
    key_lengths: NDArray[np.uint32]
    """The length of each key, in characters."""
    occurrences: Column
    """b(w)."""
    document_frequencies: Column
    """c(w)."""
    pairs: Column = field(default_factory=make_empty_column)
    """`(governor index << 32) | dependent index`."""
    pair_counts: Column = field(default_factory=make_empty_column)
    term_document_pairs: Column = field(default_factory=make_empty_column)
    """`(key index << 32) | document index`. Stored only for LSA."""
    term_document_counts: Column = field(default_factory=make_empty_column)
    symbols: Column = field(default_factory=make_empty_column)
    """The symbols of `popcore.core.scoring.symbols`, with key indices instead of key ids."""
    symbol_counts: Column = field(default_factory=make_empty_column)
    stream: NDArray[np.uint32] = field(default_factory=lambda: np.zeros(0, np.uint32))
    """Indices into `symbols`: the running text, or else a trigram for each of `stream_counts`."""
    stream_counts: Column = field(default_factory=make_empty_column)
    class_ngrams: Column = field(default_factory=make_empty_column)
    class_ngram_counts: Column = field(default_factory=make_empty_column)
    arcs: Column = field(default_factory=make_empty_column)
    """`(index of the head's symbol << 32) | label of the dependent`."""
    arc_counts: Column = field(default_factory=make_empty_column)
    # Set by `apply_weight`, and never saved.
    weight: float | None = None
    sequence_weight: float | None = None

    def apply_weight(self, weight: float, sequence_weight: float | None = None) -> "ShardCounts":
        """Return this shard with the counts of `pack_counts`.

        A `sequence_weight` applies to the counts of the n-gram model instead of `weight`.
        """
        sequence_weight = sequence_weight or weight
        packed: dict[str, Any] = {
            name: pack_counts(getattr(self, name), field_weight)
            for names, field_weight in ((_KEY_FIELDS, weight), (_SEQUENCE_FIELDS, sequence_weight))
            for name in names
        }
        spellings = (round(sequence_weight * count) for count in astuple(self.spelling_counts))
        return dataclasses.replace(
            self,
            weight=weight,
            sequence_weight=sequence_weight,
            spelling_counts=SpellingCounts(*spellings),
            **packed,
        )

    def get_trigrams(self, symbol_ids: Column) -> tuple[Column, Column, Column, Column | None]:
        """Return the trigrams as three columns of `symbol_ids`, and their counts unless all 1."""
        stream = symbol_ids[self.stream]
        if len(self.stream_counts) or not len(stream):
            return stream[::3], stream[1::3], stream[2::3], self.stream_counts
        # The stream ends with the sentence boundary, and a context never extends past a boundary.
        previous, boundary = np.roll(stream, 1), stream[-1]
        weight = self.sequence_weight
        counts = None if weight is None else pack_counts(np.ones_like(stream), weight)
        first = np.where(previous == boundary, previous, np.roll(stream, 2))
        return first, previous, stream, counts

    def decode_keys(self, indices: NDArray[np.intp]) -> list[str]:
        """Return the keys at `indices`."""
        text = self.key_bytes.tobytes().decode()
        ends = np.cumsum(self.key_lengths, dtype=np.int64)[indices]
        starts = ends - self.key_lengths[indices]
        return [text[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]

    def save(self, path: Path) -> None:
        metadata = ShardMetadata(
            source_analyser=ShardAnalyser(*astuple(self.source_analyser)),
            document_count=self.document_count,
            foreign_word_count=self.foreign_word_count,
            spelling_counts=self.spelling_counts,
        )
        arrays = {section: getattr(self, name) for name, section in SHARD_SECTIONS.items()}
        container.write(path, FileMetadata(shard=metadata), arrays)

    @classmethod
    def load(cls, path: Path) -> "ShardCounts":
        file = container.read(path)
        if (metadata := file.metadata.shard) is None:
            raise ModelError(f"{path} is not a shard file")
        with container.translate_format_errors(path):
            arrays: dict[str, Any] = {
                name: file.arrays[section] for name, section in SHARD_SECTIONS.items()
            }
        return cls(
            source_analyser=SourceAnalyser(*astuple(metadata.source_analyser)),
            document_count=metadata.document_count,
            foreign_word_count=metadata.foreign_word_count,
            spelling_counts=metadata.spelling_counts,
            **arrays,
        )


ShardLoader = Callable[[], ShardCounts]
"""Loads a shard's counts. Each pass over the shards calls it again, to bound memory use."""


def load_weighted_shard(
    path: Path, weight: float | None = None, sequence_weight: float | None = None
) -> ShardCounts:
    """Load a shard file, and apply any `weight`. Either all shards of a model have one, or none."""
    shard = ShardCounts.load(path)
    return shard if weight is None else shard.apply_weight(weight, sequence_weight)


def encode_keys(keys: Sequence[str]) -> tuple[NDArray[np.uint8], NDArray[np.uint32]]:
    """Return the `key_bytes` and `key_lengths` of `keys`."""
    key_bytes = np.frombuffer("".join(keys).encode(errors="replace"), np.uint8)
    return key_bytes, np.fromiter(map(len, keys), np.uint32, len(keys))


def remap_pairs(pairs: Column, key_map: NDArray[Any]) -> Column:
    """Return `pairs` with each key `i` replaced by `key_map[i]`."""
    return pack_pairs(key_map[as_indices(pairs >> 32)], key_map[as_indices(pairs & LOW_32_MASK)])


def remap_symbols(symbols: Column, key_map: NDArray[Any]) -> Column:
    """Return `symbols` with each key `i` replaced by `key_map[i]`."""
    has_key = symbols >= _FIRST_KEY_SYMBOL
    offsets = symbols[has_key] - _FIRST_KEY_SYMBOL
    key_bits = key_map[as_indices(offsets >> _KEY_SHIFT)].astype(np.uint64) << _KEY_SHIFT
    remapped = symbols.copy()
    remapped[has_key] = _FIRST_KEY_SYMBOL + (key_bits | (offsets % (1 << _KEY_SHIFT)))
    return remapped


def count_parse(
    identity: SourceAnalyser, parse: AnalysedBatch, document_sizes: Sequence[int]
) -> ShardCounts:
    """Count documents of `document_sizes` texts each. Documents without words are ignored."""
    hashes, heads, offsets = parse.get_content_word_graph()
    document_starts = np.cumsum([0, *document_sizes])
    groups, content_words = GroupBy(hashes), parse.get_content_word_indices()
    key_indices = groups.get_group_indices()
    document_indices = np.repeat(np.arange(len(document_sizes)), np.diff(offsets[document_starts]))
    term_documents, term_document_counts = count_unique(pack_pairs(key_indices, document_indices))
    dependents = np.flatnonzero(heads)
    pairs, pair_counts = count_unique(
        pack_pairs(key_indices[dependents + heads[dependents]], key_indices[dependents])
    )

    word_keys = np.zeros(len(parse.words), np.uint32)
    word_keys[content_words] = key_indices
    separate_suffixes = get_language(identity.language).separate_suffixes
    stream, class_stream, word_arcs, _ = compute_symbols(
        get_morph_features(parse.words), parse.heads, word_keys, separate_suffixes
    )
    # Replace each symbol by its rank. Sorting (symbol, position) is twice as fast as an argsort.
    symbol_positions = pack_pairs(stream, np.arange(len(stream)))
    symbol_positions.sort()
    is_start = mark_run_starts(symbol_positions >> 32)
    stream[as_indices(symbol_positions & LOW_32_MASK)] = np.cumsum(is_start, dtype=np.uint32) - 1
    class_ngrams, class_ngram_counts = count_unique(class_stream)
    arcs, arc_counts = count_unique(
        pack_pairs(stream[as_indices(word_arcs >> 32)], word_arcs & LOW_32_MASK)
    )
    key_bytes, key_lengths = encode_keys(
        parse.get_key_strings(content_words[groups.get_representatives()])
    )
    return ShardCounts(
        source_analyser=identity,
        document_count=int(np.count_nonzero(np.diff(parse.offsets[document_starts]))),
        foreign_word_count=parse.foreign_word_count,
        spelling_counts=count_spellings(parse),
        key_hashes=groups.keys,
        key_bytes=key_bytes,
        key_lengths=key_lengths,
        occurrences=groups.get_sizes(),
        document_frequencies=np.bincount(as_indices(term_documents >> 32)).astype(np.uint64),
        pairs=pairs,
        pair_counts=pair_counts,
        term_document_pairs=term_documents,
        term_document_counts=term_document_counts,
        symbols=symbol_positions[is_start] >> 32,
        symbol_counts=np.bincount(stream).astype(np.uint64),
        stream=stream,
        class_ngrams=class_ngrams,
        class_ngram_counts=class_ngram_counts,
        arcs=arcs,
        arc_counts=arc_counts,
    )


def count_texts(analyser: Analyser, documents: Sequence[str]) -> ShardCounts:
    """Analyse `documents` line by line, without their private strings, and count them."""
    document_lines = [redact_text(document).split("\n") for document in documents]
    texts = tuple([line for lines in document_lines for line in lines])
    if len(longest := max(texts, key=len, default="")) > MAX_TEXT_LENGTH:
        raise LimitError(
            f"the line that begins {longest[:30]!r} has {len(longest):,} characters; "
            f"the limit is {MAX_TEXT_LENGTH:,}"
        )
    return count_parse(analyser.identity, analyser.analyse(texts), list(map(len, document_lines)))


def count_frequency_list(analyser: Analyser, rows: FrequencyList) -> ShardCounts:
    """Count each row under the keys that its word has in running text.

    Rows of one key may have documents in common, so its document frequency is their maximum.
    """
    language = get_language(analyser.identity.language)
    words = tuple([redact_text(word).strip() for word in rows.words])
    parse = analyser.analyse(words)
    analysed_keys = parse.get_key_strings(np.arange(len(parse.words)))
    counts: dict[str, tuple[int, int]] = {}
    for word, tag, row_occurrences, row_frequency, (start, end) in zip(
        words,
        rows.tags or repeat(""),
        rows.occurrences,
        rows.documents or repeat(0),
        pairwise(parse.offsets.tolist()),
        strict=False,
    ):
        dictionary_key = language.get_dictionary_key(word, tag) if word else None
        for key in analysed_keys[start:end] if dictionary_key is None else [dictionary_key]:
            if key and row_occurrences:
                key_occurrences, key_frequency = counts.get(key, (0, 0))
                counts[key] = key_occurrences + row_occurrences, max(key_frequency, row_frequency)
    keys = list(counts)
    hashes = hash_strings(keys)
    order = np.argsort(hashes)
    occurrences, frequencies = np.array(list(counts.values()), np.uint64).reshape(-1, 2)[order].T
    key_bytes, key_lengths = encode_keys([keys[i] for i in order.tolist()])
    return ShardCounts(
        source_analyser=replace(
            analyser.identity,
            has_arcs=False,
            has_frequencies=bool(rows.documents),
            has_sequences=False,
        ),
        document_count=0,
        foreign_word_count=parse.foreign_word_count
        * int(occurrences.sum())
        // max(len(parse.words), 1),
        key_hashes=hashes[order],
        key_bytes=key_bytes,
        key_lengths=key_lengths,
        occurrences=occurrences,
        document_frequencies=frequencies,
    )
