"""The implementation of a scorer's batch calls: input to analysis, key ids and feature values."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
from msgspec.structs import fields
from numpy.typing import NDArray

from popcore.analysers.compiled import CompiledAnalyser
from popcore.analysers.parse import AnalysedBatch
from popcore.core.analysis.analyser import check_text
from popcore.core.scoring.batch_scorer import BatchScorer
from popcore.core.scoring.feature_set import Aggregation, FeatureSet, Statistic
from popcore.core.scoring.symbols import get_morph_features
from popcore.errors import ModelError
from popcore.scoring.batch import Batch, BatchSlice, TokenArrays, Utf8Texts
from popcore.scoring.features import (
    FEATURE_TABLE,
    FeatureWeights,
    Requirement,
    compile_features,
    describe_missing_counts,
    get_feature,
)
from popcore.scoring.input import InputAnalyser
from popcore.scoring.model import Model
from popcore.scoring.oov_monitor import OovMonitor
from popcore.storage.container import StrPath
from popcore.storage.schema import FluencyWeights
from popcore.utils.parallel import map_in_threads

_MAX_CACHED_FEATURE_SETS = 64


class ScoringPipeline:
    """A model, its input analyser and its weights.

    Attributes:
        compiled_analyser: The input analyser, if it is a compiled one.
        available: The features that the model's counts allow.
    """

    def __init__(
        self,
        model: Model,
        model_name: StrPath,
        analyser_spec: StrPath | None,
        alpha: float,
        beta: float,
    ) -> None:
        self.model = model
        self.input = InputAnalyser(model, model_name, analyser_spec)
        analyser, source = self.input.analyser, self.input.source
        self.weights = FeatureWeights(alpha, beta, model.fluency_weights)
        self.available = tuple(
            name
            for name, feature in FEATURE_TABLE.items()
            if not describe_missing_counts(feature, source)
        )
        self._feature_sets: dict[tuple[str, ...], FeatureSet] = {}
        self.oov_monitor = OovMonitor(str(model_name), source.language)
        self.compiled_analyser = analyser if isinstance(analyser, CompiledAnalyser) else None
        self._batch_scorer = None
        if self.compiled_analyser:
            self._batch_scorer = BatchScorer(
                self.compiled_analyser.kernel, model.kernel, self.oov_monitor.update_counts
            )

    @property
    def raw_text_scorer(self) -> BatchScorer | None:
        """The kernel that scores raw text in one call, if the analyser allows that."""
        return self._batch_scorer if self.input.is_validated else None

    def get_feature_set(self, names: tuple[str, ...]) -> FeatureSet:
        """Compile `names`. Raise if one is no feature, or its counts are absent or damaged."""
        if (feature_set := self._feature_sets.get(names)) is not None:
            return feature_set
        features = list(map(get_feature, names))
        for feature in features:
            if missing := describe_missing_counts(feature, self.input.source):
                raise ModelError(
                    f"this model cannot compute {feature.name}, since its source has no "
                    f"{missing}; it offers {', '.join(self.available)} (--feature, --features)"
                )
            if Requirement.SENTENCES in feature.requirements:
                self.model.verify_ngram_sections()
        feature_set = compile_features(features, self.weights)
        if len(self._feature_sets) < _MAX_CACHED_FEATURE_SETS:
            self._feature_sets[names] = feature_set
        return feature_set

    def _encode_analysis(self, analysed: AnalysedBatch) -> Batch:
        key_hashes, governors, offsets = analysed.get_content_word_graph()
        self.model.file.guard.check()
        key_ids = self.model.keys.find(key_hashes)
        unknown_count = len(key_ids) - int(np.count_nonzero(key_ids))
        self.oov_monitor.update_counts(len(key_ids), unknown_count, analysed.foreign_word_count)
        tokens = TokenArrays(
            get_morph_features(analysed.words),
            analysed.heads,
            analysed.offsets,
            analysed.words["spelling"].copy(),
        )
        return Batch(key_ids, governors, offsets, self.model.file.digest, tokens)

    def encode_slice(self, batch_slice: BatchSlice) -> Batch:
        """Analyse a slice. Raise `TypeError` if it has a null, which a `Batch` cannot hold."""
        texts, first_index, null_mask = batch_slice
        if null_mask is not None:
            check_text(None, first_index + int(null_mask.argmax()))
        if isinstance(texts, Utf8Texts):
            texts = texts.decode_texts()
        if not isinstance(texts, Batch):
            return self._encode_analysis(self.input.analyse(texts, first_index))
        if texts.model != self.model.file.digest:
            raise ModelError("this batch was encoded for another model; encode its texts again")
        return texts

    def score_slice(self, features: FeatureSet, batch_slice: BatchSlice) -> NDArray[np.float64]:
        """Return an array with a row for each feature and a column for each text."""
        texts, first_index, null_mask = batch_slice
        if null_mask is not None:
            values = self.score_slice(features, BatchSlice(texts, first_index))
            values[:, null_mask] = np.nan
            return values
        if isinstance(texts, Utf8Texts) and (scorer := self.raw_text_scorer):
            return scorer.score_utf8(texts.data, texts.starts, texts.ends, features, first_index)
        is_raw_text = isinstance(texts, tuple) and texts and isinstance(texts[0], str)
        if is_raw_text and (scorer := self.raw_text_scorer) and isinstance(texts, tuple):
            return scorer.score_texts(texts, features, first_index)
        return self.model.kernel.score(self.encode_slice(batch_slice), features)

    def score_slices(
        self, features: FeatureSet, slices: Iterable[BatchSlice], thread_count: int
    ) -> Iterator[NDArray[np.float64]]:
        return map_in_threads(partial(self.score_slice, features), slices, thread_count)

    def compute_fluency_terms(self, batch: Batch) -> dict[str, NDArray[np.float64]]:
        """Return each term of `fluency` per token, by name, for fitting the weights."""
        self.model.verify_ngram_sections()
        terms = fields(FluencyWeights)
        features = FeatureSet(
            [(Aggregation.MEAN_PER_TOKEN, {Statistic[term.name.upper()]: 1}) for term in terms],
            needs_arcs=True,
            needs_ngrams=True,
        )
        values = self.model.kernel.score(batch, features)
        return {term.name: row for term, row in zip(terms, values, strict=True)}
