"""The base class of the metrics that have a `synonyms` option."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from popcore.formats.synonyms import read_synonyms
from popcore.metrics._kernels.gtm import SynonymTable
from popcore.metrics.tokenizers import WordMetric
from popcore.storage.container import StrPath, compute_digest


@dataclass(frozen=True, repr=False, kw_only=True)
class SynonymMetric(WordMetric):
    """Base class of the metrics that match synonyms.

    Args:
        synonyms: A WordNet directory, or a file with one set of synonyms per line.
        encoding: The encoding of the `synonyms` file.
    """

    synonyms: StrPath | None = None
    encoding: str = "utf-8"

    def _tokenize_synonyms(
        self, words: tuple[str, ...]
    ) -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
        """Return the tokens of `words` and their CSR offsets."""
        return self._tokenizer_and_name[0](words, 0).to_arrays()

    @cached_property
    def _synonyms_and_digest(self) -> tuple[SynonymTable | None, str]:
        """The table of `synonyms`, without multi-word entries, and its digest."""
        if self.synonyms is None:
            return None, "none"
        synsets = read_synonyms(Path(self.synonyms), self.encoding)
        words = tuple(chain.from_iterable(synsets))
        values, offsets = self._tokenize_synonyms(words)
        is_single_word = np.diff(offsets) == 1
        if self.tokenize in ("morpheme", "ko-mecab"):
            # These split a dictionary form into several tokens, of which the first is the stem.
            is_single_word = (np.diff(offsets) > 0) & np.array([" " not in word for word in words])
        tokens = values[offsets[:-1][is_single_word]]
        synset_ids = np.repeat(np.arange(len(synsets)), list(map(len, synsets)))[is_single_word]
        digest = compute_digest({}, {"tokens": tokens, "senses": synset_ids})
        return SynonymTable(tokens, synset_ids), digest

    def _keeps_word_segmentation(self) -> bool:
        return self.synonyms is not None
