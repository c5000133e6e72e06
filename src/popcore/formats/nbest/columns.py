"""Formats with one candidate per line of plain text: flat, Kaldi, and delimited columns."""

import math
import re
from array import array
from bisect import bisect
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import NamedTuple

from popcore.errors import InputError
from popcore.formats.lines import LineReader
from popcore.formats.nbest.base import (
    CandidateColumns,
    NBestFormat,
    RecordBlock,
    infer_score_type,
    is_number,
    parse_score,
)

_KALDI_LINE = re.compile(r"\s*(\S+)-(0|[1-9][0-9]{0,5})(?:\s+|$)")
# Recognised as a score column, so that parsing reports it instead of reading it as words.
_MALFORMED_NUMBER = re.compile(r'(?:["(]?[-−]?|tensor\(-?)[0-9]+[.,][0-9]+[-")]?')
# Prose also has commas and semicolons, so a score beside one needs a sign or a fraction.
_CSV_SCORE = re.compile(r"-[0-9]+|-?[0-9]+[.,][0-9]+(?:[eE][-+]?[0-9]+)?|-?inf")
_GROUPED_NUMBER_END = re.compile(r"[0-9],[0-9]{3}\.[0-9]+$")
_CSV_SEPARATORS = (";", ",")
_SPACED_SCORE = r"-[0-9]+\.[0-9]+(?:e[-+]?[0-9]+)?|[0-9]+\.[0-9]{3,}"
_SPACED_FIELDS = (
    re.compile(rf"^({_SPACED_SCORE}|[^\W\d][\w.-]*[0-9]) "),
    re.compile(rf" ({_SPACED_SCORE}|\(\S+ -[0-9]+\))$"),
)
_ANNOTATION_FIELD = re.compile(r"\w+=-?[0-9][0-9.e+-]*")


def strip_annotation(line: str) -> str:
    """Remove the fields that `annotate_record` has appended to `line`, if any."""
    if "\ttotal=" not in line:
        return line
    fields = line.split("\t")
    while len(fields) > 1 and _ANNOTATION_FIELD.fullmatch(fields[-1]):
        fields.pop()
    return "\t".join(fields)


class _PlainTextFormat(NBestFormat):
    """A format whose annotations are appended to the line as tab-separated fields."""

    has_moses_escapes = False

    def annotate_record(self, record: str, features: Mapping[str, str]) -> str:
        fields = (f"{name}={value}" for name, value in features.items())
        return "\t".join([strip_annotation(record), *fields])


class KaldiFormat(_PlainTextFormat):
    """Lines of "utterance-rank text", as Kaldi's nbest-to-linear and int2sym.pl write them."""

    has_ranks = True

    @staticmethod
    def matches(lines: list[str]) -> bool:
        """Return whether `lines` start with distinct keys, of which one has the first rank."""
        matches = [_KALDI_LINE.match(line) for line in lines if line]
        keys = {match.groups() for match in matches if match}
        return len(keys) == len(matches) and any(rank in ("0", "1") for _, rank in keys)

    def parse_record(self, record: str) -> tuple[str, str, float | None]:
        record = strip_annotation(record)
        if not (match := _KALDI_LINE.match(record)):
            raise ValueError(f"expected a key such as u1-2 before the text, got {record!r:.40}")
        return match[1], record[match.end() :].rstrip(), None

    def parse_rank(self, record: str) -> int:
        return int(record.split(maxsplit=1)[0].rpartition("-")[2])


