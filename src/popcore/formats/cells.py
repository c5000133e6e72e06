"""Conversion of the cells of tables and frequency lists to texts, names and numbers."""

import math
import re
import unicodedata

import numpy as np

from popcore.errors import LimitError

LIST_SEPARATOR = "\x1e"
"""Separates the items of a cell whose value was a list."""

UNSAVED_FORMULA = "\0="
"""The content of a spreadsheet cell that has a formula but no saved value."""

TOTAL_LABELS = ("total", "totals", "sum", "grand total", "합계", "총계", "총합", "계")
MAX_MAGNITUDE = 1e50

_MAX_COMBINING = 1000  # Equals MAX_COMBINING of the scanner.
_MAX_NUMBER_LENGTH = 400
_LONG_SYMBOL_RUN = re.compile(rf"(?<![^\w\s])[^\w\s]{{{_MAX_COMBINING + 1},}}")
_SURROGATE = re.compile("[\ud800-\udfff]")
_LINE_BREAK_OR_TAB = re.compile(r"[\t\n\r]+")
# C0 and C1 controls, and the bidirectional embeddings, overrides and isolates.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_MISSING_VALUES = {"", "-", "–", "—", "?", "na", "n/a", "#n/a", "nan", "null"}
_TO_FLOAT_SYNTAX = str.maketrans(",−", ".-")  # Decimal comma and U+2212 MINUS SIGN.


def _is_combining(character: str) -> bool:
    # Three Tibetan vowels have combining class 0, but decompose into combining marks.
    return unicodedata.combining(unicodedata.normalize("NFD", character)[0]) > 0


def normalize_text(text: str, location: str) -> str:
    """Return `text` in NFC, with U+FFFD for each lone surrogate.

    Raises:
        LimitError: If `text` has over 1,000 consecutive combining marks, whose normalisation takes
            quadratic time. The message starts with `location`.
    """
    if text.isascii():
        return text
    for run in _LONG_SYMBOL_RUN.findall(text) if len(text) > _MAX_COMBINING else ():
        if b"\1" * (_MAX_COMBINING + 1) in bytes(map(_is_combining, run)):
            raise LimitError(
                f"{location}: a text has more than {_MAX_COMBINING:,} combining marks in a row"
            )
    return unicodedata.normalize("NFC", _SURROGATE.sub("\ufffd", text))


def escape_name(name: str) -> str:
    r"""Return `name` as one line that is safe in a terminal: ESC becomes the text `\x1b`."""
    if name.isprintable():
        return name
    name = _LINE_BREAK_OR_TAB.sub(" ", _SURROGATE.sub("\ufffd", name))
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], name)


def format_cell(value: object) -> str:
    """Convert `value` to the string that a spreadsheet displays: 3.0 gives "3", NaN gives ""."""
    if isinstance(value, list | tuple | np.ndarray):
        return LIST_SEPARATOR.join(str(item) for item in value if item is not None)
    if isinstance(value, float):
        return "" if math.isnan(value) else str(value).removesuffix(".0")
    return "" if value is None else str(value)


def parse_number(cell: str) -> float | None:
    """Return the value of `cell`: NaN if it is missing, and None if it is invalid."""
    if len(cell) > _MAX_NUMBER_LENGTH:
        return None
    if cell.casefold() in _MISSING_VALUES:
        return math.nan
    try:
        value = float(unicodedata.normalize("NFKC", cell).translate(_TO_FLOAT_SYNTAX))
    except ValueError:
        return None
    return value if abs(value) < MAX_MAGNITUDE else None
