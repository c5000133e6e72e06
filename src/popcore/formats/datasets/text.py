"""Plain text, in which each line is a record that can be selected but has no columns."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from popcore.formats.datasets.base import DatasetFormat, RecordBlock, ScoredBlock
from popcore.formats.lines import LineReader
from popcore.formats.utf8_lines import read_utf8_lines


class _LineBlock(RecordBlock):
    def validate_texts(self) -> None:
        self.texts.validate_encoding()


class TextFormat(DatasetFormat):
    """Lines of text, which are written without their scores."""

    def read_blocks(self, path: Path, source: LineReader) -> Iterator[RecordBlock]:
        return map(_LineBlock, read_utf8_lines(source))

    def write_blocks(self, file: BinaryIO, blocks: Iterable[ScoredBlock]) -> None:
        for scored in blocks:
            lines = scored.block.texts
            ranges = scored.select_items(map(slice, lines.starts.tolist(), lines.ends.tolist()))
            file.write(b"\n".join([*map(lines.data.__getitem__, ranges), b""]))
