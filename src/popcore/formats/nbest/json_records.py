"""JSON Lines and JSON arrays, with one candidate or one list of candidates in each record."""

import json
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import msgspec

from popcore.errors import LimitError, PopcoreWarning
from popcore.formats.lines import RECORD_LIMIT, LineReader
from popcore.formats.nbest import json_fields
from popcore.formats.nbest._line_parser import JsonLineParser, LineParser
from popcore.formats.nbest.base import (
    MIN_SCORE,
    CandidateColumns,
    NBestBatch,
    NBestFormat,
    RecordBlock,
    infer_score_type,
    parse_score,
)
from popcore.formats.nbest.json_fields import FieldNames, describe_fields, find_field
from popcore.formats.records import parse_json_object

_DOCUMENT_START = re.compile(r'\[\s*(?:\{\s*"|\[\s*["{]|[\[{\]]?\s*\Z)|\{ *\r?\n')
_BLOCK_RECORDS = 2000
_SAMPLE_RECORDS = 200
_SEPARATORS = re.compile(r"[\s,]*")
_LINE_BREAK = re.compile(r"\r?\n\s*")
_LIST_INDEX = "list_index"
_PARENT = "popcore_parent"  # The first candidate of a list stores its input record in this field.


def is_json_document(source: LineReader) -> bool:
    """Return whether `source` starts with a JSON array or an indented object."""
    return bool(_DOCUMENT_START.match(source.peek_prefix()))


def _iter_limited_text(source: LineReader) -> Iterator[str]:
    character_count = 0
    for text in source.iter_text_blocks():
        character_count += len(text)
        if character_count > RECORD_LIMIT.max_characters:
            raise LimitError(
                f"{source.name} is a JSON document of over {RECORD_LIMIT.max_characters:,} "
                "characters; convert it to JSON Lines"
            )
        yield text


def _read_document(source: LineReader) -> Iterator[RecordBlock]:
    """Yield the elements of JSON arrays, or a series of indented objects, each on one line."""
    content = "".join(_iter_limited_text(source)).removeprefix("\ufeff")
    decoder = json.JSONDecoder()
    line_number, counted_offset, offset, is_in_array = 1, 0, 0, False
    records: list[str] = []
    block = RecordBlock([], records)
    while (match := _SEPARATORS.match(content, offset)) and (start := match.end()) < len(content):
        if content[start] == ("]" if is_in_array else "["):
            offset, is_in_array = start + 1, not is_in_array
            continue
        line_number += content.count("\n", counted_offset, start)
        counted_offset = start
        try:
            value, offset = decoder.raw_decode(content, start)
        except (ValueError, RecursionError) as error:
            reason = getattr(error, "msg", "a value is too large")
            error_line = getattr(error, "lineno", line_number)
            raise source.create_error(error_line, f"invalid JSON ({reason})") from None
        record = _LINE_BREAK.sub("", content[start:offset])
        block.line_numbers.append(line_number)
        records.append(f'{{"candidates": {record}}}' if isinstance(value, list) else record)
        if len(block.records) == _BLOCK_RECORDS:
            yield block
            records = []
            block = RecordBlock([], records)
    if is_in_array:
        raise source.create_error(line_number, "the JSON array is truncated: it has no final ]")
    yield block


def open_json(source: LineReader, names: FieldNames, score_type: str | None) -> NBestFormat:
    """Create the parser that suits the first record of `source`.

    Raises:
        InputError: If the first record is invalid, or its score field is ambiguous.
    """
    is_document = is_json_document(source)
    blocks = _read_document(source) if is_document else NBestFormat(source).read_records()
    first_block = next((block for block in blocks if block.records), None)
    if first_block is None:
        return JsonCandidateFormat(source, blocks, {}, FieldNames(), score_type)
    blocks = chain([first_block], blocks)
    try:
        record = parse_json_object(first_block.records[0])
        if list_field := json_fields.find_list_field(record, names.text):
            return JsonListFormat(source, blocks, list_field, names, score_type)
        return JsonCandidateFormat(source, blocks, record, names, score_type)
    except ValueError as error:
        raise source.create_error(first_block.line_numbers[0], str(error)) from None


