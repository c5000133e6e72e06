"""`popcore rerank`: select the best candidates of n-best lists."""

import json
import shutil
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from tempfile import TemporaryFile

from popcore.cli import nbest_options, options
from popcore.errors import InputError
from popcore.formats.nbest import NBestBatch, NBestReader
from popcore.rerank.ranker import BatchRanker
from popcore.rerank.weights import Weights, resolve_scorer_settings, validate_configured_features
from popcore.utils.parallel import map_in_threads, resolve_thread_count


def add_arguments(parser: ArgumentParser) -> None:
    nbest_options.add_nbest_options(parser, requires_model=False)
    weights_group = parser.add_mutually_exclusive_group()
    weights_group.add_argument("--weights", metavar="FILE", help="weights file from popcore tune")
    weights_group.add_argument(
        "--weight",
        type=_parse_weight,
        action="append",
        metavar="NAME=X",
        help="override the built-in weight of feature NAME; may be repeated",
    )
    output_group = parser.add_mutually_exclusive_group()
    output_group.add_argument(
        "--top",
        type=options.parse_positive_int,
        metavar="K",
        help="print the id, total and text of the K best candidates of each list",
    )
    output_group.add_argument(
        "--records", action="store_true", help="print the input record of each best candidate"
    )
    output_group.add_argument(
        "--annotate", action="store_true", help="print the input records with features added"
    )
    parser.set_defaults(alpha=None, beta=None)  # Distinguishes an explicit value from the default.


def run_command(arguments: Namespace) -> None:
    ranker = _create_ranker(arguments)
    format_batch = partial(_format_best_texts, ranker)
    if arguments.top:
        format_batch = partial(_format_top_candidates, ranker, arguments.top)
    elif arguments.records:
        format_batch = partial(_select_best_records, ranker)
    elif arguments.annotate:
        format_batch = partial(ranker.annotate_batch)

    # Output is in id order and the last input list can have the lowest id, so buffer all output.
    with TemporaryFile("w+", encoding="utf-8", errors="backslashreplace", newline="") as buffer:

        def write_batches(batches: Iterator[NBestBatch]) -> None:
            buffer.seek(0)  # The reader calls this again if it has to sort the input.
            buffer.truncate()
            for lines in map_in_threads(
                format_batch, batches, resolve_thread_count(arguments.threads)
            ):
                buffer.write("\n".join([*lines, ""]))

        reader = NBestReader(**nbest_options.get_reader_options(arguments))
        reader.read_with_sort_fallback(arguments.lists, write_batches)
        buffer.seek(0)
        shutil.copyfileobj(buffer, sys.stdout)


def _parse_weight(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    try:
        return name, float(value)
    except ValueError:
        raise ArgumentTypeError(f"must be NAME=NUMBER, got {text!r}") from None


def _create_ranker(arguments: Namespace) -> BatchRanker:
    if arguments.model is None:
        if not arguments.consensus:
            raise InputError("pass -m MODEL, or --consensus METRIC to rank by consensus alone")
        for name in "alpha", "beta", "analyser":
            if getattr(arguments, name) is not None:
                raise InputError(f"--{name} requires -m MODEL")
    tuned_weights = None
    if arguments.weights:
        tuned_weights = Weights.load(arguments.weights)
        names = [name for name in ("consensus", "contrast") if getattr(arguments, name)]
        validate_configured_features(tuned_weights, arguments.weights, names)
    weights = tuned_weights or dict(arguments.weight or ())
    scorer_settings = resolve_scorer_settings(tuned_weights, arguments.alpha, arguments.beta)
    scorer = None
    if arguments.model is not None:
        scorer = options.load_scorer(Namespace(**(vars(arguments) | scorer_settings)))
    return BatchRanker(nbest_options.create_feature_set(arguments, scorer), weights)


def _format_best_texts(ranker: BatchRanker, batch: NBestBatch) -> list[str]:
    return list(map(_replace_newlines, ranker.select_best_texts(batch)))


def _select_best_records(ranker: BatchRanker, batch: NBestBatch) -> list[str]:
    assert batch.block
    assert batch.format
    rankings = zip(pairwise(batch.bounds.tolist()), ranker.rank_batch(batch), strict=True)
    return [
        batch.format.select_record(batch.block.records[start:end], ranking.indices[0])
        for (start, end), ranking in rankings
    ]


def _format_top_candidates(ranker: BatchRanker, count: int, batch: NBestBatch) -> list[str]:
    lines = []
    for ranking in ranker.rank_batch(batch):
        escaped_id = json.dumps(ranking.id, ensure_ascii=False)[1:-1]
        for text, total in zip(ranking.texts[:count], ranking.totals[:count], strict=True):
            field = _replace_newlines(text).replace("\t", " ")
            lines.append(f"{escaped_id}\t{total:.6f}\t{field}")
    return lines


def _replace_newlines(text: str) -> str:
    return text.replace("\r\n", " ").replace("\n", " ").replace("\r", " ")
