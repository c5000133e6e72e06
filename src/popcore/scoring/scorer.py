"""The public scorer."""

import math
import pickle
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache, partial
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from popcore.core.incremental.engine import State
from popcore.core.scoring.feature_set import FeatureSet
from popcore.errors import ModelError
from popcore.languages.characters import normalize_for_scoring
from popcore.scoring._small_batches import compute_features, compute_scores
from popcore.scoring.batch import (
    SLICE_SIZE,
    Batch,
    BatchSlice,
    concatenate_batches,
    split_into_slices,
    to_tuple,
)
from popcore.scoring.explanation import Explanation, TextExplainer
from popcore.scoring.features import ALPHA, BETA, COUNT_FEATURES
from popcore.scoring.incremental import IncrementalScorer
from popcore.scoring.model import Model
from popcore.scoring.pipeline import ScoringPipeline
from popcore.storage import container
from popcore.storage.container import StrPath
from popcore.utils.parallel import map_in_threads, resolve_thread_count
from popcore.utils.signature import Signature

if TYPE_CHECKING:
    from spacy.tokens import Doc, Span

    from popcore.formats.conllu import Tree
    from popcore.utils.cluster import Scheduler

Text: TypeAlias = "str | Tree | Doc | Span"
Texts: TypeAlias = "Iterable[Text] | Batch"

_MAX_WEIGHT = 1e100
_CLUSTER_SLICE_SIZE = 4 * SLICE_SIZE
_LOCAL_SAMPLE_SIZE = 100
_COUNT_NAMES = frozenset(COUNT_FEATURES)


