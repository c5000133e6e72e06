"""The run-time view of a model file: its kernels, and its counts as arrays."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec.structs import asdict, replace
from numpy.typing import NDArray

from popcore.core.common.hash_table import hash_strings
from popcore.core.common.mapping_guard import MappingGuard
from popcore.core.scoring.count_model import CountModel
from popcore.core.scoring.ngram_model import NgramModel, dequantize_probabilities
from popcore.errors import ModelError
from popcore.languages.registry import get_language
from popcore.storage import section_groups
from popcore.storage.container import Arrays, MappedFile, translate_format_errors
from popcore.storage.schema import (
    SLOTS_SUFFIX,
    CorpusMetadata,
    CountSections,
    FeatureMeans,
    LsaSections,
    NgramMetadata,
    NgramSections,
    UserSections,
)
from popcore.storage.tables import load_hash_table, select_prefix

if TYPE_CHECKING:
    from marisa_trie import Trie

_UNIGRAM_COLUMN = 1  # Of a SymbolRow.
_UNATTESTED_INFLECTION_COST = 5.0  # Nats.
_MISSING_SPACE_COST = 4.0  # Replaces that where a suffix is a symbol, which the n-grams price.


def create_count_model(
    arrays: Arrays,
    total: int,
    ngram_model: NgramModel | None = None,
    means: FeatureMeans | None = None,
    guard: MappingGuard | None = None,
) -> CountModel:
    """Create the kernel over the arrays of `CountSections`."""
    is_adapted = CountSections.USER_PAIR_TABLE + SLOTS_SUFFIX in arrays
    return CountModel(
        keys=load_hash_table(arrays, CountSections.KEY_TABLE),
        pairs=load_hash_table(arrays, CountSections.PAIR_TABLE),
        count_class_ids=arrays[CountSections.COUNT_CLASS_IDS],
        count_classes=arrays[CountSections.COUNT_CLASSES],
        pair_counts=arrays[CountSections.PAIR_COUNTS],
        total=total,
        ngram_model=ngram_model,
        means=(means.cmc, means.cmc_df, means.dlm) if means else (0, 0, 0),
        guard=guard,
        user_pairs=load_hash_table(arrays, CountSections.USER_PAIR_TABLE) if is_adapted else None,
    )


def create_ngram_model(
    arrays: Arrays, metadata: NgramMetadata, corpus: CorpusMetadata, **overrides: Any
) -> NgramModel:
    """Create the kernel over the arrays of `NgramSections`. `overrides` are its arguments."""
    arguments: dict[str, Any] = {
        "tables": tuple(load_hash_table(arrays, name) for name in NgramSections.NGRAM_TABLES),
        "arcs": load_hash_table(arrays, NgramSections.ARC_TABLE),
        "symbol_rows": arrays[NgramSections.SYMBOL_ROWS],
        "class_rows": arrays[NgramSections.CLASS_ROWS],
        "initial_backoffs": arrays[NgramSections.INITIAL_BACKOFFS],
        "max_key_id": metadata.max_key_id,
        "unseen_class_arc_ratio": metadata.unseen_class_arc_ratio,
        "separate_suffixes": metadata.separate_suffixes,
        "unknown_key_probability": 1 / max(corpus.key_count - metadata.max_key_id, 1),
        "spelling_entropy": get_language(corpus.source_analyser.language).spelling_entropy,
        "unattested_cost": _MISSING_SPACE_COST
        if metadata.separate_suffixes
        else _UNATTESTED_INFLECTION_COST,
    }
    return NgramModel(**arguments | overrides)


def create_user_ngram_model(
    arrays: Arrays, base: NgramMetadata, corpus: CorpusMetadata, unseen_class_arc_ratio: float
) -> NgramModel:
    """Create the user component of an adapted model, to which the base passes every key id."""
    metadata = replace(base, unseen_class_arc_ratio=unseen_class_arc_ratio)
    return create_ngram_model(arrays, metadata, corpus, max_key_id=2**32 - 1)


def _lookup_unigrams(arrays: Arrays, symbols: NDArray[np.uint32]) -> NDArray[np.float64]:
    indices = load_hash_table(arrays, NgramSections.SYMBOL_TABLE).find(symbols.astype(np.uint64))
    rows = arrays[NgramSections.SYMBOL_ROWS].take(indices, axis=0, mode="clip")
    return dequantize_probabilities(rows[:, _UNIGRAM_COLUMN])


class Model:
    """A corpus's frozen counts. Key ids start at 1, by descending count; 0 is any unknown key.

    An adapted model keeps the ids of its base, and its new keys follow them.
    """

    def __init__(self, file: MappedFile) -> None:
        metadata = file.metadata
        if metadata.shard:
            raise ModelError(f"{file.path} is a shard of an unfinished build, not a model")
        if metadata.corpus is None:
            raise ModelError(
                f"{file.path} is an analyser, not a model: "
                "count a corpus with `popcore build --analyser` and this file"
            )
        self.file, self.corpus, self.ngram_metadata = file, metadata.corpus, metadata.ngrams
        self.total = self.corpus.word_count
        self.language = get_language(self.corpus.source_analyser.language)
        self._arrays = select_prefix(CountSections.PREFIX, file.arrays)
        self._ngram_arrays = select_prefix(NgramSections.PREFIX, file.arrays)
        with translate_format_errors(file.path):
            self.keys = load_hash_table(self._arrays, CountSections.KEY_TABLE)
            self._trie_bytes = self._arrays[CountSections.VOCABULARY]
            self._pairs = load_hash_table(self._arrays, CountSections.PAIR_TABLE)
            self.ngram_model = self._load_ngram_model(metadata.ngrams) if metadata.ngrams else None
            self.kernel = create_count_model(
                self._arrays, self.total, self.ngram_model, self.corpus.means, file.guard
            )

    def _load_ngram_model(self, metadata: NgramMetadata) -> NgramModel:
        if (adaptation := self.file.metadata.adaptation) is None:
            return create_ngram_model(self._ngram_arrays, metadata, self.corpus)
        arrays = select_prefix(UserSections.PREFIX, self.file.arrays)
        ratio = adaptation.unseen_class_arc_ratio
        # The probability of an unknown key depends on the number of keys that the base pruned.
        base_corpus = replace(self.corpus, key_count=adaptation.base_key_count)
        return create_ngram_model(
            self._ngram_arrays,
            metadata,
            base_corpus,
            user=create_user_ngram_model(arrays, metadata, base_corpus, ratio),
            key_shares=arrays[UserSections.KEY_SHARES],
            user_weight=min(sum(corpus.ngram_weight for corpus in adaptation.corpora), 1),
            key_weight=sum(corpus.key_weight for corpus in adaptation.corpora),
        )

    def verify_ngram_sections(self) -> None:
        """Verify any deferred checksums of the n-gram model, before its first use."""
        self.file.verify_sections(section_groups.NGRAM_GROUP)

    @property
    def fluency_weights(self) -> dict[str, float]:
        """The stored weight of each term of `fluency`, or else the language's."""
        stored = asdict(self.ngram_metadata.fluency_weights) if self.ngram_metadata else {}
        defaults = self.language.fluency_weights
        return {term: defaults[term] if x is None else x for term, x in stored.items()}

    def get_unigram_components(
        self, symbols: NDArray[np.uint32]
    ) -> list[tuple[float, int, NDArray[np.float64]]]:
        """Return (weight, word count, probabilities) for the base and for any user component.

        A probability is a symbol's discounted relative frequency; nearly 0 if it is unseen.
        """
        self.verify_ngram_sections()
        probabilities = _lookup_unigrams(self._ngram_arrays, symbols)
        if (adaptation := self.file.metadata.adaptation) is None:
            return [(1, self.total, probabilities)]
        weight = sum(corpus.weight for corpus in adaptation.corpora)
        word_count = sum(corpus.word_count for corpus in adaptation.corpora)
        user_arrays = select_prefix(UserSections.PREFIX, self.file.arrays)
        return [
            (max(1 - weight, 0), max(round((1 - weight) * self.total), 1), probabilities),
            (weight, max(word_count, 1), _lookup_unigrams(user_arrays, symbols)),
        ]

    @cached_property
    def _vocabulary(self) -> "Trie":
        """The trie does not keep its buffer alive, so it must not outlive this model."""
        from marisa_trie import Trie

        self.file.verify_sections(section_groups.VOCABULARY_GROUP)
        return Trie().map(self._trie_bytes)

    def get_key_id(self, key: str) -> int:
        self.file.guard.check()
        return int(self.keys.find(hash_strings([key]))[0]) if key in self._vocabulary else 0

    def iter_keys(self, prefix: str) -> Iterator[str]:
        self.file.guard.check()
        yield from self._vocabulary.iterkeys(prefix)

    def get_counts(self, key_ids: Sequence[int] | NDArray[np.uint32]) -> NDArray[np.uint64]:
        """Return a row of (count, document frequency) for each key id."""
        class_ids = self._arrays[CountSections.COUNT_CLASS_IDS].take(key_ids, mode="clip")
        return self._arrays[CountSections.COUNT_CLASSES].take(class_ids, axis=0, mode="clip")

    @cached_property
    def lsa_vectors(self) -> tuple[NDArray[np.int16], NDArray[np.float32]]:
        """The quantised LSA vectors of the most frequent keys, by id from 1, and their scales."""
        if not (arrays := select_prefix(LsaSections.PREFIX, self.file.arrays)):
            raise ModelError(f"{self.file.path} has no LSA space: build it with --lsa DIMS")
        self.file.verify_sections(section_groups.LSA_GROUP)
        return arrays[LsaSections.VECTORS], arrays[LsaSections.SCALES]

    @property
    def is_mergeable(self) -> bool:
        """Whether the model lists its pairs, as only an unpruned one does."""
        return CountSections.DEPENDENTS in self._arrays

    def list_pairs(self) -> tuple[NDArray[np.uint64], NDArray[np.uint64]]:
        """Return each pair as (governor id << 32) | dependent id, and its count."""
        self.file.verify_sections(section_groups.MERGE_GROUP)
        out_degrees = self._arrays[CountSections.OUT_DEGREES]
        pairs = np.repeat(np.arange(len(out_degrees), dtype=np.uint64) << 32, out_degrees)
        pairs |= self._arrays[CountSections.DEPENDENTS]
        return pairs, self._arrays[CountSections.PAIR_COUNTS][self._pairs.find(pairs)]
