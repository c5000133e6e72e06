"""The table of features. Everything else derives a feature's behaviour from its row here."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from enum import Flag, auto
from typing import NamedTuple

from popcore.core.scoring.feature_set import Aggregation, FeatureSet, Statistic
from popcore.storage.schema import SourceAnalyser

ALPHA = 0.35
"""The default weight of `cmc_df` in `popularity`."""
BETA = 0.65
"""The default weight of `dlm` in `popularity`."""


class Requirement(Flag):
    """A type of count that a feature needs the model to have."""

    NONE = 0
    DOCUMENT_FREQUENCIES = auto()
    DEPENDENCY_PAIRS = auto()
    SENTENCES = auto()


class FeatureWeights(NamedTuple):
    """The settings of a scorer and its model that coefficients depend on."""

    alpha: float
    beta: float
    fluency: Mapping[str, float] | None


Coefficients = Mapping[Statistic, float]


@dataclass(frozen=True)
class Feature:
    """A linear combination of the statistics that the kernels compute."""

    name: str
    requirements: Requirement
    aggregation: Aggregation
    get_coefficients: Callable[[FeatureWeights], Coefficients]
    is_count: bool = False

    @property
    def is_perplexity(self) -> bool:
        """Whether it is exp(-mean): lower is better, and it is not a sum of per-word deltas."""
        return self.aggregation == Aggregation.PERPLEXITY


def _select(*statistics: Statistic) -> Callable[[FeatureWeights], Coefficients]:
    return lambda _: dict.fromkeys(statistics, 1)


def _get_popularity_coefficients(weights: FeatureWeights) -> Coefficients:
    return {Statistic.CMC_DF: weights.alpha, Statistic.DLM: weights.beta}


def _get_fluency_coefficients(weights: FeatureWeights) -> Coefficients:
    terms = weights.fluency or {}
    return {Statistic[term.upper()]: weight for term, weight in terms.items()}


_NONE, _FREQUENCIES = Requirement.NONE, Requirement.DOCUMENT_FREQUENCIES
_PAIRS, _SENTENCES = Requirement.DEPENDENCY_PAIRS, Requirement.SENTENCES
_SUM, _PER_KEYED_WORD = Aggregation.SUM, Aggregation.MEAN_PER_KEYED_WORD

_SPELLING = Statistic.SPELLING_LOG_PROB
_get_order_coefficients = _select(Statistic.NGRAM_LOG_PROB, _SPELLING)

_POPULARITY_ROWS = (
    Feature("popularity", _FREQUENCIES | _PAIRS, _PER_KEYED_WORD, _get_popularity_coefficients),
    Feature("cmc", _NONE, _PER_KEYED_WORD, _select(Statistic.CMC)),
    Feature("cmc_df", _FREQUENCIES, _PER_KEYED_WORD, _select(Statistic.CMC_DF)),
    Feature("dlm", _FREQUENCIES | _PAIRS, Aggregation.MEAN_PER_ARC, _select(Statistic.DLM)),
    Feature("words", _NONE, _SUM, _select(Statistic.KEYED_COUNT), is_count=True),
    Feature("unknown", _NONE, _SUM, _select(Statistic.UNKNOWN_COUNT), is_count=True),
)
_FLUENCY_ROWS = (
    Feature("order", _SENTENCES, _SUM, _get_order_coefficients),
    Feature("fluency", _SENTENCES | _PAIRS, Aggregation.MEAN_PER_TOKEN, _get_fluency_coefficients),
    Feature("unigram", _SENTENCES, _SUM, _select(Statistic.UNIGRAM_LOG_PROB, _SPELLING)),
    Feature("pairing", _PAIRS, _SUM, _select(Statistic.PAIRING)),
    Feature("perplexity", _SENTENCES, Aggregation.PERPLEXITY, _get_order_coefficients),
)
FEATURE_TABLE = {feature.name: feature for feature in (*_POPULARITY_ROWS, *_FLUENCY_ROWS)}

POPULARITY_FEATURES = tuple(feature.name for feature in _POPULARITY_ROWS)
"""The features of Kim et al., which come first in `FEATURES`."""
FEATURES = tuple(FEATURE_TABLE)
"""The names of all features."""
COUNT_FEATURES = tuple(name for name in FEATURES if FEATURE_TABLE[name].is_count)
MEAN_FEATURES = tuple(name for name in FEATURES if FEATURE_TABLE[name].aggregation != _SUM)


def get_feature(name: str) -> Feature:
    """Return the row of `name`, or raise `ValueError`."""
    if name not in FEATURES:
        raise ValueError(f"there is no feature {name!r}; choose from {', '.join(FEATURES)}")
    return FEATURE_TABLE[name]


def describe_missing_counts(feature: Feature, source: SourceAnalyser) -> str:
    """Name the counts that `feature` needs and `source` lacks; empty if it lacks none."""
    is_present = {
        _FREQUENCIES: source.has_frequencies,
        _SENTENCES: source.has_sequences,
        _PAIRS: source.has_arcs,
    }
    return " or ".join(
        str(requirement.name).lower().replace("_", " ")
        for requirement, present in is_present.items()
        if requirement in feature.requirements and not present
    )


def compile_features(features: Iterable[Feature], weights: FeatureWeights) -> FeatureSet:
    """Convert `features` to the flags and numbers that the kernels take."""
    features = list(features)
    return FeatureSet(
        [(feature.aggregation, feature.get_coefficients(weights)) for feature in features],
        needs_arcs=any(_PAIRS in feature.requirements for feature in features),
        needs_ngrams=any(_SENTENCES in feature.requirements for feature in features),
    )
