"""Detection of the formats that both `score` and `build` read."""

import re
from pathlib import Path

from popcore.errors import InputError
from popcore.formats.conllu import COLUMN_COUNT
from popcore.formats.lines import LineReader, get_format_suffix

_FORMAT_BY_SUFFIX = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".parquet": "parquet",
    ".parq": "parquet",
    ".pq": "parquet",
    ".conllu": "conllu",
}
_DELIMITED_FORMAT_BY_SUFFIX = {".csv": "csv", ".tsv": "tsv"}
# Patterns are compiled on first use, so that plain text does not pay for them at start-up.
_JSON_START = r'(?:\[\s*)?\{\s*"[^"\n]*"\s*:'
_ARPA_HEADER = r"(?m)^\\data\\\s+ngram\s+1\s*="


def _is_json(prefix: str) -> bool:
    """Return whether `prefix` starts with JSON records, rather than a sentence that quotes one."""
    if not (prefix.startswith(("{", "[")) and re.match(_JSON_START, prefix)):
        return False
    import json

    first_line = prefix.partition("\n")[0]
    try:
        _, end = json.JSONDecoder(strict=False).raw_decode(first_line)
    except (ValueError, RecursionError):  # The reader reports it, unless the value continues.
        return True
    return not first_line[end:].lstrip()[:1].isalpha()


def is_conllu(lines: list[str]) -> bool:
    """Return whether the first of `lines` that is not blank or a comment is a CoNLL-U row."""
    row = next((line for line in map(str.strip, lines) if line and line[0] != "#"), "")
    return row.startswith(("1\t", "1-", "0.1\t")) and row.count("\t") == COLUMN_COUNT - 1


def get_suffix_format(path: Path) -> str | None:
    """Return the format of `popcore score` that the suffix of `path` names, or None."""
    return (_FORMAT_BY_SUFFIX | _DELIMITED_FORMAT_BY_SUFFIX).get(get_format_suffix(path))


def detect_record_format(path: Path, source: LineReader) -> str | None:
    """Return "jsonl", "parquet", "conllu" or None. On a pipe, wait only for the first line.

    Raises:
        InputError: If the file is an ARPA language model.
    """
    if format_name := _FORMAT_BY_SUFFIX.get(get_format_suffix(path)):
        return format_name
    prefix = source.peek_prefix()
    if "\\data\\" in prefix and re.search(_ARPA_HEADER, prefix):
        raise InputError(
            f"{source.name} is an ARPA language model, not text; "
            "use the corpus that it was estimated from"
        )
    if _is_json(prefix):
        return "jsonl"
    return "conllu" if "\t" in prefix and is_conllu(prefix.split("\n")) else None
