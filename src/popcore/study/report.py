"""Render a study as a self-contained HTML page."""

import json
from collections.abc import Iterable, Mapping
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from popcore.study.correlation import drop_missing_rows
from popcore.study.layout import FormattedTable
from popcore.study.summary import RatingSummary, format_headlines_html
from popcore.utils.resampling import DEFAULT_SEED

_MAX_PLOT_POINTS = 3000
_MAX_TOOLTIP_LENGTH = 1000


def _serialize_values(values: pd.Series) -> list[float | None]:
    """Return `values` with eight significant digits, and `None` for NaN."""
    return [None if pd.isna(x) else float(f"{x:.8g}") for x in values]


def _fit_line(score: pd.Series, rating: pd.Series) -> dict[str, float]:
    """Return the least-squares line of `rating` on `score`, and Pearson's r."""
    x, y = drop_missing_rows(score, rating)
    scale = np.ptp(x)  # The variance of tiny scores, such as raw probabilities, underflows to 0.
    fit = stats.linregress(x / scale, y)
    return {"slope": fit.slope / scale, "intercept": fit.intercept, "r": fit.rvalue}


def create_plot_data(
    sentences: pd.DataFrame, ratings: pd.DataFrame, scores: pd.DataFrame, ranking: pd.DataFrame
) -> dict[str, Any]:
    """Return the data of the script in report.html.

    The points are a sample of at most `_MAX_PLOT_POINTS` sentences. The lines are fitted to all
    sentences, and each rating lists them in the order of `ranking`.
    """
    sample_size = min(len(sentences), _MAX_PLOT_POINTS)
    sample = sentences.sample(sample_size, random_state=DEFAULT_SEED).sort_index().index
    system_indices, system_names = pd.factorize(sentences.get("system", pd.Series()))
    score_names = list(ranking["score"].unique())
    return {
        "sentenceCount": len(sentences),
        "texts": [text[:_MAX_TOOLTIP_LENGTH] for text in sentences["text"][sample]],
        "systemNames": list(system_names),
        "systemIndices": system_indices[sample].tolist() if len(system_names) else None,
        "scores": [
            {"name": name, "values": _serialize_values(scores[name][sample])}
            for name in score_names
        ],
        "ratings": [
            {
                "name": rating_name,
                "values": _serialize_values(ratings[rating_name][sample]),
                "fits": [
                    {"scoreIndex": score_names.index(name)}
                    | _fit_line(scores[name], ratings[rating_name])
                    for name in rows["score"]
                ],
            }
            for rating_name, rows in ranking.groupby("rating", sort=False)
        ],
    }


def render_report(
    summaries: Mapping[str, RatingSummary],
    plot_data: Mapping[str, Any],
    tables: Iterable[FormattedTable],
    notes: Iterable[str],
) -> str:
    """Fill in report.html: the summary and plot of each rating, then `notes` and `tables`."""
    return Template(files(__package__).joinpath("report.html").read_text("utf-8")).substitute(
        headlines=format_headlines_html(summaries.values()),
        summaries="".join(
            f'<h2>Rated {escape(rating_name)}</h2><section class="rating">'
            f"<div>{summary.to_html()}</div><figure></figure></section>"
            for rating_name, summary in summaries.items()
        ),
        notes="".join(f"<li>{escape(note)}</li>" for note in notes),
        tables="".join(
            f"<h3>{escape(table.title)}</h3><div>{table.to_html()}</div>" for table in tables
        ),
        data=json.dumps(plot_data, ensure_ascii=False).replace("<", "\\u003c"),
    )
