"""Punctuation classes and invisible characters.

`popcore.languages.char_flags` applies the classes to the first character of the NFKC form, so they
also cover full-width forms and the ellipsis. Commas and word infixes are fields of `Language`.
"""

import re
import string
import unicodedata

SENTENCE_TERMINATORS = ".?!。"

RERANK_SENTENCE_TERMINATORS = SENTENCE_TERMINATORS + "…？！"
"""With the common compatibility forms, for patterns that match text which is not in NFKC."""

NUMERIC_INFIXES = ".,/:·"
"""Punctuation that stays in a token when it is between two digits."""

QUOTES = "\"'‘’‚‛“”„‟«»‹›〈〉《》「」『』<>"
"""Quotation marks. Korean quotes titles with the last five pairs."""

BLANK_LETTERS = "\u3164\uffa0"
"""The Hangul fillers, which have a letter's category but render as spaces."""

TEACHER_TRANSLATION_TABLE = (
    dict.fromkeys([*range(0x0A), *range(0x0B, 0x20), *range(0x7F, 0xA0)], " ")
    | dict.fromkeys(map(ord, BLANK_LETTERS), " ")
    | dict.fromkeys(range(0xD800, 0xE000), "\ufffd")
    | str.maketrans("‘’“”", "''\"\"")
)
"""A `str.translate` table for a teacher's input.

It maps fillers and control characters other than line feed to spaces, lone surrogates to U+FFFD,
and curly quotes to ASCII quotes.
"""

PLAIN_PUNCTUATION = QUOTES.rstrip("<>") + "-‐‑‒–—―"
"""Quotes and dashes. The scanner has no class for them, but they are not symbols."""

_LIGATURES = "ĲĳﬀﬁﬂﬃﬄﬅﬆǄǅǆǇǈǉǊǋǌ"
_FULL_WIDTH_FORMS = "".join(
    chr(ord(character) + 0xFEE0) for character in f"'{string.digits}{string.ascii_letters}"
)
_PLAIN_FORMS = {ord(c): unicodedata.normalize("NFKC", c) for c in _LIGATURES + _FULL_WIDTH_FORMS}
_DECODER_SYMBOL = re.compile("</?s>|<unk>", re.IGNORECASE | re.ASCII)

SCORING_NORMALIZED_CHARACTERS = f"<{_LIGATURES}{_FULL_WIDTH_FORMS}"
"""`normalize_for_scoring` equals NFC on a text that has none of these."""

_INVISIBLE_MARK_NAMES = ("VARIATION SELECTOR", "COMBINING GRAPHEME JOINER")


def expand_compatibility_forms(text: str) -> str:
    """Replace ligatures and full-width letters and digits. Unlike NFKC, this leaves jamo intact."""
    return text.translate(_PLAIN_FORMS)


def normalize_for_scoring(text: str) -> str:
    """Return `text` in NFC with plain letters, and with spaces for `<s>`, `</s>` and `<unk>`.

    >>> normalize_for_scoring("ﬁne ＯＫ</s>").split()
    ['fine', 'OK']
    """
    text = unicodedata.normalize("NFC", expand_compatibility_forms(text))
    return _DECODER_SYMBOL.sub(lambda match: " " * len(match[0]), text)


def is_invisible(character: str) -> bool:
    """Return whether the scanner drops `character`: a format character or an invisible mark."""
    return unicodedata.category(character) == "Cf" or unicodedata.name(character, "").startswith(
        _INVISIBLE_MARK_NAMES
    )


def normalize_token(text: str) -> str:
    """Return a token's form or lemma in NFC, without fillers and invisible characters."""
    if text.isascii():
        return text
    visible = (c for c in text if not (is_invisible(c) or c in BLANK_LETTERS))
    return unicodedata.normalize("NFC", "".join(visible))


def is_blank_character(character: str) -> bool:
    """Return whether `character` is whitespace, a control character, a filler or invisible."""
    return (
        character.isspace()
        or character in BLANK_LETTERS
        or unicodedata.category(character) == "Cc"
        or is_invisible(character)
    )


def is_blank(text: str) -> bool:
    """Return whether `text` has no visible character."""
    return not "!" <= text[:1] <= "~" and all(map(is_blank_character, text))
