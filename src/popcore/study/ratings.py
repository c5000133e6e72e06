"""Read human ratings from tables in wide, long or file-per-judge layout."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd

from popcore.errors import InputError, LimitError, PopcoreWarning
from popcore.formats.cells import LIST_SEPARATOR, escape_name, format_cell
from popcore.formats.lines import list_files
from popcore.formats.tables import TextTable, normalize_column_name, read_table
from popcore.storage.container import StrPath
from popcore.study.identifiers import IdResolver
from popcore.study.labels import label_paths
from popcore.study.summary_rows import remove_summary_rows

TableSource: TypeAlias = "StrPath | Iterable[StrPath] | pd.DataFrame"
ColumnNames: TypeAlias = str | Sequence[str]

MAX_JUDGES = 5000
_IDENTITY_COLUMNS = ["id", "system", "text"]


@dataclass(frozen=True)
class Ratings:
    """Rated sentences, as returned by `read_ratings`.

    Attributes:
        sentences: A row per sentence, with the column `text` and, if they were read, `id`,
            `system`, `references` and `context`.
        judgments: A row per judgment, with the columns `rating`, `judge`, `sentence` (a row index
            of `sentences`) and `value`.
        scores: Precomputed scores, with a row per sentence and a column per score.
    """

    sentences: pd.DataFrame
    judgments: pd.DataFrame
    scores: pd.DataFrame

    def compute_means(self) -> pd.DataFrame:
        """Average each sentence's judgments.

        Returns:
            A row per sentence and a column per rating, with NaN where no judge gave a value.
        """
        table = self.judgments.pivot_table("value", "sentence", "rating", sort=False)
        return table.reindex(self.sentences.index).rename_axis(columns=None)


def _to_list(names: ColumnNames | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def _read_tables(source: TableSource, column: str, encoding: str) -> dict[str, TextTable]:
    """Read the tables of `source`, keyed by the label of each file."""
    if isinstance(source, pd.DataFrame):
        cells = source.astype(object).where(source.notna(), None).to_numpy().tolist()
        rows = [list(map(format_cell, row)) for row in cells]
        header, row_numbers = list(map(str, source.columns)), list(range(len(rows)))
        return {"": TextTable("the data frame", header, row_numbers, rows)}
    files = list_files([source] if isinstance(source, str | os.PathLike) else source)
    tables = [read_table(file, column, encoding) for file in files]
    return dict(zip(label_paths(files), tables, strict=True))


def _find_id_column(table: TextTable, names: list[str], first_table: TextTable) -> int:
    """Return the index of the id column, which has one of `names`.

    If no column does, use the one at the index of the first file's id column, unless its name
    belongs to another column of the first file.
    """
    for name in names:
        if indices := table.match_columns(name):
            return indices[0]
    first_header = set(map(normalize_column_name, first_table.header))
    for index in (index for name in names for index in first_table.match_columns(name)):
        if (
            index < len(table.header)
            and normalize_column_name(table.header[index]) not in first_header
        ):
            return index
    return table.find_columns(names[0])[0]


def _get_references(table: TextTable, names: list[str]) -> list[tuple[str, ...]]:
    rows = map(
        LIST_SEPARATOR.join, zip(*map(table.get_texts, table.find_columns(*names)), strict=True)
    )
    return [tuple(filter(None, row.split(LIST_SEPARATOR))) for row in rows]


def _parse_rating_columns(
    rating: ColumnNames | Mapping[str, ColumnNames], table: TextTable
) -> dict[str, list[str]]:
    """Map each rating to its column patterns. Parse NAME=COLUMN,COLUMN unless it names a column."""
    if isinstance(rating, Mapping):
        return {escape_name(name): _to_list(columns) for name, columns in rating.items()}
    patterns_by_rating: dict[str, list[str]] = {}
    for name in _to_list(rating):
        label, separator, columns = name.partition("=")
        is_group = separator and not table.match_columns(name)
        patterns = patterns_by_rating.setdefault(escape_name(label if is_group else name), [])
        patterns += columns.split(",") if is_group else [name]
    return patterns_by_rating


def _join_references(sentences: pd.DataFrame, references: pd.DataFrame) -> None:
    """Add the column `references` to `sentences` in-place, by joining on `id`."""
    by_id: dict[str, tuple[str, ...]] = {}
    for item_id, texts in zip(references["id"], references["references"], strict=True):
        by_id[item_id] = (*by_id.get(item_id, ()), *texts)
    if missing_ids := [item_id for item_id in sentences["id"].unique() if item_id not in by_id]:
        raise InputError(
            f"the references lack {len(missing_ids)} of the ids, such as {missing_ids[0]!r}"
        )
    sentences["references"] = [by_id[item_id] for item_id in sentences["id"]]


def _emit_warning(message: str) -> None:
    warnings.warn(message, PopcoreWarning, stacklevel=4)


def _assign_sentence_indices(rows: pd.DataFrame, is_file_per_judge: bool, has_judges: bool) -> None:
    """Add the column `sentence` in-place. Rows with equal id, system and text share an index."""
    identity = [name for name in _IDENTITY_COLUMNS if name in rows]
    if is_file_per_judge and "id" in rows and not rows.duplicated([*identity[:-1], "judge"]).any():
        texts = rows.groupby(identity[:-1], sort=False)["text"]
        if conflict_count := int((texts.nunique() > 1).sum()):
            _emit_warning(
                f"the files differ in the text of {conflict_count} ids; the first file's is scored"
            )
        rows["text"] = texts.transform("first")
    # Without a judge or id column, each repetition of a text is a separate sentence.
    repeat_indices = rows.groupby([*identity, "judge"], sort=False).cumcount()
    if has_judges or "id" in rows:
        repeat_indices *= 0
    elif 2 * (repeat_indices > 0).sum() > len(rows):
        _emit_warning(
            "most rows repeat a text, and count as sentences; if they are judgments, give --judge"
        )
    rows["sentence"] = rows.groupby([*identity, repeat_indices], sort=False).ngroup()


def read_ratings(
    source: TableSource,
    *,
    text: str,
    rating: ColumnNames | Mapping[str, ColumnNames],
    judge: str | None = None,
    id: ColumnNames | None = None,
    system: str | None = None,
    reference: ColumnNames | None = None,
    references: "TableSource | None" = None,
    context: str | None = None,
    score: ColumnNames | None = None,
    encoding: str = "utf-8",
) -> Ratings:
    """Read rated sentences from CSV, TSV, JSON Lines or xlsx files, or from a data frame.

    Column names are case-insensitive. Rows without a text are skipped with a `PopcoreWarning`.
    Final rows of totals or averages are skipped, and ids such as `1`, `1.0` and `001` are equal.

    Args:
        source: A file, a directory, several of either, or a data frame. With several files and no
            `judge`, each file is one judge.
        text: The column of sentences.
        rating: The column of each rating. For a column per judge, use `"NAME=J1,J2"`, `"NAME=J*"`
            or a mapping from rating name to columns.
        judge: The column of judges, if each row is one judgment.
        id: The column that joins files and pairs systems; a list if the files name it differently.
        system: The column of the systems that generated the sentences.
        reference: The columns of references, in `source` or in `references`.
        references: A separate table of references, joined on `id`.
        context: The column of surrounding text, for the score `readability`.
        score: The columns of precomputed scores.
        encoding: The encoding of the text files.

    Returns:
        The sentences, judgments and precomputed scores, to pass to `run`.

    Raises:
        InputError: A file is malformed, a column is missing, a value is not a number, a rating has
            no values, or an id has no reference.
        LimitError: A table exceeds the size limits, or there are more than 5,000 judges.
        OSError: A file cannot be read.
        ValueError: `references` is given without both `id` and `reference`.

    >>> table = pd.DataFrame({"text": ["a book", "book a"], "J1": [5, 2], "J2": [4, 1]})
    >>> ratings = read_ratings(table, text="text", rating="fluency=J1,J2")
    >>> ratings.compute_means()["fluency"].tolist()
    [4.5, 1.5]
    """
    tables = _read_tables(source, text, encoding)
    if not tables:
        raise InputError("source contains no files of ratings")
    first_table = next(iter(tables.values()))
    columns = _parse_rating_columns(rating, first_table)
    if references is not None and not (id and reference):
        raise ValueError("a file of references needs the columns --id and --reference")
    parts, judgment_parts, scores, start = [], [], [], 0
    id_resolver, system_resolver = IdResolver(), IdResolver()
    rating_patterns = [pattern for patterns in columns.values() for pattern in patterns]
    for name, table in tables.items():
        id_index = _find_id_column(table, _to_list(id), first_table) if id else None
        remove_summary_rows(
            table, table.find_columns(text)[0], id_index, table.find_columns(*rating_patterns)
        )
        index = pd.RangeIndex(start, start := start + len(table.rows))
        columns_by_role = {"text": text, "system": system, "context": context, "judge": judge}
        part = pd.DataFrame(
            {
                role: table.get_texts(table.find_columns(column)[0])
                for role, column in columns_by_role.items()
                if column
            },
            index,
        )
        if judge:
            part["judge"] = part["judge"].map(escape_name)
        else:
            part["judge"] = name if len(tables) > 1 else ""
        if system:
            systems = list(map(escape_name, part["system"]))
            part["system"] = system_resolver.resolve_column(systems, systems)
        if id_index is not None:
            part["id"] = id_resolver.resolve_column(table.get_texts(id_index), list(part["text"]))
        if reference and references is None:
            part["references"] = _get_references(table, _to_list(reference))
        parts.append(part)
        score_columns = {
            normalize_column_name(table.header[i]): table.parse_numbers(i)
            for i in table.find_columns(*_to_list(score))
        }
        scores.append(pd.DataFrame(score_columns, index, dtype=float))
        for label, patterns in columns.items():
            for column_index in (column_indices := table.find_columns(*patterns)):
                judges = part["judge"]
                if len(column_indices) > 1:
                    judges = (judges + f" {table.header[column_index]}").str.strip()
                values = {
                    "rating": label,
                    "judge": judges,
                    "value": table.parse_numbers(column_index),
                }
                judgment_parts.append(pd.DataFrame(values, index))

    rows, judgments = pd.concat(parts), pd.concat(judgment_parts).dropna()
    has_text = rows["text"] != ""
    if blank_count := int((~has_text[judgments.index.unique()]).sum()):
        _emit_warning(f"{blank_count} rated rows have no text, and are skipped")
    rows = rows[has_text].copy()
    _assign_sentence_indices(rows, len(tables) > 1 and not judge, bool(judge))
    for column in ({"system", "judge"} if judge else {"system"}) & {*rows}:
        if (rows[column] == "").any():
            raise InputError(f"some rows have no {column}: fill each cell of that column")
    judgments = judgments.join(rows["sentence"], how="inner")
    judgments = judgments.groupby(
        ["rating", "judge", "sentence"], sort=False, as_index=False
    ).mean()
    if (judge_count := judgments["judge"].nunique()) > MAX_JUDGES:
        raise LimitError(f"{judge_count:,} judges are over the limit of {MAX_JUDGES:,} judges")
    if unrated := [name for name in columns if not (judgments["rating"] == name).any()]:
        raise InputError(f"no sentence has a value for {unrated[0]!r}")
    first_rows = rows.drop_duplicates("sentence")
    sentences = first_rows.drop(columns=["judge", "sentence"]).reset_index(drop=True)
    if references is not None:
        names = _to_list(reference)
        reference_parts = []
        for table in _read_tables(references, names[0], encoding).values():
            texts = _get_references(table, names)
            ids = table.get_texts(_find_id_column(table, _to_list(id), first_table))
            ids = id_resolver.resolve_column(ids, texts)
            reference_parts.append(pd.DataFrame({"id": ids, "references": texts}))
        _join_references(sentences, pd.concat(reference_parts))
    precomputed = pd.concat(scores).loc[rows.index].groupby(rows["sentence"]).first()
    original_names = {normalize_column_name(name): name for name in first_table.header}
    precomputed = precomputed.rename(columns=original_names).reindex(np.arange(len(sentences)))
    return Ratings(sentences, judgments, precomputed)
