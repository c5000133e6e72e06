"""The analysis of a scorer's input, by an analyser that is compatible with the model's counts."""

import unicodedata
import warnings
from functools import cached_property
from typing import Any

from popcore.analysers import COMPILED, load_analyser, load_feature_encoder, resolve_analyser_spec
from popcore.analysers.feature_encoder import FeatureEncoder
from popcore.analysers.parse import AnalysedBatch, Analyser
from popcore.core.analysis.analyser import check_text
from popcore.errors import ModelError, PopcoreWarning
from popcore.languages.characters import expand_compatibility_forms, normalize_for_scoring
from popcore.scoring.model import Model
from popcore.storage.container import StrPath
from popcore.storage.schema import SourceAnalyser


class InputAnalyser:
    """Analyses texts for one model. Warns once about each analyser that did not count the model.

    Attributes:
        source: The analyser that counted the model.
        analyser: The analyser of raw text. `None` if the model was counted from CoNLL-U in a
            language that has none.
        spec: The `analyser=` argument that gives the same analyser in any working directory.
    """

    def __init__(self, model: Model, model_name: StrPath, spec: StrPath | None) -> None:
        self._model_name, self._file = model_name, model.file
        self.source = model.corpus.source_analyser
        self._validated_names = {self.source.name}
        self.analyser: Analyser | None = None
        if spec or self.source.teacher or model.file.metadata.analyser:
            self.analyser = load_analyser(spec or self.source.teacher or COMPILED, model.file)
        self.spec = resolve_analyser_spec(spec, self.analyser) if spec else None
        if spec and self.analyser:
            self._validate(self.analyser.identity)

    @property
    def is_validated(self) -> bool:
        """Whether `analyser` needs no further compatibility check."""
        return self.analyser is not None and self.analyser.identity.name in self._validated_names

    @cached_property
    def _feature_encoder(self) -> FeatureEncoder | None:
        return load_feature_encoder(self._file)

    def _validate(self, analyser: SourceAnalyser) -> None:
        if analyser.key_scheme != self.source.key_scheme:
            raise ModelError(
                f"the keys of {self._model_name} follow the rules {self.source.key_scheme}, "
                f"but those of {analyser.name} follow {analyser.key_scheme}"
            )
        if analyser.name not in self._validated_names:
            self._validated_names.add(analyser.name)
            warnings.warn(
                f"{self._model_name} was counted by the analyser {self.source.name}, not "
                f"{analyser.name}: where the two disagree, words and pairs score as unseen",
                PopcoreWarning,
                stacklevel=5,
            )

    def _get_raw_text_analyser(self) -> Analyser:
        if self.analyser is None:
            raise ModelError(
                f"{self._model_name} was counted from CoNLL-U and has no analyser for raw text: "
                "score CoNLL-U, or give --analyser spacy:NAME or a file"
            )
        self._validate(self.analyser.identity)
        return self.analyser

    def _convert_to_trees(self, items: tuple[Any, ...], first_index: int) -> list[Any] | None:
        """Return `items` as trees if they are annotated, else `None`."""
        if not items or isinstance(items[0], str):
            return None
        from popcore.analysers import annotated

        if not annotated.is_annotated(items[0]):
            return None
        for index, item in enumerate(items, first_index):
            if not annotated.is_annotated(item):
                raise TypeError(f"item {index} must be analysed like the others, not {item!r:.40}")
            self._validate(annotated.infer_source_analyser(item, self.source))
        return list(map(annotated.convert_to_tree, items))

    def _analyse_trees(self, trees: list[Any]) -> AnalysedBatch:
        from popcore.analysers.annotated import convert_trees

        return convert_trees(trees, self.source.language, self._feature_encoder)

    def analyse(self, items: tuple[Any, ...], first_index: int = 0) -> AnalysedBatch:
        """Analyse raw or annotated texts. `first_index` is the caller's index of `items[0]`."""
        if (trees := self._convert_to_trees(items, first_index)) is None:
            return self._get_raw_text_analyser().analyse(items, first_index)
        return self._analyse_trees(trees)

    def analyse_with_spans(self, item: Any) -> tuple[str, AnalysedBatch, list[tuple[int, int]]]:
        """Return an item's NFC text, its analysis, and each word's start and end in that text."""
        if trees := self._convert_to_trees((item,), 0):
            analysed = self._analyse_trees(trees)
            return trees[0].text, analysed, analysed.get_spans()
        check_text(item)
        analyser = self._get_raw_text_analyser()
        analysed = analyser.analyse((item,))
        text = unicodedata.normalize("NFC", item)
        spans = analyser.get_spans(normalize_for_scoring(text), analysed)
        if len(expand_compatibility_forms(text)) != len(text):  # A ligature is several letters.
            origins = [i for i, c in enumerate(text) for _ in expand_compatibility_forms(c)]
            spans = [(origins[start], origins[end - 1] + 1) for start, end in spans]
        return text, analysed, spans
