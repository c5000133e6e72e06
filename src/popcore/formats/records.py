"""Readers of JSON and Parquet files that store a document in one field of each record."""

import json
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from popcore.errors import InputError, require_extra
from popcore.formats.corpus import wikiextractor
from popcore.formats.json_array import read_array_items
from popcore.formats.lines import STDIN, LineReader, ProgressCallback, SkipCallback

_PARQUET_BUFFER_BYTES = 1 << 20
_PARQUET_BATCH_ROWS = 256
_PARQUET_TEXT_TYPES = ("string", "large_string", "binary", "large_binary", "null")


def _describe_missing_field(field: str, available_fields: Iterable[str]) -> str:
    return f"there is no field {field!r}; select one of {', '.join(available_fields)} with --field"


def parse_json_object(line: str) -> dict[str, Any]:
    """Parse `line` as a JSON object, allowing control characters in strings.

    Raises:
        ValueError: If `line` is invalid JSON or is not an object.
    """
    try:
        record = msgspec.json.decode(line)
    except (msgspec.DecodeError, ValueError, RecursionError):
        try:  # `json` is slower, but accepts NaN, control characters and lone surrogates.
            record = json.loads(line, strict=False)
        except (json.JSONDecodeError, RecursionError) as error:
            reason = getattr(error, "msg", "nested too deeply")
            raise ValueError(f"expected one JSON object per line ({reason})") from None
    if not isinstance(record, dict):
        raise ValueError(f"expected one JSON object per line, got {type(record).__name__}")
    return record


def get_record_text(record: Any, field: str) -> str | None:
    """Return `field` of a JSON object, or `record` itself if it is a string or null.

    A field of NaN is null: `json.dumps` writes it for a missing value of a data frame.

    Raises:
        ValueError: If the field is missing, or is neither a string nor null.
    """
    if not isinstance(record, dict):
        if record is None or isinstance(record, str):
            return record
        raise ValueError(f"expected an object or a string, got {type(record).__name__}")
    if field not in record:
        raise ValueError(_describe_missing_field(field, record))
    text = record[field]
    if isinstance(text, float) and math.isnan(text):
        return None
    if not (text is None or isinstance(text, str)):
        raise ValueError(f"the field {field!r} must be a string, got {type(text).__name__}")
    return text


def _extract_document(record: Any, field: str) -> str:
    """Return the text of `record` for a corpus: "" for null, and without wikiextractor's markup."""
    text = get_record_text(record, field) or ""
    if field == "text" and isinstance(record, dict) and wikiextractor.is_json_record(record):
        return wikiextractor.extract_body(str(record["title"]), text.split("\n"))
    return text


def _report_invalid_record(error: InputError, on_invalid: SkipCallback | None) -> None:
    if on_invalid is None:
        raise error from None
    on_invalid(error)


def _read_array_texts(
    source: LineReader, field: str, on_invalid: SkipCallback | None
) -> Iterator[str]:
    for item_number, (line_number, item) in enumerate(read_array_items(source), 1):
        try:
            yield _extract_document(item, field)
        except ValueError as error:
            message = f"item {item_number}: {error}"
            _report_invalid_record(source.create_error(line_number, message), on_invalid)


def _read_line_texts(
    source: LineReader, field: str, on_invalid: SkipCallback | None
) -> Iterator[str]:
    for line_number, line in source:
        if line and not line.isspace():
            try:
                yield _extract_document(parse_json_object(line), field)
            except ValueError as error:
                _report_invalid_record(source.create_error(line_number, str(error)), on_invalid)


def is_json_array(source: LineReader) -> bool:
    """Return whether a JSON file holds one array rather than JSON Lines."""
    return source.peek_prefix().startswith("[")


def read_json_texts(
    source: LineReader, field: str, on_invalid: SkipCallback | None = None
) -> Iterator[str]:
    """Iterate over `field` of each record in JSON Lines or a JSON array, with "" for null.

    An invalid record raises `InputError`, or is passed to `on_invalid` and skipped.
    """
    read_texts = _read_array_texts if is_json_array(source) else _read_line_texts
    return read_texts(source, field, on_invalid)


@contextmanager
def open_parquet(path: Path, field: str, **options: Any) -> Iterator[Any]:
    """Yield a streaming `ParquetFile`, created with `options`, that has the text column `field`.

    Raises:
        InputError: If there is no such column, or if reading fails, including in the block.
    """
    with require_extra("parquet", "pyarrow>=16"):
        import pyarrow as pa
        from pyarrow.parquet import ParquetFile
    if path == STDIN:
        raise InputError("cannot read Parquet from standard input; give the path of the file")
    try:
        with ParquetFile(
            path, buffer_size=_PARQUET_BUFFER_BYTES, pre_buffer=False, **options
        ) as file:
            schema = file.schema_arrow
            if field not in schema.names:
                raise InputError(f"{path}: {_describe_missing_field(field, schema.names)}")
            if (column_count := schema.names.count(field)) > 1:
                raise InputError(f"{path} has {column_count} columns named {field!r}")
            data_type = schema.field(field).type
            value_type = data_type.value_type if pa.types.is_dictionary(data_type) else data_type
            if not str(value_type).startswith(_PARQUET_TEXT_TYPES):
                raise InputError(f"{path}: the field {field!r} must be a string, got {value_type}")
            yield file
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise InputError(f"cannot read {path} as Parquet: {error}") from None


def create_utf8_error(path: Path, row_number: int, field: str) -> InputError:
    """Create the error for a Parquet row whose text is not UTF-8."""
    return InputError(f"{path}, row {row_number}: the field {field!r} is not UTF-8")


def read_parquet(
    path: Path,
    field: str,
    progress: ProgressCallback | None = None,
    on_invalid: SkipCallback | None = None,
) -> Iterator[str]:
    """Yield `field` of each row, with "" for null. `progress` receives estimated byte counts.

    A row that is not UTF-8 raises `InputError`, or is passed to `on_invalid` and skipped.
    """
    with open_parquet(path, field) as file:
        file_size = path.stat().st_size
        row_number = 0
        for batch in file.iter_batches(_PARQUET_BATCH_ROWS, columns=[field], use_threads=False):
            for value in batch.column(0).cast("large_binary").to_pylist():
                row_number += 1
                try:
                    yield value.decode() if value else ""
                except UnicodeDecodeError:
                    _report_invalid_record(create_utf8_error(path, row_number, field), on_invalid)
            if progress:
                progress(file_size * len(batch) // file.metadata.num_rows)
