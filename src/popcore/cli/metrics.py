"""`popcore metrics`: score hypotheses against references."""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from popcore.cli import metric_options, options
from popcore.cli._float_format import format_table
from popcore.cli.tables import print_table
from popcore.errors import InputError
from popcore.formats.lines import STDIN, get_display_name
from popcore.formats.segments import (
    align_segments,
    check_aligned,
    check_one_stdin,
    merge_references,
    read_segment_file,
)
from popcore.metrics import BLEU, LSA
from popcore.metrics.alignment import ErrorRate
from popcore.metrics.edits import COUNT_NAMES, Alignment, CorpusAlignment, format_token
from popcore.utils.tables import replace_unprintable


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "hypotheses",
        nargs="?",
        type=Path,
        default=STDIN,
        metavar="HYP",
        help="file with one hypothesis per line (default: standard input)",
    )
    metric_options.add_reference_option(parser, required=False)
    metric_options.add_metrics_option(parser)
    parser.add_argument(
        "--context",
        type=Path,
        metavar="FILE",
        help="file with the context of each hypothesis, one per line; adds the readability score",
    )
    parser.add_argument(
        "--sentences", action="store_true", help="print sentence-level scores as TSV"
    )
    parser.add_argument(
        "--align",
        action="store_true",
        help="print the alignment of each segment with an error, for wer (the default) and cer",
    )
    parser.add_argument(
        "--confusions",
        type=options.parse_positive_int,
        metavar="N",
        help="print the N commonest errors, for wer (the default) and cer",
    )
    options.add_json_option(parser)
    metric_options.add_model_option(parser)
    options.add_threads_option(parser)
    options.add_encoding_option(parser)
    metric_options.add_metric_settings(parser)


def run_command(arguments: Namespace) -> None:
    hypothesis_path, reference_paths = arguments.hypotheses, arguments.ref or []
    context_path = arguments.context
    if not reference_paths and (arguments.metric or not context_path):
        raise InputError("--ref is required, unless --context is passed without --metric")
    check_one_stdin([hypothesis_path, context_path, *reference_paths])
    model = metric_options.get_model(arguments)
    reports_errors = arguments.align or arguments.confusions
    default_names = ("wer",) if reports_errors else metric_options.DEFAULT_METRICS
    names = arguments.metric or (default_names if reference_paths else ())
    metrics = {
        metric.name: metric for metric in metric_options.create_metrics(names, arguments, model)
    }
    prints_tsv = arguments.sentences and not arguments.json
    if reports_errors and not any(isinstance(metric, ErrorRate) for metric in metrics.values()):
        raise InputError("--align and --confusions need --ref, and wer or cer in --metric")
    if reports_errors and prints_tsv:
        raise InputError("--align and --confusions need --json to be combined with --sentences")
    if not context_path:
        metric_options.check_model_used(model, metrics.values())
    read_file = partial(read_segment_file, encoding=arguments.encoding, id_layout=arguments.ids)
    hypothesis_file = read_file(hypothesis_path)
    if not hypothesis_file.lines:
        raise InputError(f"{get_display_name(hypothesis_path)} is empty")
    hypotheses, *references = align_segments([hypothesis_file, *map(read_file, reference_paths)])
    utterances = hypothesis_file.utterances
    is_joined_by_id = utterances is not None and hypotheses != hypothesis_file.lines
    ids = utterances.ids if utterances and is_joined_by_id else None
    references_by_metric = dict.fromkeys(metrics, merge_references(references))
    if context_path:
        metrics["readability"] = LSA(model)
        context_file = read_file(context_path)
        contexts = context_file.lines
        if context_file.has_conclusive_ids:
            _, contexts = align_segments([hypothesis_file, context_file])
        check_aligned(hypothesis_path, len(hypotheses), context_path, len(contexts))
        references_by_metric["readability"] = contexts

    results: dict[str, dict[str, object]] = {}
    alignments: dict[str, CorpusAlignment] = {}
    columns, rows = [], []
    for name, metric in metrics.items():
        inputs = hypotheses, references_by_metric[name], arguments.threads
        if arguments.sentences or not isinstance(metric, ErrorRate):
            statistics = metric.statistics(*inputs)
            score = float(metric.from_statistics(statistics.sum(axis=0)))
        details: dict[str, object] = {}
        summary = ""
        if isinstance(metric, BLEU):
            bleu_details = metric.details_from_statistics(statistics.sum(axis=0))
            details, summary = bleu_details._asdict(), str(bleu_details)
        elif isinstance(metric, ErrorRate) and not prints_tsv:
            alignments[name] = metric.align_corpus(*inputs)
            score, details = alignments[name].error_rate, _get_counts(alignments[name])
            summary = _format_counts(alignments[name])
        signature = metric.get_signature(references_by_metric[name])
        results[name] = {"score": score, "signature": signature} | details
        rows.append((name, f"{score:.4f}", str(signature), summary))
        if arguments.sentences:
            columns.append(metric.from_statistics(statistics, sentence=True))
            results[name]["sentences"] = columns[-1].tolist() if arguments.json else None
    if arguments.json:
        for name, corpus in alignments.items():
            results[name] |= _describe_errors(corpus, ids, arguments)
        print(json.dumps(results, indent=2))
    elif arguments.sentences:
        print(*metrics, sep="\t")
        sys.stdout.write(format_table(np.array(columns), bytes(len(columns))))
    else:
        for name, corpus in alignments.items():
            _print_errors(name, corpus, ids, arguments)
        print_table(rows, (0, 2, 3))


