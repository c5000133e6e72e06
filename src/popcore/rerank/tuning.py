"""Tuning of reranking weights against references."""

import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from popcore.errors import InputError, PopcoreWarning
from popcore.formats.detokenise import unescape_moses
from popcore.formats.nbest import NBestReader
from popcore.formats.nbest.base import SCORE
from popcore.formats.nbest.symbols import join_reference_pieces
from popcore.metrics import Metric, get_metric
from popcore.metrics.base import Floats
from popcore.metrics.reference_sets import group_references
from popcore.rerank._segments import SegmentedArray
from popcore.rerank.features import DEFAULT_CONSENSUS_METRIC, ContrastModels, RerankFeatureSet
from popcore.rerank.inputs import Scores, build_nbest_batch
from popcore.rerank.mert import MertProblem, normalize_vector
from popcore.rerank.tuning_data import TuningData, collect_tuning_data
from popcore.rerank.weights import Weights
from popcore.scoring.scorer import Scorer
from popcore.storage.container import StrPath
from popcore.utils.parallel import resolve_thread_count
from popcore.utils.resampling import DEFAULT_SEED

DEFAULT_RESTARTS = 12
DEFAULT_FOLDS = 4

_MIN_FEATURE_RMS = 1e-9  # At or below this, a feature is constant in every list and gets weight 0.
_CASE_SAMPLE_SIZE = 100

References: TypeAlias = Iterable[str | Iterable[str]]
"""For each list, a reference or several references."""
ReferenceSource: TypeAlias = (
    References | Mapping[Any, str | Iterable[str]] | Callable[[list[str]], References]
)


@dataclass(frozen=True)
class Tuning:
    """The result of `tune`: the weights, and the corpus score of four ways to select candidates.

    Attributes:
        weights: The tuned weights, for `Reranker`.
        one_best: The score of the decoder's top candidates.
        tuned: The score of the candidates that `weights` select.
        held_out: The cross-validated score, which estimates the score on new lists. None if
            `folds` is below 2 or above the number of lists.
        oracle: The score of each list's best candidate by the sentence-level metric.
    """

    weights: Weights
    one_best: float
    tuned: float
    held_out: float | None
    oracle: float


