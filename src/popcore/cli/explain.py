"""`popcore explain`: show the analysis and score of each word."""

import os
from argparse import ArgumentParser, Namespace
from itertools import chain

from popcore.cli import options
from popcore.errors import InputError
from popcore.formats.lines import STDIN, LineReader


def add_arguments(parser: ArgumentParser) -> None:
    options.add_scorer_options(parser)
    parser.add_argument(
        "text",
        nargs="*",
        metavar="TEXT",
        help="text to explain (default: each line of standard input)",
    )
    options.add_encoding_option(parser)


def _decode_arguments(words: list[str], encoding: str) -> str:
    """Decode the original bytes of `words` as `encoding`, regardless of the locale."""
    try:
        return os.fsencode(" ".join(words)).decode(encoding)
    except (UnicodeDecodeError, LookupError):
        message = f"TEXT is not valid {encoding}; specify its encoding with --encoding"
        raise InputError(message) from None


def run_command(arguments: Namespace) -> None:
    scorer = options.load_scorer(arguments)
    if arguments.text and arguments.text != ["-"]:
        print(scorer.explain(_decode_arguments(arguments.text, arguments.encoding)))
        return
    lines = chain.from_iterable(LineReader(STDIN, arguments.encoding).iter_raw_blocks())
    for index, line in enumerate(lines):
        if index:
            print()
        print(scorer.explain(line))
