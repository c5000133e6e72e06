"""The interface of a data set's format, and the blocks of records that pass through it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from itertools import compress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from popcore.formats.lines import LineReader

BLOCK_CHARACTERS = 1 << 17


class RecordBlock:
    """Consecutive records of one file.

    Attributes:
        texts: The text of each record: a list with `None` for a null, an Arrow string array, or
            `Utf8Lines`.
        records: The complete records, in the representation that their format writes.
    """

    def __init__(self, texts: Any, records: Any = None) -> None:
        self.texts = texts
        self.records = records

    def validate_texts(self) -> None:
        """Raise `InputError` with the location of an invalid text that the reader did not check."""


class ScoredBlock(NamedTuple):
    """A block with the values to add to its records.

    Attributes:
        block: The records.
        values: A row for each new column and a column for each selected record; NaN is null.
        selection: Whether each record is written; `None` if all are.
    """

    block: RecordBlock
    values: NDArray[np.float64]
    selection: NDArray[np.bool_] | None

    def select_items(self, items: Iterable[Any]) -> Iterable[Any]:
        """Return those of `items`, one for each record, whose records are selected."""
        return items if self.selection is None else compress(items, self.selection.tolist())


class DatasetFormat(ABC):
    """Reads files of one format, and writes their records to one output.

    Args:
        field: The name of the text column.
        new_columns: Whether each column to add, by name, is an integer. If it is empty, the files
            are only read, so they need not have the same columns.
    """

    def __init__(self, field: str, new_columns: Mapping[str, bool]) -> None:
        self.field = field
        self.new_columns = new_columns

    @abstractmethod
    def read_blocks(self, path: Path, source: LineReader) -> Iterator[RecordBlock]:
        """Yield the records of `path`, which `source` reads if it is a text file.

        Raises:
            InputError: If a record is malformed, or cannot be written with `new_columns`.
        """

    @abstractmethod
    def write_blocks(self, file: BinaryIO, blocks: Iterable[ScoredBlock]) -> None:
        """Write the selected records of `blocks`, which come from `read_blocks`."""

    def describe_conflict(self, names: Iterable[str]) -> str | None:
        """Return an error message if a new column would replace one of the columns `names`."""
        for name in names:
            if name in self.new_columns:
                return f"the column {name!r} exists; name the new columns with --prefix"
        return None

    def format_values(self, values: NDArray[np.float64], null: str) -> list[list[str]]:
        """Return the shortest exact decimal of each of `values`, and `null` for NaN."""
        columns = []
        for row, is_integer in zip(values, self.new_columns.values(), strict=True):
            text = msgspec.json.encode(row.tolist()).decode()[1:-1].replace("null", null)
            text = text.replace(".0", "") if is_integer else text
            columns.append(text.split(",") if len(row) else [])
        return columns
