"""Options that several commands share."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace, _ActionsContainer

from popcore.scoring.features import ALPHA, BETA
from popcore.scoring.scorer import Scorer
from popcore.utils.resampling import DEFAULT_SEED

_MODEL_HELP = "model file, or the name of a starter model: ko or en"
ANALYSER_HELP = "analyser to use: compiled, kiwi, spacy:NAME or a file"


def parse_positive_int(text: str) -> int:
    """The argparse `type` of an integer that is at least 1."""
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"must be an integer of at least 1, got {text!r}")
    return int(text)


def add_encoding_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--encoding", default="utf-8", help="text encoding of the input (default: %(default)s)"
    )


def add_json_option(parser: _ActionsContainer) -> None:
    parser.add_argument("--json", action="store_true", help="print the results as JSON")


def add_threads_option(parser: ArgumentParser, default: str = "all cores") -> None:
    parser.add_argument(
        "--threads",
        type=parse_positive_int,
        metavar="N",
        help=f"number of threads (default: {default})",
    )


def add_seed_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--seed", type=int, default=DEFAULT_SEED, help="random seed (default: %(default)s)"
    )


def add_resampling_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--resamples",
        type=parse_positive_int,
        default=1000,
        metavar="N",
        help="number of resamples for intervals and p-values (default: %(default)s)",
    )
    add_seed_option(parser)


def add_scorer_options(parser: ArgumentParser) -> None:
    parser.add_argument("-m", "--model", required=True, help=_MODEL_HELP)
    add_scorer_settings(parser)


def add_models_option(parser: ArgumentParser, *, required: bool) -> None:
    parser.add_argument(
        "-m",
        "--model",
        action="append",
        default=[],
        required=required,
        help=f"{_MODEL_HELP}; repeat the option for several models",
    )


def add_scorer_settings(parser: ArgumentParser) -> None:
    for flag, feature, default in ("--alpha", "cmc_df", ALPHA), ("--beta", "dlm", BETA):
        help_text = f"weight of {feature} in popularity (default: {default})"
        parser.add_argument(flag, type=float, default=default, help=help_text)
    parser.add_argument("--analyser", help=f"{ANALYSER_HELP} (default: the model's analyser)")


def load_scorer(arguments: Namespace, model: str | None = None) -> Scorer:
    """Load `model`, or else `--model`, with the options of `add_scorer_settings`."""
    return Scorer(
        model or arguments.model,
        alpha=arguments.alpha,
        beta=arguments.beta,
        analyser=arguments.analyser,
        verify="lazy",
    )


def add_scheduler_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--scheduler", metavar="ADDRESS", help="run on the Dask cluster with this scheduler address"
    )


def add_corpus_options(parser: ArgumentParser, output_metavar: str) -> None:
    """Add the input and output options of the commands that train on a corpus."""
    # Imported here so that the scoring commands do not load the corpus readers.
    from popcore.formats.corpus.plain import UNITS
    from popcore.formats.corpus.reader import FORMATS

    parser.add_argument(
        "corpus",
        nargs="*",
        default=["-"],
        metavar="CORPUS",
        help="corpus files or directories (default: standard input)",
    )
    parser.add_argument("-o", "--output", required=True, metavar=output_metavar, help="output file")
    parser.add_argument(
        "--format",
        choices=FORMATS,
        help="corpus format (default: detected from each file's name and first lines)",
    )
    parser.add_argument(
        "--field",
        default="text",
        help="name of the text field in JSON Lines and Parquet (default: %(default)s)",
    )
    parser.add_argument("--unit", choices=UNITS, help="unit of plain text that is one document")
    add_encoding_option(parser)
    parser.add_argument(
        "--skip-bad",
        action="store_true",
        help="skip invalid trees, records and rows, and report their count",
    )
    parser.add_argument(
        "--credit", default="", metavar="TEXT", help="sources and licences to store in the output"
    )
    parser.add_argument(
        "--progress",
        action="store_true",
        default=None,
        help="show the progress bar even if standard error is not a terminal",
    )


def add_freeze_options(parser: ArgumentParser) -> None:
    """Add the pruning and resource options of the commands that write a model."""
    for flag, entries in (
        ("--min-count", "keys"),
        ("--min-pair-count", "dependency pairs"),
        ("--min-gram-count", "n-grams"),
    ):
        help_text = f"prune {entries} with a count below N (default: %(default)s)"
        parser.add_argument(flag, type=parse_positive_int, default=1, metavar="N", help=help_text)
    add_threads_option(parser)
    parser.add_argument("--memory", metavar="SIZE", help="memory limit, such as 2G")
    parser.add_argument(
        "--work-dir",
        metavar="DIRECTORY",
        help="directory for temporary shard files (default: next to the output file)",
    )
