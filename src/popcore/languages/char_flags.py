"""The class of each character, for the scanner's table and for annotated input."""

import unicodedata

from popcore.core.analysis.scanner import CharFlag
from popcore.languages.base import Language
from popcore.languages.characters import (
    BLANK_LETTERS,
    NUMERIC_INFIXES,
    QUOTES,
    SENTENCE_TERMINATORS,
    is_invisible,
)

_BRACKET_FLAGS = {"Ps": int(CharFlag.OPEN_BRACKET), "Pe": int(CharFlag.CLOSE_BRACKET)}


def _compute_letter_flags(character: str, language: Language) -> int:
    if character.isdecimal():
        return CharFlag.LETTER | CharFlag.DIGIT
    flags = int(CharFlag.LETTER)
    if character.islower() or character.isupper():
        flags |= CharFlag.CASED
    if not unicodedata.name(character, "").startswith(language.scripts):
        flags |= CharFlag.FOREIGN
    if character in language.standalone_characters:
        flags |= CharFlag.STANDALONE
    return flags


def _compute_punctuation_flags(character: str, category: str, language: Language) -> int:
    # NFKC maps full-width punctuation and the ellipsis to ASCII.
    normalized = unicodedata.normalize("NFKC", character)[0]
    if normalized in QUOTES:
        return 0
    flags = _BRACKET_FLAGS.get(category, 0)
    if normalized in language.comma_characters:
        flags |= CharFlag.COMMA
    if normalized in SENTENCE_TERMINATORS:
        flags |= CharFlag.TERMINATOR
    if normalized in NUMERIC_INFIXES:
        flags |= CharFlag.NUMERIC_INFIX
    return flags


def compute_char_flags(character: str, language: Language) -> int:
    """Return the `CharFlag` bits of `character`, to which `character_map` has been applied."""
    category = unicodedata.category(character)
    if character == "\n":
        return CharFlag.NEWLINE
    if category[0] == "Z" or category == "Cc" or character in BLANK_LETTERS:
        return CharFlag.SPACE
    if is_invisible(character):
        return CharFlag.INVISIBLE
    if category[0] == "M":
        return CharFlag.COMBINING
    infix_flag = CharFlag.WORD_INFIX if character in language.word_infixes else 0
    if (
        category[0] == "L"
        or category in ("Nd", "Nl")
        or character in language.standalone_characters
    ):
        return infix_flag | _compute_letter_flags(character, language)
    if category[0] == "P":
        return infix_flag | _compute_punctuation_flags(character, category, language)
    return infix_flag
