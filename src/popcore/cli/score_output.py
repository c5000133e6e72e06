"""The output of `popcore score`: validation of its path, and atomic, compressed writing."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO

from popcore.errors import InputError
from popcore.formats.datasets.registry import UNSUPPORTED_SUFFIXES
from popcore.formats.detection import get_suffix_format
from popcore.formats.lines import STDIN, get_format_suffix
from popcore.utils.atomic import open_atomic, validate_output_path
from popcore.utils.permissions import restrict_permissions

STDOUT = Path("-")
FORMAT_DESCRIPTIONS = {
    "text": "plain text",
    "jsonl": "JSON Lines",
    "json": "a JSON array",
    "csv": "CSV",
    "tsv": "TSV",
    "parquet": "Parquet",
    "conllu": "CoNLL-U",
}

_UNSUPPORTED_SUFFIXES = (*UNSUPPORTED_SUFFIXES, ".zip")


def _get_compression(path: Path) -> str | None:
    """Return xopen's name of the compression that the suffix of `path` names, or None."""
    suffix = path.suffix.lower()
    return None if suffix == get_format_suffix(path) else suffix[1:].replace("zstd", "zst")


def _is_glob_expansion(output: Path, first_input: Path) -> bool:
    """Return whether the command line looks like the expansion of `-o *.jsonl`."""
    return (
        output.exists()
        and (output.parent, output.suffix) == (first_input.parent, first_input.suffix)
        and output.name.lower() < first_input.name.lower()
        and (output, first_input) in pairwise(map(Path, sys.argv))
    )


def validate_output_format(output: Path, first_input: Path, format_name: str) -> None:
    """Raise `InputError` unless records of `format_name` can be written to `output`."""
    if format_name == "parquet" and _get_compression(output):
        raise InputError(f"cannot write {output}: Parquet is compressed internally; use .parquet")
    if format_name == "parquet" and output == STDOUT and sys.stdout.isatty():
        raise InputError("cannot write Parquet to a terminal; give -o a file")
    suffix = get_format_suffix(output)
    allowed_formats = {None, "tsv" if format_name in ("text", "conllu") else format_name}
    if (
        (get_suffix_format(output) in allowed_formats and suffix not in _UNSUPPORTED_SUFFIXES)
        or (suffix == ".json" and format_name in ("json", "jsonl"))
        or (suffix == get_format_suffix(first_input) and format_name != "conllu")
    ):
        return
    expected_suffix = "txt" if format_name in ("text", "conllu") else format_name
    raise InputError(
        f"cannot write {output}: the input is {FORMAT_DESCRIPTIONS[format_name]}, and formats are "
        f"not converted; give -o a name that ends in .{expected_suffix}"
    )


@contextmanager
def open_output(output: Path, inputs: list[Path], model: Path) -> Iterator[BinaryIO]:
    """Yield standard output, or a file that replaces `output` if the block succeeds.

    Raises:
        ModelError: If `output` cannot be written, or is `model` or one of `inputs`.
        InputError: If `output` is probably an input that a shell pattern put after `-o`.
    """
    if output == STDOUT:
        yield sys.stdout.buffer
        return
    input_files = [Path("/dev/stdin") if path == STDIN else path for path in inputs]
    validate_output_path(output, [model, *input_files])
    if _is_glob_expansion(output, inputs[0]):
        raise InputError(
            f"cannot overwrite {output}: it looks like the first match of a pattern of inputs; "
            "to replace it, put -o after the inputs"
        )
    with restrict_permissions(inputs), open_atomic(output) as file:
        compression: Any = _get_compression(output)
        if compression is None:
            yield file
            return
        from xopen import xopen  # Imported here to keep the start-up time low.

        with xopen(file, "wb", format=compression, threads=0) as compressed_file:
            yield compressed_file
