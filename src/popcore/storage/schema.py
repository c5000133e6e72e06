"""The metadata and the section names of model files. See docs/format.md.

Every string in this module is part of the file format. `field(name=...)` maps an attribute to its
stored key, so attributes can be renamed and the strings cannot.
"""

from typing import Annotated, Final

from msgspec import Meta, Struct, field

Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]
KeyId = Annotated[int, Meta(ge=0, le=2**32 - 1)]
Weight = Annotated[float, Meta(ge=0, le=1)]


class SourceAnalyser(Struct, frozen=True):
    """The analyser that counted a corpus, and the types of count that the corpus provided."""

    name: str
    language: str
    key_scheme: str = field(name="conventions")
    teacher: str | None = None
    has_arcs: bool = field(default=True, name="arcs")
    has_frequencies: bool = field(default=True, name="frequencies")
    has_sequences: bool = field(default=True, name="sequences")


class FeatureMeans(Struct, frozen=True):
    """The corpus mean of each feature that is itself a mean over words or arcs."""

    cmc: float
    cmc_df: float
    dlm: float


class SpellingCounts(Struct, frozen=True):
    """The counts of keyed words for the terms of `fluency` that symbols do not determine."""

    unattested_count: Count = 0
    foreign_count: Count = 0
    foreign_balance: Count = 0
    """The sum over texts of 3 × foreign words − words, where that is positive."""


class CorpusMetadata(Struct, frozen=True, kw_only=True):
    """Corpus statistics and pruning thresholds. `key_count` and `pair_count` precede pruning."""

    source_analyser: SourceAnalyser = field(name="counted_by")
    document_count: Count = field(name="documents")
    word_count: int = field(name="total")
    key_count: Count = field(name="keys")
    pair_count: Count = field(name="pairs")
    kept_key_count: Count = field(name="kept_keys")
    kept_pair_count: Count = field(name="kept_pairs")
    # These four are stored as the caller of `build` passed them.
    min_count: int | float
    min_pair_count: int | float
    min_gram_count: int | float
    credit: str | None
    means: FeatureMeans
    spelling_counts: SpellingCounts = SpellingCounts()
    """Absent from version 1 files."""
    min_gain: float = 0.0

    def __post_init__(self) -> None:
        # A frequency list can exceed int64, which is the most that `Meta` can express.
        if not 0 <= self.word_count < 2**64:
            raise ValueError(f"total must be from 0 to 2**64 - 1, got {self.word_count}")


class FluencyWeights(Struct, frozen=True, forbid_unknown_fields=True):
    """The weight of each term of `fluency`.

    Version 1 files may lack the last four, for which the language's weights then apply.
    """

    ngram_log_prob: float = field(name="sequence")
    unigram_log_prob: float = field(name="rarity")
    class_log_prob: float = field(name="grammar")
    repeat_count: float = field(name="repeats")
    pairing: float = field(name="pairs")
    arc_log_ratio: float = field(name="valency")
    sentence_count: float = field(name="sentences")
    token_count: float = field(name="steps")
    unknown_count: float | None = None
    spelling_log_prob: float | None = None
    foreign_count: float | None = None
    oov_excess: float | None = None


class NgramMetadata(Struct, frozen=True, kw_only=True):
    """Settings of the n-gram model, to which key ids above `max_key_id` are out of vocabulary."""

    max_key_id: KeyId = field(name="last_key")
    separate_suffixes: bool = field(name="splits")
    fluency_weights: FluencyWeights = field(name="weights")
    fluency_mean: float = 0.0
    """Over the corpus. The default is the mean that the weights are fitted to give."""
    unseen_class_arc_ratio: Annotated[float, Meta(ge=0, le=1)] = 0.0
    """The least ratio of an arc from a head's class. 0 if the model has no such arcs."""


class AdaptedCorpus(Struct, frozen=True, kw_only=True):
    """A corpus that a model was adapted to, and its weights in the mixture."""

    word_count: Count
    symbol_count: Count
    ngram_weight: Weight
    key_weight: Weight
    is_pruned: bool

    @property
    def weight(self) -> float:
        return self.ngram_weight + self.key_weight


