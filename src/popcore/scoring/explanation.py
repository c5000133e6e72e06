"""A text's score, word by word."""

from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

import numpy as np

from popcore.core.scoring.explainer import Explainer, Word
from popcore.core.scoring.feature_set import Aggregation
from popcore.scoring.features import compile_features, get_feature
from popcore.scoring.pipeline import ScoringPipeline
from popcore.scoring.rendering import format_html, format_text
from popcore.storage.schema import CountSections
from popcore.storage.tables import select_prefix

__all__ = ["Explanation", "TextExplainer", "Word"]


@dataclass(frozen=True)
class Explanation:
    """The result of `Scorer.explain`. It prints as a table, and a notebook shows coloured words.

    Attributes:
        text: The text in NFC.
        words: Its words, stop words included.
        features: The value of every feature, by name.
    """

    text: str
    words: list[Word]
    features: dict[str, float]

    @property
    def score(self) -> float:
        """`popularity`: the sum of the words' shares, if any word has a key."""
        return self.features["popularity"]

    @property
    def weakest(self) -> Word | None:
        """The word with the lowest `fluency_share`; `None` if no word has one."""
        words = (word for word in self.words if word.fluency_share is not None)
        return min(words, key=attrgetter("fluency_share"), default=None)

    def __str__(self) -> str:
        return format_text(self.words, self.features, self.weakest)

    def _repr_html_(self) -> str:
        return format_html(self.text, self.words, self.features, self.weakest)

    def _repr_pretty_(self, printer: Any, _is_cycle: bool) -> None:
        printer.text(str(self))


class TextExplainer:
    """Explains texts under one pipeline.

    Raises:
        ModelError: The model lacks the counts that `popularity` needs.
    """

    def __init__(self, pipeline: ScoringPipeline) -> None:
        pipeline.get_feature_set(("popularity",))
        features = pipeline.get_feature_set(pipeline.available)
        arrays = select_prefix(CountSections.PREFIX, pipeline.model.file.arrays)
        word_features = None
        if "fluency" in pipeline.available:
            sums = (
                replace(get_feature(name), aggregation=Aggregation.SUM)
                for name in ("order", "fluency")
            )
            word_features = compile_features(sums, pipeline.weights)
        self._explainer = Explainer(
            model=pipeline.model.kernel,
            count_classes=arrays[CountSections.COUNT_CLASSES],
            pair_counts=arrays[CountSections.PAIR_COUNTS],
            features=features,
            feature_names=pipeline.available,
            word_features=word_features,
            alpha=pipeline.weights.alpha,
            beta=pipeline.weights.beta,
            explanation_type=Explanation,
            report_counts=pipeline.oov_monitor.update_counts,
        )
        self._input = pipeline.input
        analyser = pipeline.compiled_analyser
        self._kernel = analyser.kernel if analyser and pipeline.input.is_validated else None

    def explain(self, item: Any) -> Explanation:
        """Explain a raw or analysed text."""
        explanation: Explanation | None = None
        if self._kernel is not None and isinstance(item, str):
            explanation = self._explainer.explain_text(self._kernel, item)
        if explanation is None:
            text, analysed, spans = self._input.analyse_with_spans(item)
            keys = analysed.get_key_strings(np.arange(len(spans)))
            explanation = self._explainer.explain_analysis(text, analysed, spans, keys)
        return explanation
