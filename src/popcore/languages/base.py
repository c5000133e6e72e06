"""The per-language interface, and the morphological analysis of a word."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

_THOUSANDS_SEPARATOR = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
_REFINEMENT_SEPARATOR = " > "


def remove_thousands_separators(text: str) -> str:
    """Remove the commas that the scanner drops, so that a treebank's numbers get the same keys."""
    return _THOUSANDS_SEPARATOR.sub("", text) if "," in text else text


def normalize_form(form: str) -> str:
    """Return `form` in lower case, with ASCII apostrophes."""
    return form.lower().replace("’", "'")


def refine_tag(base_tag: str, feature: str) -> str:
    """Return a tag that a model whose inventory lacks it encodes as `base_tag`."""
    return f"{base_tag}{_REFINEMENT_SEPARATOR}{feature}"


def get_base_tag(tag: str) -> str:
    """Return the `base_tag` of a result of `refine_tag`, and any other `tag` unchanged."""
    return tag.partition(_REFINEMENT_SEPARATOR)[0]


class WordAnalysis(NamedTuple):
    """The morphological analysis of one word. All fields but `key` are parser features."""

    key: str | None
    """The content morpheme; `None` for a stop word."""
    tag: str
    """The word class. A particle with an empty tag does not change its host's."""
    suffix_class: str
    """The coarse class of the suffix."""
    suffix: tuple[str, ...]
    """The last functional morphemes, at most two."""
    is_clitic: bool = False
    """Whether it is a clitic of the previous word, as a detached particle is."""
    is_abbreviation: bool = False
    """Whether it is an abbreviation, so that a following period does not end the sentence."""


class AnalysedSpan(NamedTuple):
    """The analysis of `length` consecutive characters of a scanner token."""

    length: int
    analysis: WordAnalysis


class TokenAnalysis(NamedTuple):
    """The words of one token of a treebank or a spaCy document."""

    words: Sequence[WordAnalysis]
    surface_form: str
    """The normalised form from which each word's surface suffix is taken; empty if unknown."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Language:
    """All language-specific behaviour. Code outside this package never tests a language code."""

    code: str
    key_scheme: str
    """The name and version of the key scheme. Analysers that differ in it are incompatible."""

    # Characters.
    scripts: tuple[str, ...]
    """The prefixes of the Unicode names of the language's letters."""
    detection_pattern: re.Pattern[str] | None
    """Matches a non-ASCII letter that identifies the language; `None` if no letter does."""
    standalone_characters: str
    """Letters or symbols that form words, but never together with other letters."""
    character_map: Mapping[str, str]
    """Maps a character to the punctuation mark that it is typed for."""
    word_infixes: str
    """Punctuation that stays in a word when it is between two letters."""
    comma_characters: str
    """Punctuation that the parser treats as a comma."""

    # Morphology.
    tags: tuple[str, ...]
    """The word classes. The first is the default for an unknown word."""
    suffix_classes: tuple[str, ...]
    """The suffix classes."""
    trailing_tags: frozenset[str]
    """The tags of words that depend on the previous word of the same treebank token."""
    analyse_token: Callable[[str, str, str, str, str], TokenAnalysis]
    """Analyses an annotated token, given its form, lemma, UPOS, XPOS and features.

    It raises `InputError` if the token lacks an annotation that the key scheme requires.
    """
    get_dictionary_key: Callable[[str, str], str | None]
    """Returns the key of a frequency list's entry, given its word and part of speech.

    The result is empty for a stop word, and `None` if the word must be analysed.
    """
    get_chunk_roles: Callable[[str, str], int]
    """Returns a word's possible roles in a phrase as bit flags, given its tag and suffix class."""

    # Scoring.
    head_final: bool
    """Whether a head follows its dependents. Incremental scoring uses it to estimate arcs."""
    separate_suffixes: bool
    """Whether the n-gram model has separate symbols for a word's stem and suffix."""
    fluency_weights: Mapping[str, float]
    """The weight of each fluency term, named as in `FluencyWeights`. See tools/fit_fluency.py."""

    spelling_entropy: float
    """The cost in nats of each character of an unknown key, after its first."""

    # Analyser training.
    has_variable_spacing: bool
    """Whether writers detach suffixes and omit spaces between words."""
    min_ambiguity_ratio: float
    """The fraction of a form's occurrences from which a second word class makes it ambiguous."""
    get_gold_analysis: Callable[[str, str, str, str], WordAnalysis] | None
    """Returns the gold analysis of a token, given its form, lemma, UPOS and features.

    `None` if a treebank does not override the teacher.
    """
    inherited_from_left: tuple[str, ...]
    """The word features that a head inherits from a left dependent, such as a preposition."""
    inherited_from_right: tuple[str, ...]
    """The word features that a head inherits from a right dependent, such as an auxiliary."""
    disambiguation_bits: int
    """Log2 of the disambiguation classifier's row count. Higher is more accurate, and slower."""
    parser_bits: int
    """Log2 of the parser's row count."""
    parser_features: tuple[str, ...]
    """The parser's feature templates: conjunctions of the names in `PARSER_FIELDS`.

    Word features have their stored names here and in `inherited_from_*`: "tag", "role" (suffix
    class), "ending" (suffix id), "marks" (boundary flags) and "stem" (lemma id).
    """
