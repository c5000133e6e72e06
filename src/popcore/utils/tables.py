"""Aligned tables of plain text."""

import unicodedata
from collections.abc import Collection, Sequence


def replace_unprintable(text: str) -> str:
    """Replace non-printable characters with spaces, so that `text` has no terminal escapes."""
    return "".join(character if character.isprintable() else " " for character in text)


def format_table(rows: Sequence[Sequence[str]], left_aligned: Collection[int] = (0,)) -> str:
    """Align `rows`. Columns are right-aligned unless their index is in `left_aligned`."""
    rows = [list(map(replace_unprintable, row)) for row in rows]
    widths = [max(map(get_display_width, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = []
        for i, (cell, width) in enumerate(zip(row, widths, strict=True)):
            padding = " " * (width - get_display_width(cell))
            cells.append(cell + padding if i in left_aligned else padding + cell)
        lines.append("  ".join(cells).rstrip())
    return "\n".join(lines)


def get_display_width(text: str) -> int:
    """Return the terminal columns of printable `text`.

    A wide character has 2. A combining mark, and the vowel or final of a Hangul syllable, have 0.
    """
    if text.isascii():
        return len(text)
    return sum(
        1 + (unicodedata.east_asian_width(c) in "WF")
        for c in text
        if unicodedata.category(c) not in ("Mn", "Me") and not "\u1160" <= c <= "\u11ff"
    )
