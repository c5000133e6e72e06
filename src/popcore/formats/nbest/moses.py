"""The Moses and Marian format: "id ||| text ||| features ||| score".

The features and the score are optional. Alignment and word score fields are ignored.
"""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from popcore.formats.nbest._line_parser import LineParser, MosesLineParser
from popcore.formats.nbest.base import (
    ANNOTATION_PREFIX,
    CandidateColumns,
    NBestFormat,
    format_moses_features,
    is_number,
    parse_score,
)
from popcore.formats.nbest.utf8_texts import Utf8Texts

_ALIGNMENT_FIELD = re.compile(r"[\d\s.,=e-]*")
_FEATURE_LABEL = re.compile(r"(?<!\S)([^\s=]+)=|(?<!\S)(\S+):(?!\S)")  # "name=" or "name:".
_WORD_SCORES = "WordScores"
_ESCAPE_HINT = "a ||| inside a text must be escaped"


def _parse_feature_field(field: str) -> dict[str, float]:
    """Parse "tm= 1 2 lm= 3" as the features tm_0, tm_1 and lm. Unlabelled values are named f."""
    unlabelled, *parts = _FEATURE_LABEL.split(field)
    values_by_name = {"f": unlabelled.split()} if unlabelled.strip() else {}
    for i in range(0, len(parts), 3):  # The two groups of _FEATURE_LABEL, then the values.
        values_by_name.setdefault(parts[i] or parts[i + 1], []).extend(parts[i + 2].split())
    values_by_name.pop(_WORD_SCORES, None)
    features = {}
    for name, values in values_by_name.items():
        for i, value in enumerate(values):
            key = name if len(values) == 1 else f"{name}_{i}"
            features[key] = parse_score(value, f"feature {name!r:.40}")
    return features


def _parse_decoder_features(field: str) -> dict[str, float]:
    """Parse the features in `field`, except those that `annotate_record` has added."""
    features = _parse_feature_field(field).items()
    return {name: value for name, value in features if not name.startswith(ANNOTATION_PREFIX)}


def _locate_fields(fields: list[str]) -> tuple[int | None, int | None]:
    """Return the indices of the feature field and the score field, with None for a missing one."""
    if len(fields) < 2 or not fields[0].strip():
        raise ValueError("expected an id and a text, separated by |||")
    features_index = score_index = None
    for index, field in enumerate(map(str.strip, fields[2:]), 2):
        if is_number(field) and (score_index is None or features_index is None):
            if score_index is not None:  # The previous number was a single unlabelled feature.
                features_index = score_index
            score_index = index
        elif field.startswith(f"{_WORD_SCORES}=") and field.count("=") == 1:
            continue
        elif features_index is None and score_index is None and field:
            if all(map(is_number, field.split())) or not _ALIGNMENT_FIELD.fullmatch(field):
                try:
                    features_index = index if _parse_feature_field(field) else None
                except ValueError as error:
                    raise ValueError(f"{error}; {_ESCAPE_HINT}") from None
        elif not _ALIGNMENT_FIELD.fullmatch(field):
            raise ValueError(f"unexpected field {field!r:.40}; {_ESCAPE_HINT}")
    return features_index, score_index


def _create_line_parser(record: str) -> LineParser | None:
    """Return the parser of lines with the fields of `record`, if it is valid and has a score."""
    fields = record.split("|||")
    try:
        features_index, score_index = _locate_fields(fields)
    except ValueError:
        return None
    return MosesLineParser(len(fields), features_index or 0, score_index) if score_index else None


class MosesFormat(NBestFormat):
    """Parser of Moses and Marian lists. Without a score field, the score is the feature sum."""

    def parse_record(self, record: str) -> tuple[str, str, float | None]:
        fields = record.split("|||")
        features_index, score_index = _locate_fields(fields)
        score = None
        if score_index is not None:
            score = parse_score(fields[score_index].strip(), is_cost=self.is_cost)
        elif features_index is not None and (
            features := _parse_decoder_features(fields[features_index])
        ):
            score = parse_score(sum(features.values()), is_cost=self.is_cost)
        return fields[0].strip(), fields[1].strip(), score

    def parse_uniform_records(self, records: Sequence[str]) -> CandidateColumns | None:
        line_parser, data = _create_line_parser(records[0]), "\n".join(records).encode()
        if not (line_parser and (columns := line_parser.parse_lines(data))):
            return None
        text_data, scores, lines, runs = columns
        run_ids = np.array(list(Utf8Texts(data, runs[:, 1], runs[:, 2])), object)
        ids = run_ids.repeat(np.diff(runs[:, 0], append=len(lines)))
        return ids.tolist(), list(Utf8Texts(text_data, lines[:, 3], lines[:, 4])), scores.tolist()

    def create_line_parser(self) -> LineParser | None:
        return None if self.is_cost else _create_line_parser("".join(self.source.peek(1)))

    def parse_features(self, record: str) -> dict[str, float]:
        fields = record.split("|||")
        features_index, _ = _locate_fields(fields)
        return {} if features_index is None else _parse_decoder_features(fields[features_index])

    def annotate_record(self, record: str, features: Mapping[str, str]) -> str:
        fields = record.split("|||")
        features_index, score_index = _locate_fields(fields)
        annotation = format_moses_features(features)
        if features_index is None:
            fields.insert(len(fields) if score_index is None else score_index, f" {annotation} ")
        else:
            content = fields[features_index].rstrip()
            trailing_space = fields[features_index][len(content) :]
            fields[features_index] = f"{content} {annotation}{trailing_space}"
        return "|||".join(fields)
