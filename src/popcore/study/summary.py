"""The summary that a study's text, notebook and report output begin with."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from html import escape
from typing import Any

import pandas as pd

from popcore.study.layout import FormattedTable, format_interval, format_value, format_weight_advice
from popcore.utils.tables import replace_unprintable

_SIGNIFICANCE_LEVEL = 0.05
_HEADER = ["score", "Pearson (95%)", "Spearman", "without length", "n", "note"]
_TEXT_COLUMNS = (0, _HEADER.index("note"))


@dataclass(frozen=True)
class RatingSummary:
    """The results for one rating.

    Attributes:
        headline: A sentence that names the best score.
        table: The scores in rank order.
        remarks: Sentences on ties, unranked scores and the search for alpha and beta.
    """

    headline: str
    table: FormattedTable
    remarks: list[str]

    def to_text(self) -> str:
        return "\n".join([self.table.to_text(), *map(replace_unprintable, self.remarks)])

    def to_html(self) -> str:
        remarks = "".join(f"<p>{escape(remark)}</p>" for remark in self.remarks)
        return f'<div style="overflow-x:auto">{self.table.to_html()}</div>{remarks}'


def _excludes_zero(row: Mapping[str, Any]) -> bool:
    return bool(row["pearson_low"] * row["pearson_high"] > 0)


def _is_reversed(row: Mapping[str, Any]) -> bool:
    """Return whether the better values of a score go with lower ratings, beyond chance."""
    return row["direction"] * row["pearson"] < 0 and _excludes_zero(row)


def _format_headline(rating_name: str, best: Mapping[str, Any]) -> str:
    interval = format_interval(best, "pearson")
    headline = f"Best score for rated {rating_name}: {best['score']}, r = {interval}"
    if not _excludes_zero(best):
        return f"{headline}, but the interval includes 0"
    if _is_reversed(best):
        return f"{headline}, but reversed: better scores go with lower ratings"
    return f"{headline}; lower is better" if best["direction"] < 0 else headline


def _format_row(row: Mapping[str, Any]) -> list[str]:
    conditions = {
        "lower is better": row["direction"] < 0,
        "reversed": _is_reversed(row),
        "mostly missing": row["is_sparse"],
    }
    return [
        row["score"],
        format_interval(row, "pearson"),
        *(format_value(row[name]) for name in ("spearman", "partial", "n")),
        ", ".join(note for note, applies in conditions.items() if applies),
    ]


def _iter_remarks(ranking: pd.DataFrame, score_names: Iterable[str]) -> Iterator[str]:
    ranked_names = ranking["score"].tolist()
    is_tied = (ranking["p_against_best"] >= _SIGNIFICANCE_LEVEL) & ~ranking["is_sparse"]
    if is_tied.any():
        tied_names = ", ".join(ranking["score"][is_tied])
        yield f"Not significantly weaker than {ranked_names[0]} (Williams' test): {tied_names}."
    if any(map(_is_reversed, ranking.to_dict("records"))):
        yield "Reversed: better scores go with lower ratings."
    if unranked_names := [name for name in score_names if name not in ranked_names]:
        yield f"Constant or missing, so not ranked: {', '.join(unranked_names)}."


def summarize_ratings(
    tables: Mapping[str, pd.DataFrame], score_names: list[str]
) -> dict[str, RatingSummary]:
    """Summarise `Study.tables` by rating. `score_names` includes the scores without a rank."""
    searches = tables["weights"].to_dict("records") if "weights" in tables else []
    summaries = {}
    for rating_name, ranking in tables["ranking"].groupby("rating", sort=False):
        rows = ranking.to_dict("records")
        title = f"{rating_name}: scores by the strength of their correlation with the judges' mean"
        advice = [
            f"Weights of {row['score']}: {format_weight_advice(row)} "
            f"(test r: searched {format_value(row['r_test'])}, "
            f"default {format_value(row['r_test_default'])})."
            for row in searches
            if row["rating"] == rating_name
        ]
        summaries[rating_name] = RatingSummary(
            _format_headline(rating_name, rows[0]),
            FormattedTable(title, [_HEADER, *map(_format_row, rows)], _TEXT_COLUMNS),
            [*_iter_remarks(ranking, score_names), *advice],
        )
    return summaries


def format_headlines_html(summaries: Iterable[RatingSummary]) -> str:
    """Return a list element with the headline of each of `summaries`."""
    return f"<ul>{''.join(f'<li>{escape(summary.headline)}</li>' for summary in summaries)}</ul>"
