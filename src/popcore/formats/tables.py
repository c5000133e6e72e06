"""Reader of CSV, TSV, JSON Lines and xlsx tables. Every cell is read as a string."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path

from popcore.errors import InputError
from popcore.formats.cells import (
    MAX_MAGNITUDE,
    UNSAVED_FORMULA,
    escape_name,
    format_cell,
    normalize_text,
    parse_number,
)
from popcore.formats.delimited import (
    HEADER_SEARCH_ROWS,
    TABLE_LIMIT,
    NumberedRow,
    detect_delimiter,
    limit_rows,
    split_rows,
)
from popcore.formats.lines import LineReader, get_format_suffix
from popcore.formats.records import parse_json_object
from popcore.formats.workbook import read_workbook

_THOUSANDS_NUMBER = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_JSON_ARRAY_START = re.compile(r'\[\s*\{\s*"')


def normalize_column_name(name: str, location: str = "a column name") -> str:
    """Return `name` escaped, in NFC and case-folded, with whitespace and "_" as single spaces."""
    name = escape_name(normalize_text(name, location))
    return " ".join(name.casefold().replace("_", " ").split())


@dataclass
class TextTable:
    """A table of strings.

    Attributes:
        name: The name of the table in messages.
        header: The column names, with control characters escaped.
        line_numbers: The line number of each row in the file.
        rows: The rows, each with one cell per column.
        has_decimal_commas: Whether a comma in a number is known to be the decimal separator.
    """

    name: str
    header: list[str]
    line_numbers: list[int]
    rows: list[list[str]]
    has_decimal_commas: bool = False

    def __post_init__(self) -> None:
        self.header = [escape_name(name.strip()) for name in self.header]

    def _format_location(self, row_index: int, column_index: int) -> str:
        line_number = self.line_numbers[row_index]
        return f"{self.name}, line {line_number}, column {self.header[column_index]!r:.80}"

    def match_columns(self, pattern: str) -> list[int]:
        """Return the index of the column named `pattern`, or else the indices that it globs.

        Raises:
            InputError: If several columns are named `pattern`.
        """
        names = list(map(normalize_column_name, self.header))
        glob = normalize_column_name(pattern)
        indices = [i for i, name in enumerate(names) if name == glob]
        if len(indices) > 1:
            raise InputError(f"{self.name} has {len(indices)} columns named {pattern!r}")
        return indices or [i for i, name in enumerate(names) if name and fnmatchcase(name, glob)]

    def find_columns(self, *patterns: str) -> list[int]:
        """Return the distinct indices of the columns that match `patterns`.

        Raises:
            InputError: If a pattern matches no column.
        """
        indices = []
        for pattern in patterns:
            if not (matches := self.match_columns(pattern)):
                raise _create_missing_column_error(self.name, pattern, self.header)
            indices += matches
        return list(dict.fromkeys(indices))

    def get_texts(self, column_index: int) -> list[str]:
        """Return the cells of a column, stripped and in NFC.

        Raises:
            InputError: If a cell is a formula with no saved value.
        """
        cells = [row[column_index].strip() for row in self.rows]
        if UNSAVED_FORMULA in cells:
            raise InputError(
                f"{self._format_location(cells.index(UNSAVED_FORMULA), column_index)}: the formula "
                "has no saved value; open the workbook in a spreadsheet application and save it"
            )
        location = f"{self.name}, column {self.header[column_index]!r:.80}"
        return [normalize_text(cell, location) for cell in cells]

    def parse_numbers(self, column_index: int) -> list[float]:
        """Return the cells of a column as floats, with NaN for missing values.

        Raises:
            InputError: If a cell is not a number, or the meaning of its comma is ambiguous.
        """
        cells = self.get_texts(column_index)

        def create_cell_error(cell: str, reason: str) -> InputError:
            location = self._format_location(cells.index(cell), column_index)
            return InputError(f"{location}: {cell!r:.40} {reason}")

        distinct_cells = dict.fromkeys(cells)
        comma_cells = [cell for cell in distinct_cells if "," in cell]
        if (
            comma_cells
            and not self.has_decimal_commas
            and all(map(_THOUSANDS_NUMBER.fullmatch, comma_cells))
        ):
            raise create_cell_error(
                comma_cells[0],
                "is ambiguous (decimal comma or thousands separator); use a decimal point",
            )
        numbers_by_cell = {}
        for cell in distinct_cells:
            if (number := parse_number(cell)) is None:
                raise create_cell_error(
                    cell,
                    f"is not a number with magnitude below {MAX_MAGNITUDE:g}; "
                    "leave the cell empty for a missing value",
                )
            numbers_by_cell[cell] = number
        return list(map(numbers_by_cell.__getitem__, cells))


def _create_missing_column_error(name: str, column: str, header: Iterable[str]) -> InputError:
    column_names = escape_name(", ".join(filter(None, header))) or "none"
    return InputError(f"{name} has no column {column!r}; it has {column_names:.400}")


def _has_column(name: str, header: Iterable[str], column: str) -> bool:
    return normalize_column_name(column) in (normalize_column_name(cell, name) for cell in header)


def _build_table(name: str, rows: Iterable[NumberedRow], column: str) -> TextTable:
    """Build a table whose header is the first row that contains `column`.

    Rows above the header, blank rows and repetitions of the header are skipped.
    """
    nonblank_rows = (row for row in limit_rows(name, rows) if any(map(str.strip, row[1])))
    skipped_rows = []
    for _, header in islice(nonblank_rows, HEADER_SEARCH_ROWS):
        if _has_column(name, header, column):
            break
        skipped_rows.append(header)
    else:
        probable_header: list[str] = max(skipped_rows[:5], key=len, default=[])
        raise _create_missing_column_error(name, column, probable_header)
    table = TextTable(name, header, [], [])
    width = len(header)
    for line_number, row in nonblank_rows:
        if len(row) != width:
            if any(map(str.strip, row[width:])):
                raise InputError(
                    f"{name}, line {line_number}: {len(row)} cells, but the header has {width}"
                )
            row = (row + [""] * width)[:width]
        if row != header:
            table.line_numbers.append(line_number)
            table.rows.append(row)
    return table


def _read_delimited_table(source: LineReader, column: str) -> TextTable:
    def score_rows(rows: list[list[str]], _: str) -> tuple[float, ...]:
        """Prefer the delimiter that yields `column` on the earliest line, then the most cells."""
        scores = (
            (_has_column(source.name, row, column), -i, len(row)) for i, row in enumerate(rows)
        )
        return max(scores, default=())

    lines = source.read_lines()
    # Without its quotes, a header splits correctly even if a cell continues on the next line.
    sample = list(islice(filter(None, lines), HEADER_SEARCH_ROWS))
    sample += [line.replace('"', "") for line in sample if line.count('"') % 2]
    delimiter = detect_delimiter(sample, score_rows)
    table = _build_table(source.name, split_rows(source, lines, delimiter), column)
    table.has_decimal_commas = delimiter == ";"
    return table


def _read_json_table(source: LineReader, column: str) -> TextTable:
    """Read JSON Lines. The columns are the field names, in order of first occurrence."""
    header: dict[str, object] = {}  # Used as an ordered set.

    def iter_rows() -> Iterator[NumberedRow]:
        for line_number, line in source:
            try:
                record = parse_json_object(line) if line.strip() else {}
            except ValueError as error:
                raise source.create_error(line_number, str(error)) from None
            header.update(record)
            cells = [
                json.dumps(value) if isinstance(value, bool) else format_cell(value)
                for value in map(record.get, header)
            ]
            yield line_number, cells

    rows = list(limit_rows(source.name, iter_rows()))
    if not _has_column(source.name, header, column):
        raise _create_missing_column_error(source.name, column, header)
    return _build_table(source.name, [(0, list(header)), *rows], column)


def read_table(path: Path, column: str, encoding: str = "utf-8") -> TextTable:
    """Read a table, detecting its format, delimiter and header row.

    Args:
        path: A CSV, TSV, JSON Lines or xlsx file.
        column: A column name that identifies the header row.
        encoding: The encoding of a text file.

    Raises:
        InputError: If the file is unreadable or malformed, or lacks `column`.
        LimitError: If the table exceeds `TABLE_LIMIT` or `MAX_CELLS`.
    """
    suffix = get_format_suffix(path)
    if suffix in (".xlsx", ".xlsm"):
        rows = read_workbook(path, lambda row: _has_column(str(path), row, column))
        return _build_table(str(path), rows, column)
    if suffix in (".xls", ".ods"):
        raise InputError(f"cannot read {path}: {suffix} is unsupported; save it as .xlsx or .csv")
    source = LineReader(path, encoding).set_size_limit("the table", TABLE_LIMIT)
    prefix = "".join(source.peek(HEADER_SEARCH_ROWS))
    if _JSON_ARRAY_START.match(prefix):
        raise InputError(f"{source.name} is a JSON array; use JSON Lines, with one object per line")
    if prefix.startswith("{"):
        return _read_json_table(source, column)
    return _read_delimited_table(source, column)
