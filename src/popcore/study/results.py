"""The result of a study, and its export to text, JSON, LaTeX and HTML."""

import json
import math
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

from popcore.storage.container import StrPath
from popcore.study import layout, report, summary
from popcore.utils.atomic import open_atomic
from popcore.utils.tables import replace_unprintable

_KEY_COLUMNS = ("rating", "score", "judge", "system", "a", "b", "measure", "split")


def _nest_rows(table: pd.DataFrame) -> dict[str, Any]:
    """Convert `table` to nested dicts, with one level per key column. NaN and inf become `None`."""
    *outer_keys, last_key = [name for name in _KEY_COLUMNS if name in table]
    root: dict[str, Any] = {}
    for row in table.to_dict("records"):
        level = root
        for name in outer_keys:
            level = level.setdefault(str(row.pop(name)), {})
        key = str(row.pop(last_key))
        level[key] = {
            name: None if isinstance(value, float) and not math.isfinite(value) else value
            for name, value in row.items()
        }
    return root


@dataclass(frozen=True, repr=False)
class Study:
    """The result of `run`. `study[name]` is short for `study.tables[name]`.

    Printed or displayed in a notebook, it ranks the scores by their correlation with each rating.

    Attributes:
        tables: Data frames by name: `ranking`, `correlations`, `williams`, `judges`, `agreement`,
            `by_judge`, `weights`, `splits`, `spearman`, `systems` and `system_tests`. A table that
            the data do not support is absent. docs/studies.md lists the columns.
        sentences: The rated sentences, as in `Ratings.sentences`.
        ratings: The mean over judges, with a row per sentence and a column per rating.
        scores: The automatic scores, with a row per sentence and a column per score.
        signatures: The signature of each model and metric, and of the study's settings.
        notes: The analyses that were skipped, each with its reason.
    """

    tables: dict[str, pd.DataFrame]
    sentences: pd.DataFrame
    ratings: pd.DataFrame
    scores: pd.DataFrame
    signatures: dict[str, str]
    notes: list[str]

    def __getitem__(self, name: str) -> pd.DataFrame:
        return self.tables[name]

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        summaries = self._summarize_ratings().values()
        sections = (f"<h4>{escape(item.table.title)}</h4>{item.to_html()}" for item in summaries)
        # The classes stop MathJax from typesetting the text between two dollar signs.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"{summary.format_headlines_html(summaries)}{''.join(sections)}</div>"
        )

    def _summarize_ratings(self) -> dict[str, summary.RatingSummary]:
        return summary.summarize_ratings(self.tables, list(self.scores))

    def _format_signatures(self) -> layout.FormattedTable:
        rows = [["of", "signature"], *map(list, self.signatures.items())]
        return layout.FormattedTable("Signatures", rows, left_aligned=(0, 1))

    def to_text(self, *, full: bool = False) -> str:
        """Format the study for a terminal.

        Args:
            full: Whether all tables follow the rankings.

        Returns:
            The best score for each rating, the ranking of the scores for each, and the signatures.
        """
        summaries = self._summarize_ratings().values()
        headlines = "\n".join(replace_unprintable(item.headline) for item in summaries)
        tables = [*(layout.format_tables(self.tables) if full else ()), self._format_signatures()]
        return "\n\n".join(
            [headlines, *(item.to_text() for item in summaries), *(t.to_text() for t in tables)]
        )

    def to_json(self) -> str:
        """Serialise the tables, signatures and notes.

        Returns:
            A JSON object in which each table is nested by its key columns, as in
            `{"correlations": {RATING: {SCORE: {"pearson": ...}}}}`. Undefined values are `null`.
        """
        content = {name: _nest_rows(table) for name, table in self.tables.items()}
        metadata = {"signatures": self.signatures, "notes": self.notes}
        return json.dumps(content | metadata, indent=2, ensure_ascii=False)

    def to_latex(self) -> str:
        """Format the tables for LaTeX.

        Returns:
            A sequence of `table` environments, which need the `booktabs` package.
        """
        return "\n".join(table.to_latex() for table in layout.format_tables(self.tables))

    def save_report(self, path: StrPath) -> None:
        """Write a self-contained HTML page with the rankings, scatter plots and all tables.

        Args:
            path: The output file. An existing file is replaced atomically.

        Raises:
            OSError: The file cannot be written.
        """
        page = report.render_report(
            self._summarize_ratings(),
            report.create_plot_data(self.sentences, self.ratings, self.scores, self["ranking"]),
            [*layout.format_tables(self.tables), self._format_signatures()],
            self.notes,
        )
        with open_atomic(Path(path)) as file:
            file.write(page.encode(errors="replace"))