def _get_counts(alignment: Alignment | CorpusAlignment) -> dict[str, object]:
    return {name: getattr(alignment, name) for name in COUNT_NAMES}


def _format_counts(alignment: Alignment | CorpusAlignment) -> str:
    return " ".join(f"{name} = {count}" for name, count in _get_counts(alignment).items())


def _find_incorrect_segments(
    corpus: CorpusAlignment, ids: Sequence[str] | None
) -> Iterable[tuple[str, str | int, Alignment]]:
    """Yield "id" and the utterance id, or "line" and the line number, with each alignment."""
    for index, alignment in enumerate(corpus):
        if alignment.errors:
            yield ("id", ids[index], alignment) if ids else ("line", index + 1, alignment)


def _describe_errors(
    corpus: CorpusAlignment, ids: Sequence[str] | None, arguments: Namespace
) -> dict[str, object]:
    """Return the JSON fields that --align and --confusions add."""
    fields: dict[str, object] = {}
    if arguments.align:
        fields["alignments"] = [
            {key: value, **_get_counts(alignment), "edits": alignment.edits}
            for key, value, alignment in _find_incorrect_segments(corpus, ids)
        ]
    if arguments.confusions:
        fields["confusions"] = [
            edit._asdict() | {"count": count}
            for edit, count in corpus.count_confusions().most_common(arguments.confusions)
        ]
    return fields


def _print_errors(
    name: str, corpus: CorpusAlignment, ids: Sequence[str] | None, arguments: Namespace
) -> None:
    """Print the text that --align and --confusions add for the metric called `name`."""
    if arguments.align:
        for key, value, alignment in _find_incorrect_segments(corpus, ids):
            label = replace_unprintable(f"{key} {value}")
            print(f"{label}  {name} {alignment.error_rate:.4f}  {_format_counts(alignment)}")
            print(alignment, end="\n\n")
    if arguments.confusions and corpus.errors:
        rows = [
            (str(count), edit.operation, *map(format_token, (edit.reference, edit.hypothesis)))
            for edit, count in corpus.count_confusions().most_common(arguments.confusions)
        ]
        print_table([("count", f"{name} error", "reference", "hypothesis"), *rows], (1, 2, 3))
        print()
