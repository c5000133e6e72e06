"""`popcore score`: print the score of each line, record or tree, or add it to a table."""

import codecs
import math
import sys
from argparse import ArgumentParser, Namespace
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TextIO

from popcore.cli import options
from popcore.cli._float_format import format_table
from popcore.errors import InputError
from popcore.formats.conllu import read_trees
from popcore.formats.datasets.base import RecordBlock, ScoredBlock
from popcore.formats.datasets.registry import create_dataset_format, detect_dataset_format
from popcore.formats.lines import LineReader, is_seekable
from popcore.formats.utf8_lines import Utf8Lines
from popcore.scoring.batch import (
    BatchSlice,
    Utf8Texts,
    create_nullable_slice,
    decode_slice,
    split_into_slices,
)
from popcore.scoring.features import COUNT_FEATURES, FEATURES
from popcore.scoring.scorer import Scorer, get_pipeline, score_slices
from popcore.utils.parallel import batch_by_size, resolve_thread_count

_BATCH_CHARACTERS = 1 << 16
_DEFAULT_FIELD = "text"


class _Input(NamedTuple):
    path: Path
    source: LineReader
    format_name: str


def add_arguments(parser: ArgumentParser) -> None:
    options.add_scorer_options(parser)
    parser.add_argument(
        "files",
        nargs="*",
        type=Path,
        default=[Path("-")],
        metavar="FILE",
        help="input files, plain or compressed: .gz, .bz2, .xz, .zst (default: standard input)",
    )
    parser.add_argument(
        "--feature",
        action="append",
        default=[],
        choices=FEATURES,
        metavar="NAME",
        help=f"feature to compute: {', '.join(FEATURES)} (default: popularity); "
        "repeat the option for several",
    )
    parser.add_argument("--features", action="store_true", help="compute all features")
    parser.add_argument(
        "--format",
        choices=("text", "jsonl", "csv", "tsv", "parquet", "conllu"),
        help="score each line of text, JSON record, table row or CoNLL-U tree "
        "(default: detected from each file's name and first line)",
    )
    parser.add_argument(
        "--field", help=f"name of a table's text column (default: {_DEFAULT_FIELD})"
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help="write the records in their own format, with a column for each feature; "
        "- for standard output (default: print only the scores)",
    )
    parser.add_argument("--prefix", default="", help="prefix for the names of the new columns")
    for flag, relation in ("--min", "least"), ("--max", "most"):
        help_text = f"write only the records whose first --feature is at {relation} X"
        parser.add_argument(flag, type=float, metavar="X", help=help_text)
    options.add_threads_option(parser, "all cores, or 1 if an input is a pipe or a terminal")
    options.add_scheduler_option(parser)
    options.add_encoding_option(parser)


def _get_bounds(arguments: Namespace) -> tuple[float, float] | None:
    if arguments.min is None and arguments.max is None:
        return None
    minimum = -math.inf if arguments.min is None else arguments.min
    maximum = math.inf if arguments.max is None else arguments.max
    if not minimum <= maximum:
        raise InputError(f"--min must be a number of at most --max, got {minimum} and {maximum}")
    if arguments.output is None:
        raise InputError("--min and --max select records: add -o FILE, or -o - to print them")
    return minimum, maximum


def _open_inputs(arguments: Namespace) -> Iterator[_Input]:
    is_field_unused = arguments.field is not None and arguments.format is None
    for path in arguments.files:
        source = LineReader(path, arguments.encoding)
        format_name = detect_dataset_format(path, source, arguments.format)
        is_field_unused &= format_name == "text"
        if is_field_unused and path == arguments.files[-1] and source.peek_prefix():
            raise InputError(
                f"--field selects a column, but {source.name} is read as plain text; "
                "pass --format csv or --format tsv if it is a table"
            )
        yield _Input(path, source, format_name)


def _get_field(arguments: Namespace) -> str:
    return _DEFAULT_FIELD if arguments.field is None else str(arguments.field)


def _read_blocks(
    inputs: Iterable[_Input], arguments: Namespace, language: str
) -> Iterator[RecordBlock]:
    """Yield the texts of `inputs`, which may differ in format."""
    for path, source, format_name in inputs:
        if format_name != "conllu":
            dataset_format = create_dataset_format(format_name, _get_field(arguments), {})
            yield from dataset_format.read_blocks(path, source)
        elif arguments.analyser:
            texts = (tree.text for tree in read_trees(source))
            yield from map(RecordBlock, batch_by_size(texts, _BATCH_CHARACTERS))
        else:
            trees = read_trees(source, language=language)
            batches = batch_by_size(trees, _BATCH_CHARACTERS, lambda tree: len(tree.text))
            yield from map(RecordBlock, batches)


def _create_slice(block: RecordBlock) -> BatchSlice:
    texts = block.texts
    if isinstance(texts, Utf8Lines):
        return BatchSlice(Utf8Texts(texts.data, texts.starts, texts.ends))
    if isinstance(texts, list):
        return create_nullable_slice(texts)
    [batch_slice] = split_into_slices(texts, 1)
    return batch_slice


