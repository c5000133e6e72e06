"""Grid search for alpha and beta, as in section 5.3 of Kim et al."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from popcore.scoring.features import ALPHA, BETA
from popcore.study.correlation import FloatArray

MIN_SENTENCES = 15  # Gives three sentences each to the validation and test sets.
_CANDIDATE_COUNT = 10  # Number of grid points that go from training to validation.
_MIN_GAIN = 1e-9  # A smaller difference between two values of r is rounding error.
# Coprime (alpha, beta) pairs, so that each ratio occurs once.
_GRID = np.argwhere(np.gcd.outer(np.arange(101), np.arange(101)) == 1)


def _correlate_weighted_sums(variables: FloatArray, weights: Any) -> FloatArray:
    """Return r between `weights @ variables[:2]` and `variables[2]`, or -inf where undefined."""
    covariance, weights = np.cov(variables), np.asarray(weights, np.float64)
    variance_products = ((weights @ covariance[:2, :2]) * weights).sum(axis=1) * covariance[2, 2]
    with np.errstate(all="ignore"):
        return np.where(
            variance_products > 1e-20,
            weights @ covariance[:2, 2] / np.sqrt(variance_products),
            -np.inf,
        )


def split_indices(count: int, seed: int, split_index: int) -> list[NDArray[np.int64]]:
    """Split `range(count)` at random into training, validation and test indices, as 3:1:1."""
    order = np.random.default_rng([seed, split_index]).permutation(count)
    return np.split(order, [count - 2 * (count // 5), count - count // 5])


def search_weights(variables: FloatArray, split_count: int, seed: int) -> pd.DataFrame:
    """Return the best weights per split. `variables` has the rows `cmc_df`, `dlm` and rating."""
    rows = []
    for split_index in range(split_count):
        parts = [
            variables.take(part, axis=1)
            for part in split_indices(variables.shape[1], seed, split_index)
        ]
        candidates = _GRID[
            np.argsort(-_correlate_weighted_sums(parts[0], _GRID), kind="stable")[:_CANDIDATE_COUNT]
        ]
        best = candidates[_correlate_weighted_sums(parts[1], candidates).argmax()]
        correlations = [_correlate_weighted_sums(part, [best])[0] for part in parts]
        default_r = _correlate_weighted_sums(parts[2], [(ALPHA, BETA)])[0]
        ratio = "{}:{}".format(*best)
        rows.append(
            (split_index, ratio, *best / best.sum(), *correlations, default_r, parts[2].shape[1])
        )
    names = "split ratio alpha beta r_training r_validation r_test r_test_default n_test"
    return pd.DataFrame(rows, columns=names.split()).replace(-np.inf, np.nan)


def summarize_splits(split_results: pd.DataFrame) -> pd.DataFrame:
    """Return the first split's result (the paper uses one split), and quantiles over all splits."""
    row = split_results.iloc[0].drop("split").to_dict()
    # The search maximises signed r, which weakens a negative correlation; abs() rejects that.
    row["beats_default"] = bool(row["r_test"] > abs(row["r_test_default"]) + _MIN_GAIN)
    weights = (row["alpha"], row["beta"]) if row["beats_default"] else (ALPHA, BETA)
    row["recommended_alpha"], row["recommended_beta"] = weights
    for name in ("alpha", "r_test"):
        quantiles = split_results[name].quantile([0.025, 0.5, 0.975])
        row |= dict(zip((f"{name}_low", f"{name}_median", f"{name}_high"), quantiles, strict=True))
    return pd.DataFrame([row])
