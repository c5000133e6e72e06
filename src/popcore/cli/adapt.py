"""`popcore adapt`: mix a model with a corpus or a list of names."""

from argparse import ArgumentParser, Namespace

from popcore.cli import options
from popcore.training.model.adapt import adapt


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("base", metavar="BASE", help="the model to adapt: a file, or ko or en")
    options.add_corpus_options(parser, "MODEL")
    parser.add_argument(
        "--weight",
        type=float,
        metavar="W",
        help="the corpus's share of the mixture, from 0 to 1 (default: tuned on a held-out part)",
    )
    parser.add_argument(
        "--analyser", help=f"{options.ANALYSER_HELP} (default: the base's analyser)"
    )
    options.add_freeze_options(parser)
    options.add_scheduler_option(parser)


def run_command(arguments: Namespace) -> None:
    adapt(**vars(arguments))