def _score_blocks(
    scorer: Scorer, blocks: Iterable[RecordBlock], names: tuple[str, ...], arguments: Namespace
) -> Generator[ScoredBlock]:
    """Yield each block with the features `names` of its records within `--min` and `--max`."""
    # Threads read ahead, which would deadlock a client that waits for each line's score.
    threads = arguments.threads or (
        resolve_thread_count(None) if all(map(is_seekable, arguments.files)) else 1
    )
    bounds = _get_bounds(arguments)
    pending_blocks: deque[RecordBlock] = deque()

    def iter_slices() -> Iterator[BatchSlice]:
        for block in blocks:
            pending_blocks.append(block)
            batch_slice = _create_slice(block)
            yield decode_slice(batch_slice) if arguments.scheduler else batch_slice

    try:
        for values in score_slices(scorer, iter_slices(), names, threads, arguments.scheduler):
            if bounds is None:
                yield ScoredBlock(pending_blocks.popleft(), values, None)
            else:
                scores = values[names.index(_get_filter_feature(arguments))]
                selection = (bounds[0] <= scores) & (scores <= bounds[1])
                yield ScoredBlock(pending_blocks.popleft(), values[:, selection], selection)
    except (UnicodeDecodeError, InputError):
        # The kernel's error has no line number, and the reader's may be about a later line.
        for block in pending_blocks:
            block.validate_texts()
        raise


def _get_filter_feature(arguments: Namespace) -> str:
    return str(arguments.feature[0]) if arguments.feature else "popularity"


def _write_scores(
    file: TextIO | codecs.StreamWriter,
    scorer: Scorer,
    inputs: Iterable[_Input],
    names: tuple[str, ...],
    arguments: Namespace,
) -> None:
    is_integer = bytes(name in COUNT_FEATURES for name in names)
    if arguments.features or len(names) > 1:
        file.write("\t".join(arguments.prefix + name for name in names) + "\n")
    blocks = _read_blocks(inputs, arguments, scorer.language)
    with closing(_score_blocks(scorer, blocks, names, arguments)) as scored_blocks:
        for scored in scored_blocks:
            file.write(format_table(scored.values, is_integer))
            file.flush()


def _write_output(scorer: Scorer, names: tuple[str, ...], arguments: Namespace) -> None:
    # Imported here to keep the start-up time low.
    from popcore.cli.score_output import FORMAT_DESCRIPTIONS, open_output, validate_output_format

    inputs = _open_inputs(arguments)
    first = next(inputs)
    has_bounds = _get_bounds(arguments) is not None
    if has_bounds and first.format_name == "conllu":
        raise InputError("--min and --max select lines or rows of a table, not CoNLL-U trees")
    validate_output_format(arguments.output, first.path, first.format_name)

    def iter_inputs() -> Iterator[_Input]:
        for current in chain([first], inputs):
            if current.format_name != first.format_name:
                raise InputError(
                    f"the inputs of one output must have one format, but {first.source.name} is "
                    f"{FORMAT_DESCRIPTIONS[first.format_name]} and {current.source.name} is "
                    f"{FORMAT_DESCRIPTIONS[current.format_name]}"
                )
            yield current

    with open_output(arguments.output, arguments.files, Path(arguments.model)) as file:
        if first.format_name in ("text", "conllu") and not has_bounds:
            _write_scores(codecs.getwriter("utf-8")(file), scorer, iter_inputs(), names, arguments)
            return
        new_columns = {arguments.prefix + name: name in COUNT_FEATURES for name in names}
        dataset_format = create_dataset_format(
            first.format_name, _get_field(arguments), new_columns
        )
        blocks = chain.from_iterable(
            dataset_format.read_blocks(path, source) for path, source, _ in iter_inputs()
        )
        with closing(_score_blocks(scorer, blocks, names, arguments)) as scored_blocks:
            dataset_format.write_blocks(file, _flush_after_each(scored_blocks))


def _flush_after_each(blocks: Iterable[ScoredBlock]) -> Iterator[ScoredBlock]:
    """Flush standard output before awaiting more input, for a client that waits for its records."""
    for block in blocks:
        yield block
        sys.stdout.flush()


def run_command(arguments: Namespace) -> None:
    has_bounds = _get_bounds(arguments) is not None
    scorer = options.load_scorer(arguments)
    requested_names = [*scorer.available * arguments.features, *arguments.feature]
    if has_bounds or not requested_names:
        requested_names.append(_get_filter_feature(arguments))
    names = tuple(dict.fromkeys(requested_names))
    get_pipeline(scorer).get_feature_set(names)  # Fails before anything is written.
    if arguments.output is None:
        _write_scores(sys.stdout, scorer, _open_inputs(arguments), names, arguments)
    else:
        _write_output(scorer, names, arguments)
