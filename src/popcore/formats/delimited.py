"""Splitting of delimited text into cells, for tables, frequency lists and synonym files.

`split_rows` reads a complete table, whose quoted cells may contain line breaks. `split_line` reads
formats with exactly one record per line. Both follow the CSV quoting rules, and allow spaces before
a quote. Between tabs or spaces, quotes are literal unless all of them follow those rules.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from importlib.util import find_spec, module_from_spec
from types import ModuleType

from popcore.core.analysis.analyser import MAX_TEXT_LENGTH
from popcore.errors import LimitError
from popcore.formats.lines import FILE_LIMIT, LineReader, SizeLimit

DELIMITERS = "\t;,|"  # In order of precedence.
HEADER_SEARCH_ROWS = 50
MAX_CELLS = 50_000_000
TABLE_LIMIT = SizeLimit(FILE_LIMIT.max_characters, max_lines=5_000_000)

NumberedRow = tuple[int, list[str]]
"""The line number of a row, and its cells."""

_QUOTED_CELL = re.compile(r' *+"(?:[^"]|"")*+"')
_SPACE_DELIMITED_CELL = re.compile(r'"(?:[^"]|"")*+"(?!\S)|\S+')


def _load_csv_parser() -> ModuleType:
    """Load a private instance of the parser of `csv`, whose field size limit is module state."""
    spec = find_spec("_csv")
    assert spec is not None
    assert spec.loader is not None
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(MAX_TEXT_LENGTH)
    return module


_csv = _load_csv_parser()


def parse_quoted_row(lines: Iterable[str], delimiter: str) -> list[str]:
    """Parse one row by the CSV quoting rules, consuming only its own `lines`, which lack LF.

    Raises:
        ValueError: If a quote is not closed or is followed by text, or a cell is too long.
    """
    dialect = {"delimiter": delimiter, "skipinitialspace": True, "strict": True}
    try:
        return list(next(_csv.reader(_append_newlines(lines), **dialect)))
    except _csv.Error as error:
        raise ValueError(f"its quotes or line endings are malformed ({error})") from None


def _has_valid_quotes(cells: Iterable[str]) -> bool:
    return all(_QUOTED_CELL.fullmatch(cell) for cell in cells if '"' in cell)


def split_line(line: str, delimiter: str) -> list[str]:
    """Split `line` into cells. A `delimiter` of " " matches any run of whitespace."""
    cells = line.split(None if delimiter == " " else delimiter)
    if '"' not in line or line.count('"') == 1:
        return cells
    if delimiter in "\t ":
        quoted_cells = _SPACE_DELIMITED_CELL.findall(line) if delimiter == " " else cells
        if not _has_valid_quotes(quoted_cells):
            return cells
        line = delimiter.join(quoted_cells)
    reader = _csv.reader([line.replace("\r", " ")], delimiter=delimiter, skipinitialspace=True)
    return list(next(reader))


def detect_delimiter(
    lines: list[str],
    score_rows: Callable[[list[list[str]], str], tuple[float, ...]],
    *,
    allow_space: bool = False,
) -> str:
    """Return the delimiter with the highest `score_rows(rows, delimiter)` for `lines`.

    Ties are resolved in the order of `DELIMITERS`, with the space last.
    """

    def score_delimiter(delimiter: str) -> tuple[float, ...]:
        return score_rows([split_line(line, delimiter) for line in lines], delimiter)

    return max(DELIMITERS + " " * allow_space, key=score_delimiter)


def limit_rows(name: str, rows: Iterable[NumberedRow]) -> Iterator[NumberedRow]:
    """Yield `rows`, raising `LimitError` once the table `name` has too many rows or cells.

    Every row counts as wide as the widest so far, because short rows are padded later.
    """
    max_width = 1
    for row_count, row in enumerate(rows, 1):
        max_width = max(max_width, len(row[1]))
        if row_count * max_width > MAX_CELLS or row_count > TABLE_LIMIT.max_lines:
            raise LimitError(
                f"{name} is over the limit of {MAX_CELLS:,} cells or {TABLE_LIMIT.max_lines:,} rows"
            )
        yield row


def split_rows(source: LineReader, lines: list[str], delimiter: str) -> Iterable[NumberedRow]:
    """Split `lines`, the complete content of `source`, into rows of cells."""
    if delimiter == "\t":
        return _split_tsv_rows(source, lines)
    return _split_quoted_rows(source, lines, delimiter)


def _append_newlines(lines: Iterable[str]) -> Iterator[str]:
    """Restore the line terminators, which `csv.reader` needs to keep them in multi-line cells."""
    return (f"{line}\n" for line in lines)


def _split_quoted_rows(
    source: LineReader, lines: list[str], delimiter: str
) -> Iterator[NumberedRow]:
    dialect = {"delimiter": delimiter, "skipinitialspace": True}
    reader = _csv.reader(_append_newlines(lines), **dialect)
    line_number = 1
    try:
        for row in reader:
            # Reparse a multi-line row strictly: an unclosed quote would absorb the next rows.
            if reader.line_num > line_number:
                row_lines = _append_newlines(lines[line_number - 1 : reader.line_num])
                next(_csv.reader(row_lines, **dialect, strict=True))
            yield line_number, row
            line_number = reader.line_num + 1
    except _csv.Error as error:
        message = f"its quotes or line endings are malformed ({error})"
        raise source.create_error(line_number, message) from None


def _split_tsv_rows(source: LineReader, lines: list[str]) -> Iterable[NumberedRow]:
    """Treat quotes as literal characters, unless all of them follow the CSV quoting rules."""
    literal_rows = enumerate((line.split("\t") for line in lines), 1)
    rows = [row for _, row in limit_rows(source.name, literal_rows)]
    if all(map(_has_valid_quotes, rows)):
        return _split_quoted_rows(source, lines, "\t")
    # A narrower row after the widest one suggests that a quoted cell contains a line break.
    widths = [len(row) for row in rows if any(row)]
    if len(set(widths[widths.index(max(widths)) :])) > 1:
        reader = _csv.reader(_append_newlines(lines), delimiter="\t", strict=True)
        try:
            return list(enumerate(reader, 1))
        except _csv.Error:
            pass
    return enumerate(rows, 1)