def tune(
    lists: StrPath | Iterable[Iterable[str]],
    refs: ReferenceSource,
    model: StrPath | Scorer,
    metric: str | Metric = "bleu",
    *,
    scores: Iterable[Scores] | None = None,
    features: Sequence[str] | None = None,
    consensus: str | Metric = DEFAULT_CONSENSUS_METRIC,
    contrast: ContrastModels | None = None,
    restarts: int = DEFAULT_RESTARTS,
    folds: int = DEFAULT_FOLDS,
    seed: int = DEFAULT_SEED,
    threads: int | None = None,
    **options: Any,
) -> Tuning:
    """Fit reranking weights by minimum error rate training.

    Args:
        lists: The path of a file of n-best lists, or the candidates of each list.
        refs: For each list, a reference or several references; or a mapping from list id to
            those; or a function that returns them, given the ids of all lists.
        model: A starter model's name, the path of a model, or a `Scorer`.
        metric: The metric to optimise, or its name.
        scores: For `lists` in memory, the decoder's scores, as for `Reranker.rank_many`.
        features: The popcore features to fit in addition to the decoder's. Default: those
            available of `order`, `unigram`, `pairing`, `fluency`, `unknown`, `length` and
            `contrast`, plus `rank` and `consensus` if the decoder has no scores or features,
            and `consensus` if its metric is given.
        consensus: The metric of the feature `consensus`, or its name.
        contrast: A `Contrast` or a pair of models, which adds the feature `contrast`.
        restarts: The number of bootstrap samples whose optima are averaged.
        folds: The number of cross-validation folds for `Tuning.held_out`; 1 disables it.
        seed: The random seed.
        threads: The number of threads, or None for all cores. It does not affect the result.
        **options: For a file, the options of `Reranker.rank_file`.

    Returns:
        The weights and the corpus scores.

    Raises:
        InputError: The lists are malformed, `refs` has a different length or lacks an id, or
            there are no lists or no features.
        ModelError: `model` cannot be opened.
        ValueError: A feature or metric is unknown, or `restarts`, `seed` or `threads` is too low.
        TypeError: `options` are passed with `lists` in memory, or `scores` with a path.

    >>> texts = ["she has write a book", "she has written a book"]
    >>> tuning = tune([texts], [texts[1]], "en", "wer", scores=[[-4.0, -4.1]])
    >>> tuning.one_best > tuning.tuned == tuning.oracle
    True
    """
    scorer = model if isinstance(model, Scorer) else Scorer(model)
    feature_set = RerankFeatureSet(scorer, consensus, contrast)
    feature_set.validate_feature_names(features or ())
    worker_count = resolve_thread_count(threads)
    metric = get_metric(metric, model=scorer)
    if restarts < 1:
        raise ValueError(f"restarts must be at least 1, got {restarts}")
    if seed < 0:
        raise ValueError(f"seed must be at least 0, got {seed}")

    reader = None
    if isinstance(lists, str | os.PathLike):
        if scores is not None:
            raise TypeError("scores applies only to lists in memory: a file has its own scores")
        reader = NBestReader(**options)
        data = reader.read_with_sort_fallback(
            Path(lists),
            lambda batches: collect_tuning_data(batches, feature_set, features, worker_count),
        )
    elif options:
        raise TypeError(f"option {min(options)!r} applies only when lists is a path")
    else:
        batch = build_nbest_batch(lists, scores)
        data = collect_tuning_data(iter([batch] if batch.ids else []), feature_set, features, 1)
    reference_sets = group_references(_resolve_references(refs, data.list_ids))
    references, reference_offsets = list(reference_sets.texts), reference_sets.offsets.tolist()
    if reader:  # Apply the reader's normalisation of the candidates to the references too.
        references = references if reader.keep_pieces else join_reference_pieces(references)
        references = unescape_moses(references) if data.is_unescaped else references
    _validate_tuning_data(data, len(reference_offsets) - 1)
    if metric.signature.settings.get("case") == "mixed":
        _warn_about_case_mismatch(data.texts, references)

    reference_lists = [references[start:end] for start, end in pairwise(reference_offsets)]
    statistics = metric.statistics(data.texts, reference_lists, worker_count, sizes=data.list_sizes)
    vector, corpus_scores = _run_mert(data, metric, statistics, restarts, folds, seed, worker_count)
    report = {
        "metric": metric.get_signature(reference_lists),
        "lists": len(data.list_sizes),
        "seed": seed,
    }
    weights = _create_weights(vector, data, feature_set, report | corpus_scores)
    return Tuning(weights, **corpus_scores)


def _resolve_references(
    refs: ReferenceSource,
    list_ids: list[str],
) -> References:
    """Return the references in the order of `list_ids`."""
    if not isinstance(refs, Mapping):
        return refs(list_ids) if callable(refs) else refs
    references_by_id = {str(list_id): value for list_id, value in refs.items()}
    try:
        return [references_by_id[list_id] for list_id in list_ids]
    except KeyError as error:
        raise InputError(f"refs has no reference for the list id {error}") from None


def _validate_tuning_data(data: TuningData, reference_count: int) -> None:
    if len(data.list_sizes) != reference_count:
        raise InputError(
            f"there are {len(data.list_sizes)} lists, but refs has {reference_count} items"
        )
    if not data.list_sizes:
        raise InputError("there are no lists to tune on")
    if not (data.decoder_features or data.popcore_features):
        raise InputError("there are no features to tune: features is empty and lists has no scores")


def _warn_about_case_mismatch(texts: list[str], references: list[str]) -> None:
    are_texts_uppercase = "".join(texts[:_CASE_SAMPLE_SIZE]).isupper()
    if are_texts_uppercase != "".join(references[:_CASE_SAMPLE_SIZE]).isupper():
        name = "candidates" if are_texts_uppercase else "references"
        message = f"only the {name} are in upper case, and the metric is case-sensitive"
        warnings.warn(f"{message}: see --lowercase", PopcoreWarning, stacklevel=3)


