"""`popcore build`: build a model from a corpus."""

from argparse import ArgumentParser, Namespace

from popcore.cli import options
from popcore.training.model.build import build
from popcore.training.model.lsa import DEFAULT_LSA_TERMS


def add_arguments(parser: ArgumentParser) -> None:
    options.add_corpus_options(parser, "MODEL")
    parser.add_argument(
        "--lang", help="language code of the corpus (default: the analyser's, otherwise ko)"
    )
    parser.add_argument(
        "--analyser", help=f"{options.ANALYSER_HELP} (default: the starter model's analyser)"
    )
    parser.add_argument(
        "--lsa",
        type=options.parse_positive_int,
        metavar="DIMS",
        help="add an LSA space with DIMS dimensions",
    )
    parser.add_argument(
        "--lsa-terms",
        type=options.parse_positive_int,
        default=DEFAULT_LSA_TERMS,
        metavar="N",
        help="restrict the LSA space to the N most frequent keys (default: %(default)s)",
    )
    options.add_freeze_options(parser)
    options.add_scheduler_option(parser)


def run_command(arguments: Namespace) -> None:
    build(**vars(arguments))
