"""Rank the scores by the strength of their correlation with a rating."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from popcore.study.correlation import FloatArray, compare_scores

_MIN_COVERAGE = 0.5  # The fraction of rated sentences under which a score is ranked last.
_COPIED_COLUMNS = ["score", "n", "pearson", "pearson_low", "pearson_high", "spearman", "partial"]


def rank_scores(
    correlations: pd.DataFrame,
    scores: pd.DataFrame,
    rating: FloatArray,
    directions: Mapping[str, int],
) -> pd.DataFrame:
    """Return one rating's rows of the `ranking` table, in descending order of |r|.

    The order ignores the sign, because a rating (complexity, an error count) or a precomputed score
    may be lower-is-better without the study knowing it.

    Args:
        correlations: The result of `correlate_scores` for `scores` and `rating`.
        scores: A column per score.
        rating: The mean rating of each sentence.
        directions: 1 for a higher-is-better score and -1 for a lower-is-better one, by name.
    """
    table = correlations[_COPIED_COLUMNS].assign(
        direction=[directions.get(name, 0) for name in correlations["score"]],
        is_sparse=correlations["n"] < _MIN_COVERAGE * np.count_nonzero(~np.isnan(rating)),
    )
    # Rounding keeps scores whose |r| differ only by floating-point error in their input order.
    order = np.lexsort((-table["pearson"].abs().round(12), table["is_sparse"]))
    table = table.iloc[order].reset_index(drop=True)
    table.insert(1, "rank", table.index + 1)
    best, *others = table["score"]
    # Williams' test compares signed correlations, so each score is negated if its r is negative.
    aligned = scores[table["score"]] * np.where(table["pearson"] < 0, -1, 1)
    p_values = (compare_scores(aligned[[best, name]], rating)["p"].max() for name in others)
    return table.assign(p_against_best=np.array([np.nan, *p_values], np.float64))
