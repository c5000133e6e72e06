"""The formats of `popcore score`: their detection, and their implementations."""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path

from popcore.errors import InputError
from popcore.formats.datasets.base import DatasetFormat
from popcore.formats.detection import detect_record_format, get_suffix_format
from popcore.formats.lines import STDIN, LineReader, get_format_suffix

UNSUPPORTED_SUFFIXES = (".xlsx", ".xls", ".ods", ".arrow", ".feather", ".orc", ".avro")

# A module is imported on first use, to keep the start-up time low.
_IMPLEMENTATIONS = {
    "text": ("text", "TextFormat"),
    "jsonl": ("json_objects", "JsonLinesFormat"),
    "json": ("json_objects", "JsonArrayFormat"),
    "csv": ("delimited", "CsvFormat"),
    "tsv": ("delimited", "TsvFormat"),
    "parquet": ("parquet", "ParquetFormat"),
}


def detect_dataset_format(path: Path, source: LineReader, requested_format: str | None) -> str:
    """Return "conllu" or a name for `create_dataset_format`, in which "json" is a JSON array.

    Raises:
        InputError: If `path` is a directory, or its suffix names a table format that is not read.
    """
    if path != STDIN and path.is_dir():
        pattern = path / f"*{path.suffix if get_suffix_format(path) else ''}"
        raise InputError(f"cannot read {path}: Is a directory; give its files, as in {pattern}")
    if not requested_format and (suffix := get_format_suffix(path)) in UNSUPPORTED_SUFFIXES:
        raise InputError(
            f"cannot read {path}: {suffix} is not supported; save it as CSV, JSON Lines or Parquet"
        )
    name = requested_format or detect_record_format(path, source) or get_suffix_format(path)
    if name == "jsonl":
        from popcore.formats.records import is_json_array

        return "json" if is_json_array(source) else name
    return name or "text"


def create_dataset_format(name: str, field: str, new_columns: Mapping[str, bool]) -> DatasetFormat:
    """Create the format `name`. The other arguments are those of `DatasetFormat`."""
    module_name, class_name = _IMPLEMENTATIONS[name]
    format_class = getattr(import_module(f"{__package__}.{module_name}"), class_name)
    dataset_format: DatasetFormat = format_class(field, new_columns)
    return dataset_format
