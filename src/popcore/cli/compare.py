"""`popcore compare`: test systems against a baseline for statistical significance."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from popcore.cli import metric_options, options
from popcore.cli.tables import print_table
from popcore.formats.segments import (
    align_segments,
    check_one_stdin,
    merge_references,
    read_segment_file,
)
from popcore.metrics import Comparison, compare

_BASELINE_KEY = ""  # Not a valid file name, so the baseline file can also be passed as a system.


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "baseline", metavar="BASELINE", help="baseline output, with one hypothesis per line"
    )
    parser.add_argument(
        "systems", nargs="+", metavar="SYSTEM", help="system outputs, aligned with BASELINE"
    )
    metric_options.add_reference_option(parser)
    metric_options.add_metrics_option(parser)
    options.add_resampling_options(parser)
    options.add_json_option(parser)
    metric_options.add_model_option(parser)
    options.add_threads_option(parser)
    options.add_encoding_option(parser)
    metric_options.add_metric_settings(parser)


def run_command(arguments: Namespace) -> None:
    files = {_BASELINE_KEY: arguments.baseline} | {file: file for file in arguments.systems}
    check_one_stdin([*map(Path, files.values()), *arguments.ref])
    metric_names = arguments.metric or metric_options.DEFAULT_METRICS
    model = metric_options.get_model(arguments)
    metrics = metric_options.create_metrics(metric_names, arguments, model)
    metric_options.check_model_used(model, metrics)
    # The references come first, so that resampling does not depend on the order of a system's ids.
    paths = [*arguments.ref, *map(Path, files.values())]
    columns = align_segments(
        [read_segment_file(path, arguments.encoding, arguments.ids) for path in paths]
    )
    references = merge_references(columns[: len(arguments.ref)])
    systems = dict(zip(files, columns[len(arguments.ref) :], strict=True))
    resampling = {"resamples": arguments.resamples, "seed": arguments.seed}
    results = [
        compare(systems, references, metric, threads=arguments.threads, **resampling)
        for metric in metrics
    ]
    signatures = [metric.get_signature(references).extend(**resampling) for metric in metrics]

    if arguments.json:
        report = {
            file: {
                metric.name: asdict(result[key]) | {"signature": signature}
                for metric, result, signature in zip(metrics, results, signatures, strict=True)
            }
            for key, file in files.items()
        }
        print(json.dumps(report, indent=2, ensure_ascii=False))
        return
    rows = [["metric", "system", "score", "95% interval", "p bootstrap", "p randomisation"]]
    for metric, result in zip(metrics, results, strict=True):
        rows += [[metric.name, file, *_format_cells(result[key])] for key, file in files.items()]
    print_table(rows, (0, 1))
    print("", *signatures, sep="\n")


def _format_cells(result: Comparison) -> list[str]:
    p_values = ("" if p is None else f"{p:.4f}" for p in (result.p, result.p_randomisation))
    return [f"{result.score:.4f}", f"{result.low:.4f} to {result.high:.4f}", *p_values]
