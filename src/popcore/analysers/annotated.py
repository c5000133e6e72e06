"""Conversion of annotated input, CoNLL-U trees and spaCy documents, to words, keys and heads."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from popcore.analysers.feature_encoder import (
    FeatureEncoder,
    HashedFeatureEncoder,
    encode_boundary_flags,
    encode_spelling,
    get_surface_suffix,
)
from popcore.analysers.parse import AnalysedBatch
from popcore.analysers.teachers.base import SPACY_PREFIX
from popcore.core.analysis.bindings import WORD_DTYPE
from popcore.core.analysis.scanner import BoundaryFlag, CharFlag
from popcore.core.common.hash_table import hash_strings
from popcore.core.scoring.bindings import classify_separator
from popcore.core.scoring.symbols import pack_suffix_hashes
from popcore.formats.conllu import Token, Tree
from popcore.languages.base import Language
from popcore.languages.char_flags import compute_char_flags
from popcore.languages.characters import normalize_token
from popcore.languages.registry import get_language
from popcore.storage.schema import SourceAnalyser

_WordRow = tuple[str, bool, int, str]
"""A word's key or "", whether its tag is a trailing tag, its feature bits and surface suffix."""


def get_treebank_source(language: str) -> SourceAnalyser:
    """Return the source analyser that a model records when it is counted from CoNLL-U."""
    return SourceAnalyser("conllu", language, get_language(language).key_scheme)


def project_heads(
    token_heads: Sequence[int], token_indices: Sequence[int], is_trailing: Sequence[bool]
) -> list[int]:
    """Project the heads of tokens onto their words.

    In a token of several words, a trailing word depends on the previous non-trailing word. Each
    non-trailing word depends on the next one, and the last of them takes the token's arcs. A token
    without words, such as a comma, passes its dependents to its own head.

    Args:
        token_heads: The index of each token's head, or -1 at a root.
        token_indices: The index of each word's token.
        is_trailing: Whether each word has one of the language's `trailing_tags`.

    Returns:
        The index of each word's head, or -1 at a root.
    """
    heads = [-1] * len(token_indices)
    leading_words: dict[int, list[int]] = defaultdict(list)
    for word, token in enumerate(token_indices):
        if is_trailing[word] and token in leading_words:
            heads[word] = leading_words[token][-1]
        else:
            leading_words[token].append(word)
    for token, words in leading_words.items():
        for word, next_word in pairwise(words):
            heads[word] = next_word
        head = token_heads[token]
        while head >= 0 and head not in leading_words:
            head = token_heads[head]
        heads[words[-1]] = leading_words[head][-1] if head >= 0 else -1
    return heads


@cache
def _get_hashed_encoder(language: Language) -> FeatureEncoder:
    return HashedFeatureEncoder(language)


@lru_cache(maxsize=1 << 16)
def _encode_token(
    language: Language,
    encoder: FeatureEncoder,
    form: str,
    lemma: str,
    upos: str,
    xpos: str,
    features: str,
) -> tuple[_WordRow, ...]:
    """Return a row for each word of a token. A token without letters or digits has no words."""
    form, lemma = normalize_token(form), normalize_token(lemma)
    if not any(map(str.isalnum, form)):
        return ()
    words, surface_form = language.analyse_token(form, lemma, upos, xpos, features)
    return tuple(
        (
            word.key or "",
            word.tag in language.trailing_tags,
            encoder.encode_word(word),
            get_surface_suffix(surface_form, word.key),
        )
        for word in words
    )


@lru_cache(maxsize=1 << 14)
def _classify_separator(language: Language, context: str, is_single_letter: bool) -> int:
    """Return the boundary flags that the scanner gives the word before a separator.

    `context` is the separator with one character of the word on each side. A line feed is a space,
    because annotated input is not divided into lines.
    """
    previous_flags, *separator_flags, next_flags = (
        compute_char_flags(language.character_map.get(character, character), language)
        for character in context.replace("\n", " ")
    )
    visible_flags = [flags for flags in separator_flags if not flags & CharFlag.INVISIBLE]
    is_between_digits = previous_flags & next_flags & CharFlag.DIGIT
    if is_between_digits and len(visible_flags) == 1 and visible_flags[0] & CharFlag.NUMERIC_INFIX:
        return 0
    return classify_separator(visible_flags, previous_flags, is_single_letter, next_flags)


