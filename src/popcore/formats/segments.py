"""Readers of hypothesis and reference files, which are aligned by line or by utterance id."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias

from popcore.errors import InputError
from popcore.formats.lines import STDIN, LineReader, get_display_name
from popcore.formats.utterance_ids import Utterances, parse_utterances
from popcore.languages.characters import is_blank

ReferenceTexts: TypeAlias = list[str] | list[list[str]]

_ALTERNATION = re.compile(r"\{ [^{}/]* / [^{}]*\}")
_RECORD_PATTERNS = {
    "JSON Lines": re.compile(r'\{(?:\s*".*,)?\s*"(?:text|pred_text)"\s*:\s*"'),
    "CTM": re.compile(r"\S+\s+[AB0-9]\s+[0-9]+\.[0-9]+\s+[0-9]+\.[0-9]+\s+\S"),
    "STM": re.compile(r"\S+\s+[AB0-9]\s+\S+\s+[0-9]+\.[0-9]+\s+[0-9]+\.[0-9]+\s"),
}
_SAMPLE_LINES = 100
_IDS_HINT = "if the ids are words of the text, pass --ids none"


class SegmentFile(NamedTuple):
    """A file's lines, including blank ones, and their split into ids and texts if they have one."""

    path: Path
    lines: list[str]
    utterances: Utterances | None

    @property
    def has_conclusive_ids(self) -> bool:
        return self.utterances is not None and self.utterances.is_conclusive


def read_segment_file(path: Path, encoding: str, id_layout: str = "auto") -> SegmentFile:
    """Read `path`. `id_layout` is one of `ID_LAYOUTS`.

    Raises:
        InputError: If `id_layout` is "auto" and the lines are JSON, CTM or STM records.
    """
    lines = LineReader(path, encoding).set_size_limit().read_lines()
    sample = [line for line in lines[:_SAMPLE_LINES] if line and not line.startswith(";;")]
    for format_name, pattern in _RECORD_PATTERNS.items():
        if id_layout == "auto" and sample and all(map(pattern.match, sample)):
            raise InputError(
                f"{get_display_name(path)} has the format {format_name}; extract one text per "
                "line, or pass --ids none to compare whole lines"
            )
    return SegmentFile(path, lines, parse_utterances(lines, id_layout))


def check_aligned(
    name: object, count: int, other_path: Path, other_count: int, unit: str = "lines"
) -> None:
    """Raise `InputError` unless `count` equals `other_count`.

    Args:
        name: The path or description of the first input.
        count: The number of items in the first input.
        other_path: The file that must have one line per item.
        other_count: The number of lines in `other_path`.
        unit: The plural noun for the items of the first input.
    """
    if count != other_count:
        name = get_display_name(name) if isinstance(name, Path) else name
        other_name = get_display_name(other_path)
        raise InputError(
            f"{name} has {count} {unit}, but {other_name} has {other_count} lines "
            "(blank lines count, including trailing ones)"
        )


def check_one_stdin(paths: Sequence[Path]) -> None:
    """Raise `InputError` if more than one of `paths` is standard input."""
    if paths.count(STDIN) > 1:
        raise InputError("only one of the files can be standard input")


def align_segments(files: Sequence[SegmentFile]) -> list[list[str]]:
    """Return the texts of each of `files`, in the order of the first.

    The files are joined on their utterance ids if they have them, and otherwise line by line.

    Raises:
        InputError: The line counts differ, only some files have ids, or an id is missing or
            repeated.
    """
    first = files[0]
    source = next((file for file in files if file.has_conclusive_ids), None)
    if source is None and not _are_permutations(map(_get_candidate_ids, files)):
        for file in files[1:]:
            check_aligned(first.path, len(first.lines), file.path, len(file.lines))
        return [file.lines for file in files]
    tables = [_index_by_id(file, source or first) for file in files]
    return [
        _select_texts(table, file.path, list(tables[0]), get_display_name(first.path))
        for file, table in zip(files, tables, strict=True)
    ]


