"""The names of the reranking features, and the models that define them."""

from collections.abc import Iterable
from typing import TypeAlias

from popcore.metrics import ChrF, Metric, get_metric
from popcore.scoring import features as scoring
from popcore.scoring.contrast import Contrast
from popcore.scoring.scorer import Scorer
from popcore.storage.container import StrPath

ContrastModels: TypeAlias = Contrast | tuple[StrPath | Scorer, StrPath | Scorer]
"""A `Contrast`, or the two models from which to create one."""

LIST_FEATURES = (
    "length",
    "length_gap",
    "sentence_gap",
    "repetition",
    "unfinished",
    "consensus",
    "rank",
)
FEATURES = (*scoring.FEATURES, *LIST_FEATURES, "gibberish", "contrast")
"""The name of every feature that can have a reranking weight."""
DEFAULT_CONSENSUS_METRIC = ChrF(beta=1)
"""With beta=1, precision and recall have equal weight, so the metric has no length bias."""


class RerankFeatureSet:
    """The scorer, consensus metric and contrast that define the reranking features.

    Attributes:
        available: The names of the features that these can compute.
    """

    def __init__(
        self, scorer: Scorer | None, consensus: str | Metric, contrast: ContrastModels | None
    ) -> None:
        self.scorer = scorer
        self.consensus_metric = get_metric(consensus, model=scorer)
        self.has_custom_consensus = consensus is not DEFAULT_CONSENSUS_METRIC
        self.contrast = _create_contrast(contrast)
        self.available = (
            *(scorer.available if scorer else ()),
            *LIST_FEATURES,
            *(["gibberish"] if scorer else []),
            *(["contrast"] if self.contrast else []),
        )

    @property
    def reported_names(self) -> list[str]:
        """The features reported by default. Linear models have `order` for `perplexity`."""
        return [name for name in self.available if name != "perplexity"]

    @property
    def model_signature(self) -> str:
        """The value of `Weights.model`."""
        return self.scorer.signature.without_version if self.scorer else "no model"

    @property
    def consensus_signature(self) -> str:
        """The value of `Weights.consensus`."""
        return self.consensus_metric.signature.without_version

    @property
    def contrast_signature(self) -> str | None:
        """The value of `Weights.contrast`."""
        return self.contrast.signature if self.contrast else None

    def validate_feature_names(self, names: Iterable[str]) -> None:
        """Raise ValueError unless every element of `names` is in `available`."""
        if isinstance(names, str):
            raise TypeError(f"features must be a list of names, not one str: {names!r}")
        if unknown_names := {*names} - {*self.available}:
            raise ValueError(
                f"there is no feature {min(unknown_names)!r}; "
                f"choose from {', '.join(self.available)}"
            )


def _create_contrast(contrast: ContrastModels | None) -> Contrast | None:
    if contrast is None or isinstance(contrast, Contrast):
        return contrast
    if not isinstance(contrast, tuple | list) or len(contrast) != 2:
        raise TypeError(f"contrast must be a Contrast or a pair of models, got {contrast!r:.40}")
    return Contrast(*contrast)
