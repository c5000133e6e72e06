"""Parquet, whose texts and other columns stay in Arrow memory."""

import json
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from popcore.core.analysis.analyser import MAX_TEXT_LENGTH
from popcore.errors import InputError, LimitError, require_extra
from popcore.formats.datasets.base import DatasetFormat, RecordBlock, ScoredBlock
from popcore.formats.lines import LineReader
from popcore.formats.records import create_utf8_error, open_parquet
from popcore.utils.parallel import batch_by_size

with require_extra("parquet", "pyarrow>=16"):
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

_BLOCK_BYTES = 1 << 20
_MAX_BLOCK_ROWS = 4096
_ROW_GROUP_BYTES = 1 << 23
_PANDAS_KEY = b"pandas"
_SPARK_KEY = b"org.apache.spark.sql.parquet.row.metadata"
_WRITABLE_CODECS = ("SNAPPY", "GZIP", "BROTLI", "LZ4", "ZSTD")


class _Layout(NamedTuple):
    """What the output takes from the first input."""

    path: Path
    schema: Any
    writer_options: dict[str, Any]


class _ParquetBlock(RecordBlock):
    def __init__(self, batch: Any, field: str, path: Path, first_row_number: int) -> None:
        texts = batch.column(field)
        if not str(texts.type).startswith(("string", "large_string")):
            texts = texts.cast(pa.large_binary()).view(pa.large_string())
        super().__init__(texts, batch)
        self._field, self._path, self._first_row_number = field, path, first_row_number

    def validate_texts(self) -> None:
        values = self.texts.cast(pa.large_binary()).to_pylist()
        for row_number, value in enumerate(values, self._first_row_number):
            try:
                length = len(value.decode()) if value else 0
            except UnicodeDecodeError:
                raise create_utf8_error(self._path, row_number, self._field) from None
            if length > MAX_TEXT_LENGTH:
                raise LimitError(
                    f"{self._path}, row {row_number}: "
                    f"over the limit of {MAX_TEXT_LENGTH:,} characters"
                ) from None


def _create_bitmap(mask: NDArray[np.bool_]) -> Any:
    return pa.py_buffer(np.packbits(mask, bitorder="little"))


def _create_array(values: NDArray[np.float64], is_integer: bool) -> Any:
    """Convert `values`, with NaN as null. `pyarrow.array` would take 0.3 s to import pandas."""
    validity = _create_bitmap(~np.isnan(values))
    data = np.nan_to_num(values).astype(np.int64) if is_integer else np.ascontiguousarray(values)
    data_type = pa.from_numpy_dtype(data.dtype)
    return pa.Array.from_buffers(data_type, len(data), [validity, pa.py_buffer(data)])


def _select_rows(column: Any, selection: NDArray[np.bool_]) -> Any:
    mask = pa.Array.from_buffers(pa.bool_(), len(selection), [None, _create_bitmap(selection)])
    try:
        return column.filter(mask)
    except pa.ArrowNotImplementedError:  # Arrow cannot filter view types.
        runs = np.flatnonzero(np.diff(selection, prepend=False, append=False)).reshape(-1, 2)
        return pa.concat_arrays([column[:0], *(column[start:end] for start, end in runs.tolist())])


def _get_block_row_count(row_group: Any, column_paths: list[str] | None) -> int:
    """Return the number of rows of `row_group` that have about `_BLOCK_BYTES` in the columns."""
    columns = map(row_group.column, range(row_group.num_columns))
    byte_count: int = sum(
        column.total_uncompressed_size
        for column in columns
        if column_paths is None or column.path_in_schema in column_paths
    )
    row_count: int = _BLOCK_BYTES * row_group.num_rows // max(byte_count, 1)
    return max(1, min(row_count, _MAX_BLOCK_ROWS))


