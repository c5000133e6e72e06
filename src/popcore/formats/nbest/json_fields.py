"""Detection of the id, text and score fields of JSON n-best records."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from popcore.formats.nbest.base import parse_score

ID_FIELDS = (
    *("id", "list_id", "sentence_id", "sent_id", "segment_id", "utt_id", "utterance_id", "utt"),
    *("uid", "prompt_id", "source_id", "key"),
)
SOURCE_FIELDS = ("prompt", "source", "src")
TEXT_FIELDS = (
    *("text", "hypothesis", "hyp", "translation", "candidate", "response", "completion"),
    *("generated_text", "translation_text", "transcript", "prediction", "content", "message"),
)
_LIST_FIELDS = (
    *("translations", "hypotheses", "hyps", "candidates", "nbest", "n_best", "responses"),
    *("completions", "generations", "alternatives"),
)
# A record that has a text can use these names for something other than its candidates.
_GENERIC_LIST_FIELDS = ("choices", "texts", "predictions", "samples", "outputs", "input")
_COST_NAME = r"cost|loss|nll|perplexit|ppl|neg(?:ative)?_?log"
_COST_FIELD = re.compile(rf"(?<![a-z])(?:{_COST_NAME})", re.IGNORECASE)
_SCORE_FIELD = re.compile(
    rf"score|prob(?!lem)|log_?p|likelihood|confidence|reward|(?<![a-z])(?:{_COST_NAME})",
    re.IGNORECASE,
)


class FieldNames(NamedTuple):
    """The field names that the user has set. None means detect; a `score` of "" means no score."""

    id: str | None = None
    text: str | None = None
    score: str | None = None


def find_field(record: Mapping[str, Any], names: Iterable[str]) -> str | None:
    """Return the first of `names` that `record` has."""
    return next((name for name in names if name in record), None)


def describe_fields(record: Mapping[str, Any]) -> str:
    """Return the end of an error message that lists the fields of `record`."""
    return f"this record has the fields {repr(', '.join(record))[1:-1]:.200}"


def find_list_field(record: Mapping[str, Any], text_field: str | None) -> str | None:
    """Return the field that holds a list of candidates, or None if `record` is one candidate."""
    if text_field is not None and text_field in record:
        names: tuple[str, ...] = (text_field,)
    elif any(isinstance(record.get(name), str) for name in TEXT_FIELDS):
        names = _LIST_FIELDS
    else:
        names = (*_LIST_FIELDS, *TEXT_FIELDS, *_GENERIC_LIST_FIELDS)
    return next((name for name in names if isinstance(record.get(name), list)), None)


def find_score_field(record: Mapping[str, Any], score_field: str | None) -> str | None:
    """Return `score_field` if it is set, or else the field of `record` that is named as a score.

    Raises:
        ValueError: If `record` lacks `score_field`, or several fields could be the score.
    """
    if score_field is not None:
        if score_field and score_field not in record:
            raise ValueError(
                f"there is no --score-field {score_field!r}; {describe_fields(record)}"
            )
        return score_field or None
    names = [name for name in record if _SCORE_FIELD.search(name) and _is_numeric(record[name])]
    for name in "score", "scores":
        if name in names:
            return name
    names = [name for name in names if not isinstance(record[name], list)] or names
    if len(names) > 1:
        raise ValueError(f"the score could be any of {names!r:.200}; select one with --score-field")
    return names[0] if names else None


def _is_numeric(value: object) -> bool:
    """Return whether `value` is a number, a numeric string, or a list that starts with one."""
    while isinstance(value, list) and value:
        value = value[0]
    try:
        parse_score(value)
    except ValueError:
        return type(value) in (int, float)
    return True


def is_score_field(name: str) -> bool:
    """Return whether `name` denotes a score or a cost."""
    return bool(_SCORE_FIELD.search(name))


def get_token_logprobs(value: object) -> list[Any] | None:
    """Return the per-token values in the `logprobs` object of an OpenAI choice, or else None."""
    if not isinstance(value, dict):
        return None
    tokens = value.get("content") or value.get("token_logprobs")
    if not isinstance(tokens, list):
        return None
    values = [token.get("logprob") if isinstance(token, dict) else token for token in tokens]
    return [value for value in values if value is not None]


def is_cost_field(name: str | None) -> bool:
    """Return whether `name` denotes a value for which lower is better."""
    return bool(name and _COST_FIELD.search(name))


def parse_json_score(value: object, *, is_cost: bool) -> float | None:
    """Return None for null, the sum for a list of per-token values, or else the score."""
    if isinstance(value, list):
        return sum(parse_score(item, is_cost=is_cost) for item in value if item is not None)
    return None if value is None else parse_score(value, is_cost=is_cost)


def parse_json_id(value: object) -> str | None:
    """Return `value` as a list id, or None unless it is a string or an integer."""
    if isinstance(value, float) and value.is_integer():  # A data frame may write 1 as 1.0.
        value = int(value)
    return str(value) if type(value) in (str, int) else None


def get_text(value: object) -> str | None:
    """Return `value` if it is a string, the content if it is a chat message, or else None."""
    if isinstance(value, dict):
        value = value.get("content")
    return value if isinstance(value, str) else None
