"""The built-in weights and constants, and the weights and features that other settings imply."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from popcore.formats.nbest.base import SCORE
from popcore.scoring.features import ALPHA, BETA

if TYPE_CHECKING:
    from popcore.rerank.features import RerankFeatureSet

BUILTIN_WEIGHTS = {
    SCORE: 1,
    "rank": -5,
    "gibberish": -20,
    "repetition": -4,
    "order": 0.28,
    "unigram": -0.18,
    "unknown": -1,
    "missing_characters": -0.7,
    "extra_characters": -0.15,
    "word_count_gap": -0.3,
    "contrast": 2,
}
"""In nats of the decoder's log probability. `rank` applies only to lists without scores."""
WEIGHTS_WITHOUT_MODEL = {"consensus": 1, "contrast": 1}
"""Minimum Bayes risk decoding, which ignores the decoder's scores and order."""

PRIOR_TERMS = (SCORE, "rank", "gibberish", "repetition")
"""The softmax of their weighted sum defines a list's expected length."""
LENGTH_TERMS = ("missing_characters", "extra_characters", "word_count_gap")
"""Differences from the expected length. They depend on the weights, so they are not features."""
UNSTANDARDIZED_FEATURES = (
    "order",
    "unigram",
    "unknown",
    "length_gap",
    "sentence_gap",
    "unfinished",
)
"""The weights of these and of the terms above apply to raw values, and others to z-scores."""

MEAN_SCORE_RANGE = (1.5, 2.5)
"""A best score of smaller magnitude counts as a mean per token, and one of larger as a total."""
MEAN_SCORE_SCALE = 6
"""The multiplier of a difference of means, per word. About 1.3 would convert it to a total."""
MAX_SCORE_GAP = 1e6
"""A candidate further below its list's best score is a placeholder, such as an unused beam."""
GIBBERISH_UNKNOWN_RANGE = (0.5, 0.8)
"""`gibberish` rises from 0 to 1 over this range of unknown keys per word."""
GIBBERISH_LENGTH_RANGE = (4, 8)
"""It is scaled from 0 to 1 over this range of character counts, which exempts interjections."""
KERNEL_CONSTANTS = {
    "max_score_gap": MAX_SCORE_GAP,
    "mean_score_scale": MEAN_SCORE_SCALE,
    "mean_score_range": MEAN_SCORE_RANGE,
    "gibberish_unknown_range": GIBBERISH_UNKNOWN_RANGE,
    "gibberish_length_range": GIBBERISH_LENGTH_RANGE,
}
"""The constants above, under the names by which `RankingKernel` takes them."""

TUNING_FEATURES = ("order", "unigram", "pairing", "fluency", "unknown", "length", "contrast")
"""The features that `tune` fits by default, where they are available."""

_IMPLIED_CONSENSUS_WEIGHT = 2
_IMPLIED_POPULARITY_WEIGHT = 0.2


def get_builtin_weights(
    feature_set: "RerankFeatureSet", overrides: Mapping[str, float]
) -> dict[str, float]:
    """Return the non-zero built-in weights of the available features, after `overrides`.

    A consensus metric, `alpha` or `beta` other than the default implies a weight for its feature,
    without which it would not affect the ranking.
    """
    scorer = feature_set.scorer
    weights = dict(BUILTIN_WEIGHTS if scorer else WEIGHTS_WITHOUT_MODEL)
    if feature_set.has_custom_consensus:
        weights.setdefault("consensus", _IMPLIED_CONSENSUS_WEIGHT)
    if scorer and (scorer.alpha, scorer.beta) != (ALPHA, BETA):
        weights["popularity"] = _IMPLIED_POPULARITY_WEIGHT
    available = (SCORE, *LENGTH_TERMS, *feature_set.available)
    return {
        name: weight
        for name, weight in {**weights, **overrides}.items()
        if weight and name in available
    }


def get_tuning_features(feature_set: "RerankFeatureSet", *, has_scores: bool) -> list[str]:
    """Return the features that `tune` fits by default."""
    names = [name for name in TUNING_FEATURES if name in feature_set.available]
    if not has_scores:
        return [*names, "rank", "consensus"]
    return [*names, "consensus"] if feature_set.has_custom_consensus else names
