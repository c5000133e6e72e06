"""Groups the candidates of an n-best file into lists, in id order and in bounded memory."""

import codecs
import pickle
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any, TypeVar

import numpy as np

from popcore.errors import InputError, PopcoreWarning
from popcore.formats.detokenise import unescape_moses
from popcore.formats.lines import RECORD_LIMIT, STDIN, LineReader, SizeLimit
from popcore.formats.nbest.base import (
    MAX_LIST_SIZE,
    SCORE_TYPES,
    NBestBatch,
    NBestFormat,
    RecordBlock,
)
from popcore.formats.nbest.columns import (
    ColumnsFormat,
    FlatFormat,
    KaldiFormat,
    detect_layout,
    find_spaced_field,
    has_scores_without_ids,
)
from popcore.formats.nbest.fairseq import TAGGED_LINE, FairseqFormat
from popcore.formats.nbest.json_fields import FieldNames
from popcore.formats.nbest.json_records import is_json_document, open_json
from popcore.formats.nbest.moses import MosesFormat
from popcore.formats.nbest.ordering import (
    IdOrderChecker,
    find_run_starts,
    open_temporary_database,
    sort_records,
)
from popcore.formats.nbest.symbols import MARKERS, BpeDetector, decode_lists
from popcore.formats.nbest.uniform import NonUniformInputError, read_uniform_batches
from popcore.formats.nbest.utf8_texts import Utf8Texts

T = TypeVar("T")

_FORMAT_CLASSES: dict[str, type[NBestFormat]] = {
    "moses": MosesFormat,
    "marian": MosesFormat,
    "fairseq": FairseqFormat,
    "kaldi": KaldiFormat,
}
FORMATS = (*_FORMAT_CLASSES, "json", "jsonl", "columns", "flat")

_LIST_LIMIT = SizeLimit(RECORD_LIMIT.max_characters, MAX_LIST_SIZE)
_SAMPLE_LINES = 1000  # fairseq writes log messages before its first candidate.
_MAX_IN_MEMORY_COPY_BYTES = 1 << 18
_RECORD_WITH_ID = re.compile(r'\{\s*"|\S+ ?\|\|\|')


class _UnsortedInputError(Exception):
    """The lists of the input are not in id order."""


def _detect_format(source: LineReader, size: int | None) -> str:
    """Return the element of `FORMATS` that suits the first lines of `source`."""
    if is_json_document(source) and not size:  # An array can be one line of any length.
        return "json"
    lines = list(filter(None, source.peek(_SAMPLE_LINES)))
    if not lines:
        return "flat" if size else "json"
    if not lines[0].startswith("{") and has_scores_without_ids(lines):
        return "columns"
    if size and (_RECORD_WITH_ID.match(lines[0]) or is_json_document(source)):
        raise InputError(f"{source.name} has list ids; omit --size, or pass --format flat")
    if any(TAGGED_LINE.match(line) for line in lines if line.startswith(("H-", "D-"))):
        return "fairseq"
    if lines[0].startswith("{") and not size:
        return "json"
    if "|||" in lines[0] and not size:
        return "moses"
    layout = detect_layout(lines, size)
    if KaldiFormat.matches(lines) and not (layout and layout.score_index is not None):
        return "kaldi"
    if size and not layout and (field := find_spaced_field(lines)):
        raise InputError(
            f"every line of {source.name} has an id or a score such as {field!r:.40}; separate "
            "it from the text by a tab, or pass --format flat if it is part of the text"
        )
    if layout or size:
        return "columns" if layout else "flat"
    raise InputError(
        f"{source.name} is not in Moses, Marian, fairseq, Kaldi or JSON format; "
        "if every list has the same number of lines, pass that number as --size"
    )


def _sort_by_rank(parser: NBestFormat, columns: list[list[Any]], bounds: list[int]) -> None:
    """Sort each list in place. The last of `columns` holds the records."""
    ranks = list(map(parser.parse_rank, columns[-1][: bounds[-1]]))
    order = [i for span in pairwise(bounds) for i in sorted(range(*span), key=ranks.__getitem__)]
    for column in columns:
        column[: len(order)] = [column[i] for i in order]


def _needs_decoding(texts: Utf8Texts) -> bool:
    """Return whether `texts` may have a subword marker, a decoder symbol or a Moses escape."""
    # A search for one byte is much faster, and nearly always decides.
    markers = (marker.encode() for marker in f"{MARKERS}&")
    return any(marker[0] in texts.data and marker in texts.data for marker in markers)


def _copy_blocks(blocks: Iterable[RecordBlock], copy_file: IO[bytes]) -> Iterator[RecordBlock]:
    """Yield `blocks`, and append a copy of each to `copy_file`."""
    for block in blocks:
        pickle.dump(block, copy_file)
        yield block


