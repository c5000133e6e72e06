"""Format a study's data frames in the papers' layouts, for a terminal, LaTeX or HTML."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
from tabulate import LATEX_ESCAPE_RULES, tabulate

from popcore.formats.cells import escape_name
from popcore.study.correlation import COEFFICIENTS
from popcore.utils.tables import format_table, replace_unprintable

_MAX_JUDGE_COLUMNS = 12
_MAX_ROWS = 100  # Longer lists of judges or judge pairs are truncated.
_LEGEND = "* p < 0.05, ** p < 0.01"
_LATEX_ESCAPES = str.maketrans(LATEX_ESCAPE_RULES | {"|": r"\textbar{}", "[": "{[}"})


def _escape_latex(text: str) -> str:
    return escape_name(text).translate(_LATEX_ESCAPES)


@dataclass(frozen=True)
class FormattedTable:
    """A table of strings. The first row is the header, and the first column has row labels."""

    title: str
    rows: list[list[str]]
    left_aligned: tuple[int, ...] = (0,)

    def to_text(self) -> str:
        return f"{replace_unprintable(self.title)}\n{format_table(self.rows, self.left_aligned)}"

    def to_html(self) -> str:
        header, *body = self.rows
        alignments = ["left" if i in self.left_aligned else "right" for i in range(len(header))]
        return tabulate(body, header, "html", colalign=alignments, disable_numparse=True)

    def to_latex(self) -> str:
        # Braces stop LaTeX from parsing a row's leading * or [ as an argument of the preceding \\.
        header, *body = ([_escape_latex(cell) for cell in row] for row in self.rows)
        lines = [" & ".join([f"{{{row[0]}}}", *row[1:]]) + r" \\" for row in (header, *body)]
        return "\n".join(
            [
                rf"\begin{{table}}\caption{{{_escape_latex(self.title)}}}",
                rf"\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}\toprule",
                rf"{lines[0]} \midrule",
                *lines[1:],
                "\\bottomrule\\end{tabular}\\end{table}\n",
            ]
        )


def format_value(value: Any) -> str:
    if pd.isna(value):
        return "-"
    return f"{value:.3f}" if isinstance(value, float) else str(value)


def _format_with_significance(value: float, p: float, decimals: int = 2) -> str:
    return "-" if pd.isna(value) else f"{value:.{decimals}f}{'*' * ((p < 0.05) + (p < 0.01))}"


def _format_r_with_n(row: Any) -> str:
    return f"{format_value(row.r)} ({row.n})"


def _format_flat_table(title: str, table: pd.DataFrame) -> FormattedTable:
    if len(table) > _MAX_ROWS:
        title, table = (
            f"{title}; the {_MAX_ROWS} with the highest n",
            table.nlargest(_MAX_ROWS, "n"),
        )
    body = ([*map(format_value, row)] for row in table.itertuples(index=False))
    return FormattedTable(title, [[name.replace("_", " ") for name in table], *body])


def _pivot_table(
    title: str,
    table: pd.DataFrame,
    row_key: str,
    column_key: str,
    format_cell: Callable[[Any], str],
) -> FormattedTable:
    """Format `table` with a row per value of `row_key` and a column per value of `column_key`."""
    cells = {
        (getattr(row, row_key), getattr(row, column_key)): format_cell(row)
        for row in table.itertuples()
    }
    column_labels = list(table[column_key].unique())
    body = (
        [name, *(cells.get((name, label), "") for label in column_labels)]
        for name in table[row_key].unique()
    )
    return FormattedTable(title, [["", *column_labels], *body])


def _format_lower_triangle(
    title: str, table: pd.DataFrame, format_cell: Callable[[Any], str]
) -> FormattedTable:
    """Format a table of pairs (a, b). Columns are numbered, because names would be too wide."""
    names = list(dict.fromkeys([*table["a"], *table["b"]]))
    numbers = {name: str(i) for i, name in enumerate(names, 1)}
    table = table.assign(a=table["a"].map(numbers), b=[f"{numbers[b]} {b}" for b in table["b"]])
    formatted = _pivot_table(title, table, "b", "a", format_cell)
    formatted.rows.insert(1, [f"1 {names[0]}", *[""] * (len(formatted.rows[0]) - 1)])
    return formatted


def format_interval(row: Mapping[str, Any], name: str, value_suffix: str = "") -> str:
    """Format `row[name + value_suffix]` with the bounds `NAME_low` and `NAME_high`."""
    value, low, high = (row[name + suffix] for suffix in (value_suffix, "_low", "_high"))
    return "-" if pd.isna(low) else f"{value:.3f} ({low:.2f} to {high:.2f})"


def _format_correlations(rating_name: str, correlations: pd.DataFrame) -> FormattedTable:
    title = f"{rating_name}: correlation with the judges' mean, and its 95% interval"
    header = ["score", "n", "Pearson", "Spearman", "Kendall", "Pearson without length"]
    body = [
        [row["score"], str(row["n"]), *(format_interval(row, name) for name in COEFFICIENTS)]
        for row in correlations.to_dict("records")
    ]
    return FormattedTable(title, [header, *body])


def _format_judge_tables(
    rating_name: str, tables: Mapping[str, pd.DataFrame]
) -> Iterator[FormattedTable]:
    title = f"{rating_name}: the judges, and each against the mean of the rest"
    yield _format_flat_table(title, tables["judges"])
    judges = tables["judges"].nlargest(_MAX_JUDGE_COLUMNS, "n")["judge"]
    is_truncated = len(judges) < len(tables["judges"])
    if "agreement" in tables:
        title = f"{rating_name}: Pearson's r (n) between judges"
        if is_truncated:
            yield _format_flat_table(title, tables["agreement"])
        else:
            yield _pivot_table(title, tables["agreement"], "b", "a", _format_r_with_n)
    if len(judges) > 1:
        title = f"{rating_name}: Pearson's r with each judge"
        if is_truncated:
            title += " of those who rated most"
        table = tables["by_judge"][tables["by_judge"]["judge"].isin(judges)]
        yield _pivot_table(title, table, "score", "judge", lambda row: format_value(row.r))


def format_weight_advice(row: Mapping[str, Any]) -> str:
    """Return the options for a row of `weights`, unless the default weights test as well."""
    if not row["beats_default"]:
        return "keep the defaults"
    return f"--alpha {row['alpha']:.6g} --beta {row['beta']:.6g}"


def _format_weight_search(rating_name: str, row: Mapping[str, Any]) -> FormattedTable:
    rows = [
        ["", row["score"]],
        ["alpha : beta", row["ratio"] if row["beats_default"] else "no better than the default"],
        ["options", format_weight_advice(row)],
        ["r, training", format_value(row["r_training"])],
        ["r, validation", format_value(row["r_validation"])],
        ["r, test", format_value(row["r_test"])],
        ["r, test, default weights", format_value(row["r_test_default"])],
        ["n, test", str(row["n_test"])],
        ["alpha over all splits: median (95%)", format_interval(row, "alpha", "_median")],
        ["test r over all splits: median (95%)", format_interval(row, "r_test", "_median")],
    ]
    return FormattedTable(f"{rating_name}: the search for alpha and beta", rows)


def _format_rating_tables(
    rating_name: str, all_tables: Mapping[str, pd.DataFrame]
) -> Iterator[FormattedTable]:
    """Format the rows of `all_tables` that belong to one rating."""
    tables = {
        name: rows.drop(columns="rating")
        for name, table in all_tables.items()
        if "rating" in table and len(rows := table[table["rating"] == rating_name])
    }
    yield _format_correlations(rating_name, tables["correlations"])
    if "williams" in tables:
        yield _format_lower_triangle(
            f"{rating_name}: Williams' t, positive if the column has the higher r; {_LEGEND}",
            tables["williams"],
            lambda row: _format_with_significance(row.t, row.p, decimals=1),
        )
    yield from _format_judge_tables(rating_name, tables)
    if "weights" in tables:
        for row in tables["weights"].to_dict("records"):
            yield _format_weight_search(rating_name, row)


def _format_system_tables(tables: Mapping[str, pd.DataFrame]) -> Iterator[FormattedTable]:
    def format_mean(row: Any) -> str:
        return f"{format_value(row.mean)} ({row.n})"

    def format_t(row: Any) -> str:
        return f"{_format_with_significance(row.t, row.p)} ({row.n})"

    if "systems" in tables:
        title = "Mean (n) by system"
        yield _pivot_table(title, tables["systems"], "measure", "system", format_mean)
    if "system_tests" in tables:
        for system, table in tables["system_tests"].groupby("a", sort=False):
            title = f"Paired t (n), positive if {system} has the higher mean; {_LEGEND}"
            yield _pivot_table(title, table, "measure", "b", format_t)


def format_tables(tables: Mapping[str, pd.DataFrame]) -> list[FormattedTable]:
    """Format `Study.tables`: first the tables of each rating, then those of all ratings."""
    formatted: list[FormattedTable] = []
    for rating_name in tables["correlations"]["rating"].unique():
        formatted += _format_rating_tables(rating_name, tables)
    spearman = _format_lower_triangle(
        f"Spearman's rho between all measures; {_LEGEND}",
        tables["spearman"],
        lambda row: _format_with_significance(row.rho, row.p),
    )
    return [*formatted, spearman, *_format_system_tables(tables)]
