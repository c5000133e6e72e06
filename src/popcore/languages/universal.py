"""English, and any language with Universal Dependencies' tags: a key is a content word's lemma."""

import re

from popcore.core.analysis.word_features import ChunkRole
from popcore.errors import InputError
from popcore.languages.base import (
    Language,
    TokenAnalysis,
    WordAnalysis,
    normalize_form,
    refine_tag,
    remove_thousands_separators,
)

# Fitted by tools/fit_fluency.py.
_FLUENCY_WEIGHTS = {
    "ngram_log_prob": 1.0,
    "unigram_log_prob": -1.0,
    "class_log_prob": 1.1,
    "repeat_count": -10.71,
    "pairing": 0.2,
    "arc_log_ratio": 0.28,
    "sentence_count": 1.55,
    "token_count": 0.52,
    "unknown_count": -4.68,
    "spelling_log_prob": 0.12,
    "foreign_count": -0.21,
    "oov_excess": -10.1,
}

_CONTENT_TAGS = frozenset({"NOUN", "PROPN", "VERB", "ADJ", "ADV", "NUM"})
_UPOS_NAMES = "PROPN NOUN VERB ADJ ADV NUM AUX ADP DET PRON PART CCONJ SCONJ INTJ X"
_UPOS_TAGS = tuple(_UPOS_NAMES.split())
_PRESENT_PARTICIPLE = "Tense=Pres|VerbForm=Part"
# The features that get a separate tag. The first match applies.
_SUBTAG_FEATURES = {
    "NOUN": ("Number=Plur",),
    "VERB": ("VerbForm=Inf", _PRESENT_PARTICIPLE, "VerbForm=Part", "Tense=Past"),
    "AUX": ("VerbForm=Fin",),
    "PRON": ("Poss=Yes", "PronType=Rel", "PronType=Dem", "Case=Nom"),
    "ADJ": ("Degree=Cmp",),
}
# The features that refine a tag without a subtag. Frequent stop words, such as "this" and "these",
# need none: each has its own class in the n-gram model.
_REFINING_FEATURES = {
    "VERB": "Number=Sing|Person=3",
    "PROPN": "Number=Plur",
    "PRON": "Reflex=Yes",
    "ADJ": "Degree=Sup",
}
_REFINED_TAGS = {upos: refine_tag(upos, name) for upos, name in _REFINING_FEATURES.items()}
_CHUNK_ROLES = {
    "NOUN": ChunkRole.HEAD | ChunkRole.MODIFIER,
    "PROPN": ChunkRole.HEAD | ChunkRole.MODIFIER | ChunkRole.TRAILER,
    "NUM": ChunkRole.HEAD | ChunkRole.MODIFIER | ChunkRole.TRAILER,
    "PRON": ChunkRole.HEAD,
    "ADJ": ChunkRole.MODIFIER,
    "ADV": ChunkRole.MODIFIER,
    "DET": ChunkRole.MODIFIER,
    "ADP": ChunkRole.MODIFIER | ChunkRole.OPENER,
    "PART": ChunkRole.TRAILER,
}
_ALPHANUMERIC = re.compile(r"[^\W_]")


def _get_key(form: str, lemma: str, upos: str) -> str | None:
    """Return the key of a content word: its `lemma`, or its `form` if it has no lemma."""
    if upos not in _CONTENT_TAGS or not _ALPHANUMERIC.search(form):
        return None
    key = normalize_form(lemma if lemma.strip("_ ") else form)
    return remove_thousands_separators(key)


def _get_tag(upos: str, features: str) -> str:
    if subtag := next((name for name in _SUBTAG_FEATURES.get(upos, ()) if name in features), None):
        return f"{upos} {subtag}"
    is_refined = upos in _REFINING_FEATURES and _REFINING_FEATURES[upos] in features
    return _REFINED_TAGS[upos] if is_refined else upos


def analyse_word(form: str, lemma: str, upos: str, features: str) -> WordAnalysis:
    """Return the analysis of a word with Universal Dependencies annotations.

    The suffix class is the UPOS tag. The suffix of a stop word ("of", "to", "that") is its `form`,
    which its head inherits during parsing.
    """
    key = _get_key(form, lemma, upos)
    upos = upos if upos in _UPOS_TAGS else "X"
    # Taggers are inconsistent between gerunds and present participles.
    features = features.replace("VerbForm=Ger", _PRESENT_PARTICIPLE)
    return WordAnalysis(key, _get_tag(upos, features), upos, () if key else (form,))


def _get_chunk_roles(tag: str, upos: str) -> int:
    """Return a word's possible roles in a noun or prepositional phrase."""
    if tag == "PRON Poss=Yes" or tag.endswith("VerbForm=Part"):
        return 0 if upos == "AUX" else ChunkRole.MODIFIER
    return _CHUNK_ROLES.get(upos, 0)


def _analyse_token(form: str, lemma: str, upos: str, xpos: str, features: str) -> TokenAnalysis:
    if upos in ("", "_"):
        raise InputError(f"the token {form!r} has no part of speech (UPOS), so it has no key")
    form = normalize_form(form)
    return TokenAnalysis([analyse_word(form, lemma, upos, features)], form)


def _get_dictionary_key(word: str, tag: str) -> None:
    """Return `None`: every entry of a frequency list is analysed."""


def create_language(code: str, scripts: tuple[str, ...] = ()) -> Language:
    """Return the Universal Dependencies rules for the language `code`, written in `scripts`."""
    return Language(
        code=code,
        key_scheme=f"{code}-lemma-1",
        tags=(
            *_UPOS_TAGS,
            *(f"{upos} {name}" for upos, names in _SUBTAG_FEATURES.items() for name in names),
            *_REFINED_TAGS.values(),
        ),
        suffix_classes=_UPOS_TAGS,
        trailing_tags=frozenset({"PART", "AUX"}),
        analyse_token=_analyse_token,
        get_dictionary_key=_get_dictionary_key,
        get_chunk_roles=_get_chunk_roles,
        head_final=False,
        separate_suffixes=False,
        fluency_weights=_FLUENCY_WEIGHTS,
        spelling_entropy=2.3,
        scripts=scripts,
        detection_pattern=None,
        standalone_characters="$%&£€",
        character_map={"’": "'"},
        word_infixes="'.@&",
        comma_characters=",;:—–、",
        has_variable_spacing=False,
        min_ambiguity_ratio=0.06,
        get_gold_analysis=analyse_word,
        inherited_from_left=("ending",),
        inherited_from_right=("marks",),
        disambiguation_bits=17,
        parser_bits=18,
        # Selected by hill climbing, validated on a fifth of the UD English EWT training split.
        parser_features=(
            "top.tag top.marks top.right current.marks next.role",
            "top.tag current.tag below.tag",
            "top.tag top.left current.ending current.left",
            "top.role current.tag current.marks current.left next.marks distance",
            "top.role top.left top.ending below.tag below.marks",
            "top.ending top.marks next.role below.marks",
            "top.marks current.tag current.left below.tag",
            "current.role current.stem next.ending next.marks",
            "top.tag top.stem",
            "current.ending next.tag",
            "top.left current.role current.marks next.role next.ending next.marks",
            "top.tag top.stem top.right current.role current.ending",
        ),
    )