class AdaptationMetadata(Struct, frozen=True, kw_only=True):
    """The user component of an adapted model. The base is the model before any adaptation."""

    base_digest: str
    base_key_count: Count
    corpora: list[AdaptedCorpus]
    unseen_class_arc_ratio: Weight


class FeatureInventory(Struct, frozen=True, kw_only=True):
    """The values of each word feature, in order of code."""

    tags: list[str] = field(name="tag")
    suffix_classes: list[str] = field(name="role")
    suffixes: list[str] = field(name="ending")
    lemmas: list[str] = field(name="stem")


class AnalyserSettings(Struct, frozen=True, kw_only=True):
    """The metadata that affects an analyser's output, and that its digest therefore covers."""

    language: str
    key_scheme: str = field(name="conventions")
    inventory: FeatureInventory


class AnalyserMetadata(AnalyserSettings, frozen=True, kw_only=True):
    """The settings and the provenance of a compiled analyser."""

    digest: str
    teacher: str
    word_count: Count = field(name="words")
    tree_count: Count = field(name="trees")
    credit: str | None

    @property
    def name(self) -> str:
        """The `SourceAnalyser.name` of the models that this analyser counts."""
        return f"{self.language}-{self.digest}"


class ShardAnalyser(SourceAnalyser, frozen=True, array_like=True):
    """A `SourceAnalyser` as shard files store it: a JSON array."""


class ShardMetadata(Struct, frozen=True, kw_only=True):
    """The scalar counts of one shard of an unfinished build."""

    source_analyser: ShardAnalyser = field(name="identity")
    document_count: Count = field(name="documents")
    foreign_word_count: Count = field(name="foreign")
    spelling_counts: SpellingCounts = SpellingCounts()


