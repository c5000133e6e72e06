"""CSV and TSV. New cells are appended to the source text of each row."""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

from popcore.errors import InputError
from popcore.formats.cells import escape_name
from popcore.formats.datasets.base import BLOCK_CHARACTERS, DatasetFormat, RecordBlock, ScoredBlock
from popcore.formats.delimited import (
    HEADER_SEARCH_ROWS,
    detect_delimiter,
    parse_quoted_row,
    split_line,
)
from popcore.formats.lines import BOM, RECORD_LIMIT, LineReader
from popcore.formats.tables import normalize_column_name
from popcore.utils.parallel import batch_by_size

_CODECS_THAT_CONSUME_BOM = ("utf-8-sig", "utf-16", "utf-32")


class _Row(NamedTuple):
    line_number: int
    cells: list[str]
    source_text: str
    """The lines of the row, without the final line terminator."""


class _Header(NamedTuple):
    file_name: str
    names: list[str]
    delimiter: str
    source_text: str
    """The start of the file up to the last name, with any byte order mark and title rows."""
    line_terminator: str


class _RowReader:
    """Splits lines into rows, whose quoted cells may contain line breaks.

    Attributes:
        width: The number of columns; 0 until the header has been read.
    """

    def __init__(self, source: LineReader, lines: Iterator[str], delimiter: str) -> None:
        self._source, self._lines, self._delimiter = source, lines, delimiter
        self._unread_lines: list[str] = []  # A stack, read before `_lines`.
        self.width = 0

    def _read_line(self) -> str | None:
        return self._unread_lines.pop() if self._unread_lines else next(self._lines, None)

    def _extend_row(self, row_lines: list[str]) -> Iterator[str]:
        """Yield the only line in `row_lines`, and then the next lines, appending each to it."""
        yield row_lines[0]
        for line in iter(self._read_line, None):
            row_lines.append(line)
            yield line

    def _split_tsv_row(self, row_lines: list[str]) -> list[str]:
        """Apply the quoting rules only if literal quotes would not give complete rows."""
        line = row_lines[0].rstrip("\r")
        try:
            cells = parse_quoted_row(self._extend_row(row_lines), "\t")
        except ValueError:
            cells = []
        if len(cells) == self.width == 1 and len(row_lines) > 1:
            raise ValueError(
                "a quote is closed on a later line, which is ambiguous with one column; "
                "pass --format csv if it quotes a cell, or --format text if it is literal"
            )
        is_literal = all(row_line.count("\t") + 1 == self.width for row_line in row_lines)
        if cells and self.width in (0, len(cells)) and not is_literal:
            return cells
        self._unread_lines += reversed(row_lines[1:])
        del row_lines[1:]
        return split_line(line, "\t")

    def iter_rows(self) -> Iterator[_Row]:
        line_number = 1
        for line in iter(self._read_line, None):
            self._source.reset_size_counter()
            if '"' not in line:
                line = line.rstrip("\r")
                yield _Row(line_number, line.split(self._delimiter), line)
                line_number += 1
                continue
            row_lines = [line]
            try:
                if self._delimiter == "\t":
                    cells = self._split_tsv_row(row_lines)
                else:
                    cells = parse_quoted_row(self._extend_row(row_lines), self._delimiter)
            except ValueError as error:
                raise self._source.create_error(line_number, str(error)) from None
            yield _Row(line_number, cells, "\n".join(row_lines).rstrip("\r"))
            line_number += len(row_lines)


def _is_title_row(cells: list[str], header_width: int) -> bool:
    """Return whether `cells` may precede the header: otherwise they are the header themselves."""
    if len(cells) < header_width or not any(map(str.strip, cells)):
        return True
    return header_width > 1 and not any(map(str.strip, cells[1:]))