class ParquetFormat(DatasetFormat):
    """Parquet files. The output has the types, metadata and compression of the first."""

    _layout: _Layout | None = None

    def _update_metadata(self, metadata: dict[bytes, bytes]) -> None:
        """Amend the schemas of other programs where they would hide or reject a new column."""
        invalid_metadata = suppress(ValueError, LookupError, TypeError, AttributeError)
        with invalid_metadata:
            pandas_schema = json.loads(metadata[_PANDAS_KEY])
            label_types = [level["pandas_type"] for level in pandas_schema["column_indexes"]]
            # pandas converts every column label to this type, such as an integer or a tuple.
            if label_types not in ([], ["unicode"], ["object"], ["string"]):
                metadata[_PANDAS_KEY] = json.dumps(pandas_schema | {"column_indexes": []}).encode()
        with invalid_metadata:
            spark_schema = json.loads(metadata[_SPARK_KEY])
            for name, is_integer in self.new_columns.items():
                data_type = "long" if is_integer else "double"
                spark_field = {"name": name, "type": data_type, "nullable": True, "metadata": {}}
                spark_schema["fields"].append(spark_field)
            metadata[_SPARK_KEY] = json.dumps(spark_schema).encode()

    def _create_layout(self, path: Path, file: Any) -> _Layout:
        metadata = (file.metadata.metadata or {}) | (file.schema_arrow.metadata or {})
        metadata.pop(b"ARROW:schema", None)
        self._update_metadata(metadata)
        codec = "SNAPPY"
        if file.num_row_groups:
            codec = file.metadata.row_group(0).column(0).compression
        columns = list(file.schema)
        has_repeated_texts = pa.types.is_dictionary(file.schema_arrow.field(self.field).type)
        paths = [c.path for c in columns if c.path != self.field or has_repeated_texts]
        options = {
            "compression": codec if codec in _WRITABLE_CODECS else "NONE",
            # Texts and scores are mostly distinct, so a dictionary of them only takes time.
            "use_dictionary": paths,
            "use_deprecated_int96_timestamps": any(c.physical_type == "INT96" for c in columns),
        }
        return _Layout(path, file.schema_arrow.with_metadata(metadata), options)

    def _validate_schema(self, path: Path, file: Any) -> None:
        if conflict := self.describe_conflict(file.schema_arrow.names):
            raise InputError(f"{path}: {conflict}")
        self._layout = self._layout or self._create_layout(path, file)
        if not file.schema_arrow.equals(self._layout.schema):
            raise InputError(
                f"{path} and {self._layout.path} must have the same columns and types "
                "to be written to one output"
            )

    def read_blocks(self, path: Path, source: LineReader) -> Iterator[RecordBlock]:
        with open_parquet(path, self.field) as file:
            metadata = file.metadata
        # Spark's INT96 timestamps are microseconds, of years that overflow as nanoseconds.
        unit = "us" if _SPARK_KEY in (metadata.metadata or {}) else None
        options = {"metadata": metadata, "coerce_int96_timestamp_unit": unit}
        with open_parquet(path, self.field, **options) as file:
            if self.new_columns:
                self._validate_schema(path, file)
            columns = None if self.new_columns else [self.field]
            row_number = 1
            for index in range(file.num_row_groups):
                row_count = _get_block_row_count(metadata.row_group(index), columns)
                for batch in file.iter_batches(row_count, [index], columns, use_threads=False):
                    yield _ParquetBlock(batch, self.field, path, row_number)
                    row_number += len(batch)

    def _iter_column_lists(self, blocks: Iterable[ScoredBlock]) -> Iterator[list[Any]]:
        for block, values, selection in blocks:
            columns = block.records.columns
            if selection is not None:
                columns = [_select_rows(column, selection) for column in columns]
            if values.size:
                yield [*columns, *map(_create_array, values, self.new_columns.values())]

    def write_blocks(self, file: BinaryIO, blocks: Iterable[ScoredBlock]) -> None:
        row_groups = batch_by_size(
            self._iter_column_lists(blocks),
            _ROW_GROUP_BYTES,
            lambda columns: sum(column.get_total_buffer_size() for column in columns),
        )
        row_group = next(row_groups, None)
        assert self._layout is not None
        schema = self._layout.schema
        for name, is_integer in self.new_columns.items():
            schema = schema.append(pa.field(name, pa.int64() if is_integer else pa.float64()))
        try:
            with (
                ParquetWriter(file, schema, **self._layout.writer_options) as writer,
                ThreadPoolExecutor(1) as executor,
            ):
                while row_group:
                    batches = [pa.RecordBatch.from_arrays(c, schema=schema) for c in row_group]
                    written = executor.submit(writer.write_table, pa.Table.from_batches(batches))
                    row_group = next(row_groups, None)  # Scored while the last one is written.
                    written.result()
        except pa.ArrowException as error:
            raise InputError(f"cannot write the rows of {self._layout.path}: {error}") from None
