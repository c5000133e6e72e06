"""Reader of xlsx worksheets as rows of strings."""

import re
import zipfile
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from popcore.errors import InputError, require_extra
from popcore.formats.cells import UNSAVED_FORMULA, escape_name, format_cell
from popcore.formats.delimited import (
    HEADER_SEARCH_ROWS,
    MAX_CELLS,
    TABLE_LIMIT,
    NumberedRow,
    limit_rows,
)

# xlsx stores a control character as _xHHHH_, and an underscore before such text as _x005F_.
_CHARACTER_ESCAPE = re.compile(r"_x(00[01][0-9A-Fa-f]|005F)_")
_CARRIAGE_RETURN = re.compile(r"\r\n?")


def _format_worksheet_cell(value: object) -> str:
    if isinstance(value, str) and "_x00" in value:
        text = _CHARACTER_ESCAPE.sub(lambda match: chr(int(match[1], 16)), value)
        return _CARRIAGE_RETURN.sub("\n", text)
    return format_cell(value)


def _iter_rows(worksheet: Any) -> Iterator[NumberedRow]:
    worksheet.reset_dimensions()  # Some applications store incorrect dimensions.
    return enumerate(([*map(_format_worksheet_cell, row)] for row in worksheet.values), 1)


def _find_formulas_and_merges(worksheet: Any) -> tuple[list[str], list[str]]:
    """Return the coordinates of formulas with no saved value, and the merged ranges.

    openpyxl's read-only mode reports neither, and its other mode allocates every merged cell.
    """
    from openpyxl.xml.constants import SHEET_MAIN_NS
    from openpyxl.xml.functions import iterparse

    row_tag, formula_tag, value_tag, merge_tag = (
        f"{{{SHEET_MAIN_NS}}}{name}" for name in ("row", "f", "v", "mergeCell")
    )
    formulas, merged_ranges = [], []
    with worksheet._get_source() as source:
        for _, element in iterparse(source):
            if element.tag == merge_tag:
                merged_ranges.append(element.get("ref"))
            elif element.tag == row_tag:
                for cell in element:
                    value = cell.findtext(value_tag)
                    has_value = value or (value == "" and cell.get("t") == "str")
                    if not has_value and cell.find(formula_tag) is not None and cell.get("r"):
                        formulas.append(cell.get("r"))
                element.clear()
    return formulas, merged_ranges


def _read_worksheet(name: str, worksheet: Any) -> list[NumberedRow]:
    """Read all rows. Mark unsaved formulas, and copy each merged cell down the rows it spans.

    A row with no content apart from merged cells stays blank, since it only adds height.
    """
    from openpyxl.utils.cell import coordinate_to_tuple, range_boundaries

    rows = [row for _, row in limit_rows(name, _iter_rows(worksheet))]
    formulas, merged_ranges = _find_formulas_and_merges(worksheet)
    for row_number, column_number in map(coordinate_to_tuple, formulas):
        rows[row_number - 1][column_number - 1] = UNSAVED_FORMULA
    merged_cell_count = 0
    for merged_range in merged_ranges:
        column_number, first_row_number, _, last_row_number = range_boundaries(merged_range)
        spanned_rows = rows[first_row_number - 1 : last_row_number]
        if (merged_cell_count := merged_cell_count + len(spanned_rows)) > MAX_CELLS:
            raise InputError(f"{name} has overlapping merged cells")
        if spanned_rows and len(spanned_rows[0]) >= column_number:
            for row in filter(any, spanned_rows[1:]):
                row += [""] * (column_number - len(row))
                row[column_number - 1] = spanned_rows[0][column_number - 1]
    return list(enumerate(rows, 1))


def read_workbook(path: Path, is_header: Callable[[list[str]], bool]) -> list[NumberedRow]:
    """Read the only worksheet with a row that satisfies `is_header`, or else the first worksheet.

    Raises:
        InputError: If the file is not a workbook, or several worksheets have such a row.
        LimitError: If the workbook exceeds `TABLE_LIMIT` or `MAX_CELLS`.
    """
    with require_extra("study", "openpyxl>=3.1"):
        from openpyxl import load_workbook

    def has_header(worksheet: Any) -> bool:
        sample = list(islice(_iter_rows(worksheet), HEADER_SEARCH_ROWS))
        return any(is_header(row) for _, row in sample)

    try:
        with path.open("rb") as file:
            unpacked_size = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
            if unpacked_size > TABLE_LIMIT.max_characters:
                raise TABLE_LIMIT.create_error(str(path), "the unpacked workbook")
            worksheets = load_workbook(file, read_only=True, data_only=True).worksheets
            matches = list(filter(has_header, worksheets))
            if len(matches) > 1:
                titles = ", ".join(escape_name(sheet.title) for sheet in matches)
                raise InputError(
                    f"{path} has several tables with the requested column ({titles}); "
                    "save each worksheet as a separate file"
                )
            return _read_worksheet(str(path), (matches or worksheets)[0])
    except InputError:
        raise
    except Exception as error:  # openpyxl propagates arbitrary exceptions from its parsers.
        raise InputError(f"cannot read {path} as a workbook: {escape_name(str(error))}") from None
