"""Options of the commands that use a reference metric."""

from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Iterable
from pathlib import Path

from popcore.errors import InputError
from popcore.formats.utterance_ids import ID_LAYOUTS
from popcore.metrics import NAMES, Metric, get_metric
from popcore.metrics.model_based import ModelMetric
from popcore.metrics.overlap import SMOOTHING_METHODS
from popcore.metrics.registry import normalize_metric_name
from popcore.metrics.rouge import MEASURES
from popcore.metrics.tokenizers import TOKENIZER_NAMES
from popcore.scoring.scorer import Scorer
from popcore.storage.container import StrPath

DEFAULT_METRICS = ("bleu", "chrf")
_SETTING_NAMES = (
    *("tokenize", "lowercase", "remove_punctuation", "smooth_method", "smooth_value", "exponent"),
    *("synonyms", "encoding", "measure", "use_stemmer", "stemmer"),
)
_TER_FLAGS = {
    "normalized": "split off punctuation and possessives in ter",
    "no_punct": "delete punctuation in ter",
    "asian_support": "extend those two options to ideographs and Asian punctuation",
}


def parse_metric_name(text: str) -> str:
    """The argparse `type` of a metric name."""
    try:
        return normalize_metric_name(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None


def add_reference_option(parser: ArgumentParser, *, required: bool = True) -> None:
    parser.add_argument(
        "--ref",
        type=Path,
        action="append",
        required=required,
        metavar="FILE",
        help="file with one reference per line; repeat the option for multiple references",
    )
    parser.add_argument(
        "--ids",
        choices=ID_LAYOUTS,
        default="auto",
        help="utterance ids: kaldi for 'ID text', trn for 'text (ID)' (default: %(default)s)",
    )


def add_metrics_option(parser: ArgumentParser, default: str = " ".join(DEFAULT_METRICS)) -> None:
    parser.add_argument(
        "--metric",
        type=parse_metric_name,
        nargs="+",
        action="extend",
        metavar="NAME",
        help=f"metrics to compute, from {', '.join(NAMES)} (default: {default})",
    )


def add_model_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-m",
        "--model",
        action="append",
        help="model for chunk-ssa and lsa (default: ko for Hangul text, otherwise en)",
    )


def get_model(arguments: Namespace) -> str | None:
    """Return the value of `add_model_option`, which must not be repeated."""
    models: list[str] = arguments.model or []
    if len(models) > 1:
        raise InputError(f"-m takes one model, got {', '.join(models)}; metrics follow --metric")
    return models[0] if models else None


def check_model_used(model: str | None, metrics: Iterable[Metric]) -> None:
    """Raise `InputError` if `model` is given but none of `metrics` takes a model."""
    if model is not None and not any(isinstance(metric, ModelMetric) for metric in metrics):
        raise InputError(
            f"-m {model} names a model, which only chunk-ssa, lsa and --context use; "
            f"select metrics with --metric, from {', '.join(NAMES)}"
        )


def add_metric_settings(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("metric settings")
    group.add_argument(
        "--tokenize",
        choices=TOKENIZER_NAMES,
        help="tokeniser of the metrics that compare words (default: by the references' script)",
    )
    group.add_argument(
        "--lowercase",
        action=BooleanOptionalAction,
        help="whether to compare case-insensitively (default: only in ter, rouge and meteor)",
    )
    group.add_argument(
        "--smooth-method",
        choices=SMOOTHING_METHODS,
        help="smoothing method for bleu (default: exp)",
    )
    group.add_argument(
        "--smooth-value", type=float, metavar="X", help="constant for floor and add-k smoothing"
    )
    for name, description in _TER_FLAGS.items():
        group.add_argument(
            f"--ter-{name.replace('_', '-')}", dest=name, action="store_true", help=description
        )
    group.add_argument(
        "--remove-punctuation", action="store_true", help="delete punctuation in wer, cer and ssa"
    )
    group.add_argument(
        "--rouge-measure", dest="measure", choices=MEASURES, help="rouge's score (default: f)"
    )
    group.add_argument("--use-stemmer", action="store_true", help="compare Porter stems in rouge")
    group.add_argument(
        "--stemmer",
        metavar="NAME",
        help="meteor's stemmer: porter, none or a Snowball language (default: porter)",
    )
    group.add_argument(
        "--nist-weights",
        choices=("pooled", "pair"),
        help="estimate nist's n-gram weights from all references or per pair (default: pooled)",
    )
    group.add_argument(
        "--ssa-length",
        choices=("reference", "candidate"),
        help="text whose length normalises ssa (default: reference)",
    )
    group.add_argument(
        "--exponent", type=float, metavar="E", help="run-length exponent for gtm (default: 1)"
    )
    group.add_argument(
        "--synonyms", metavar="PATH", help="WordNet directory or synonym table for gtm and meteor"
    )


def get_metric_settings(arguments: Namespace) -> dict[str, object]:
    """Return the options of `add_metric_settings` as keyword arguments for a metric."""
    options = {name: getattr(arguments, name) for name in (*_SETTING_NAMES, *_TER_FLAGS)}
    return options | {"weights": arguments.nist_weights, "length": arguments.ssa_length}


def create_metrics(
    names: Iterable[str], arguments: Namespace, model: StrPath | Scorer | None
) -> list[Metric]:
    """Create one metric for each distinct element of `names`."""
    options = get_metric_settings(arguments)
    return [get_metric(name, model=model, **options) for name in dict.fromkeys(names)]
