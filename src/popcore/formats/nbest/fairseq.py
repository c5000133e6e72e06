"""The fairseq-generate log format.

Each line starts with a one-letter tag and a list id, as in "H-12". The record of a candidate is
its H (hypothesis) or D (detokenised hypothesis) line, with the adjacent lines of the same id.
"""

import re
from collections.abc import Iterator, Mapping

from popcore.formats.lines import RECORD_LIMIT
from popcore.formats.nbest.base import (
    NBestFormat,
    RecordBlock,
    format_moses_features,
    parse_score,
)

TAGGED_LINE = re.compile(r"([A-Z])-(\d+)(?:\t|$)")

# Source, target, time and constraint lines precede the hypothesis line of their record.
_RECORD_START_TAGS = "STWCH"
_BLOCK_CHARACTERS = 1 << 19


class FairseqFormat(NBestFormat):
    """Parser of fairseq-generate output. Untagged log lines are ignored."""

    def read_records(self) -> Iterator[RecordBlock]:
        records: list[str] = []
        block, character_count = RecordBlock([], records), 0
        # The state of the current record.
        lines: list[str] = []
        tags, list_id, has_text = "", "", False
        self.source.set_size_limit("the record of a candidate", RECORD_LIMIT)
        for line_number, line in self.source:
            if not (match := TAGGED_LINE.match(line)):
                continue
            tag = match[1]
            if match[2] != list_id or (has_text and (tag in _RECORD_START_TAGS or tag in tags)):
                self.source.reset_size_counter()
                if has_text:
                    records.append("\n".join(lines))
                    character_count += len(records[-1])
                if character_count >= _BLOCK_CHARACTERS:
                    yield block
                    records = []
                    block, character_count = RecordBlock([], records), 0
                lines, tags, list_id, has_text = [], "", match[2], False
            if tag in "HD" and not has_text:
                block.line_numbers.append(line_number)
                has_text = True
            if tag not in tags:
                tags += tag
            lines.append(line)
        if has_text:
            records.append("\n".join(lines))
        yield block

    def parse_record(self, record: str) -> tuple[str, str, float | None]:
        lines_by_tag = {line[0]: line for line in record.split("\n")}
        fields = (lines_by_tag.get("D") or lines_by_tag["H"]).split("\t", 2)
        label, score, text, *_ = [*fields, "", ""]
        return label[2:], text.strip(), parse_score(score, is_cost=self.is_cost)

    def annotate_record(self, record: str, features: Mapping[str, str]) -> str:
        list_id, _, _ = self.parse_record(record)
        return f"{record}\nF-{list_id}\t{format_moses_features(features)}"
