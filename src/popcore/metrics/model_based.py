"""The base class of the metrics that analyse text with a model."""

import warnings
from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from popcore.errors import PopcoreWarning
from popcore.languages.registry import FALLBACK_LANGUAGE, detect_language, matches_language
from popcore.metrics.base import Metric
from popcore.scoring.scorer import Scorer, to_scorer
from popcore.storage.container import StrPath, get_starter_names

_DEFAULT_MODELS = sorted(get_starter_names(), reverse=True)
"""Starter models, each named by its language code, in the order that a signature lists them."""


@dataclass(frozen=True, repr=False)
class ModelMetric(Metric):
    """A metric that needs a model.

    Args:
        model: A starter model's name, a path or a `Scorer`. If `None`, each call uses the starter
            model for the language of its references.
    """

    model: StrPath | Scorer | None = None

    def __post_init__(self) -> None:
        if self.model is not None:
            # Raise for an unsuitable model at construction instead of at first use.
            self._create_kernel(None)
            _ = self._tokenizer

    @abstractmethod
    def _get_model_digest(self) -> str:
        """Return an identifier of the part of the model that affects scores."""

    @cached_property
    def _scorer(self) -> Scorer:
        return to_scorer(self.model or FALLBACK_LANGUAGE)

    @cached_property
    def _metrics_by_language(self) -> dict[str, Self]:
        return {code: replace(self, model=code) for code in _DEFAULT_MODELS}

    def _get_resolved_metrics(self) -> list[Self]:
        return list(self._metrics_by_language.values()) if self.model is None else [self]

    def _get_settings(self) -> dict[str, object]:
        digests = [metric._get_model_digest() for metric in self._get_resolved_metrics()]
        return {"model": "/".join(digests)}

    def _resolve_for_texts(self, texts: tuple[str, ...]) -> Self:
        if self.model is None:
            metrics = self._metrics_by_language
            return metrics.get(detect_language(texts), metrics[FALLBACK_LANGUAGE])
        if len(texts) > 1 and any(texts) and not matches_language(texts, self._scorer.language):
            warnings.warn(
                f"most references are not in the language of the model ({self._scorer.language}), "
                f"so {self.name} scores are unreliable",
                PopcoreWarning,
                stacklevel=1,
            )
        return self
