"""Removal of the rows of totals and averages that end a spreadsheet of ratings."""

import math
import statistics
from collections.abc import Callable

from popcore.formats.cells import TOTAL_LABELS, UNSAVED_FORMULA, parse_number
from popcore.formats.tables import TextTable

_Aggregate = Callable[[list[float]], float]

_AGGREGATES: dict[str, _Aggregate] = {
    **dict.fromkeys(TOTAL_LABELS, math.fsum),
    **dict.fromkeys(("average", "avg", "mean", "평균"), statistics.fmean),
    **dict.fromkeys(("median", "중앙값"), statistics.median),
    **dict.fromkeys(("sd", "std", "stdev", "standard deviation", "표준편차"), statistics.stdev),
}


def _get_aggregate(cell: str) -> _Aggregate | None:
    return _AGGREGATES.get(cell.casefold().strip().rstrip(": "))


def _is_aggregate_value(cell: str, aggregate: _Aggregate, column: list[str]) -> bool:
    """Return whether `cell` is a formula, or the `aggregate` of `column` as displayed."""
    if cell == UNSAVED_FORMULA:
        return True
    value = parse_number(cell)
    values = [x for x in map(parse_number, column) if x is not None and not math.isnan(x)]
    if value is None or len(values) < 2:
        return False
    decimal_count = max(len(cell.replace(",", ".").partition(".")[2]), 1)
    is_outlier = aggregate is math.fsum and value > 2 * max(values) > 0
    return is_outlier or abs(value - aggregate(values)) <= 0.51 * 10**-decimal_count


def remove_summary_rows(
    table: TextTable, text_index: int, id_index: int | None, rating_indices: list[int]
) -> None:
    """Remove the final rows of `table` that are labelled `Total`, `Average` or similarly.

    Such a label in the text column may be a rated word. That row is removed only if it leaves an
    otherwise complete column empty, or its rating is the aggregate of the rows above it.
    """

    def find_label(row: list[str]) -> int | None:
        indices = (text_index, id_index) if row[text_index].strip() else range(len(row))
        return next((i for i in indices if i is not None and _get_aggregate(row[i])), None)

    data_row_count = len(table.rows)
    while data_row_count and find_label(table.rows[data_row_count - 1]) is not None:
        data_row_count -= 1
    if data_row_count in (0, len(table.rows)):
        return
    columns = [list(map(str.strip, c)) for c in zip(*table.rows[:data_row_count], strict=True)]
    required_indices = [i for i, c in enumerate(columns) if all(c) and i not in rating_indices]

    def is_summary(row: list[str]) -> bool:
        aggregate = _get_aggregate(row[text_index])
        return (
            aggregate is None
            or not all(row[i].strip() for i in required_indices)
            or any(_is_aggregate_value(row[i], aggregate, columns[i]) for i in rating_indices)
        )

    while len(table.rows) > data_row_count and is_summary(table.rows[-1]):
        del table.rows[-1], table.line_numbers[-1]