class FileMetadata(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """All metadata of a file. A model has `corpus`; an analyser file has only `analyser`.

    LSA vectors have no metadata: the shape of `LsaSections.VECTORS` gives their dimensions.
    """

    corpus: CorpusMetadata | None = None
    ngrams: NgramMetadata | None = field(default=None, name="order")
    adaptation: AdaptationMetadata | None = None
    analyser: AnalyserMetadata | None = None
    shard: ShardMetadata | None = field(default=None, name="part")

    def __post_init__(self) -> None:
        if not (self.corpus or self.analyser or self.shard):
            raise ValueError("the metadata must have one of corpus, analyser and part")


# A hash table or a classifier is two sections: its name followed by each of these suffixes.
PILOTS_SUFFIX: Final = ".pilots"
SLOTS_SUFFIX: Final = ".slots"
MASKS_SUFFIX: Final = ".masks"
ROWS_SUFFIX: Final = ".rows"
TRIE_SUFFIX: Final = ".trie"
RAW_SUFFIX: Final = ".listing"  # Raw counts, which scoring never reads.


class AnalyserSections:
    """Section names of a compiled analyser, relative to `PREFIX`."""

    PREFIX: Final = "analyser"
    CHAR_RANGES: Final = "alphabet.ranges"
    CHAR_CLASSES: Final = "alphabet.kinds"
    FORM_TABLE: Final = "forms"
    SUFFIX_TABLE: Final = "endings"
    KEY_TABLE: Final = "keys"
    COMMON_FORM_TABLE: Final = "common_forms"
    LEMMA_RULES: Final = "readings"
    RULE_SUFFIXES: Final = "tails"
    CANDIDATE_SETS: Final = "choices"
    LEXICON_CLASSIFIERS: Final = ("which_ending", "whether_joined", "which_reading")
    """Suffix split, particle attachment and disambiguation, in the kernel's order."""
    TRANSITION_CLASSIFIER: Final = "moves"
    PERCOLATION_MASKS: Final = "moves.inherited"


class CountSections:
    """Section names of the key and pair counts, relative to `PREFIX`."""

    PREFIX: Final = "counts"
    VOCABULARY: Final = "vocabulary.trie"
    KEY_TABLE: Final = "keys"
    COUNT_CLASS_IDS: Final = "profile_of"
    COUNT_CLASSES: Final = "profiles"
    PAIR_TABLE: Final = "pairs"
    PAIR_COUNTS: Final = "pair_counts"
    # Only in unpruned models.
    OUT_DEGREES: Final = "dependent_counts"
    DEPENDENTS: Final = "dependents"
    # Only in adapted models.
    USER_PAIR_TABLE: Final = "user_pairs"
    RAW_USER_PAIRS: Final = "user_pairs.listing"


class NgramSections:
    """Section names of the n-gram model, relative to `PREFIX`."""

    PREFIX: Final = "order"
    SYMBOL_TABLE: Final = "symbols"
    BIGRAM_TABLE: Final = "bigrams"
    TRIGRAM_TABLE: Final = "trigrams"
    CLASS_NGRAM_TABLES: Final = ("classes2", "classes3", "classes4")
    NGRAM_TABLES: Final = (SYMBOL_TABLE, BIGRAM_TABLE, TRIGRAM_TABLE, *CLASS_NGRAM_TABLES)
    """In the kernel's order."""
    ARC_TABLE: Final = "arcs"
    SYMBOL_ROWS: Final = "rows"
    CLASS_ROWS: Final = "classes"
    INITIAL_BACKOFFS: Final = "start"
    # Only in unpruned models.
    RAW_SYMBOLS: Final = "symbols.listing"
    RAW_TRIGRAMS: Final = "trigrams.listing"
    RAW_CLASS_NGRAMS: Final = "classes.listing"
    RAW_ARCS: Final = "arcs.listing"
    RAW_COUNTS: Final = (RAW_SYMBOLS, RAW_TRIGRAMS, RAW_CLASS_NGRAMS, RAW_ARCS)


class UserSections:
    """An adapted model's second n-gram model: `NgramSections` and these, relative to `PREFIX`."""

    PREFIX: Final = "user"
    KEY_SHARES: Final = "key_shares"

    @classmethod
    def get_corpus_prefix(cls, index: int) -> str:
        """Return the prefix of the `NgramSections.RAW_COUNTS` of the corpus `index`."""
        return f"{cls.PREFIX}/corpus{index}"


class LsaSections:
    """Section names of the LSA vectors, relative to `PREFIX`."""

    PREFIX: Final = "lsa"
    VECTORS: Final = "vectors"
    SCALES: Final = "scales"


SHARD_SECTIONS: Final = {
    "key_hashes": "hashes",
    "key_bytes": "letters",
    "key_lengths": "lengths",
    "occurrences": "occurrences",
    "document_frequencies": "frequencies",
    "pairs": "pairs",
    "pair_counts": "pair_counts",
    "term_document_pairs": "held",
    "term_document_counts": "held_counts",
    "symbols": "symbols",
    "symbol_counts": "symbol_counts",
    "stream": "stream",
    "stream_counts": "stream_counts",
    "class_ngrams": "classes",
    "class_ngram_counts": "class_counts",
    "arcs": "arcs",
    "arc_counts": "arc_counts",
}
"""The section name of each array attribute of `ShardCounts`."""

SECTION_LAYOUTS: Final[dict[str, tuple[str, tuple[int | None, ...]]]] = {
    f"{AnalyserSections.PREFIX}/{AnalyserSections.PERCOLATION_MASKS}": ("<u4", (2,)),
    f"{CountSections.PREFIX}/{CountSections.VOCABULARY}": ("|u1", (None,)),
    f"{CountSections.PREFIX}/{CountSections.OUT_DEGREES}": ("<u4", (None,)),
    f"{CountSections.PREFIX}/{CountSections.DEPENDENTS}": ("<u4", (None,)),
    f"{NgramSections.PREFIX}/{NgramSections.RAW_SYMBOLS}": ("<u4", (None,)),
    f"{CountSections.PREFIX}/{CountSections.RAW_USER_PAIRS}": ("<u8", (None,)),
    f"{LsaSections.PREFIX}/{LsaSections.VECTORS}": ("<i2", (None, None)),
}
"""The type and shape (`None` for any length) of the sections that Python code indexes.

The kernels validate all other sections.
"""
