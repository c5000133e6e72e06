"""Lookup of metrics by the names that the commands use."""

from dataclasses import fields
from typing import Any

from popcore.metrics.alignment import CER, SSA, WER
from popcore.metrics.base import Metric
from popcore.metrics.chunks import ChunkSSA
from popcore.metrics.gtm import GTM
from popcore.metrics.lsa import LSA
from popcore.metrics.meteor import METEOR
from popcore.metrics.overlap import BLEU, NIST, ChrF
from popcore.metrics.rouge import ROUGE
from popcore.metrics.ter import TER

# Each name's class, and the options that the name implies.
_METRICS: dict[str, tuple[type[Metric], dict[str, Any]]] = {
    "bleu": (BLEU, {}),
    "chrf": (ChrF, {}),
    "chrf++": (ChrF, {"word_order": 2}),
    "nist": (NIST, {}),
    "ter": (TER, {}),
    "meteor": (METEOR, {}),
    "rouge1": (ROUGE, {"variant": "1"}),
    "rouge2": (ROUGE, {"variant": "2"}),
    "rougeL": (ROUGE, {"variant": "L"}),
    "wer": (WER, {}),
    "cer": (CER, {}),
    "ssa": (SSA, {}),
    "gtm": (GTM, {}),
    "chunk-ssa": (ChunkSSA, {}),
    "lsa": (LSA, {}),
}
_OPTION_NAMES = {
    field.name for metric_class, _ in _METRICS.values() for field in fields(metric_class)
}

NAMES = tuple(_METRICS)
"""The names of all metrics."""


def normalize_metric_name(name: str) -> str:
    """Return the element of `NAMES` that equals `name`, ignoring case, hyphens and underscores."""
    for known_name in NAMES:
        if known_name.lower().replace("-", "") == name.lower().replace("-", "").replace("_", ""):
            return known_name
    raise ValueError(f"unknown metric {name!r}; choose from {', '.join(NAMES)}")


def get_metric(name: str | Metric, **options: Any) -> Metric:
    """Create a metric from its name.

    Args:
        name: One of `NAMES`, ignoring case, hyphens and underscores. A `Metric` is returned as is.
        **options: Constructor arguments. Those that are `None`, or that only other metrics accept,
            are ignored.

    Returns:
        The metric.

    Raises:
        ValueError: `name` is unknown, or an option has an invalid value.
        TypeError: No metric accepts one of `options`.

    >>> get_metric("chrF++", tokenize="char").word_order
    2
    """
    if unknown_options := options.keys() - _OPTION_NAMES:
        raise TypeError(f"no metric has the option {min(unknown_options)!r}")
    if isinstance(name, Metric):
        return name
    metric_class, implied_options = _METRICS[normalize_metric_name(name)]
    accepted_options = {
        field.name: options[field.name]
        for field in fields(metric_class)
        if options.get(field.name) is not None
    }
    return metric_class(**(accepted_options | implied_options))
