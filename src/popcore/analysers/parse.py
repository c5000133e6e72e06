"""The interface of an analyser, and the batch of analysed texts that it returns."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from popcore.core.analysis.bindings import filter_content_words
from popcore.storage.schema import SourceAnalyser


class ContentWordGraph(NamedTuple):
    """The words of a batch that have a key, and the dependency arcs between them."""

    keys: NDArray[np.uint64]
    """The hash of each word's key."""
    heads: NDArray[np.int32]
    """The distance to each word's governor; 0 if it has none."""
    offsets: NDArray[np.int64]
    """Text i has the words from `offsets[i]` up to `offsets[i + 1]`."""


class AnalysedBatch(NamedTuple):
    """The concatenated words of a batch of texts."""

    words: NDArray[Any]
    """The records, of dtype `popcore.core.analysis.bindings.WORD_DTYPE`."""
    heads: NDArray[np.int32]
    """The distance to each word's head; 0 at a root."""
    offsets: NDArray[np.int64]
    """Text i has the words from `offsets[i]` up to `offsets[i + 1]`."""
    key_text: str
    """The concatenated keys of all words."""
    key_offsets: NDArray[np.int64]
    """Word i has the key `key_text[key_offsets[i] : key_offsets[i + 1]]`."""
    foreign_word_count: int
    """The number of words that have a key and are not in the language's script."""

    @classmethod
    def from_keys(
        cls,
        words: NDArray[Any],
        heads: NDArray[np.int32],
        offsets: NDArray[np.int64],
        keys: Sequence[str],
        foreign_count: int,
    ) -> "AnalysedBatch":
        """Create a batch from one key string for each word; a stop word's is empty."""
        key_offsets = np.cumsum([0, *map(len, keys)])
        return cls(words, heads, offsets, "".join(keys), key_offsets, foreign_count)

    def get_key_strings(self, indices: NDArray[np.intp]) -> list[str]:
        """Return the keys of the words at `indices`; a stop word's is empty."""
        starts, ends = self.key_offsets[indices].tolist(), self.key_offsets[indices + 1].tolist()
        key_text = self.key_text
        return [key_text[start:end] for start, end in zip(starts, ends, strict=True)]

    def get_spans(self) -> list[tuple[int, int]]:
        """Return each word's start and end in the analyser's normalised text."""
        return list(zip(self.words["start"].tolist(), self.words["end"].tolist(), strict=True))

    def get_content_word_indices(self) -> NDArray[np.intp]:
        """Return the index of each word that has a key."""
        return self.words["key"].nonzero()[0]

    def get_content_word_graph(self) -> ContentWordGraph:
        """Return the words that have a key, each linked to its governor."""
        keys, governors, ranks = filter_content_words(self.words["key"], self.heads)
        return ContentWordGraph(keys, governors, ranks[self.offsets].astype(np.int64))


class Analyser(Protocol):
    """Finds words, keys and heads in raw text."""

    @property
    def identity(self) -> SourceAnalyser:
        """The description that a model counted by this analyser records."""

    def analyse(self, texts: tuple[str, ...], first_index: int = 0) -> AnalysedBatch:
        """Analyse `texts`. Error messages report `texts[0]` as item `first_index`."""

    def get_spans(self, text: str, batch: AnalysedBatch) -> list[tuple[int, int]]:
        """Return the start and end of each word of `batch` in the NFC form of its only `text`."""