def _run_mert(
    data: TuningData,
    metric: Metric,
    statistics: Floats,
    restarts: int,
    folds: int,
    seed: int,
    threads: int,
) -> tuple[Floats, dict[str, Any]]:
    """Return the weights, decoder features first, and the corpus scores of `Tuning` by name."""
    segments = SegmentedArray(np.cumsum([0, *data.list_sizes]))
    columns = [*data.decoder_features.values(), *data.popcore_features.values()]
    # Only differences within a list affect its ranking. The search scales them to unit RMS.
    differences = np.nan_to_num(np.column_stack(columns), neginf=0)
    differences -= np.repeat(differences[segments.starts], segments.sizes, axis=0)
    rms = np.sqrt((differences**2).mean(axis=0))
    scales = np.divide(1, rms, np.zeros_like(rms), where=rms > _MIN_FEATURE_RMS)
    problem = MertProblem(metric, differences * scales, statistics, segments.offsets)
    has_score = SCORE in data.decoder_features  # If so, it is column 0.
    initial_weights = normalize_vector(_get_decoder_weights(data) * rms)

    vector, held_out = _fit_and_cross_validate(
        problem, initial_weights, restarts, folds, seed, threads
    )
    vector = _normalize_weights(vector * scales, has_score=has_score)
    sentence_scores = metric.from_statistics(statistics, sentence=True)
    oracle_totals = sentence_scores if metric.higher_is_better else -sentence_scores
    return vector, {
        "one_best": problem.compute_corpus_score(problem.compute_totals(initial_weights)),
        "tuned": problem.compute_corpus_score(np.einsum("ij,j->i", differences, vector)),
        "held_out": held_out,
        "oracle": problem.compute_corpus_score(oracle_totals),
    }


def _get_decoder_weights(data: TuningData) -> Floats:
    """Return the weights that reproduce the decoder's ranking.

    That is by its score, else by the sum of its features, else by input order, which is also the
    ranking under zero weights.
    """
    if SCORE in data.decoder_features:
        decoder_weights = [name == SCORE for name in data.decoder_features]
    else:
        decoder_weights = [True] * len(data.decoder_features)
    rank_weight = 0 if data.decoder_features else -1
    feature_weights = [rank_weight * (name == "rank") for name in data.popcore_features]
    return np.array([*decoder_weights, *feature_weights], np.float64)


def _fit_and_cross_validate(
    problem: MertProblem,
    initial_weights: Floats,
    restarts: int,
    folds: int,
    seed: int,
    threads: int,
) -> tuple[Floats, float | None]:
    """Return the weights fitted on all lists, and the score of `folds`-fold cross-validation."""
    list_indices = np.arange(problem.list_count)
    test_folds = np.array_split(list_indices, folds) if 2 <= folds <= problem.list_count else []

    def fit_fold(fold_index: int) -> Floats:
        """Fit on all lists outside the fold. The index after the last fold excludes none."""
        training_set = problem
        if fold_index < len(test_folds):
            training_set = problem.select_lists(np.delete(list_indices, test_folds[fold_index]))
        # The fit on all lists uses stream 0, so the returned weights do not depend on `folds`.
        rng = np.random.default_rng([seed, len(test_folds) - fold_index])
        return training_set.fit_weights(initial_weights, restarts, rng)

    with ThreadPoolExecutor(threads) as pool:
        try:
            *fold_weights, final_weights = pool.map(fit_fold, range(len(test_folds) + 1))
        except BaseException:  # Such as KeyboardInterrupt. The pool waits for running fits.
            problem.cancel_event.set()
            raise
    if not test_folds:
        return final_weights, None
    test_sets = map(problem.select_lists, test_folds)
    fold_statistics = [
        test_set.sum_best_statistics(test_set.compute_totals(weights))
        for test_set, weights in zip(test_sets, fold_weights, strict=True)
    ]
    return final_weights, float(problem.metric.from_statistics(np.sum(fold_statistics, axis=0)))


def _normalize_weights(vector: Floats, *, has_score: bool) -> Floats:
    """Scale the decoder score's weight, or else the largest, to ±1; keep 8 significant digits."""
    divisor = abs(vector[0]) if has_score and vector[0] else (np.abs(vector).max() or 1)
    return np.array([float(f"{weight:.8g}") for weight in vector / divisor])


def _create_weights(
    vector: Floats, data: TuningData, feature_set: RerankFeatureSet, report: dict[str, Any]
) -> Weights:
    decoder_count = len(data.decoder_features)
    return Weights(
        model=feature_set.model_signature,
        decoder=dict(zip(data.decoder_features, vector[:decoder_count].tolist(), strict=True)),
        features=dict(zip(data.popcore_features, vector[decoder_count:].tolist(), strict=True)),
        sparse=[name for name, values in data.decoder_features.items() if np.isnan(values).any()],
        consensus=feature_set.consensus_signature if "consensus" in data.popcore_features else None,
        contrast=feature_set.contrast_signature,
        tuned=report,
    )
