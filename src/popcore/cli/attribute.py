"""`popcore attribute`: rank author or domain models for each text."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from popcore.cli import options
from popcore.errors import InputError
from popcore.formats.corpus.plain import read_texts
from popcore.formats.lines import STDIN, LineReader, list_files
from popcore.scoring.attribution import Attribution, attribute
from popcore.scoring.scorer import Scorer
from popcore.utils.tables import replace_unprintable


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="*",
        default=[STDIN],
        metavar="FILE",
        help="files with one text each, or directories of them (default: standard input)",
    )
    options.add_models_option(parser, required=True)
    parser.add_argument(
        "--words",
        type=options.parse_positive_int,
        default=8,
        metavar="N",
        help="show the N words that most favour the best model (default: %(default)s)",
    )
    options.add_json_option(parser)
    options.add_encoding_option(parser)


def run_command(arguments: Namespace) -> None:
    scorers = list(map(Scorer, arguments.model))
    error_messages = []
    for file_argument in arguments.files:
        for path in list_files([file_argument]):
            name = str(file_argument if path == Path(file_argument) else path)
            try:
                [text] = read_texts(LineReader(path, arguments.encoding), "file")
                attribution = attribute(text, scorers)
            except InputError as error:
                error_messages.append(f"{name}: {str(error).removeprefix(name).lstrip(', ')}")
            else:
                _print_attribution(name, attribution, arguments)
    if error_messages:  # Raised last, so that one invalid file does not abort the other files.
        raise InputError("\n".join(error_messages))


def _print_attribution(name: str, attribution: Attribution, arguments: Namespace) -> None:
    models = [arguments.model[i] for i in attribution.ranking]
    scores = dict(zip(models, attribution.scores, strict=True))
    margins = {word: margin for word, margin in attribution.words[: arguments.words] if margin > 0}
    if arguments.json:
        record = {"file": name, "model": models[0], "scores": scores, "words": margins}
        print(json.dumps(record, ensure_ascii=False))
        return
    scores_text = ", ".join(f"{model} {scores[model]:.1f}" for model in models[1:])
    margins_text = " ".join(f"{word} {margin:+.1f}" for word, margin in margins.items())
    print(name, models[0], replace_unprintable(f"{scores_text}; {margins_text}"), sep="\t")
