"""Reader of plain text with one document per file, paragraph or line."""

from collections.abc import Iterator
from itertools import groupby

from popcore.formats.lines import RECORD_LIMIT, LineReader

UNITS = ("file", "paragraph", "line")
SAMPLE_LINES = 1000

_MAX_UNWRAPPED_LENGTH = 100_000


def detect_unit(source: LineReader) -> str:
    """Return "paragraph" if a blank line separates text near the start, and "line" otherwise."""
    return "paragraph" if "\n\n" in "\n".join(source.peek(SAMPLE_LINES)).strip() else "line"


def _unwrap_lines(lines: list[str]) -> str:
    """Join `lines` with LF, or with a space before a line that starts in lower case."""
    parts = []
    line_length = 0
    for line in lines:
        is_continuation = 0 < line_length < _MAX_UNWRAPPED_LENGTH and line.lstrip()[:1].islower()
        line_length = line_length + len(line) if is_continuation else len(line.strip())
        parts += [" " if is_continuation else "\n", line]
    return "".join(parts[1:])


def read_texts(source: LineReader, unit: str) -> Iterator[str]:
    """Yield one document per `unit`, which is one of `UNITS`."""
    lines = (line for _, line in source)
    if unit == "line":
        yield from lines
        return
    source.set_size_limit(f"a document (one per {unit}; see --unit)", RECORD_LIMIT)
    if unit == "file":
        yield _unwrap_lines(list(lines))
    else:
        for has_text, paragraph in groupby(lines, lambda line: bool(line.strip())):
            if has_text:
                yield _unwrap_lines(list(paragraph))
                source.reset_size_counter()
