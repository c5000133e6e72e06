"""The fast path for UTF-8 files whose lines all have the common form of their format."""

import codecs
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from popcore.formats.lines import read_byte_blocks
from popcore.formats.nbest._line_parser import LineParser
from popcore.formats.nbest.base import MAX_LIST_SIZE, NBestBatch, NBestFormat, RecordBlock
from popcore.formats.nbest.utf8_texts import Utf8Texts

_MAX_PENDING_BYTES = 1 << 26


class NonUniformInputError(Exception):
    """The input needs the general reader, which also reports any error in it."""


def read_uniform_batches(
    path: Path, parser: NBestFormat, line_parser: LineParser
) -> Iterator[NBestBatch]:
    """Yield the runs of equal ids in `path` as lists, with their subwords not yet decoded.

    Raises:
        NonUniformInputError: `line_parser` rejects a line, or a list is very large.
    """
    pending, line_number, min_size = bytearray(), 1, 0
    for block_index, (block, _) in enumerate(read_byte_blocks(path)):
        pending += block if block_index else block.removeprefix(codecs.BOM_UTF8)
        if len(pending) > _MAX_PENDING_BYTES:
            raise NonUniformInputError
        if block and len(pending) < min_size:
            continue
        data = bytes(memoryview(pending)[: pending.rfind(b"\n") + 1 if block else None])
        if not (_is_utf8(data) and (columns := line_parser.parse_lines(data))):
            raise NonUniformInputError
        text_data, scores, lines, runs = columns
        bounds = np.append(runs[:, 0], len(lines))
        if np.diff(bounds).max(initial=0) > MAX_LIST_SIZE:
            raise NonUniformInputError
        if block:  # The last list may continue in the next block.
            bounds, runs = bounds[:-1], runs[:-1]
        if len(runs):
            end = bounds[-1]
            line_indices, line_starts, line_ends, text_starts, text_ends = lines[:end].T
            yield NBestBatch(
                list(Utf8Texts(data, runs[:, 1], runs[:, 2])),
                bounds,
                Utf8Texts(text_data, text_starts, text_ends),
                scores[:end],
                parser,
                RecordBlock(
                    (line_indices + line_number).tolist(), Utf8Texts(data, line_starts, line_ends)
                ),
            )
            if block:
                line_number += int(lines[end, 0])
                del pending[: lines[end, 1]]
        min_size = 2 * len(pending)  # A long list is parsed again only when it has doubled.


def _is_utf8(data: bytes) -> bool:
    try:
        return data.isascii() or bool(data.decode())
    except UnicodeDecodeError:
        return False