def join_references(
    files: Sequence[SegmentFile], list_ids: Iterable[object], lists_name: str
) -> ReferenceTexts:
    """Return the references of each n-best list.

    References with utterance ids are joined on `list_ids`. They are taken in file order if they
    have no ids, or if the lists are only numbered, as by Moses.

    Args:
        files: The reference files.
        list_ids: The id of each n-best list.
        lists_name: The name of the n-best file in messages.

    Raises:
        InputError: The numbers of lists and references differ, or an id is missing or repeated.
    """
    ids, first = list(map(str, list_ids)), files[0]
    reference_ids = _get_candidate_ids(first)
    is_numbered = all(map(str.isdecimal, ids))
    is_joined = set(ids) == set(reference_ids) and len(ids) > 1
    if is_numbered:  # Moses counts from 0, but a reference file can count from 1.
        is_joined = is_joined and (first.has_conclusive_ids or ids != reference_ids)
    else:
        is_joined = is_joined or any(file.has_conclusive_ids for file in files)
    if is_joined:
        columns = [
            _select_texts(_index_by_id(file, first), file.path, ids, lists_name) for file in files
        ]
    else:
        columns = align_segments(files)
        check_aligned(lists_name, len(ids), first.path, len(columns[0]), "lists")
    return merge_references(columns)


def merge_references(columns: Sequence[list[str]]) -> ReferenceTexts:
    """Return the reference of each segment or, for several `columns`, its list of references.

    A blank reference is omitted if another column has a non-blank one for that segment.
    """
    if len(columns) == 1:
        return columns[0]
    rows = zip(*columns, strict=True)
    return [[text for text in texts if not is_blank(text)] or [""] for texts in rows]


def _get_candidate_ids(file: SegmentFile) -> list[str]:
    """Return the token of each line that can be an id, or nothing if a line has none."""
    utterances = file.utterances
    is_labelled = utterances and any(utterances.texts) and not utterances.unlabelled_line_numbers
    return utterances.ids if utterances and is_labelled else []


def _are_permutations(id_lists: Iterable[list[str]]) -> bool:
    """Return whether `id_lists` have the same elements, and at least two different orders."""
    orders = set(map(tuple, id_lists))
    return len(orders) > 1 and len({tuple(sorted(order)) for order in orders}) == 1


def _index_by_id(file: SegmentFile, source: SegmentFile) -> dict[str, str]:
    """Return the text of each id in `file`, which must have ids because `source` has."""
    name, utterances = get_display_name(file.path), file.utterances
    if utterances is None:
        raise InputError(
            f"the lines of {get_display_name(source.path)} have utterance ids, but not every line "
            f"of {name} has its own; {_IDS_HINT}"
        )
    if line_numbers := utterances.unlabelled_line_numbers:
        raise InputError(f"{name}, line {line_numbers[0]}: no utterance id; {_IDS_HINT}")
    table = dict(zip(utterances.ids, utterances.texts, strict=True))
    if len(table) < len(utterances.ids):
        [(utterance_id, count)] = Counter(utterances.ids).most_common(1)
        raise InputError(f"{name} has the utterance id {utterance_id!r} {count} times; {_IDS_HINT}")
    for utterance_id, text in table.items():
        if "{" in text and _ALTERNATION.search(text):
            raise InputError(
                f"{name}, utterance {utterance_id!r}: sclite alternations ({{ a / b }}) are not "
                "supported; write each alternative in its own --ref file"
            )
    return table


def _select_texts(table: dict[str, str], path: Path, ids: list[str], ids_name: str) -> list[str]:
    """Return the text of each of `ids`, which must be the keys of `table`, read from `path`."""
    name, id_set = get_display_name(path), set(ids)
    for missing_ids, incomplete_name, complete_name in (
        ([key for key in table if key not in id_set], ids_name, name),
        ([key for key in ids if key not in table], name, ids_name),
    ):
        if missing_ids:
            examples = ", ".join(map(repr, missing_ids[:5])) + ", ..." * (len(missing_ids) > 5)
            raise InputError(
                f"{incomplete_name} lacks {len(missing_ids):,} of the utterance ids of "
                f"{complete_name}: {examples}"
            )
    return [table[key] for key in ids]
