"""Minimum error rate training (Och 2003) on a metric's sufficient statistics."""

from concurrent.futures import CancelledError
from dataclasses import dataclass, field, replace
from functools import cached_property
from threading import Event

import numpy as np
from numpy.typing import NDArray

from popcore.metrics.base import Floats, Metric
from popcore.rerank._line_search import find_best_step
from popcore.rerank._segments import SegmentedArray

_MAX_ITERATIONS = 6
_MIN_IMPROVEMENT = 1e-12
_RESTART_NOISE_SCALE = 0.5
_MIN_WIN_RATIO = 0.9


@dataclass(frozen=True)
class MertProblem:
    """The training data: one row of `features` and one row of `statistics` per candidate.

    List i has the rows from `offsets[i]` up to `offsets[i + 1]`. Once `cancel_event` is set, the
    next line search raises `CancelledError`.
    """

    metric: Metric
    features: Floats
    statistics: Floats
    offsets: NDArray[np.int64]
    cancel_event: Event = field(default_factory=Event)

    @cached_property
    def segments(self) -> SegmentedArray:
        return SegmentedArray(self.offsets)

    @property
    def list_count(self) -> int:
        return len(self.offsets) - 1

    def select_lists(self, list_indices: NDArray[np.intp]) -> "MertProblem":
        """Return the problem restricted to `list_indices`, which may contain duplicates."""
        offsets = np.append(0, np.cumsum(self.segments.sizes[list_indices]))
        row_shifts = SegmentedArray(offsets).broadcast(self.offsets[list_indices] - offsets[:-1])
        rows = np.arange(offsets[-1]) + row_shifts
        return replace(
            self, features=self.features[rows], statistics=self.statistics[rows], offsets=offsets
        )

    def compute_totals(self, weights: Floats) -> Floats:
        """Return `features @ weights`."""
        # einsum avoids BLAS, which can round identical rows differently and so break ties.
        totals: Floats = np.einsum("ij,j->i", self.features, weights)
        return totals

    def sum_best_statistics(self, totals: Floats) -> Floats:
        """Sum the statistics of the candidate with the highest total in each list."""
        statistics: Floats = self.statistics[self.segments.argmax(totals)].sum(axis=0)
        return statistics

    def compute_corpus_score(self, totals: Floats) -> float:
        """Return the corpus score of the candidates with the highest total in each list."""
        return float(self.metric.from_statistics(self.sum_best_statistics(totals)))

    def evaluate_objective(self, weights: Floats) -> float:
        """Return the corpus score under `weights`, negated if lower scores are better."""
        score = self.compute_corpus_score(self.compute_totals(weights))
        return score if self.metric.higher_is_better else -score

    def run_coordinate_ascent(self, weights: Floats, rng: np.random.Generator) -> Floats:
        """Run line searches along every axis and as many random directions, until convergence."""
        kernel, dimension = self.metric.create_kernel(), len(weights)
        objective = self.evaluate_objective(weights)
        for _ in range(_MAX_ITERATIONS):
            previous_objective = objective
            directions = np.vstack([np.eye(dimension), rng.normal(size=(dimension, dimension))])
            for direction in rng.permutation(directions):
                if self.cancel_event.is_set():
                    raise CancelledError
                intercepts, slopes = self.compute_totals(weights), self.compute_totals(direction)
                step, new_objective = find_best_step(
                    kernel, self.statistics, self.offsets, intercepts, slopes
                )
                new_weights = weights + step * direction
                if new_objective > objective + _MIN_IMPROVEMENT and new_weights.any():
                    weights, objective = normalize_vector(new_weights), new_objective
            if objective == previous_objective:
                break
        return weights

    def fit_weights(
        self, initial_weights: Floats, restarts: int, rng: np.random.Generator
    ) -> Floats:
        """Average the optima of `restarts` bootstrap samples, since a single optimum overfits.

        A final ascent on all lists replaces the average only if it improves the lists consistently.
        """
        optima = []
        for _ in range(restarts):
            sample = self.select_lists(rng.integers(self.list_count, size=self.list_count))
            noise = rng.normal(scale=_RESTART_NOISE_SCALE, size=len(initial_weights))
            start_weights = normalize_vector(initial_weights + noise)
            optima.append(sample.run_coordinate_ascent(start_weights, rng))
        mean_weights = normalize_vector(np.mean(optima, axis=0))
        baseline = max(mean_weights, initial_weights, key=self.evaluate_objective)
        refined = self.run_coordinate_ascent(baseline, rng)
        return refined if self._is_consistently_better(refined, baseline) else baseline

    def _is_consistently_better(self, weights: Floats, baseline: Floats) -> bool:
        """Return whether `weights` wins on `_MIN_WIN_RATIO` of the lists whose scores differ."""
        scores = self._compute_sentence_scores(weights)
        baseline_scores = self._compute_sentence_scores(baseline)
        is_better = (
            scores > baseline_scores if self.metric.higher_is_better else scores < baseline_scores
        )
        difference_count = np.count_nonzero(scores != baseline_scores)
        return bool(np.count_nonzero(is_better) >= _MIN_WIN_RATIO * difference_count)

    def _compute_sentence_scores(self, weights: Floats) -> Floats:
        best_indices = self.segments.argmax(self.compute_totals(weights))
        return self.metric.from_statistics(self.statistics[best_indices], sentence=True)


def normalize_vector(vector: Floats) -> Floats:
    """Scale `vector` to unit L2 norm. A zero vector is unchanged."""
    return vector / (np.linalg.norm(vector) or 1)