def _compute_boundary_flags(language: Language, text: str, word_tokens: list[Token]) -> list[int]:
    """Return the boundary flags of each word of a tree, given each word's token."""
    flags = [0] * len(word_tokens)
    for index, (token, next_token) in enumerate(pairwise(word_tokens)):
        if text[token.end : next_token.start] not in ("", " "):
            context = text[token.end - 1 : next_token.start + 1]
            is_single_letter = token.end - token.start == 1
            flags[index] = _classify_separator(language, context, is_single_letter)
    if flags:
        flags[-1] = BoundaryFlag.ENDS_SENTENCE.value
    return flags


def convert_trees(
    trees: Iterable[Tree], language: str, encoder: FeatureEncoder | None
) -> AnalysedBatch:
    """Convert `trees` to a batch with one text for each tree.

    Args:
        trees: The annotated sentences. Word positions in the result are offsets into their texts.
        language: The code of the language whose key scheme applies.
        encoder: That of the model's compiled analyser. If `None`, suffixes are encoded by hash.

    Raises:
        InputError: A token lacks an annotation that the key scheme requires.
    """
    rules = get_language(language)
    encoder = encoder or _get_hashed_encoder(rules)
    rows: list[_WordRow] = []
    head_distances: list[int] = []
    boundary_flags: list[int] = []
    word_tokens: list[Token] = []
    offsets = [0]
    for tree in trees:
        token_indices = []
        for token_index, token in enumerate(tree.tokens):
            form = tree.text[token.start : token.end]
            for row in _encode_token(
                rules, encoder, form, token.lemma, token.upos, token.xpos, token.features
            ):
                rows.append(row)
                word_tokens.append(token)
                token_indices.append(token_index)
        is_trailing = [row[1] for row in rows[offsets[-1] :]]
        heads = project_heads([token.head for token in tree.tokens], token_indices, is_trailing)
        head_distances += [head - index if head >= 0 else 0 for index, head in enumerate(heads)]
        boundary_flags += _compute_boundary_flags(rules, tree.text, word_tokens[offsets[-1] :])
        offsets.append(len(rows))
    keys, _, feature_bits, suffixes = zip(*rows, strict=True) if rows else ((),) * 4
    words = np.zeros(len(keys), WORD_DTYPE)
    words["key"] = hash_strings(keys)
    words["feature_bits"] = np.array(feature_bits, np.uint32) | encode_boundary_flags(
        boundary_flags
    )
    words["boundary_flags"] = pack_suffix_hashes(hash_strings(suffixes))
    words["spelling"] = list(map(encode_spelling, keys))
    words["start"] = [token.start for token in word_tokens]
    words["end"] = [token.end for token in word_tokens]
    return AnalysedBatch.from_keys(
        words, np.array(head_distances, np.int32), np.array(offsets), keys, 0
    )


def is_annotated(item: object) -> bool:
    """Return whether `item` is a `Tree`, or a spaCy `Doc` or `Span`, without importing spaCy."""
    return isinstance(item, Tree) or (
        type(item).__module__.startswith("spacy.") and hasattr(item, "sents")
    )


def infer_source_analyser(item: Any, model_source: SourceAnalyser) -> SourceAnalyser:
    """Infer the analyser that annotated `item`, for a model counted by `model_source`."""
    if isinstance(item, Tree):
        return get_treebank_source(model_source.language)
    # A Doc does not record its pipeline, so assume the model's pipeline if it has one.
    name = model_source.name if model_source.name.startswith(SPACY_PREFIX) else "spaCy"
    language = item.doc.lang_
    return SourceAnalyser(name, language, get_language(language).key_scheme)


def convert_to_tree(item: Any) -> Tree:
    """Convert a spaCy `Doc` or `Span` to a `Tree`. A `Tree` is returned unchanged.

    A token whose head is outside the span becomes a root.
    """
    if isinstance(item, Tree):
        return item
    if not len(item):
        return Tree("", [])
    first_index, text_start, token_count = item[0].i, item[0].idx, len(item)
    tokens = []
    for token in item:
        head = token.head.i - first_index
        if not 0 <= head < token_count or head == token.i - first_index:
            head = -1
        start = token.idx - text_start
        lemma = token.lemma_ or token.text
        tokens.append(
            Token(start, start + len(token), lemma, token.pos_, token.tag_, str(token.morph), head)
        )
    return Tree(item.text, tokens)
