"""Options of the commands that read n-best lists."""

from argparse import ArgumentParser, Namespace
from dataclasses import fields
from pathlib import Path
from typing import Any

from popcore.cli import metric_options, options
from popcore.formats.lines import STDIN
from popcore.formats.nbest import FORMATS, NBestReader
from popcore.formats.nbest.base import SCORE_TYPES
from popcore.rerank.features import DEFAULT_CONSENSUS_METRIC, RerankFeatureSet
from popcore.scoring.contrast import Contrast
from popcore.scoring.scorer import Scorer


def add_nbest_options(parser: ArgumentParser, *, requires_model: bool = True) -> None:
    parser.add_argument(
        "lists",
        nargs="?",
        type=Path,
        default=STDIN,
        metavar="NBEST",
        help="file of n-best lists (default: standard input)",
    )
    if requires_model:
        options.add_scorer_options(parser)
    else:
        parser.add_argument(
            "-m", "--model", help="model file, ko or en; without it, --consensus alone ranks"
        )
        options.add_scorer_settings(parser)
    parser.add_argument(
        "--format", choices=FORMATS, help="n-best format (default: detected from the first lines)"
    )
    parser.add_argument(
        "-n",
        "--size",
        type=options.parse_positive_int,
        metavar="N",
        help="number of lines per list in a file without ids",
    )
    for name, content in (
        ("id", "list id"),
        ("text", "text or the list of candidates"),
        ("score", "decoder's score, or '' for none"),
    ):
        parser.add_argument(
            f"--{name}-field",
            metavar="NAME",
            help=f"JSON field of the {content} (default: detected)",
        )
    parser.add_argument(
        "--score-type",
        choices=SCORE_TYPES,
        help="score if higher is better, cost if lower is better (default: detected)",
    )
    parser.add_argument(
        "--keep-pieces", action="store_true", help="do not decode subwords and decoder symbols"
    )
    parser.add_argument(
        "--consensus",
        type=metric_options.parse_metric_name,
        metavar="METRIC",
        help="metric of the consensus feature (default: chrf with beta 1)",
    )
    parser.add_argument(
        "--contrast",
        nargs=2,
        metavar=("A", "B"),
        help="add the contrast feature: the log-likelihood ratio of model A to model B",
    )
    options.add_threads_option(parser)
    options.add_encoding_option(parser)
    metric_options.add_metric_settings(parser)


def get_reader_options(arguments: Namespace) -> dict[str, Any]:
    """Return the keyword arguments of the n-best reader."""
    return {field.name: getattr(arguments, field.name) for field in fields(NBestReader)}


def create_feature_set(arguments: Namespace, scorer: Scorer | None) -> RerankFeatureSet:
    """Create the features of `scorer`, `--consensus` and `--contrast`."""
    metrics = metric_options.create_metrics(filter(None, [arguments.consensus]), arguments, scorer)
    contrast = Contrast(*arguments.contrast) if arguments.contrast else None
    return RerankFeatureSet(scorer, metrics[0] if metrics else DEFAULT_CONSENSUS_METRIC, contrast)
