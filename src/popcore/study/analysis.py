"""Run a study: compute every score and collect the statistical tables."""

import os
import warnings
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import pandas as pd

from popcore.errors import InputError, PopcoreWarning
from popcore.metrics import Metric, get_metric
from popcore.scoring.scorer import Scorer, to_scorer
from popcore.storage.container import StrPath
from popcore.study import correlation, judges, ranking, search, systems
from popcore.study.correlation import drop_missing_rows, has_variance
from popcore.study.measures import assign_prefixes, compute_scores, create_default_metrics
from popcore.study.ratings import Ratings
from popcore.study.results import Study
from popcore.utils.parallel import resolve_thread_count
from popcore.utils.resampling import DEFAULT_SEED, check_resamples
from popcore.utils.signature import Signature

DEFAULT_SPLITS = 200


def _validate_mean_ratings(mean_ratings: pd.DataFrame) -> None:
    for name, values in mean_ratings.items():
        if values.count() < 3:
            raise InputError(
                f"rating {name!r} has {values.count()} rated sentences; a study needs three"
            )
        if not has_variance(values):
            raise InputError(
                f"rating {name!r} is the same for every sentence, so correlations are undefined"
            )


class _StudyBuilder:
    """Accumulates the rows of each result table, and notes on the analyses that were skipped."""

    def __init__(self, ratings: Ratings, scores: pd.DataFrame, seed: int) -> None:
        self.ratings, self.scores, self.seed = ratings, scores, seed
        self.table_parts: dict[str, list[pd.DataFrame]] = defaultdict(list)
        self.notes: list[str] = []

    def add_rows(self, table_name: str, rows: pd.DataFrame, **labels: str) -> None:
        """Append `rows` to a table, with a leading constant column for each of `labels`."""
        if len(rows):
            self.table_parts[table_name].append(rows.assign(**labels)[[*labels, *rows]])

    def select_usable_scores(self, rating_name: str, rating: pd.Series) -> pd.DataFrame:
        """Return the score columns whose correlation with `rating` is defined."""
        usable = [
            name
            for name in self.scores
            if all(map(has_variance, drop_missing_rows(self.scores[name], rating)))
        ]
        if not usable:
            raise InputError(f"no score varies over the sentences rated for {rating_name!r}")
        if skipped := [name for name in self.scores if name not in usable]:
            self.notes.append(
                f"constant or nearly empty, so not correlated with {rating_name}: "
                + ", ".join(skipped)
            )
        return self.scores[usable]

    def add_weight_search(
        self, rating_name: str, rating: pd.Series, prefix: str, split_count: int
    ) -> pd.DataFrame:
        """Search for alpha and beta, and add the `weights` and `splits` tables.

        Returns a column of popularity under the first split's weights, which is NaN outside that
        split's test set. The result has no columns if the search was skipped.
        """
        tuned_scores = pd.DataFrame(index=rating.index)
        rated_indices = np.flatnonzero(rating.notna())
        if f"{prefix}popularity" not in self.scores:
            return tuned_scores
        if len(rated_indices) < search.MIN_SENTENCES:
            self.notes.append(
                f"the search for alpha and beta needs {search.MIN_SENTENCES} sentences"
            )
            return tuned_scores
        variables = np.array(
            drop_missing_rows(self.scores[f"{prefix}cmc_df"], self.scores[f"{prefix}dlm"], rating)
        )
        split_results = search.search_weights(variables, split_count, self.seed)
        labels = {"rating": rating_name, "score": f"{prefix}popularity"}
        self.add_rows("weights", search.summarize_splits(split_results), **labels)
        self.add_rows("splits", split_results, **labels)
        test_indices = search.split_indices(len(rated_indices), self.seed, 0)[2]
        values = split_results[["alpha", "beta"]].to_numpy()[0] @ variables[:2, test_indices]
        return tuned_scores.join(
            pd.Series(values, rated_indices[test_indices], name=f"{prefix}optimised (test split)")
        )

    def add_cross_rating_tables(self, mean_ratings: pd.DataFrame) -> None:
        """Add the `spearman`, `systems` and `system_tests` tables, which span all ratings."""
        sentences = self.ratings.sentences
        varying = self.scores[[name for name in self.scores if has_variance(self.scores[name])]]
        measures = pd.concat([varying, mean_ratings.add_prefix("rated ")], axis=1)
        self.add_rows("spearman", correlation.compute_spearman_matrix(measures))
        if "system" not in sentences:
            return
        self.add_rows("systems", systems.compute_system_means(measures, sentences["system"]))
        item_ids = sentences.get("id", sentences.get("references"))
        if item_ids is None:
            self.notes.append(
                "systems are not tested, since no id or reference pairs their sentences"
            )
        else:
            tests = systems.run_paired_tests(measures, sentences["system"], item_ids)
            self.add_rows("system_tests", tests)