class CsvFormat(DatasetFormat):
    """A table with a header, whose delimiter is detected. A blank text cell is null."""

    _default_delimiter = ","
    _first_header: _Header | None = None

    def _find_text_columns(self, names: list[str]) -> list[int]:
        if self.field in names:
            return [i for i, name in enumerate(names) if name == self.field]
        field = normalize_column_name(self.field)
        return [i for i, name in enumerate(names) if normalize_column_name(name) == field]

    def _detect_delimiter(self, lines: list[str]) -> str:
        def score_rows(rows: list[list[str]], delimiter: str) -> tuple[float, ...]:
            is_default = delimiter == self._default_delimiter
            return max(
                (bool(self._find_text_columns(row)), -i, len(row), is_default)
                for i, row in enumerate(rows)
            )

        # Without its quotes, a header splits correctly even if a cell continues on the next line.
        sample = [line.replace('"', "") if line.count('"') % 2 else line for line in lines]
        return detect_delimiter([line for line in sample if line], score_rows)

    def _read_header_rows(self, source: LineReader, rows: Iterator[_Row]) -> list[_Row]:
        """Return any title rows, and then the header."""
        header_rows = []
        hint = ""
        for row in islice(rows, HEADER_SEARCH_ROWS):
            header_rows.append(row)
            if indices := self._find_text_columns(row.cells):
                if not all(_is_title_row(r.cells, len(row.cells)) for r in header_rows[:-1]):
                    hint = f" (line {row.line_number} has that cell, but is not the first row)"
                    break
                if len(indices) > 1:
                    message = f"{len(indices)} columns are named {self.field!r}"
                    raise source.create_error(row.line_number, message)
                return header_rows
        probable_header = max(header_rows[:5], key=lambda row: len(row.cells))
        names = escape_name(", ".join(filter(None, probable_header.cells)))
        raise InputError(
            f"{source.name} has no column {self.field!r}{hint}; select one of {names:.400} "
            "with --field, or pass --format text to score whole lines"
        )

    def _validate_header(self, header: _Header) -> None:
        if conflict := self.describe_conflict(map(str.strip, header.names)):
            raise InputError(f"{header.file_name}: {conflict}")
        first = self._first_header = self._first_header or header
        if self.new_columns and (header.names, header.delimiter) != (first.names, first.delimiter):
            raise InputError(
                f"{header.file_name} and {first.file_name} must have the same columns and "
                "delimiter to be written to one output"
            )

    def _read_records(
        self, source: LineReader, rows: Iterator[_Row], header: _Header
    ) -> Iterator[tuple[str | None, str]]:
        """Yield the text and the source text of each row."""
        [text_index] = self._find_text_columns(header.names)
        width = len(header.names)
        for line_number, cells, source_text in rows:
            excess = header.delimiter * (len(cells) - width)  # Empty cells after the last column.
            if len(cells) >= width and source_text.endswith(excess):
                text = cells[text_index]
                yield text if text.strip() else None, source_text.removesuffix(excess)
            elif source_text.strip():
                message = f"expected {width} cells, as in the header, got {len(cells)}"
                raise source.create_error(line_number, message)

    def read_blocks(self, path: Path, source: LineReader) -> Iterator[RecordBlock]:
        sample = source.set_size_limit("a row", RECORD_LIMIT).peek(HEADER_SEARCH_ROWS)
        lines = chain.from_iterable(source.iter_raw_blocks())
        if not any(sample):
            if any(line.lstrip(BOM).strip() for line in lines):
                raise InputError(f"{source.name} has no header in {HEADER_SEARCH_ROWS} lines")
            return
        first_line = next(lines)
        delimiter = self._detect_delimiter(sample)
        reader = _RowReader(source, chain([first_line.lstrip(BOM)], lines), delimiter)
        rows = reader.iter_rows()
        header_rows = self._read_header_rows(source, rows)
        terminator = "\r\n" if first_line.endswith("\r") else "\n"
        source_text = terminator.join(row.source_text for row in header_rows)
        if first_line.startswith(BOM) or source.codec_name in _CODECS_THAT_CONSUME_BOM:
            source_text = BOM + source_text  # Without it, Excel assumes a legacy code page.
        header = _Header(source.name, header_rows[-1].cells, delimiter, source_text, terminator)
        self._validate_header(header)
        reader.width = len(header.names)
        yield RecordBlock([], [])  # A table without rows is written too.
        records = self._read_records(source, rows, header)
        for batch in batch_by_size(records, BLOCK_CHARACTERS, lambda record: len(record[1]) + 16):
            yield RecordBlock(*map(list, zip(*batch, strict=True)))

    def write_blocks(self, file: BinaryIO, blocks: Iterable[ScoredBlock]) -> None:
        for index, scored in enumerate(blocks):
            assert self._first_header is not None
            _, _, delimiter, header_text, terminator = self._first_header
            if not index:
                names = io.StringIO()
                writer = csv.writer(names, delimiter=delimiter, lineterminator=terminator)
                writer.writerow(self.new_columns)
                file.write(f"{header_text}{delimiter}{names.getvalue()}".encode())
            records = scored.select_items(scored.block.records)
            rows = zip(records, *self.format_values(scored.values, ""), strict=True)
            file.write(terminator.join([*map(delimiter.join, rows), ""]).encode())


class TsvFormat(CsvFormat):
    """A table whose delimiter is a tab unless its header shows another."""

    _default_delimiter = "\t"