class JsonCandidateFormat(NBestFormat):
    """One object per candidate, with an id, a text, and optionally a score and `features`."""

    has_moses_escapes = False
    is_prose = True

    def __init__(
        self,
        source: LineReader,
        blocks: Iterator[RecordBlock],
        first_record: Mapping[str, Any],
        names: FieldNames,
        score_type: str | None,
    ) -> None:
        super().__init__(source)
        self._blocks = blocks
        id_fields = *json_fields.ID_FIELDS, *json_fields.SOURCE_FIELDS
        self._id_field = names.id or find_field(first_record, id_fields) or "id"
        self._text_field = names.text or find_field(first_record, json_fields.TEXT_FIELDS) or "text"
        score_field = json_fields.find_score_field(first_record, names.score)
        if score_field is None and names.score is None:
            score_field = "score"  # A score in a later record is then reported as inconsistent.
            self._warn_about_unused_numbers(first_record)
        self._score_field = score_field
        self.is_cost = (
            score_type == "cost" if score_type else json_fields.is_cost_field(score_field)
        )
        self._decoder = None
        self._line_parser: LineParser | None = None
        json_names = {
            "id": self._id_field or "id",
            "text": self._text_field or "text",
            "score": score_field or "score",
        }
        if score_field and not self.is_cost and len(set(json_names.values())) == len(json_names):
            fields: list[Any] = [("id", str | int), ("text", str), ("score", float)]
            schema = msgspec.defstruct("Candidate", fields, rename=json_names, gc=False)
            self._decoder = msgspec.json.Decoder(schema)
            if score_field in first_record:
                encoded_names = (n.encode(errors="surrogatepass") for n in json_names.values())
                self._line_parser = JsonLineParser(*encoded_names)

    def _warn_about_unused_numbers(self, record: Mapping[str, Any]) -> None:
        names = [
            name
            for name, value in record.items()
            if type(value) is float and name != self._id_field
        ]
        if names and "features" not in record:
            warnings.warn(
                f"{self.source.name} is read without scores; if one of {names!r:.200} is the "
                "decoder's score, select it with --score-field",
                PopcoreWarning,
                stacklevel=2,
            )

    def read_records(self) -> Iterator[RecordBlock]:
        return self._blocks

    def parse_record(self, record: str) -> tuple[str, str, float | None]:
        fields = parse_json_object(record)
        list_id = json_fields.parse_json_id(fields.get(self._id_field))
        text = json_fields.get_text(fields.get(self._text_field))
        if list_id is None or text is None:
            raise ValueError(
                f"a candidate needs `{self._id_field}` (a string or an integer; see --id-field) "
                f"and `{self._text_field}` (a string; see --text-field); "
                f"{describe_fields(fields)}"
            )
        score = fields.get(self._score_field) if self._score_field else None
        return list_id, text, json_fields.parse_json_score(score, is_cost=self.is_cost)

    def parse_uniform_records(self, records: Sequence[str]) -> CandidateColumns | None:
        if self._decoder is None:
            return None
        try:
            rows: list[Any] = list(map(self._decoder.decode, records))
        except msgspec.DecodeError:
            return None
        ids = [str(row.id) for row in rows]
        return ids, [row.text for row in rows], [row.score for row in rows]

    def create_line_parser(self) -> LineParser | None:
        return self._line_parser

    def parse_features(self, record: str) -> dict[str, float]:
        if '"features"' not in record:
            return {}
        features = parse_json_object(record).get("features") or {}
        if not isinstance(features, dict):
            raise ValueError(
                f"`features` must be an object with numeric values, got {type(features).__name__}"
            )
        return {
            name: parse_score(value, f"feature {name!r:.40}") for name, value in features.items()
        }

    def annotate_record(self, record: str, features: Mapping[str, str]) -> str:
        members = ", ".join(f'"{name}": {value}' for name, value in features.items())
        return f'{record.rstrip()[:-1]}, "popcore": {{{members}}}}}'