def run(
    ratings: Ratings,
    models: StrPath | Scorer | Iterable[StrPath | Scorer] = (),
    metrics: Iterable[str | Metric] | None = None,
    *,
    resamples: int = 1000,
    splits: int = DEFAULT_SPLITS,
    seed: int = DEFAULT_SEED,
    threads: int | None = None,
) -> Study:
    """Correlate model features, reference metrics and precomputed scores with human ratings.

    An analysis that the data do not support is skipped, with a `PopcoreWarning` and an entry in
    `Study.notes`.

    Args:
        ratings: The result of `read_ratings`.
        models: One or several starter model names, paths or scorers. Every available feature of
            each is a score. With several models, score names have the form `MODEL:FEATURE`.
            A repeated model or metric name is numbered, as in `bleu#2`.
        metrics: Metric names or objects, used if `ratings` has references. `None` selects BLEU,
            NIST, SSA, GTM, LSA, chunk SSA and chrF, as far as the first model supports them.
        resamples: Number of bootstrap resamples for the confidence intervals.
        splits: Number of training/validation/test splits in the search for alpha and beta.
        seed: Random seed for the resamples and splits.
        threads: Number of threads, or `None` for all cores.

    Returns:
        The result tables, and the scores of each sentence. Printing it ranks the scores.

    Raises:
        InputError: A rating is constant or covers fewer than three sentences, or no score varies.
        LimitError: There are more than 100 systems.
        ModelError: A model cannot be loaded, or does not support one of `metrics`.
        ValueError: `resamples` or `splits` is not from 1 to 1,000,000.

    >>> from popcore.study import read_ratings
    >>> table = pd.DataFrame({"text": ["a", "a b", "a b c", "a b c d"], "quality": [1, 2, 3, 4]})
    >>> result = run(read_ratings(table, text="text", rating="quality"))
    >>> result["correlations"][["score", "pearson"]]
        score  pearson
    0  length      1.0
    """
    check_resamples(resamples)
    check_resamples(splits, "splits")
    threads, mean_ratings = resolve_thread_count(threads), ratings.compute_means()
    _validate_mean_ratings(mean_ratings)
    model_list = [models] if isinstance(models, str | os.PathLike | Scorer) else models
    scorers = assign_prefixes(map(to_scorer, model_list))
    first_scorer = next(iter(scorers.values()), None)
    if metrics is None:
        metrics = create_default_metrics(first_scorer) if "references" in ratings.sentences else []
    scores, signatures, directions = compute_scores(
        ratings, scorers, [get_metric(metric, model=first_scorer) for metric in metrics], threads
    )
    length = scores["length"].to_numpy()
    builder = _StudyBuilder(ratings, scores, seed)
    for rating_name, judgments in ratings.judgments.groupby("rating", sort=False):
        rating = mean_ratings[rating_name]
        usable_scores = builder.select_usable_scores(rating_name, rating)
        tuned_scores = [
            builder.add_weight_search(rating_name, rating, prefix, splits) for prefix in scorers
        ]
        correlations = correlation.correlate_scores(
            usable_scores, rating.to_numpy(), length, resamples, seed, threads
        )
        tables = {
            "ranking": ranking.rank_scores(
                correlations, usable_scores, rating.to_numpy(), directions
            ),
            "correlations": correlations,
            "williams": correlation.compare_scores(usable_scores, rating.to_numpy()),
            "judges": judges.describe_judges(judgments),
            "agreement": judges.compute_agreement(judgments),
            "by_judge": judges.correlate_judges_with_scores(
                judgments, pd.concat([usable_scores, *tuned_scores], axis=1)
            ),
        }
        for table_name, rows in tables.items():
            builder.add_rows(table_name, rows, rating=rating_name)
    builder.add_cross_rating_tables(mean_ratings)
    notes = list(dict.fromkeys(builder.notes))
    for note in notes:
        warnings.warn(note, PopcoreWarning, stacklevel=2)
    signatures["study"] = Signature(resamples=resamples, splits=splits, seed=seed)
    tables = {
        name: pd.concat(parts, ignore_index=True) for name, parts in builder.table_parts.items()
    }
    return Study(tables, ratings.sentences, mean_ratings, scores, signatures, notes)
