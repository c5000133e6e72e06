"""The interface of an n-best file format, and the batch of lists that parsing produces."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress, pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from popcore.errors import InputError, LimitError
from popcore.formats.lines import LineReader

if TYPE_CHECKING:
    from popcore.formats.nbest._line_parser import LineParser

MAX_FEATURES = 1000
SCORE = "score"
"""The feature name of the decoder's total score."""
SCORE_TYPES = ("score", "cost")
MIN_SCORE = -1e9
"""The finite score that replaces -inf."""
ANNOTATION_PREFIX = "popcore_"
MAX_MAGNITUDE = 1e100
"""The exclusive bound on scores, features and weights."""
MAX_LIST_SIZE = 100_000

CandidateColumns = tuple[list[str], list[str], list[float]]
"""The list id, text and decoder score of each candidate. A missing score is NaN."""


class RecordBlock(NamedTuple):
    """Unparsed records, one per candidate, and the line number that errors report for each."""

    line_numbers: list[int]
    records: Sequence[str]


class NBestFormat:
    """Parser of one n-best file. Methods that take a record raise `ValueError` if it is invalid.

    A subclass implements `parse_record` and `annotate_record`, and may override the others.
    """

    has_moses_escapes = True
    """Whether entities such as &apos; are tokeniser escapes rather than literal text."""
    is_prose = False
    """Whether texts are usually detokenised, so that a subword marker can be literal text."""
    has_ranks = False
    """Whether the candidates of a list are ordered by `parse_rank` rather than by line."""
    is_cost = False
    """Whether the file has costs, which parsing negates."""

    def __init__(self, source: LineReader) -> None:
        self.source = source

    def read_records(self) -> Iterator[RecordBlock]:
        """Yield blocks of records. By default, each non-blank line is a record."""
        for first_line_number, lines in self.source.iter_blocks():
            line_numbers = range(first_line_number, first_line_number + len(lines))
            stripped_lines = list(map(str.strip, lines))
            if all(stripped_lines):
                yield RecordBlock(list(line_numbers), lines)
            else:
                yield RecordBlock(
                    list(compress(line_numbers, stripped_lines)),
                    list(compress(lines, stripped_lines)),
                )

    def parse_record(self, record: str) -> tuple[str, str, float | None]:
        """Return the list id, the text, and the decoder score or None."""
        raise NotImplementedError

    def parse_uniform_records(self, records: Sequence[str]) -> CandidateColumns | None:
        """Parse `records` by a fast path, or return None to fall back to `parse_record`."""
        return None

    def create_line_parser(self) -> "LineParser | None":
        """Return a parser of UTF-8 lines with the form of the first, if the format has one."""
        return None

    def parse_features(self, record: str) -> dict[str, float]:
        """Return the decoder's features, excluding its total score."""
        return {}

    def parse_rank(self, record: str) -> int:
        """Return the rank of a valid record within its list. Required if `has_ranks`."""
        raise NotImplementedError

    def get_display_ids(self, batch: "NBestBatch") -> Sequence[str]:
        """Return the ids to report for `batch`, whose own ids are those of `parse_record`."""
        return batch.ids

    def select_record(self, records: Sequence[str], index: int) -> str:
        """Return the input record for candidate `index` of the list that `records` form."""
        return records[index]

    def annotate_record(self, record: str, features: Mapping[str, str]) -> str:
        """Return `record` with the formatted `features` added, and otherwise unchanged."""
        raise NotImplementedError

    def parse_block(self, block: RecordBlock) -> CandidateColumns:
        """Parse every record of `block`, raising `InputError` at the first invalid one."""
        try:
            columns = None if self.is_cost else self.parse_uniform_records(block.records)
        except (ValueError, LookupError, RecursionError):
            columns = None  # The slow path reports the error with its line number.
        if columns and sum(map(abs, columns[2])) < MAX_MAGNITUDE:
            return columns
        ids, texts, scores = [], [], []
        for line_number, record in zip(*block, strict=True):
            try:
                list_id, text, score = self.parse_record(record)
            except ValueError as error:
                raise self.source.create_error(line_number, str(error)) from None
            ids.append(list_id)
            texts.append(text)
            scores.append(math.nan if score is None else score)
        return ids, texts, scores


