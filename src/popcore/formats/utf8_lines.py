"""The lines of a text file as ranges of UTF-8 bytes, with no `str` for each line."""

import codecs
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from popcore.formats._line_ends import find_line_ends
from popcore.formats.lines import BOM, LineReader


class Utf8Lines(NamedTuple):
    """Consecutive lines of `source`. Line i is `data[starts[i]:ends[i]]`, with any CR and BOM."""

    data: bytes
    starts: NDArray[np.int64]
    ends: NDArray[np.int64]
    first_line_number: int
    source: LineReader

    def validate_encoding(self) -> None:
        """Raise `InputError` with the file name and line number if a line is not valid UTF-8."""
        try:
            self.data[: self.ends[-1]].decode()
        except UnicodeDecodeError as error:
            raise self.source.create_decoding_error(self.first_line_number, error) from None


def read_utf8_lines(source: LineReader) -> Iterator[Utf8Lines]:
    """Yield the lines of `source.iter_raw_blocks()`, each as soon as its end has been read.

    Only the lines that cross a block boundary are decoded, to check their length. If the consumer
    meets invalid UTF-8 in another line, it must call `validate_encoding` for the error.

    Raises:
        InputError: The file is unreadable, a line is too long, or lines end in CR alone.
    """
    decoder = codecs.getincrementaldecoder("utf-8")()
    line_number = 1
    first_line = partial_line = ""
    partial_blocks: list[bytes] = []

    def decode_fragment(fragment: bytes, is_line_end: bool) -> str:
        try:
            return decoder.decode(fragment, is_line_end)
        except UnicodeDecodeError as error:
            raise source.create_decoding_error(line_number, error) from None

    def create_lines(data: bytes, ends: NDArray[np.int64]) -> Utf8Lines:
        starts = np.zeros_like(ends)
        np.add(ends[:-1], 1, out=starts[1:])
        return Utf8Lines(data, starts, ends, line_number, source)

    for block in source.iter_utf8_blocks():
        first_end = block.find(b"\n")
        has_line_end = first_end >= 0
        partial_line += decode_fragment(block[:first_end] if has_line_end else block, has_line_end)
        partial_blocks.append(block)
        if line_number == 1:
            first_line = partial_line
        source.check_line_length(line_number, partial_line)
        if has_line_end:
            data = b"".join(partial_blocks)
            ends = find_line_ends(data)
            yield create_lines(data, ends)
            line_number += len(ends)
            partial_blocks = [data[ends[-1] + 1 :]]
            partial_line = decode_fragment(partial_blocks[0], False)
    decode_fragment(b"", True)
    source.check_line_endings(line_number, first_line, partial_line)
    if partial_line.lstrip(BOM):
        data = b"".join(partial_blocks)
        yield create_lines(data, np.array([len(data)], np.int64))