class JsonListFormat(JsonCandidateFormat):
    """One object per list, which `read_records` expands to one object per candidate.

    Candidates are grouped by the index of their list, so lists stay in file order and lists with
    equal ids stay separate.
    """

    def __init__(
        self,
        source: LineReader,
        blocks: Iterator[RecordBlock],
        list_field: str,
        names: FieldNames,
        score_type: str | None,
    ) -> None:
        super().__init__(source, blocks, {}, FieldNames(id=_LIST_INDEX), "score")
        self._list_field, self._names, self._score_type = list_field, names, score_type
        self._has_scores = False
        self.is_prose = list_field != "translations"  # Sockeye does not join its subwords.

    def read_records(self) -> Iterator[RecordBlock]:
        list_index = 0
        for block in self._blocks:
            if not list_index and self._list_field == "translations" and not self._score_type:
                self._score_type = self._infer_sockeye_score_type(block)
            expanded_records: list[str] = []
            expanded = RecordBlock([], expanded_records)
            for line_number, record in zip(*block, strict=True):
                try:
                    records = self._expand_record(parse_json_object(record), list_index)
                except ValueError as error:
                    raise self.source.create_error(line_number, str(error)) from None
                expanded.line_numbers.extend([line_number] * len(records))
                expanded_records.extend(records)
                list_index += 1
            yield expanded

    def get_display_ids(self, batch: NBestBatch) -> list[str]:
        assert batch.block
        records = [batch.block.records[start] for start in batch.bounds[:-1].tolist()]
        return [
            json_fields.parse_json_id(parse_json_object(record)["id"]) or list_index
            for list_index, record in zip(batch.ids, records, strict=True)
        ]

    def select_record(self, records: Sequence[str], index: int) -> str:
        """Return the input record, with only candidate `index` in its candidates and scores."""
        parent = parse_json_object(records[0])[_PARENT]
        candidate_count = len(parent[self._list_field])
        for name, values in parent.items():
            is_parallel = isinstance(values, list) and len(values) == candidate_count
            if is_parallel and (
                name in (self._list_field, self._names.score) or json_fields.is_score_field(name)
            ):
                parent[name] = values[index : index + 1]
        if self._list_field == "translations":  # Sockeye repeats its best candidate in two fields.
            for name in "translation", "score":
                if name in parent and isinstance(values := parent.get(f"{name}s"), list) and values:
                    parent[name] = _get_total(values[0])
        return json.dumps(parent, ensure_ascii=False)

    def annotate_record(self, record: str, features: Mapping[str, str]) -> str:
        if _PARENT in record:
            fields = parse_json_object(record)
            fields.pop(_PARENT, None)
            record = json.dumps(fields, ensure_ascii=False)
        return super().annotate_record(record, features)

    def _infer_sockeye_score_type(self, block: RecordBlock) -> str | None:
        if self._names.score not in (None, "scores"):
            return None
        try:
            score_lists = [
                [float(_get_total(score)) for score in parse_json_object(record)["scores"]]
                for record in block.records[:_SAMPLE_RECORDS]
            ]
        except (ValueError, LookupError, TypeError, OverflowError):
            return None  # `_expand_record` reports an invalid record with its line number.
        return infer_score_type(score_lists, self.source.name, default="cost")

    def _expand_record(self, record: dict[str, Any], list_index: int) -> list[str]:
        items = record.get(self._list_field)
        if not isinstance(items, list):
            raise ValueError(f"`{self._list_field}` must be a list; {describe_fields(record)}")
        id_field = self._names.id or find_field(record, json_fields.ID_FIELDS)
        if id_field and id_field not in record:
            raise ValueError(f"there is no --id-field {id_field!r}; {describe_fields(record)}")
        common = {"id": record[id_field] if id_field else list_index, _LIST_INDEX: list_index}
        candidates = self._parse_candidates(record, items)
        if candidates:
            self._has_scores = "score" in candidates[0]
        else:  # A blank candidate keeps the output aligned with the input.
            candidates = [{"text": "", "score": MIN_SCORE} if self._has_scores else {"text": ""}]
        candidates[0] = candidates[0] | {_PARENT: record}
        return [json.dumps(common | item | common, ensure_ascii=False) for item in candidates]

    def _parse_candidates(self, record: dict[str, Any], items: list[Any]) -> list[dict[str, Any]]:
        """Return an object for each of `items`, with `text` and, if there are scores, `score`."""
        candidates = list(map(self._parse_candidate, items))
        if not items:
            return candidates
        lists = {name: value for name, value in record.items() if isinstance(value, list)}
        if (
            isinstance(items[0], dict)
            and self._names.score not in lists
            and (field := json_fields.find_score_field(candidates[0], self._names.score))
        ):
            scores = [candidate.get(field) for candidate in candidates]
        elif field := json_fields.find_score_field(lists, self._names.score):
            scores = lists[field]
            if len(scores) != len(items):
                raise ValueError(
                    f"`{field}` has {len(scores)} values for {len(items)} candidates; "
                    "select the scores with --score-field, or pass --score-field ''"
                )
            if self._list_field == "translations" and field == "scores":
                scores = list(map(_get_total, scores))
        else:
            return [{k: v for k, v in item.items() if k != "score"} for item in candidates]
        is_cost = (
            self._score_type == "cost" if self._score_type else json_fields.is_cost_field(field)
        )
        return [
            candidate | {"score": json_fields.parse_json_score(score, is_cost=is_cost)}
            for candidate, score in zip(candidates, scores, strict=True)
        ]

    def _parse_candidate(self, item: object) -> dict[str, Any]:
        if isinstance(item, str):
            return {"text": item}
        if not isinstance(item, dict):
            raise ValueError(f"a candidate must be a string or an object, got {item!r:.40}")
        field = find_field(item, filter(None, (self._names.text, *json_fields.TEXT_FIELDS)))
        if field is None or (text := json_fields.get_text(item[field])) is None:
            raise ValueError(
                f"a candidate needs a text (see --text-field); {describe_fields(item)}"
            )
        if (logprobs := json_fields.get_token_logprobs(item.get("logprobs"))) is not None:
            return item | {"text": text, "logprobs": logprobs}
        return item | {"text": text}


def _get_total(score: Any) -> Any:
    """Return the total of a Sockeye score, which can be a list of the total and factor scores."""
    return score[0] if isinstance(score, list) and score else score