def parse_finite_float(value: object, name: str = "score") -> float:
    """Convert a string or number to a float.

    Raises:
        ValueError: If `value` is a bool, is not numeric, or has a magnitude of 1e100 or more.
            The message refers to the value as `name`.
    """
    try:
        number = float(value) if isinstance(value, str | int | float) else math.nan
    except (ValueError, OverflowError):
        number = math.nan
    if isinstance(value, bool) or not abs(number) < MAX_MAGNITUDE:
        raise ValueError(f"the {name} must be a finite number, got {value!r:.40}")
    return number


def is_number(field: str) -> bool:
    """Return whether `float` accepts `field`."""
    try:
        float(field)
    except ValueError:
        return False
    return True


def parse_score(value: object, name: str = "score", *, is_cost: bool = False) -> float:
    """Convert a score or a cost to a score, with `MIN_SCORE` for an impossible candidate.

    Raises:
        ValueError: As for `parse_finite_float`, except for a score of -inf or a cost of inf.
    """
    sign = -1 if is_cost else 1
    try:
        return sign * parse_finite_float(value, name)
    except ValueError:
        if is_number(text := str(value)) and sign * float(text) <= -MAX_MAGNITUDE:
            return MIN_SCORE
        raise


def infer_score_type(
    score_lists: Iterable[Sequence[float]], file_name: str, default: str | None = None
) -> str:
    """Return "score" or "cost", given that decoders write their best candidate first.

    Negative values are log probabilities. Other values are costs if they ascend in every list.

    Raises:
        InputError: If the values both ascend and descend, and `default` is None.
    """
    ascends = descends = False
    for scores in score_lists:
        if min(scores, default=0) < 0:
            return "score"
        ascends |= any(first < second for first, second in pairwise(scores))
        descends |= any(first > second for first, second in pairwise(scores))
    if not (ascends and descends):
        return "cost" if ascends else "score" if descends else default or "score"
    if default is None:
        raise InputError(
            f"{file_name} has unsorted positive scores; "
            "pass --score-type score if higher is better, or --score-type cost if lower is better"
        )
    return default


def format_moses_features(features: Mapping[str, str]) -> str:
    """Format `features` in Moses syntax, as "popcore_NAME= VALUE" pairs."""
    return " ".join(f"{ANNOTATION_PREFIX}{name}= {value}" for name, value in features.items())


@dataclass(frozen=True, eq=False)
class NBestBatch:
    """Complete n-best lists, with their candidates concatenated.

    Attributes:
        ids: The id of each list.
        bounds: Offsets into `texts`: list i is `texts[bounds[i] : bounds[i + 1]]`.
        texts: The text of each candidate, with subwords joined unless the reader keeps them.
        scores: The decoder score of each candidate, or None if the lists have no scores.
        format: The parser of the source file, or None for in-memory lists.
        block: The unparsed record of each candidate, or None for in-memory lists.
        extra_features: The other decoder features of in-memory lists, by name.
    """

    ids: Sequence[str]
    bounds: NDArray[np.int64]
    texts: Sequence[str]
    scores: NDArray[np.float64] | None
    format: NBestFormat | None = None
    block: RecordBlock | None = None
    extra_features: Mapping[str, NDArray[np.float64]] | None = None

    @property
    def is_unescaped(self) -> bool:
        """Whether the reader has reversed the Moses escapes of `texts`."""
        return bool(self.format and self.format.has_moses_escapes)

    def get_decoder_features(self) -> dict[str, NDArray[np.float64]]:
        """Collect the decoder's features, including its total score as `SCORE`.

        Returns:
            One array per feature name, with NaN for each candidate that lacks the feature.

        Raises:
            InputError: If the features of a record are malformed.
            LimitError: If there are more than `MAX_FEATURES` distinct features.
        """
        columns = {} if self.scores is None else {SCORE: self.scores}
        columns |= self.extra_features or {}
        if not (self.format and self.block):
            return columns
        for index, (line_number, record) in enumerate(zip(*self.block, strict=True)):
            try:
                features = self.format.parse_features(record)
            except ValueError as error:
                raise self.format.source.create_error(line_number, str(error)) from None
            for name, value in features.items():
                name = f"{name}_0" if name == SCORE else name
                if name not in columns:
                    if len(columns) > MAX_FEATURES:
                        raise LimitError(f"the decoder has over {MAX_FEATURES} features")
                    columns[name] = np.full(len(self.texts), np.nan)
                columns[name][index] = value
        return columns
