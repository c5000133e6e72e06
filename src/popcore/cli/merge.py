"""`popcore merge`: merge unpruned models into one."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace

from popcore.cli import options
from popcore.training.model.merge import merge


def _parse_weights(text: str) -> list[float]:
    try:
        return [float(weight) for weight in text.split(",")]
    except ValueError:
        raise ArgumentTypeError(f"expected numbers between commas, got {text!r}") from None


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "models", nargs="+", metavar="MODEL", help="unpruned models built with the same analyser"
    )
    parser.add_argument("-o", "--output", required=True, metavar="MODEL", help="output file")
    parser.add_argument(
        "--credit",
        metavar="TEXT",
        help="sources and licences to store (default: the input models')",
    )
    parser.add_argument(
        "--weights",
        type=_parse_weights,
        metavar="W,W,...",
        help="how many times each model's corpus counts (default: 1 each)",
    )
    parser.add_argument(
        "--min-gain",
        type=float,
        default=0,
        metavar="NATS",
        help="drop pairs and n-grams that add less to the corpus's log likelihood",
    )
    options.add_freeze_options(parser)


def run_command(arguments: Namespace) -> None:
    merge(**vars(arguments))
