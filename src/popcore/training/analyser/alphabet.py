"""Construction of the scanner's table of character classes.

The table is stored in the analyser, so tokenisation is independent of Python's Unicode version.
"""

import sys
import unicodedata
from functools import cache
from itertools import groupby

import numpy as np

from popcore.core.analysis.scanner import CharFlag
from popcore.languages.base import Language
from popcore.languages.char_flags import compute_char_flags
from popcore.storage.container import Arrays
from popcore.storage.schema import AnalyserSections


@cache
def _find_composing_characters() -> frozenset[str]:
    """Return the characters that NFC may compose with the preceding character."""
    characters = map(chr, range(sys.maxunicode + 1))
    decompositions = (unicodedata.normalize("NFD", character) for character in characters)
    return frozenset(part for parts in decompositions for part in parts[1:])


def _classify_character(character: str, language: Language) -> tuple[int, int]:
    """Return (code point offset to the normalised lowercase character, flags)."""
    if unicodedata.category(character) in ("Cn", "Co", "Cs"):  # Unassigned, private, surrogate.
        return 0, 0
    normalized = language.character_map.get(character, character)
    flags = compute_char_flags(normalized, language)
    if (
        character in _find_composing_characters()
        or unicodedata.combining(character)
        or not unicodedata.is_normalized("NFC", character)
    ):
        flags |= CharFlag.NFC_MAYBE
    if flags & CharFlag.NUMERIC_INFIX:
        normalized = unicodedata.normalize("NFKC", normalized)
    return ord(normalized.lower()[0]) - ord(character), int(flags)


def build_character_table(language: Language) -> Arrays:
    """Return the distinct character classes, and each code point's class, run-length encoded."""
    class_ids: dict[tuple[int, int], int] = {}
    characters = map(chr, range(sys.maxunicode + 1))
    classes = (_classify_character(character, language) for character in characters)
    ranges = [
        (sum(1 for _ in group), class_ids.setdefault(character_class, len(class_ids)))
        for character_class, group in groupby(classes)
    ]
    return {
        AnalyserSections.CHAR_RANGES: np.array(ranges, np.uint32),
        AnalyserSections.CHAR_CLASSES: np.array(list(class_ids), np.int32),
    }