class FlatFormat(_PlainTextFormat):
    """One candidate per line, blank lines included, and `list_size` lines per list."""

    def __init__(self, source: LineReader, list_size: int) -> None:
        super().__init__(source)
        self._list_size = list_size

    def read_records(self) -> Iterator[RecordBlock]:
        line_count = 0
        for first_line_number, lines in self.source.iter_blocks():
            line_count += len(lines)
            yield RecordBlock(list(range(first_line_number, line_count + 1)), lines)
        self._validate_line_count(line_count)

    def _validate_line_count(self, line_count: int) -> None:
        if line_count % self._list_size:
            raise InputError(
                f"{self.source.name} has {line_count} lines, "
                f"which is not a multiple of --size {self._list_size}"
            )

    def parse_block(self, block: RecordBlock) -> CandidateColumns:
        texts = list(block.records)
        if "\t" in "".join(texts):
            texts = list(map(strip_annotation, texts))
        ids = [str((line_number - 1) // self._list_size) for line_number in block.line_numbers]
        return ids, texts, [math.nan] * len(texts)


class ColumnLayout(NamedTuple):
    """The columns of a delimited file. The id, if there is one, is the first column."""

    separator: str
    has_ids: bool
    score_index: int | None
    """The index of the score after the id is removed: 0, -1, or None if there is no score."""

    def split_line(self, line: str) -> tuple[str, str, str | None]:
        """Return the id or "", the text, and the score field or None."""
        list_id, text, score = "", strip_annotation(line), None
        if self.has_ids:
            list_id, _, text = text.partition(self.separator)
        if self.score_index == 0:
            score, _, text = text.partition(self.separator)
        elif self.score_index == -1:
            text, _, score = text.rstrip().rpartition(self.separator)
        text = text.strip()
        if self.separator in _CSV_SEPARATORS and len(text) > 1 and text[0] == text[-1] == '"':
            text = text[1:-1].replace('""', '"')
        return list_id.strip(), text, score

    def has_extra_numeric_column(self, lines: list[str]) -> bool:
        """Return whether a numeric column remains at either end of the text of all `lines`."""
        rows = [self.split_line(line)[1].split(self.separator) for line in lines if line]
        return any(all(len(row) > 1 and is_number(row[i]) for row in rows) for i in (0, -1))


def find_spaced_field(lines: list[str]) -> str | None:
    """Return an example if all `lines` start or end with a varying id or score beside a space."""
    for pattern in _SPACED_FIELDS:
        values = [match[1] for line in lines if (match := pattern.search(line))]
        if len(values) == len(lines) and len(set(values)) > 1:
            return values[0]
    return None


def _detect_separator(lines: list[str]) -> str:
    if lines and "|||" in lines[0]:
        return "|||"
    if any("\t" in line for line in lines) or all(map(_GROUPED_NUMBER_END.search, lines)):
        return "\t"
    for separator in _CSV_SEPARATORS:
        rows = [line.split(separator) for line in lines if separator in line]
        for index in (-1, 0, 1):
            score_count = sum(bool(_CSV_SCORE.fullmatch(row[index].strip())) for row in rows)
            if len(rows) < len(lines) or 2 * score_count <= len(rows):
                continue
            # Candidates can share a number in their text, but their scores differ.
            if len({row[index] for row in rows}) > 1 or rows[0][index].startswith("-"):
                return separator
    return "\t"


def detect_layout(lines: list[str], list_size: int | None) -> ColumnLayout | None:
    """Return the layout of the stripped `lines`, or None if they have no id or score column."""
    lines = [strip_annotation(line) for line in lines if line]
    separator = _detect_separator(lines)
    # Stripping removes the tab beside an empty text, which leaves a row of one field.
    rows = [[field.strip() for field in line.split(separator)] for line in lines]
    if 2 * sum(len(row) > 1 for row in rows) < max(len(rows), 1):
        return None
    has_ids = _is_id_column([row[0] for row in rows], list_size)
    if list_size and all(len(row) == 2 and is_number(row[1]) for row in rows):
        has_ids = False  # The candidates of a list can have the same one-word text.
    if has_ids:
        rows = [row[1:] or [""] for row in rows]
    if max(map(len, rows)) > 1:
        # One malformed score must be an error at its line, not turn the column into text.
        counts = {index: sum(_resembles_number(row[index]) for row in rows) for index in (-1, 0)}
        score_index = max(counts, key=counts.__getitem__)
        if 2 * counts[score_index] > len(rows):
            return ColumnLayout(separator, has_ids, score_index)
    return ColumnLayout(separator, has_ids, None) if has_ids else None


def _resembles_number(field: str) -> bool:
    return is_number(field) or bool(_MALFORMED_NUMBER.fullmatch(field))


def _is_id_column(values: list[str], list_size: int | None) -> bool:
    """Return whether `values` are single tokens that repeat as the ids of lists do."""
    if any(len(value.split()) != 1 or value.startswith("-") for value in values):
        return False
    run_lengths = [len(list(run)) for _, run in groupby(values)]
    if list_size:
        is_decimal = all(is_number(value) and not value.isdecimal() for value in values)
        return (
            list_size > 1 and not is_decimal and set(run_lengths[:-1] or run_lengths) == {list_size}
        )
    return all(map(str.isdecimal, values)) or 3 * len(run_lengths) <= 2 * len(values)


def has_scores_without_ids(lines: list[str]) -> bool:
    """Return whether `lines` are "score ||| text" or "text ||| score", and so not Moses lines."""
    rows = [strip_annotation(line).split("|||") for line in lines if line]
    if any(len(row) != 2 for row in rows):
        return False
    first_fields = [row[0].strip() for row in rows]
    if _is_id_column(first_fields, None):
        return False
    return all(map(is_number, first_fields)) or all(is_number(row[1]) for row in rows)


class ColumnsFormat(FlatFormat):
    """Delimited lines with a text, and an id, a score or both.

    Raises:
        InputError: If `layout` has no ids and `list_size` is None, there are several numeric
            columns, or `score_type` is None and cannot be inferred from `sample_lines`.
    """

    def __init__(
        self,
        source: LineReader,
        layout: ColumnLayout,
        sample_lines: list[str],
        list_size: int | None,
        score_type: str | None,
    ) -> None:
        if not (layout.has_ids or list_size):
            raise InputError(
                f"{source.name} has scores but no list ids; "
                "pass the number of lines per list as --size"
            )
        if layout.has_extra_numeric_column(sample_lines):
            raise InputError(
                f"{source.name} has several numeric columns; keep only the id, the text and one "
                "score, or pass --format flat if the numbers are part of the text"
            )
        super().__init__(source, list_size or 1)
        self._layout = layout
        self._blank_line_numbers = array("q")
        if layout.score_index is not None:
            rows = [layout.split_line(line) for line in sample_lines if line]
            groups = groupby(enumerate(rows), lambda item: item[1][0] or item[0] // self._list_size)
            score_lists = [
                [float(score) for _, (_, _, score) in group if score and is_number(score)]
                for _, group in groups
            ]
            self.is_cost = (score_type or infer_score_type(score_lists, source.name)) == "cost"

    def read_records(self) -> Iterator[RecordBlock]:
        """Yield the non-blank lines: an empty candidate still has its other columns."""
        record_count = last_line_number = 0
        for block in NBestFormat.read_records(self):
            record_count += len(block.records)
            for line_number in () if self._layout.has_ids else block.line_numbers:
                self._blank_line_numbers.extend(range(last_line_number + 1, line_number))
                last_line_number = line_number
            yield block
        if not self._layout.has_ids:
            self._validate_line_count(record_count)

    def parse_record(self, record: str) -> tuple[str, str, float | None]:
        list_id, text, score = self._layout.split_line(record)
        return list_id, text, None if score is None else parse_score(score, is_cost=self.is_cost)

    def parse_block(self, block: RecordBlock) -> CandidateColumns:
        ids, texts, scores = NBestFormat.parse_block(self, block)
        if not self._layout.has_ids:
            ids = [
                str((number - 1 - bisect(self._blank_line_numbers, number)) // self._list_size)
                for number in block.line_numbers
            ]
        return ids, texts, scores
