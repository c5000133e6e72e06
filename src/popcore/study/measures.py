"""Compute the automatic scores of each rated sentence."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from popcore.errors import ModelError
from popcore.metrics import LSA, Metric, get_metric
from popcore.scoring.features import FEATURE_TABLE
from popcore.scoring.scorer import Scorer, get_pipeline
from popcore.storage.schema import LsaSections
from popcore.study.labels import label_paths, make_unique
from popcore.study.ratings import Ratings

_DEFAULT_METRIC_NAMES = ("bleu", "nist", "ssa", "gtm", "lsa", "chunk-ssa", "chrf")
"""The metrics of Stent et al., and chrF."""
_LSA_SECTION = f"{LsaSections.PREFIX}/{LsaSections.VECTORS}"


class ComputedScores(NamedTuple):
    """The result of `compute_scores`.

    Attributes:
        values: A row per sentence and a column per score.
        signatures: The signature of each scorer and metric.
        directions: 1 for a higher-is-better score and -1 for a lower-is-better one. Counts and
            precomputed scores have no entry.
    """

    values: pd.DataFrame
    signatures: dict[str, str]
    directions: dict[str, int]


def assign_prefixes(scorers: Iterable[Scorer]) -> dict[str, Scorer]:
    """Map a feature name prefix, `MODEL:`, to each scorer. A sole scorer's prefix is empty."""
    scorers = list(scorers)
    labels = label_paths([Path(get_pipeline(scorer).model.file.path) for scorer in scorers])
    prefixes = [f"{label}:" if len(labels) > 1 else "" for label in labels]
    return dict(zip(prefixes, scorers, strict=True))


def create_default_metrics(scorer: Scorer | None, **settings: object) -> list[Metric]:
    """Create the default metrics that the model of `scorer` supports."""
    metrics = []
    for name in _DEFAULT_METRIC_NAMES:
        with suppress(ModelError):
            metrics.append(get_metric(name, **settings | {"model": scorer}))
    return metrics


def compute_scores(
    ratings: Ratings, scorers: Mapping[str, Scorer], metrics: list[Metric], threads: int
) -> ComputedScores:
    """Compute the features of `scorers`, `metrics` and the length, and add `ratings.scores`."""
    sentences, texts = ratings.sentences, ratings.sentences["text"].tolist()
    columns: dict[str, Any] = {}
    signatures: dict[str, str] = {}
    directions: dict[str, int] = {}
    for prefix, scorer in scorers.items():
        features = scorer.features(texts, threads=threads)
        columns |= {prefix + name: values for name, values in features.items()}
        signatures[prefix[:-1] or "model"] = scorer.signature
        for feature in map(FEATURE_TABLE.__getitem__, features):
            if not feature.is_count:
                directions[prefix + feature.name] = -1 if feature.is_perplexity else 1

    def add_metric_column(name: str, metric: Metric, references: pd.Series) -> None:
        name = make_unique(name, {*columns, *signatures, "length", "study"})
        indices = np.flatnonzero(references.map(bool))
        columns[name] = np.full(len(texts), np.nan)
        columns[name][indices] = metric.sentences(
            [texts[i] for i in indices], references.iloc[indices], threads
        )
        signatures[name] = metric.get_signature(references.iloc[indices])
        directions[name] = 1 if metric.higher_is_better else -1

    for metric in metrics if "references" in sentences else ():
        add_metric_column(metric.name, metric, sentences["references"])
    if "context" in sentences:
        lsa_scorers = [
            scorer
            for scorer in scorers.values()
            if _LSA_SECTION in get_pipeline(scorer).model.file.arrays
        ]
        add_metric_column("readability", LSA(*lsa_scorers[:1]), sentences["context"])
    columns["length"] = np.array([len(text.split()) for text in texts])
    for name, values in ratings.scores.items():
        label = f"{name} (given)" if name in columns else name
        columns[make_unique(label, columns)] = values.to_numpy()
    return ComputedScores(pd.DataFrame(columns, dtype=float), signatures, directions)
