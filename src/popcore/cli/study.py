"""`popcore study`: correlate automatic scores with human ratings."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from popcore.cli import metric_options, options
from popcore.formats.lines import STDIN, list_files
from popcore.scoring.scorer import Scorer
from popcore.storage.container import resolve_model_path
from popcore.utils.atomic import OutputType, validate_output_path

_SINGLE_COLUMN_OPTIONS = {
    "judge": "the judge, if each row is one judgment",
    "system": "the system that generated the sentence",
    "context": "the text around the sentence, for readability",
}
_MULTI_COLUMN_OPTIONS = {
    "rating": "analysed separately; NAME=J1,J2 or NAME='J*' is one rating by several judges",
    "id": "joins files and pairs systems; list every name that the files use for it",
    "reference": "in the ratings, or in --references",
    "score": "scores computed elsewhere",
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "ratings",
        nargs="*",
        type=Path,
        default=[STDIN],
        metavar="RATINGS",
        help="CSV, TSV, JSON Lines or xlsx. With several files or a directory, each is one judge",
    )
    columns = parser.add_argument_group("columns")
    columns.add_argument("--text", required=True, metavar="COL", help="the sentence")
    for name, help_text in _MULTI_COLUMN_OPTIONS.items():
        required = name == "rating"
        columns.add_argument(
            f"--{name}",
            nargs="+",
            action="extend",
            required=required,
            metavar="COL",
            help=help_text,
        )
    for name, help_text in _SINGLE_COLUMN_OPTIONS.items():
        columns.add_argument(f"--{name}", metavar="COL", help=help_text)
    parser.add_argument("--references", type=Path, metavar="FILE", help="a table joined on --id")
    options.add_models_option(parser, required=False)
    options.add_scorer_settings(parser)
    metric_options.add_metrics_option(parser, "bleu nist ssa gtm lsa chunk-ssa chrf")
    options.add_resampling_options(parser)
    parser.add_argument(
        "--splits",
        type=options.parse_positive_int,
        metavar="N",
        help="for alpha and beta (default: 200)",
    )
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--full", action="store_true", help="print all tables after the rankings")
    options.add_json_option(output)
    output.add_argument("--latex", action="store_true", help="print LaTeX")
    parser.add_argument("--report", type=Path, metavar="FILE", help="also write an HTML page")
    options.add_threads_option(parser)
    options.add_encoding_option(parser)
    metric_options.add_metric_settings(parser)


def run_command(arguments: Namespace) -> None:
    from popcore import study  # Imported here so that --help works without the study extra.
    from popcore.study import analysis, measures

    if arguments.report:
        input_paths = list_files([*arguments.ratings, *filter(None, [arguments.references])])
        validate_output_path(
            arguments.report,
            [*input_paths, *map(resolve_model_path, arguments.model)],
            OutputType("a study report", b"<title>popcore study</title>"),
        )
    scorers: list[Scorer] = [options.load_scorer(arguments, name) for name in arguments.model]
    first_scorer = scorers[0] if scorers else None
    metrics = metric_options.create_metrics(arguments.metric or (), arguments, first_scorer)
    if metrics and not arguments.reference:
        raise ValueError("--metric needs --reference")
    if arguments.reference and not metrics:
        metrics = measures.create_default_metrics(
            first_scorer, **metric_options.get_metric_settings(arguments)
        )
    option_names = (
        "text",
        *_SINGLE_COLUMN_OPTIONS,
        *_MULTI_COLUMN_OPTIONS,
        "references",
        "encoding",
    )
    result = study.run(
        study.read_ratings(
            arguments.ratings, **{name: getattr(arguments, name) for name in option_names}
        ),
        scorers,
        metrics,
        splits=arguments.splits or analysis.DEFAULT_SPLITS,
        **{name: getattr(arguments, name) for name in ("resamples", "seed", "threads")},
    )
    if arguments.report:
        result.save_report(arguments.report)
    if arguments.json or arguments.latex:
        print(result.to_json() if arguments.json else result.to_latex())
        return
    print(result.to_text(full=arguments.full))
    if not arguments.full:
        print("\n--full prints all tables, and --report FILE writes them with plots.")
