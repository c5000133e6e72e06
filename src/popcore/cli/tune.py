"""`popcore tune`: fit reranking weights to references."""

import json
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

from popcore.cli import metric_options, nbest_options, options
from popcore.cli.tables import print_table
from popcore.formats.lines import get_display_name
from popcore.formats.segments import check_one_stdin, join_references, read_segment_file
from popcore.rerank import FEATURES, tune
from popcore.rerank.defaults import TUNING_FEATURES
from popcore.rerank.tuning import DEFAULT_FOLDS, DEFAULT_RESTARTS
from popcore.storage.container import resolve_model_path
from popcore.utils.atomic import OutputType, validate_output_path

_LABELS = {"one_best": "1-best", "tuned": "tuned", "held_out": "held-out", "oracle": "oracle"}


def add_arguments(parser: ArgumentParser) -> None:
    nbest_options.add_nbest_options(parser)
    metric_options.add_reference_option(parser)
    parser.add_argument(
        "--metric",
        type=metric_options.parse_metric_name,
        default="bleu",
        help="metric to optimise (default: %(default)s)",
    )
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="FILE", help="output weights file"
    )
    parser.add_argument(
        "--features",
        nargs="*",
        choices=FEATURES,
        metavar="NAME",
        help=f"features to fit in addition to the decoder's (default: {' '.join(TUNING_FEATURES)})",
    )
    parser.add_argument(
        "--restarts",
        type=options.parse_positive_int,
        default=DEFAULT_RESTARTS,
        metavar="N",
        help="number of random restarts (default: %(default)s)",
    )
    parser.add_argument(
        "--folds",
        type=options.parse_positive_int,
        default=DEFAULT_FOLDS,
        metavar="N",
        help="cross-validation folds for the held-out score; 1 disables it (default: %(default)s)",
    )
    options.add_seed_option(parser)
    options.add_json_option(parser)


def run_command(arguments: Namespace) -> None:
    check_one_stdin([arguments.lists, *arguments.ref])
    validate_output_path(
        arguments.output,
        [arguments.lists, resolve_model_path(arguments.model), *arguments.ref],
        OutputType("a file of weights", b'"popcore-weights"'),
    )
    scorer = options.load_scorer(arguments)
    [metric] = metric_options.create_metrics([arguments.metric], arguments, scorer)
    files = [read_segment_file(path, arguments.encoding, arguments.ids) for path in arguments.ref]
    feature_set = nbest_options.create_feature_set(arguments, scorer)
    weights = tune(
        arguments.lists,
        partial(join_references, files, lists_name=get_display_name(arguments.lists)),
        scorer,
        metric,
        features=arguments.features,
        consensus=feature_set.consensus_metric,
        contrast=feature_set.contrast,
        restarts=arguments.restarts,
        folds=arguments.folds,
        seed=arguments.seed,
        threads=arguments.threads,
        **nbest_options.get_reader_options(arguments),
    ).weights
    weights.save(arguments.output)
    if arguments.json:
        print(json.dumps(weights.tuned, indent=2))
        return
    scores = {label: weights.tuned[name] for name, label in _LABELS.items()}
    rows = [(label, f"{score:.4f}") for label, score in scores.items() if score is not None]
    print_table([("", metric.name), *rows])
