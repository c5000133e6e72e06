"""Correlation coefficients, their bootstrap intervals, and tests between dependent correlations."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import stats

from popcore.study._ranks import LANES, compute_rank_correlations
from popcore.utils.parallel import map_in_threads
from popcore.utils.resampling import compute_percentile_interval, sample_bootstrap_weights

FloatArray = NDArray[np.float64]

COEFFICIENTS = ("pearson", "spearman", "kendall", "partial")
_SCIPY_TESTS = {"pearson": stats.pearsonr, "spearman": stats.spearmanr, "kendall": stats.kendalltau}


def has_variance(values: Any) -> bool:
    """Return whether `values` has at least three numbers, which differ beyond rounding error."""
    values = np.asarray(values, np.float64)
    values = values[~np.isnan(values)]
    return len(values) >= 3 and bool(np.ptp(values) > 1e-9 * np.abs(values).max())


def drop_missing_rows(*columns: Any) -> list[FloatArray]:
    """Return `columns` without the rows in which any of them is NaN."""
    table = np.array(columns, np.float64)
    return list(table[:, ~np.isnan(table).any(axis=0)])


def compute_pearson(n: Any, x: Any, y: Any, xx: Any, yy: Any, xy: Any) -> Any:
    """Return Pearson's r from the sample size `n` and the sums of x, y, x², y² and xy.

    The result is NaN where `n` is less than 3 or either variable is constant.
    """
    with np.errstate(all="ignore"):
        x_variation, y_variation = xx - x * x / n, yy - y * y / n
        r = np.clip((xy - x * y / n) / np.sqrt(x_variation * y_variation), -1, 1)
        is_defined = (n >= 3) & (x_variation > 1e-10 * xx) & (y_variation > 1e-10 * yy)
        return np.where(is_defined, r, np.nan)


def compute_p_value(t: Any, degrees_of_freedom: Any) -> Any:
    """Return the two-sided p-value of Student's `t`."""
    return 2 * stats.t.sf(np.abs(t), degrees_of_freedom)


def _compute_correlation_p_value(r: Any, degrees_of_freedom: Any) -> Any:
    with np.errstate(all="ignore"):
        t = r * np.sqrt(degrees_of_freedom / (1 - np.square(r)))
        return compute_p_value(t, degrees_of_freedom)


class _Moments:
    """Per-sentence terms whose weighted sums give Pearson's r, for scores with one `valid` mask.

    x is a score, y the rating and z the sentence length.
    """

    def __init__(
        self, scores: FloatArray, rating: FloatArray, length: FloatArray, valid: Any
    ) -> None:
        def subtract_mean(values: FloatArray) -> Any:
            return np.where(valid, values - values[..., valid].mean(-1, keepdims=True), 0)

        x, y = subtract_mean(scores), subtract_mean(rating)
        z = subtract_mean(length) * has_variance(length[valid])
        self.terms = np.vstack([valid, y, z, y * y, z * z, y * z, x, x * x, x * y, x * z]).T

    def compute_correlations(self, weights: FloatArray) -> FloatArray:
        """Return r and partial r (controlling for length), with shape (2, resamples, scores)."""
        sums = weights @ self.terms
        n, y, z, yy, zz, yz = sums.T[:6, :, None]
        x, xx, xy, xz = np.split(sums[:, 6:], 4, axis=1)
        r_xy = compute_pearson(n, x, y, xx, yy, xy)
        r_xz = np.nan_to_num(compute_pearson(n, x, z, xx, zz, xz))
        r_yz = np.nan_to_num(compute_pearson(n, y, z, yy, zz, yz))
        residual_variance = (1 - r_xz**2) * (1 - r_yz**2)
        is_defined = (residual_variance > 1e-9) & (n > 3)
        partial = (r_xy - r_xz * r_yz) / np.sqrt(np.where(is_defined, residual_variance, np.nan))
        return np.array([r_xy, partial])


def _compute_dense_ranks(score: FloatArray, rating: FloatArray) -> list[NDArray[np.int32]]:
    """Return `item_indices`, `x` and `y` for `compute_rank_correlations`.

    `y` is the variable with fewer distinct values, which keeps the kernel's Fenwick tree small.
    """
    indices = np.flatnonzero(~np.isnan(score + rating))
    ranks = (np.unique(column[indices], return_inverse=True)[1] for column in (score, rating))
    y, x = sorted(ranks, key=np.max)
    order = np.lexsort((y, x))
    return [column[order].astype(np.int32) for column in (indices, x, y)]


