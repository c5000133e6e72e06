"""JSON Lines and JSON arrays. New fields are inserted into the source text of each object."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from popcore.core.analysis.analyser import MAX_TEXT_LENGTH
from popcore.formats.datasets.base import BLOCK_CHARACTERS, DatasetFormat, RecordBlock, ScoredBlock
from popcore.formats.json_array import scan_array_items
from popcore.formats.lines import LineReader
from popcore.formats.records import get_record_text, parse_json_object
from popcore.utils.parallel import batch_by_size


class JsonLinesFormat(DatasetFormat):
    """One JSON object on each line. Blank lines are not records."""

    def _get_text(self, record: Any) -> str | None:
        text = get_record_text(record, self.field)
        if self.new_columns and not record.keys().isdisjoint(self.new_columns):
            raise ValueError(self.describe_conflict(record))
        return text

    def read_blocks(self, path: Path, source: LineReader) -> Iterator[RecordBlock]:
        for first_line_number, lines in source.iter_blocks():
            block = RecordBlock([], [])
            for line_number, line in enumerate(lines, first_line_number):
                if line and not line.isspace():
                    try:
                        block.texts.append(self._get_text(parse_json_object(line)))
                    except ValueError as error:
                        raise source.create_error(line_number, str(error)) from None
                    block.records.append(line)
            yield block

    def _format_objects(self, scored: ScoredBlock) -> list[str]:
        keys = (f",{json.dumps(name, ensure_ascii=False)}:" for name in self.new_columns)
        columns = zip(keys, self.format_values(scored.values, "null"), strict=True)
        members = zip(*([key + value for value in values] for key, values in columns), strict=True)
        records = scored.select_items(scored.block.records)
        return [
            f"{record.rstrip()[:-1].rstrip()}{''.join(new_members)}}}"
            for record, new_members in zip(records, members, strict=True)
        ]

    def write_blocks(self, file: BinaryIO, blocks: Iterable[ScoredBlock]) -> None:
        for scored in blocks:
            file.write("\n".join([*self._format_objects(scored), ""]).encode())


class JsonArrayFormat(JsonLinesFormat):
    """One array of objects, or of strings if no column is added."""

    def _read_items(self, source: LineReader) -> Iterator[tuple[str | None, str]]:
        for item_number, (line_number, item, json_text) in enumerate(scan_array_items(source), 1):
            try:
                if self.new_columns and not isinstance(item, dict):
                    raise ValueError(f"only an object can take a new field, got {json_text:.40}")
                text = self._get_text(item)
                if text and len(text) > MAX_TEXT_LENGTH:
                    raise ValueError(f"over the limit of {MAX_TEXT_LENGTH:,} characters")
            except ValueError as error:
                raise source.create_error(line_number, f"item {item_number}: {error}") from None
            yield text, json_text

    def read_blocks(self, path: Path, source: LineReader) -> Iterator[RecordBlock]:
        items = self._read_items(source)
        for batch in batch_by_size(items, BLOCK_CHARACTERS, lambda item: len(item[1])):
            yield RecordBlock(*map(list, zip(*batch, strict=True)))

    def write_blocks(self, file: BinaryIO, blocks: Iterable[ScoredBlock]) -> None:
        file.write(b"[")
        separator = "\n"
        for scored in blocks:
            if objects := self._format_objects(scored):
                file.write((separator + ",\n".join(objects)).encode())
                separator = ",\n"
        file.write(b"\n]\n")