class Scorer:
    """Scores texts against one model. It is immutable, so threads can share it.

    A text is a `str`, or is already analysed: a spaCy `Doc` or `Span`, or a tree from
    `read_conllu`. A scorer pickles as its path and settings.

    Args:
        model: The name of a starter model, "ko" or "en", or the path of a model file.
        alpha: The weight of `cmc_df` in `popularity`.
        beta: The weight of `dlm` in `popularity`.
        analyser: "compiled", "kiwi", "spacy:NAME" or a file. The default is the analyser that
            counted the model.
        verify: Whether to verify checksums. Without them a corrupt file may give wrong scores,
            but cannot cause a crash.

    Raises:
        ModelError: The model or the analyser cannot be opened, or they are incompatible.
        ValueError: `alpha` or `beta` is not finite.
    """

    def __init__(
        self,
        model: StrPath,
        *,
        alpha: float = ALPHA,
        beta: float = BETA,
        analyser: StrPath | None = None,
        verify: container.Verification = True,
    ) -> None:
        for name, weight in ("alpha", alpha), ("beta", beta):
            if not (math.isfinite(weight) and abs(weight) < _MAX_WEIGHT):
                raise ValueError(f"{name} must be finite and below {_MAX_WEIGHT}, got {weight}")
        file = container.read(container.resolve_model_path(model), verify=verify)
        self._pipeline = pipeline = ScoringPipeline(
            Model(file), model, analyser, float(alpha), float(beta)
        )
        self._incremental = IncrementalScorer(
            pipeline.model, pipeline.compiled_analyser, self.signature, pipeline.weights
        )
        if type(self).advance is Scorer.advance:  # A Python frame would add a fifth to its time.
            vars(self)["advance"] = self._incremental.engine.advance
        self._raw_text_scorer = pipeline.raw_text_scorer
        self._single_feature_sets: dict[str, FeatureSet] = {}
        self._arguments = {
            "model": container.make_absolute(model),
            "alpha": alpha,
            "beta": beta,
            "analyser": pipeline.input.spec,
            "verify": verify,
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore_scorer, (self._arguments, str(self.signature))

    def __repr__(self) -> str:
        return f"<popcore.Scorer {self.signature}>"

    @property
    def alpha(self) -> float:
        """The weight of `cmc_df` in `popularity`."""
        return self._pipeline.weights.alpha

    @property
    def beta(self) -> float:
        """The weight of `dlm` in `popularity`."""
        return self._pipeline.weights.beta

    @property
    def language(self) -> str:
        """The model's language code."""
        return self._pipeline.input.source.language

    @property
    def available(self) -> tuple[str, ...]:
        """The features that the model's counts allow. A frequency list allows only some."""
        return self._pipeline.available

    @property
    def total(self) -> int:
        """N: the occurrences of all keys in the corpus, before pruning."""
        return self._pipeline.model.total

    @property
    def signature(self) -> Signature:
        """A `str` that names all that a score depends on, to report beside it."""
        analyser = self._pipeline.input.analyser
        return Signature(
            model=self._pipeline.model.file.digest,
            analyser=(analyser.identity if analyser else self._pipeline.input.source).name,
            alpha=self.alpha,
            beta=self.beta,
        )

    def score(self, text: Text, feature: str = "popularity") -> float:
        """Score one text.

        Args:
            text: A raw or analysed text.
            feature: The feature to compute.

        Returns:
            The value of `feature`.

        Raises:
            TypeError: `text` is not a text.
            ValueError: `feature` is not in `FEATURES`.
            ModelError: The model lacks the counts that `feature` needs.
            LimitError: `text` is too long.

        >>> load("en").score("the old house", feature="words")
        2.0
        """
        feature_set = self._single_feature_sets.get(feature) or self._compile_feature(feature)
        if self._raw_text_scorer is not None and isinstance(text, str):
            return self._raw_text_scorer.score_text(text, feature_set)
        return float(self._pipeline.score_slice(feature_set, BatchSlice((text,)))[0, 0])

    def score_batch(
        self,
        texts: Texts,
        threads: int | None = 1,
        *,
        feature: str = "popularity",
        scheduler: "Scheduler | None" = None,
    ) -> NDArray[np.float64]:
        """Score many texts, without holding the GIL. This is the fastest way to score.

        Args:
            texts: An iterable of texts, or a `Batch` from `encode`.
            threads: The number of threads; `None` for all cores.
            feature: The feature to compute.
            scheduler: The address or client of a Dask cluster to score on.

        Returns:
            The value of `feature` for each text; NaN for a null of a pandas or Arrow column.

        Raises:
            TypeError: `texts` is a single text, or an item is not a text.
            ValueError: `feature` is not in `FEATURES`.
            ModelError: The model lacks the counts that `feature` needs.
            LimitError: A text is too long.

        >>> load("ko").score_batch(["밥을 먹었다", "밥을 읽었다"]).argmax().item()
        0
        """
        if (kernel := self._raw_text_scorer) is not None and threads == 1 and scheduler is None:
            feature_set = self._single_feature_sets.get(feature) or self._compile_feature(feature)
            small_batch_scores = compute_scores(kernel, texts, feature_set)
            if small_batch_scores is not None:
                return small_batch_scores
        scores: NDArray[np.float64] = self._compute(texts, (feature,), threads, scheduler)[0]
        return scores

    def features(
        self,
        texts: Texts,
        names: Iterable[str] | None = None,
        threads: int | None = 1,
        *,
        scheduler: "Scheduler | None" = None,
    ) -> dict[str, NDArray[Any]]:
        """Compute several features in one pass. Stages that none of them needs are skipped.

        Args:
            texts: An iterable of texts, or a `Batch` from `encode`.
            names: The features to compute. The default is `available`.
            threads: The number of threads; `None` for all cores.
            scheduler: The address or client of a Dask cluster to score on.

        Returns:
            An array for each name: float64, or int64 for a count if no text is null (NaN).

        Raises:
            TypeError: `texts` or `names` is a single `str`, or an item is not a text.
            ValueError: A name is not in `FEATURES`.
            ModelError: The model lacks the counts that a feature needs.

        >>> load("en").features(["the old house"], ["words", "unknown"])
        {'words': array([2]), 'unknown': array([0])}
        """
        if isinstance(names, str):
            raise TypeError(f"names must be a list of features, not one str: {names!r}")
        names = self._pipeline.available if names is None else tuple(dict.fromkeys(names))
        if (kernel := self._raw_text_scorer) is not None and threads == 1 and scheduler is None:
            feature_set = self._pipeline.get_feature_set(names)
            if arrays := compute_features(kernel, texts, feature_set, names, _COUNT_NAMES):
                return arrays
        values = self._compute(texts, names, threads, scheduler)
        return {
            name: row.astype(np.int64) if name in _COUNT_NAMES and not np.isnan(row).any() else row
            for name, row in zip(names, values, strict=True)
        }

    def encode(self, texts: Iterable[Text], threads: int | None = 1) -> Batch:
        """Analyse texts once, to score them many times.

        Args:
            texts: An iterable of texts.
            threads: The number of threads; `None` for all cores.

        Returns:
            A `Batch`, which any scorer of the same model accepts as `texts`.

        Raises:
            TypeError: `texts` is a single text, or an item is not a text.
        """
        thread_count = resolve_thread_count(threads)
        slices = split_into_slices(texts, thread_count)
        batches = map_in_threads(self._pipeline.encode_slice, slices, thread_count)
        return concatenate_batches(list(batches))

    def explain(self, text: Text) -> Explanation:
        """Score one text, word by word.

        Args:
            text: A raw or analysed text.

        Returns:
            Each word's key, counts, head and shares of the scores, and the value of every feature.

        Raises:
            TypeError: `text` is not a text.
            ModelError: The model lacks the counts that `popularity` needs.

        >>> [word.key for word in load("en").explain("The cats slept.").words]
        [None, 'cat', 'sleep']
        """
        return self._explainer.explain(text)

    def counts(self, key: str) -> tuple[int, int]:
        """Look up one key.

        Args:
            key: A content morpheme or lemma, in any letter case.

        Returns:
            Its count and its document frequency; zeros if it is unknown.

        Raises:
            TypeError: `key` is not a `str`.
        """
        model = self._pipeline.model
        [[count, df]] = model.get_counts([model.get_key_id(_normalize_key(key))]).tolist()
        return count, df

    def keys(self, prefix: str = "") -> Iterator[str]:
        """List the model's keys.

        Args:
            prefix: Only keys that start with it are listed.

        Returns:
            An iterator over the keys, in no particular order.

        Raises:
            TypeError: `prefix` is not a `str`.
        """
        return self._pipeline.model.iter_keys(_normalize_key(prefix))

    def start(self, feature: str = "popularity", additive: bool = False) -> State:
        """Start scoring a text incrementally.

        Args:
            feature: The feature that the deltas add up to.
            additive: Whether a mean becomes a sum centred on the corpus mean, so that deltas do
                not shrink as the text grows.

        Returns:
            The state of an empty text.

        Raises:
            ValueError: `feature` is not in `FEATURES`, or is "perplexity".
            ModelError: The model lacks the counts for `feature`, or a compiled analyser.

        >>> scorer = load("en")
        >>> delta, state = scorer.advance(scorer.start(), "rain")
        >>> abs(delta + scorer.finish(state) - scorer.score("rain")) < 1e-6
        True
        """
        self._pipeline.get_feature_set((feature,))
        return self._incremental.start(feature, additive)

    def advance(self, state: State, word: str) -> tuple[float, State]:
        """Append one word to a text.

        Args:
            state: A state from `start` or `advance`. It is not modified.
            word: The text between two spaces, with its punctuation.

        Returns:
            The change of the score, and the new state.

        Raises:
            TypeError: `state` is not a `State`, or `word` is not a `str`.
            ModelError: `state` belongs to another model.
        """
        return self._incremental.engine.advance(state, word)

    def advance_many(self, state: State, words: Iterable[str]) -> NDArray[np.float64]:
        """Score several continuations of one state, without holding the GIL.

        Args:
            state: A state from `start` or `advance`.
            words: The candidates for the next word.

        Returns:
            The delta that `advance` would give for each word.

        Raises:
            TypeError: `words` is a single `str`, or an item is not a `str`.
            ModelError: `state` belongs to another model.
        """
        return self._incremental.engine.advance_many(state, to_tuple(words, "words"))

    def advance_beam(
        self, states: Iterable[State], words: Iterable[str] | Iterable[Iterable[str]]
    ) -> NDArray[np.float64]:
        """Score several continuations of several states, without holding the GIL.

        Args:
            states: States of one feature.
            words: One list of candidates for all states, or an equally long row for each state.

        Returns:
            A row of deltas for each state.

        Raises:
            ValueError: The rows do not match `states`, or the states differ in feature.
            ModelError: A state belongs to another model.
        """
        return self._incremental.advance_beam(states, words)

    def advance_piece(self, state: State, piece: str | bytes) -> tuple[float, State]:
        """Append one subword to a text.

        Args:
            state: A state from `start`, `advance` or `advance_piece`.
            piece: A subword. A space or ▁ starts a word, and bytes may end inside a character.

        Returns:
            The change of the score, and the new state.

        Raises:
            TypeError: `piece` is neither `str` nor `bytes`.
            ModelError: `state` belongs to another model.
        """
        return self._incremental.advance_piece(state, piece)

    def advance_pieces(self, state: State, pieces: Iterable[str | bytes]) -> NDArray[np.float64]:
        """Score several subword continuations of one state.

        Args:
            state: A state from `start`, `advance` or `advance_piece`.
            pieces: The candidates for the next subword.

        Returns:
            The delta that `advance_piece` would give for each piece.

        Raises:
            TypeError: An item is neither `str` nor `bytes`.
            ModelError: `state` belongs to another model.
        """
        return self._incremental.advance_pieces(state, pieces)

    def finish(self, state: State) -> float:
        """End a text.

        Args:
            state: The state after its last word or subword.

        Returns:
            The closing delta. With it, all deltas add up to the text's batch score.

        Raises:
            ModelError: `state` belongs to another model.
        """
        return self._incremental.engine.finish(state)

    def capsule(
        self, words: Iterable[str], feature: str = "popularity", additive: bool = False
    ) -> object:
        """Analyse a vocabulary once, for incremental scoring from C or Cython.

        Args:
            words: The vocabulary. A word's id is its index.
            feature: As for `start`.
            additive: As for `start`.

        Returns:
            A capsule that points to the `popcore_api` of popcore.h.

        Raises:
            ValueError: `feature` is not in `FEATURES`, or is "perplexity".
            ModelError: The model lacks the counts for `feature`, or a compiled analyser.
        """
        self._pipeline.get_feature_set((feature,))
        return self._incremental.create_capsule(words, feature, additive)

    @cached_property
    def _explainer(self) -> TextExplainer:
        return TextExplainer(self._pipeline)

    def _compile_feature(self, name: str) -> FeatureSet:
        self._single_feature_sets[name] = feature_set = self._pipeline.get_feature_set((name,))
        return feature_set

    def _compute(
        self,
        texts: Texts,
        names: tuple[str, ...],
        threads: int | None,
        scheduler: "Scheduler | None",
    ) -> NDArray[np.float64]:
        """Return an array with a row for each of `names` and a column for each text."""
        thread_count = resolve_thread_count(threads)
        size = SLICE_SIZE if scheduler is None else _CLUSTER_SLICE_SIZE
        slices = split_into_slices(texts, thread_count, size)
        if isinstance(slices, list) and scheduler is None:
            return self._pipeline.score_slice(self._pipeline.get_feature_set(names), slices[0])
        results = score_slices(self, slices, names, thread_count, scheduler)
        return np.concatenate(list(results), axis=1)


def load(
    model: StrPath,
    *,
    alpha: float = ALPHA,
    beta: float = BETA,
    analyser: StrPath | None = None,
    verify: bool = True,
) -> Scorer:
    """Open a model.

    Args:
        model: The name of a starter model, "ko" or "en", or the path of a model file.
        alpha: The weight of `cmc_df` in `popularity`.
        beta: The weight of `dlm` in `popularity`.
        analyser: "compiled", "kiwi", "spacy:NAME" or a file. The default is the analyser that
            counted the model.
        verify: Whether to verify checksums.

    Returns:
        A `Scorer`.

    Raises:
        ModelError: The model or the analyser cannot be opened, or they are incompatible.
        ValueError: `alpha` or `beta` is not finite.

    >>> load("en").language
    'en'
    """
    return Scorer(model, alpha=alpha, beta=beta, analyser=analyser, verify=verify)


def to_scorer(model: StrPath | Scorer) -> Scorer:
    """Return `model` if it is a scorer, and else open it."""
    return model if isinstance(model, Scorer) else Scorer(model)


def get_pipeline(scorer: Scorer) -> ScoringPipeline:
    """Return the internals of `scorer`, for popcore's other packages."""
    return scorer._pipeline


def score_slices(
    scorer: Scorer,
    slices: Iterable[BatchSlice],
    names: tuple[str, ...],
    thread_count: int,
    scheduler: "Scheduler | None",
) -> Iterator[NDArray[np.float64]]:
    """Yield, for each slice, an array with a row for each feature and a column for each text."""
    pipeline = scorer._pipeline
    features = pipeline.get_feature_set(names)
    if scheduler is None:
        return pipeline.score_slices(features, slices, thread_count)
    from popcore.utils.cluster import map_on_cluster

    slices = iter(slices)
    if (first_slice := next(slices, None)) is None:
        return iter(())
    if isinstance(first_slice.texts, tuple):  # A worker's warnings would not reach the caller.
        pipeline.encode_slice(BatchSlice(first_slice.texts[:_LOCAL_SAMPLE_SIZE]))
    task = partial(_score_on_worker, pickle.dumps(scorer), names)
    return map_on_cluster(task, chain([first_slice], slices), scheduler)


def _normalize_key(key: str) -> str:
    if not isinstance(key, str):
        raise TypeError(f"a key must be a str, not {type(key).__name__}")
    # The scanner lower-cases each character alone, and the trie rejects lone surrogates.
    characters = [character.lower()[0] for character in normalize_for_scoring(key)]
    return "".join(characters).encode(errors="replace").decode()


def _restore_scorer(arguments: dict[str, Any], signature: str) -> Scorer:
    scorer = Scorer(**arguments)
    if scorer.signature != signature:
        raise ModelError(
            f"{arguments['model']}, its analyser or popcore has been replaced since this scorer "
            f"was pickled: it was {signature}, and is {scorer.signature}"
        )
    return scorer


_unpickle_cached = lru_cache(maxsize=2)(pickle.loads)


def _score_on_worker(
    pickled_scorer: bytes, names: tuple[str, ...], batch_slice: BatchSlice
) -> NDArray[np.float64]:
    pipeline = get_pipeline(_unpickle_cached(pickled_scorer))
    return pipeline.score_slice(pipeline.get_feature_set(names), batch_slice)
