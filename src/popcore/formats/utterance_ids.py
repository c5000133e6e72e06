"""Detection of the utterance ids in Kaldi `text` files and in sclite and Sphinx `trn` files."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

ID_LAYOUTS = ("auto", "kaldi", "trn", "none")
"""The values of `--ids`."""

_LINE_PATTERNS = {
    # Sphinx writes the decoder's score after the id.
    "trn": re.compile(r"(?P<text>|.*[\s>])\(\s*(?P<id>[^\s()]+)(?P<score> +-?\d+)?\s*\)", re.S),
    "kaldi": re.compile(r"(?P<id>\S+)\s*(?P<text>.*)", re.S),
}
_ID_TOKEN = re.compile(r"(?=.*[\d_])\w(?:[\w.:/#@+-]*\w)?")
_NUMERAL = re.compile(
    r"\d+(?:[.:/-]\d{1,2})*|\d+\.\d+|\d{4}-\d{4}|\d+-?[a-zA-Z]+(?:-[a-z]+)*|\d+[^\x00-\x7f]+"
)
"""A number, date, time, ordinal or measure, with which ordinary text can start."""
_PADDED_NUMBER = re.compile(r"0\d{2,}")
_DISTINCTIVE_ID = re.compile(r"u\d+|utt.*|.*_.*|\d+-\d+-\d+|(?:\D*\d){5}.*")
_SPHINX_MARKUP = re.compile(r"</?s>|<sil>|\+\+\w+\+\+|(?<=[^\W\d])\(\d\)(?!\S)", re.I)
"""Sentence boundaries, fillers, and the number of a pronunciation variant."""

_SAMPLE_SIZE = 10
_MIN_CONCLUSIVE_COUNT = 5  # Ordinary text does not have this many consecutive id-like tokens.
_MIN_LABELLED_FRACTION = 0.75


class Utterances(NamedTuple):
    """The lines of a file, split into ids and texts.

    Attributes:
        ids: The id of each line that has one.
        texts: The text of each of those lines.
        unlabelled_line_numbers: The non-blank lines that have no id.
        is_conclusive: Whether the file alone shows that `ids` are not words.
    """

    ids: list[str]
    texts: list[str]
    unlabelled_line_numbers: list[int]
    is_conclusive: bool


def parse_utterances(lines: Sequence[str], layout: str = "auto") -> Utterances | None:
    """Split `lines` by `layout`, one of `ID_LAYOUTS`. Return `None` if they cannot have ids."""
    if layout != "auto":
        return None if layout == "none" else _split_lines(lines, layout, is_forced=True)
    sample = list(islice(filter(str.strip, lines), _SAMPLE_SIZE))
    candidates = []
    for name in _LINE_PATTERNS:
        if _split_lines(sample, name) and (utterances := _split_lines(lines, name)):
            candidates.append(utterances)
    return max(candidates, key=lambda utterances: utterances.is_conclusive, default=None)


def _split_lines(lines: Sequence[str], layout: str, is_forced: bool = False) -> Utterances | None:
    ids, texts, unlabelled_line_numbers = [], [], []
    marked_count = 0  # Lines with syntax that ordinary text lacks.
    for line_number, line in enumerate(map(str.strip, lines), 1):
        if not line or line.startswith(";;"):  # An sclite comment.
            continue
        match = _LINE_PATTERNS[layout].fullmatch(line)
        is_marked = match is not None and (
            line.startswith(("<s>", "<S>")) or "-" in (match["score"] or "")
            if layout == "trn"
            else line.startswith("\t", match.end("id")) and bool(_ID_TOKEN.fullmatch(match["id"]))
        )
        if match and (is_forced or is_marked or _ID_TOKEN.fullmatch(match["id"])):
            ids.append(match["id"])
            texts.append(" ".join(_SPHINX_MARKUP.sub(" ", match["text"]).split()))
            marked_count += is_marked
        else:
            unlabelled_line_numbers.append(line_number)
    if is_forced:
        return Utterances(ids, texts, unlabelled_line_numbers, True)
    line_count = len(ids) + len(unlabelled_line_numbers)
    if len(ids) < _MIN_LABELLED_FRACTION * line_count or 2 * len(set(ids)) <= len(ids):
        return None
    is_conclusive = marked_count == len(ids) or (any(texts) and _are_ids_conclusive(ids))
    return Utterances(ids, texts, unlabelled_line_numbers, is_conclusive)


def _are_ids_conclusive(ids: Sequence[str]) -> bool:
    """Return whether `ids` cannot be words of ordinary text, such as "1999", "Q1" or "mp3"."""
    if all(map(str.isdecimal, ids)):
        is_line_numbering = len(ids) >= _SAMPLE_SIZE and any(
            set(ids) == set(map(str, range(start, start + len(ids)))) for start in (0, 1)
        )
        return is_line_numbering or any(map(_PADDED_NUMBER.fullmatch, ids))
    if 2 * sum(1 for token in ids if _NUMERAL.fullmatch(token)) >= len(ids):
        return False
    initials = {token[0] for token in ids}
    return (
        len(ids) >= _MIN_CONCLUSIVE_COUNT
        or (len(ids) > 1 and len(initials) == 1 and ids[0][0].islower())
        or all(map(_DISTINCTIVE_ID.fullmatch, ids))
    )
