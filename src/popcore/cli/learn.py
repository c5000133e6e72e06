"""`popcore learn`: train an analyser from a teacher and a treebank."""

from argparse import ArgumentParser, Namespace

from popcore.cli import options
from popcore.training.analyser.learn import DEFAULT_MAX_WORDS, learn


def add_arguments(parser: ArgumentParser) -> None:
    options.add_corpus_options(parser, "ANALYSER")
    parser.add_argument(
        "--teacher",
        default="kiwi",
        help="teacher analyser: kiwi or spacy:NAME (default: %(default)s)",
    )
    parser.add_argument(
        "--treebank",
        required=True,
        action="append",
        metavar="FILE",
        help="CoNLL-U treebank for training the parser; may be repeated",
    )
    parser.add_argument(
        "--max-words",
        type=options.parse_positive_int,
        default=DEFAULT_MAX_WORDS,
        metavar="N",
        help="maximum number of corpus words that the teacher annotates (default: %(default)s)",
    )


def run_command(arguments: Namespace) -> None:
    learn(**vars(arguments))
