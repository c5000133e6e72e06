"""Confidence intervals and paired tests for corpus scores, by resampling segment statistics."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from popcore.errors import InputError
from popcore.metrics.base import Floats, Metric, ReferencesLike
from popcore.utils.resampling import (
    DEFAULT_SEED,
    check_resamples,
    compute_percentile_interval,
    sample_bootstrap_weights,
    sample_swap_masks,
)


@dataclass(frozen=True)
class Comparison:
    """One system's result in `compare`. Both tests are two-sided.

    Attributes:
        score: The corpus score.
        low: The lower bound of its 95% percentile bootstrap interval.
        high: The upper bound.
        p: The p-value of the paired bootstrap test against the baseline; `None` for the baseline.
        p_randomisation: The same for the approximate randomisation test.
    """

    score: float
    low: float
    high: float
    p: float | None
    p_randomisation: float | None


def _compute_p_values(null_differences: Floats, observed: Floats, scores: Floats) -> Floats:
    """Return each system's p-value. Differences within 1e-12 of the largest score count as ties."""
    is_as_extreme = np.abs(null_differences) >= np.abs(observed) - 1e-12 * np.abs(scores).max()
    p_values: Floats = (is_as_extreme.sum(axis=0) + 1) / (len(null_differences) + 1)
    return p_values


def compare(
    systems: Mapping[str, Iterable[str]],
    refs: ReferencesLike,
    metric: Metric,
    *,
    resamples: int = 1000,
    seed: int = DEFAULT_SEED,
    threads: int | None = 1,
) -> dict[str, Comparison]:
    """Score several systems, and test each against the first.

    Args:
        systems: Each system's hypotheses, by name. The first system is the baseline.
        refs: For each segment, a string or a list of strings; or the result of `metric.prepare`.
        metric: The metric to score with.
        resamples: The number of bootstrap samples, and of randomisation trials.
        seed: The seed of the random number generator.
        threads: The number of threads, or `None` for all cores.

    Returns:
        Each system's `Comparison`, by name.

    Raises:
        InputError: `systems` or `refs` is empty, or a system differs in length from `refs`.
        ValueError: `resamples` is out of range.

    >>> from popcore.metrics import WER
    >>> results = compare({"old": ["a x"] * 20, "new": ["a b"] * 20}, ["a b"] * 20, WER())
    >>> results["old"].score, results["new"].score, results["new"].p < 0.01
    (0.5, 0.0, True)
    """
    check_resamples(resamples)
    references = metric.prepare(refs)
    if not systems:
        raise InputError("systems is empty: there is nothing to compare")
    if not len(references):
        raise InputError("refs is empty: there is nothing to compare")
    # Indexed by segment, system and statistic.
    rows = np.stack([metric.statistics(h, references, threads) for h in systems.values()], axis=1)
    segment_count, sample_shape = len(rows), (-1, *rows.shape[1:])
    totals = rows.sum(axis=0)
    scores = metric.from_statistics(totals)
    observed = scores - scores[0]

    flat_rows = rows.reshape(segment_count, -1)
    samples = np.concatenate(
        [
            metric.from_statistics((weights @ flat_rows).reshape(sample_shape))
            for weights in sample_bootstrap_weights(segment_count, resamples, seed)
        ]
    )
    differences = samples - samples[:, :1]
    bootstrap_p = _compute_p_values(differences - differences.mean(axis=0), observed, scores)

    row_differences = (rows - rows[:, :1]).reshape(segment_count, -1)
    null_differences = []
    for swap_masks in sample_swap_masks(segment_count, resamples, seed):
        swapped = (swap_masks @ row_differences).reshape(sample_shape)
        system_scores = metric.from_statistics(totals - swapped)
        null_differences.append(system_scores - metric.from_statistics(totals[0] + swapped))
    randomisation_p = _compute_p_values(np.concatenate(null_differences), observed, scores)

    results = np.column_stack(
        [scores, *compute_percentile_interval(samples), bootstrap_p, randomisation_p]
    ).tolist()
    results[0][3:] = None, None  # The baseline is not tested against itself.
    return {name: Comparison(*result) for name, result in zip(systems, results, strict=True)}
