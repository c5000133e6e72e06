"""Per-judge statistics for one rating: distribution, inter-judge agreement, score correlations."""

from itertools import starmap
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from popcore.study.correlation import compute_pearson

_AVERAGE_JUDGE = "(average)"
_MAX_SPARSE_DENSITY = 0.1


def _correlate_by_judge(x: Any, y: Any, judges: Any) -> pd.DataFrame:
    """Return n and Pearson's r for each judge, over the rows where neither `x` nor `y` is NaN."""
    valid = ~np.isnan(x + y)
    x, y = ((column - column[valid].mean() if valid.any() else column) for column in (x, y))
    codes, names = pd.factorize(judges)
    sums = [
        np.bincount(codes[valid], term[valid], len(names))
        for term in (np.ones(len(x)), x, y, x * x, y * y, x * y)
    ]
    return pd.DataFrame({"n": sums[0].astype(int), "r": compute_pearson(*sums)}, names)


def _prepend_average_judge(judgments: pd.DataFrame) -> pd.DataFrame:
    """Prepend the mean of each sentence as a pseudo-judge. It replaces a sole judge."""
    means = judgments.groupby("sentence", as_index=False)["value"].mean()
    means = means.assign(judge=_AVERAGE_JUDGE)
    parts = [means, judgments] if judgments["judge"].nunique() > 1 else [means]
    return pd.concat(parts, ignore_index=True)


def describe_judges(judgments: pd.DataFrame) -> pd.DataFrame:
    """Return each judge's summary statistics, and correlation with the other judges' mean."""
    by_judge = _prepend_average_judge(judgments).groupby("judge", sort=False)["value"]
    table = by_judge.agg(n="size", mean="mean", sd="std", min="min", max="max")
    values, by_sentence = judgments["value"], judgments.groupby("sentence")["value"]
    other_judge_counts = (by_sentence.transform("size") - 1).replace(0, np.nan)
    leave_one_out_means = (by_sentence.transform("sum") - values) / other_judge_counts
    correlations = _correlate_by_judge(
        values.to_numpy(), leave_one_out_means.to_numpy(), judgments["judge"]
    )
    correlations["n"] = correlations["n"].astype("Int64")
    return table.join(correlations.add_suffix("_rest")).reset_index(names="judge")


def _compute_cross_products(left: Any, right: Any) -> Any:
    """Return `left.T @ right`. A sparse result has sorted indices, so lookups use binary search."""
    product = left.T @ right
    return product.tocsr().sorted_indices() if sparse.issparse(product) else product


def compute_agreement(judgments: pd.DataFrame) -> pd.DataFrame:
    """Return n and Pearson's r for each pair of judges who rated a common sentence."""
    codes, names = pd.factorize(judgments["judge"])
    values = (judgments["value"] - judgments["value"].mean()).to_numpy()
    # Sentence-by-judge matrices, which are sparse for crowdsourced ratings.
    is_rated, x, xx = (
        sparse.csr_array((values**power, (judgments["sentence"], codes))) for power in range(3)
    )
    if len(values) > _MAX_SPARSE_DENSITY * np.prod(x.shape):
        is_rated, x, xx = is_rated.toarray(), x.toarray(), xx.toarray()
    counts = _compute_cross_products(is_rated, is_rated)
    a, b = counts.nonzero()
    a, b = a[a < b], b[a < b]
    if not len(a):
        return pd.DataFrame(columns=["a", "b", "n", "r"])
    sums, squares, products = starmap(
        _compute_cross_products, [(x, is_rated), (xx, is_rated), (x, x)]
    )
    n = counts[a, b]
    r = compute_pearson(n, sums[a, b], sums[b, a], squares[a, b], squares[b, a], products[a, b])
    return pd.DataFrame({"a": names[a], "b": names[b], "n": n.astype(int), "r": r})


def correlate_judges_with_scores(judgments: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
    """Return n and Pearson's r, with a row per score and judge."""
    rows = _prepend_average_judge(judgments)
    values, judges = rows["value"].to_numpy(), rows["judge"].astype("category")
    tables = {
        name: _correlate_by_judge(column.to_numpy()[rows["sentence"]], values, judges)
        for name, column in scores.items()
    }
    return pd.concat(tables).reset_index(names=["score", "judge"]).astype({"judge": str})