def _iter_bootstrap_correlations(
    scores: FloatArray,
    rating: FloatArray,
    length: FloatArray,
    resamples: int,
    seed: int,
    threads: int,
) -> Iterator[FloatArray]:
    """Yield arrays of shape (COEFFICIENTS, resamples, scores), first for the original sample."""
    valid = ~np.isnan(scores + rating)
    indices_by_mask: dict[bytes, list[int]] = {}
    for i, mask in enumerate(valid):
        indices_by_mask.setdefault(mask.tobytes(), []).append(i)
    groups = [
        (indices, _Moments(scores[indices], rating, length, valid[indices[0]]))
        for indices in indices_by_mask.values()
    ]
    dense_ranks = [_compute_dense_ranks(score, rating) for score in scores]

    def compute_batch(weights: FloatArray) -> FloatArray:
        results = np.empty((len(COEFFICIENTS), len(weights), len(scores)))
        for score_indices, moments in groups:
            results[::3, :, score_indices] = moments.compute_correlations(weights)
        lanes = np.zeros((len(rating), LANES), np.uint8)
        lanes[:, : len(weights)] = weights.astype(np.uint8).T
        for i, arguments in enumerate(dense_ranks):
            results[1:3, :, i] = compute_rank_correlations(lanes, *arguments)[:, : len(weights)]
        return results

    yield compute_batch(np.ones((1, len(rating))))
    weight_batches = sample_bootstrap_weights(len(rating), resamples, seed, LANES)
    yield from map_in_threads(compute_batch, weight_batches, threads)


def correlate_scores(
    scores: pd.DataFrame,
    rating: FloatArray,
    length: FloatArray,
    resamples: int,
    seed: int,
    threads: int,
) -> pd.DataFrame:
    """Return a row per score: n, and each of COEFFICIENTS with its 95% interval and p-value."""
    matrix = np.ascontiguousarray(scores.to_numpy(np.float64).T)
    observed, *batches = _iter_bootstrap_correlations(
        matrix, rating, length, resamples, seed, threads
    )
    resampled = np.concatenate(batches, axis=1)
    rows = []
    for i, score_name in enumerate(scores):
        x, y = drop_missing_rows(matrix[i], rating)
        row = {"score": score_name, "n": len(x)}
        for k, name in enumerate(COEFFICIENTS):
            r, samples = observed[k, 0, i], resampled[k, :, i]
            if name in _SCIPY_TESTS:
                r, p = _SCIPY_TESTS[name](x, y)
            else:
                p = _compute_correlation_p_value(r, len(x) - 3)
            samples = samples[~np.isnan(samples)]  # A resample of few sentences may be constant.
            low, high = (
                compute_percentile_interval(samples)
                if len(samples) and not np.isnan(r)
                else (np.nan, np.nan)
            )
            row |= {name: r, f"{name}_low": low, f"{name}_high": high, f"{name}_p": p}
        rows.append(row)
    return pd.DataFrame(rows)


def run_williams_test(r_a: float, r_b: float, r_ab: float, n: int) -> tuple[float, float]:
    """Return t and p for the difference `r_a - r_b`, by equation 7 of Steiger (1980).

    `r_a` and `r_b` are the correlations of two scores with one rating over `n` sentences, and
    `r_ab` is the correlation between the scores.
    """
    determinant = max(1 - r_a**2 - r_b**2 - r_ab**2 + 2 * r_a * r_b * r_ab, 0)
    if n <= 3 or not r_ab**2 < 1 - 1e-12:
        return (0, 1) if n > 3 and r_ab > 0 else (np.nan, np.nan)
    denominator = 2 * determinant * (n - 1) / (n - 3) + (r_a + r_b) ** 2 / 4 * (1 - r_ab) ** 3
    with np.errstate(all="ignore"):
        t = (r_a - r_b) * np.sqrt(np.divide((n - 1) * (1 + r_ab), denominator))
    return t, compute_p_value(t, n - 3)


def compare_scores(scores: pd.DataFrame, rating: FloatArray) -> pd.DataFrame:
    """Run Williams' test for each pair of `scores`, over the sentences that have both."""
    rows = []
    for a, b in combinations(scores, 2):
        columns = drop_missing_rows(rating, scores[a], scores[b])
        if all(map(has_variance, columns)):
            r_a, r_b, r_ab = np.asarray(np.corrcoef(columns))[np.triu_indices(3, 1)]
            n = len(columns[0])
            rows.append((a, b, n, r_a, r_b, *run_williams_test(r_a, r_b, r_ab, n)))
    return pd.DataFrame(rows, columns=["a", "b", "n", "r_a", "r_b", "t", "p"])


def compute_spearman_matrix(measures: pd.DataFrame) -> pd.DataFrame:
    """Return Spearman's rho and its p-value, with a row per pair of columns of `measures`."""
    ranks = measures.rank()
    complete_columns = ranks.columns[ranks.notna().all()]
    rows = []
    for a, b in combinations(measures, 2):
        x, y = drop_missing_rows(ranks[a], ranks[b])
        if a not in complete_columns or b not in complete_columns:
            x, y = stats.rankdata(x), stats.rankdata(y)  # Dropped rows leave gaps in the ranks.
        rho = float(compute_pearson(len(x), x.sum(), y.sum(), x @ x, y @ y, x @ y))
        rows.append((a, b, len(x), rho, _compute_correlation_p_value(rho, len(x) - 2)))
    return pd.DataFrame(rows, columns=["a", "b", "n", "rho", "p"])