def _replay_blocks(copy_file: IO[bytes]) -> Iterator[RecordBlock]:
    """Yield the blocks that `_copy_blocks` has written to `copy_file`."""
    end = copy_file.tell()
    copy_file.seek(0)
    while copy_file.tell() < end:
        yield pickle.load(copy_file)


@dataclass(frozen=True)
class NBestReader:
    """Reads n-best files as batches of complete lists.

    Lists are ordered numerically if every id is an integer, and by first occurrence otherwise.

    Args:
        format: One of `FORMATS`, or None to detect the format from the content.
        size: The number of lines per list, for the "flat" and "columns" formats.
        encoding: The text encoding of the files.
        keep_pieces: Whether to keep subword markers and decoder symbols instead of decoding them.
        id_field: The JSON field of the list id. Default: detected.
        text_field: The JSON field of the text, or of the list of candidates. Default: detected.
        score_field: The JSON field of the score, or "" to read no scores. Default: detected.
        score_type: "score" if higher is better, or "cost" if lower is. Default: detected.

    Raises:
        ValueError: If `format` or `score_type` is unknown, or `size` is below 1 or is
            inconsistent with `format`.
    """

    format: str | None = None
    size: int | None = None
    encoding: str = "utf-8"
    keep_pieces: bool = False
    id_field: str | None = None
    text_field: str | None = None
    score_field: str | None = None
    score_type: str | None = None

    def __post_init__(self) -> None:
        if self.format not in (None, *FORMATS):
            raise ValueError(f"format must be one of {', '.join(FORMATS)}, got {self.format!r}")
        if self.format == "flat" and self.size is None:
            raise ValueError("format 'flat' requires --size")
        if self.format not in (None, "flat", "columns") and self.size is not None:
            raise ValueError(f"--size requires format 'flat' or 'columns', got {self.format!r}")
        if self.score_type not in (None, *SCORE_TYPES):
            raise ValueError(f"score_type must be 'score' or 'cost', got {self.score_type!r}")
        if self.size is not None and self.size < 1:
            raise ValueError(f"size must be at least 1, got {self.size}")

    def read(self, path: Path) -> Iterator[NBestBatch]:
        """Read the lists of `path`, after sorting all of them in the temporary directory.

        Args:
            path: The n-best file, or `STDIN`.

        Returns:
            An iterator over batches of lists, in id order.

        Raises:
            InputError: If the file is unreadable, its format is unknown, or a record is invalid.
            LimitError: If a line or a list exceeds the size limit.
        """
        parser = self._open_parser(path)
        sorted_blocks = sort_records(parser, parser.read_records())
        return self._check_batches(
            parser, self._iter_batches(parser, sorted_blocks), is_sorted=True
        )

    def read_with_sort_fallback(
        self, path: Path, consume: Callable[[Iterator[NBestBatch]], T]
    ) -> T:
        """Compute `consume(self.read(path))`, skipping the sort if the lists are in id order.

        Args:
            path: The n-best file, or `STDIN`.
            consume: Processes the batches. At the first out-of-order id or unusual line, it is
                interrupted by an exception and called again with all the lists, so it must be
                restartable.

        Returns:
            The result of the last call of `consume`.

        Raises:
            InputError: As for `read`.
        """
        parser = self._open_parser(path)
        is_rereadable = path != STDIN and path.is_file()
        with SpooledTemporaryFile(_MAX_IN_MEMORY_COPY_BYTES) as copy_file:
            blocks = parser.read_records()
            try:
                if is_rereadable and (batches := self._read_uniform_batches(path, parser)):
                    with suppress(NonUniformInputError):
                        return consume(self._check_batches(parser, batches, is_sorted=False))
                first_pass = blocks if is_rereadable else _copy_blocks(blocks, copy_file)
                batches = self._iter_batches(parser, first_pass)
                return consume(self._check_batches(parser, batches, is_sorted=False))
            except _UnsortedInputError:
                if is_rereadable:
                    return consume(self.read(path))
                sorted_blocks = sort_records(parser, chain(_replay_blocks(copy_file), blocks))
                batches = self._iter_batches(parser, sorted_blocks)
                return consume(self._check_batches(parser, batches, is_sorted=True))

    def _read_uniform_batches(self, path: Path, parser: NBestFormat) -> Iterator[NBestBatch] | None:
        """Read `path` as bytes, without consuming `parser`, if its format and encoding allow it."""
        line_parser = parser.create_line_parser()
        if not line_parser or codecs.lookup(self.encoding).name != "utf-8":
            return None
        bpe_detector = BpeDetector()
        return (
            replace(b, texts=self._decode_texts(parser, b.texts, b.bounds.tolist(), bpe_detector))
            for b in read_uniform_batches(path, parser, line_parser)
        )

    def _decode_texts(
        self, parser: NBestFormat, texts: Sequence[str], bounds: list[int], detector: BpeDetector
    ) -> Sequence[str]:
        """Reverse the subwords, symbols and escapes of the lists that `bounds` delimits."""
        if isinstance(texts, Utf8Texts) and not _needs_decoding(texts):
            detector.add_unmarked_texts(len(texts))
            return texts
        texts = list(texts)
        if not self.keep_pieces:
            is_bpe_source = parser.is_prose and detector.detect_bpe(texts)
            texts = decode_lists(
                texts, bounds, is_prose=parser.is_prose, is_bpe_source=is_bpe_source
            )
        return unescape_moses(texts) if parser.has_moses_escapes else texts

    def _open_parser(self, path: Path) -> NBestFormat:
        source = LineReader(path, self.encoding)
        format_name = self.format or _detect_format(source, self.size)
        field_names = FieldNames(self.id_field, self.text_field, self.score_field)
        if format_name in ("json", "jsonl"):
            return open_json(source, field_names, self.score_type)
        if field_names != FieldNames():
            raise InputError(
                "--id-field, --text-field and --score-field apply to JSON, "
                f"but {source.name} has the format {format_name!r}"
            )
        if format_name == "flat":
            return FlatFormat(source, self.size or 1)
        if format_name == "columns":
            lines = source.peek(_SAMPLE_LINES)
            if not (layout := detect_layout(lines, self.size)):
                raise InputError(f"{source.name} has neither an id column nor a score column")
            return ColumnsFormat(source, layout, lines, self.size, self.score_type)
        parser = _FORMAT_CLASSES[format_name](source)
        parser.is_cost = self.score_type == "cost"
        return parser

    def _iter_batches(
        self, parser: NBestFormat, blocks: Iterable[RecordBlock]
    ) -> Iterator[NBestBatch]:
        """Parse `blocks`, and regroup their candidates so that no list spans two batches."""
        # The candidates not yet yielded.
        columns: list[list[Any]] = [[], [], [], [], []]
        ids, texts, scores, line_numbers, records = columns
        character_count, bpe_detector = 0, BpeDetector()
        for block in chain(blocks, [None]):  # None flushes the last list.
            if block:
                new_columns: list[Sequence[Any]] = [*parser.parse_block(block), *block]
                for column, new_values in zip(columns, new_columns, strict=True):
                    column.extend(new_values)
                character_count += sum(map(len, block.records))
            starts = find_run_starts(ids)
            bounds = np.array([*starts, len(ids)])
            list_sizes = np.diff(bounds)
            if _LIST_LIMIT.is_exceeded(character_count, list_sizes.max(initial=0)):
                line_number = line_numbers[starts[int(list_sizes.argmax())]]
                location = f"{parser.source.name}, line {line_number}"
                raise _LIST_LIMIT.create_error(location, "a list")
            if block:
                bounds = bounds[:-1]  # The last list may continue in the next block.
            if len(bounds) < 2:
                continue
            end = bounds[-1]
            if parser.has_ranks:
                _sort_by_rank(parser, columns, bounds.tolist())
            yield NBestBatch(
                [ids[start] for start in bounds[:-1].tolist()],
                bounds,
                self._decode_texts(parser, texts[:end], bounds.tolist(), bpe_detector),
                np.array(scores[:end], np.float64),
                parser,
                RecordBlock(line_numbers[:end], records[:end]),
            )
            for column in columns:
                del column[:end]
            character_count = sum(map(len, records))

    def _check_batches(
        self, parser: NBestFormat, batches: Iterable[NBestBatch], *, is_sorted: bool
    ) -> Iterator[NBestBatch]:
        """Yield the batches, checking that all candidates or none have a score.

        Warns about missing integer ids. Unless `is_sorted`, an out-of-order id raises
        `_UnsortedInputError`.
        """
        file_has_scores = None
        with open_temporary_database() as database:
            checker = IdOrderChecker(database, 0 if isinstance(parser, FairseqFormat) else None)
            for batch in batches:
                assert batch.scores is not None
                assert batch.block is not None
                if not checker.check_ids(batch.ids) and not is_sorted:
                    raise _UnsortedInputError
                has_score = ~np.isnan(batch.scores)
                if file_has_scores is None:
                    file_has_scores = has_score[0]
                if len(mismatches := np.flatnonzero(has_score != file_has_scores)):
                    raise parser.source.create_error(
                        batch.block.line_numbers[mismatches[0]],
                        "some candidates have a score and others have none",
                    )
                ids = parser.get_display_ids(batch)
                yield replace(batch, ids=ids, scores=batch.scores if file_has_scores else None)
        if checker.missing_count:
            warnings.warn(
                f"{parser.source.name} has no list for {checker.missing_count:,} of its ids "
                f"({checker.format_missing_ids()}), so the output for later lists is shifted up",
                PopcoreWarning,
                stacklevel=2,
            )
