"""Reader of frequency lists: rows of a word, its count, and optional further columns."""

import re
from dataclasses import dataclass
from itertools import islice, pairwise, takewhile
from typing import NamedTuple

from popcore.formats.cells import TOTAL_LABELS, normalize_text
from popcore.formats.corpus.entries import normalize_entries
from popcore.formats.delimited import DELIMITERS, detect_delimiter, split_line
from popcore.formats.lines import LineReader, SkipCallback

# The header names of each column, from the most specific to the least.
_COLUMN_ALIASES = {
    "word": "word wordform headword 어휘 단어 낱말 표제어 lemma term token form words item 항목 "
    "key type",
    "count": "count freqcount rawfrequency rawfreq absolutefrequency occurrences 빈도수 frequency "
    "freq 빈도 counts tf 횟수 개수 n",
    "documents": "documentfrequency docfreq 문서빈도 df cdcount 문서수 documents docs 문서",
    "tag": "partofspeech 품사 pos upos tag",
}
# Group 1 matches 1200 and 1200.0; group 2 matches 1,200 and 1 200.
_COUNT = re.compile(r"(\d{1,15})(?:\.0{1,2})?|(\d{1,3}(?:[, \xa0\u202f]\d{3}){1,4})")
_SENTENCE_ENDS = (".", "!", "?", "。")
_BLANK_CHARACTERS = DELIMITERS + " "
_MAX_PHRASE_WORDS = 5
_SAMPLE_LINES = 20
_SAMPLE_LINE_LENGTH = 1000
_HEADER_SEARCH_LINES = 5


@dataclass(frozen=True)
class FrequencyList:
    """The columns of a frequency list. `tags` and `documents` are empty if the file lacks them."""

    words: list[str]
    tags: list[str]
    occurrences: list[int]
    documents: list[int]


class _ColumnLayout(NamedTuple):
    delimiter: str
    column_indices: dict[str, int]  # The keys are those of _COLUMN_ALIASES.
    column_count: int
    header_line_count: int


def _identify_columns(header: list[str]) -> dict[str, int]:
    """Map each recognised column to the index of its most specific name in `header`."""
    names = [re.sub(r"[^\w%]|_", "", normalize_text(cell, "a header").lower()) for cell in header]
    column_indices: dict[str, int] = {}
    for column, aliases in _COLUMN_ALIASES.items():
        if alias := next((alias for alias in aliases.split() if alias in names), None):
            column_indices[column] = names.index(alias)
    return column_indices


def _is_count(cell: str) -> bool:
    return _COUNT.fullmatch(cell.strip()) is not None


def _is_row_numbering(cells: list[str]) -> bool:
    return (
        len(cells) > 1
        and all(cell.isdecimal() and len(cell) < 10 for cell in cells)
        and all(int(a) + 1 == int(b) for a, b in pairwise(cells))
    )


def _join_entry(cells: list[str], delimiter: str, word_index: int) -> list[str]:
    """Rejoin the entry of a two-column row, if it is the delimiter or a space-delimited phrase."""
    entry_cells = cells[1:] if word_index else cells[:-1]
    if len(cells) <= 2 or (delimiter != " " and any(entry_cells)):
        return cells
    entry = delimiter.join(entry_cells)
    return [cells[0], entry] if word_index else [entry, cells[-1]]


def _are_entries_and_counts(rows: list[list[str]], delimiter: str, word_index: int) -> bool:
    """Return whether `rows` are words or phrases with counts, and not numbered or labelled text."""
    rows = [_join_entry(row, delimiter, word_index) for row in rows]
    if not all(len(row) == 2 and _is_count(row[1 - word_index]) for row in rows):
        return False
    entries, counts = ([row[i].strip() for row in rows] for i in (word_index, 1 - word_index))
    phrases = [entry for entry in entries if len(entry.split()) > 1]
    if not phrases:
        return True
    if len(rows) > 2 and _is_row_numbering(counts):
        return False
    sentence_count = sum(
        phrase.endswith(_SENTENCE_ENDS) or len(phrase.split()) > _MAX_PHRASE_WORDS
        for phrase in phrases
    )
    if 2 * len(phrases) <= len(rows):
        return 3 * sentence_count <= len(rows)
    return not (delimiter == " " or sentence_count or "0" in counts or _is_row_numbering(counts))


def _find_layout(rows: list[list[str]], delimiter: str, min_row_count: int) -> _ColumnLayout | None:
    """Infer the layout from a header, or from `min_row_count` or more word and count pairs."""
    for line_number, header in enumerate(rows[:_HEADER_SEARCH_LINES], 1):
        data_rows = [row for row in rows[line_number:] if any(row)]
        # R writes no header cell for its row numbers.
        if all(len(row) == len(header) + 1 for row in data_rows) and _is_row_numbering(
            [row[0] for row in data_rows]
        ):
            header = ["", *header]
        column_indices = _identify_columns(header)
        # A space-delimited header needs matching rows, to distinguish it from prose.
        if {"word", "count"} <= column_indices.keys() and (
            delimiter != " "
            or all(len(row) == len(header) for row in data_rows)
            or (
                len(header) == 2 and _are_entries_and_counts(data_rows, " ", column_indices["word"])
            )
        ):
            return _ColumnLayout(delimiter, column_indices, len(header), line_number)
    data_rows = [row for row in rows if any(row)]
    for word_index in (0, 1) if len(data_rows) >= min_row_count else ():
        if _are_entries_and_counts(data_rows, delimiter, word_index):
            return _ColumnLayout(delimiter, {"word": word_index, "count": 1 - word_index}, 2, 0)
    return None if delimiter == " " else _find_ranked_layout(rows, delimiter)


def _find_ranked_layout(rows: list[list[str]], delimiter: str) -> _ColumnLayout | None:
    """Detect headerless rows of a rank, an entry and a count, as AntConc writes after comments."""
    comment_count = sum(1 for _ in takewhile(lambda row: row and row[0].startswith("#"), rows))
    data_rows = [row for row in rows[comment_count:] if any(row)]
    if not _is_row_numbering([row[0] for row in data_rows]) or any(
        len(row) != len(data_rows[0]) or any(row[3:]) for row in data_rows
    ):
        return None
    for word_index, count_index in (1, 2), (2, 1):
        if _are_entries_and_counts([row[1:3] for row in data_rows], delimiter, word_index - 1):
            counts = [_parse_count(row[count_index]) for row in data_rows]
            # A rank implies descending counts, which excludes numbered texts with labels.
            if counts == sorted(counts, reverse=True) and counts[-1] > 0:
                column_indices = {"word": word_index, "count": count_index}
                return _ColumnLayout(delimiter, column_indices, len(data_rows[0]), comment_count)
    return None


def _detect_layout(source: LineReader, min_row_count: int) -> _ColumnLayout | None:
    def score_rows(rows: list[list[str]], delimiter: str) -> tuple[bool]:
        return (_find_layout(rows, delimiter, min_row_count) is not None,)

    # The middle of a long line is omitted, which keeps a count at either end.
    half = _SAMPLE_LINE_LENGTH // 2
    sample = [line[:half] + line[half:][-half:] for line in source.peek(_SAMPLE_LINES)]
    delimiter = detect_delimiter(sample, score_rows, allow_space=True)
    return _find_layout([split_line(line, delimiter) for line in sample], delimiter, min_row_count)


def is_frequency_list(source: LineReader) -> bool:
    """Return whether `source` starts like a frequency list, without consuming it."""
    return _detect_layout(source, min_row_count=2) is not None


def _parse_count(cell: str) -> int:
    if cell.isdecimal() and len(cell) <= 15:
        return int(cell)
    if not (match := _COUNT.fullmatch(cell.strip())):
        raise ValueError(f"expected a non-negative integer, got {cell[:30]!r}")
    return int(match[1] or re.sub(r"\D", "", match[2]))


def _repair_row(cells: list[str], layout: _ColumnLayout) -> list[str]:
    """Pad or shorten `cells` to `layout.column_count`.

    Excess delimiters are attributed to the gloss: the first unrecognised column after the word.
    """
    indices, column_count = layout.column_indices, layout.column_count
    if column_count == 2:
        if layout.delimiter == " " and len(cells) > 2:
            number = " ".join(cells[:2] if indices["word"] else cells[-2:])
            if _is_count(number):
                raise ValueError(
                    f"{number!r} may be one count or two cells; use tabs as delimiters"
                )
        cells = _join_entry(cells, layout.delimiter, indices["word"])
    gloss_index = next(
        index for index in range(indices["word"], column_count + 1) if index not in indices.values()
    )
    last_required_index = max(indices["word"], indices["count"], indices.get("documents", 0))
    has_unassigned_cells = gloss_index == column_count and any(map(str.strip, cells[gloss_index:]))
    if len(cells) <= last_required_index or has_unassigned_cells:
        raise ValueError(f"expected {column_count} columns, got {len(cells)}")
    excess_count = len(cells) - column_count
    if excess_count < 0:
        return cells + [""] * -excess_count
    return cells[:gloss_index] + cells[gloss_index + excess_count :]


def _has_total_row(words: list[str], occurrences: list[int]) -> bool:
    """Return whether the last row is labelled as a total and equals the sum of the other rows."""
    return (
        len(words) > 2
        and words[-1].strip().rstrip(":").lower() in (*TOTAL_LABELS, "")
        and 2 * occurrences[-1] == sum(occurrences)
    )


def read_frequencies(source: LineReader, on_invalid: SkipCallback | None = None) -> FrequencyList:
    """Read a complete frequency list.

    An invalid row raises `InputError`, or is passed to `on_invalid` and skipped.
    """
    layout = _detect_layout(source, min_row_count=1)
    if layout is None:
        raise source.create_error(
            1, "a frequency list needs a header with `word` and `count`, or only those two columns"
        )
    delimiter, column_indices, column_count, header_line_count = layout
    word_index, count_index = column_indices["word"], column_indices["count"]
    tag_index, documents_index = column_indices.get("tag"), column_indices.get("documents")
    words, tags, occurrences, documents = [], [], [], []
    for line_number, line in islice(source.set_size_limit(), header_line_count, None):
        if not line.strip(_BLANK_CHARACTERS):
            continue
        try:
            cells = split_line(line, delimiter)
            if len(cells) != column_count:
                cells = _repair_row(cells, layout)
            count = _parse_count(cells[count_index])
            if documents_index is not None:
                document_count = _parse_count(cells[documents_index])
                if not min(count, 1) <= document_count <= count:
                    raise ValueError(
                        f"a word with count {count} cannot occur in {document_count} documents"
                    )
                documents.append(document_count)
        except ValueError as error:
            if on_invalid is None:
                raise source.create_error(line_number, str(error)) from None
            on_invalid(source.create_error(line_number, str(error)))
            continue
        words.append(cells[word_index])
        occurrences.append(count)
        if tag_index is not None:
            tags.append(cells[tag_index].strip())
    if (
        count_index == 0
        and column_count > 2
        and len(words) > 9
        and all(count == i for i, count in enumerate(occurrences, 1))
    ):
        raise source.create_error(
            header_line_count, "the first column has row numbers; name the column of counts `count`"
        )
    if _has_total_row(words, occurrences):
        for column in (words, tags, occurrences, documents):
            del column[-1:]
    normalized_tags = {tag: normalize_text(tag, source.name) for tag in set(tags)}
    tags = [normalized_tags[tag] for tag in tags]
    return FrequencyList(normalize_entries(words, source.name), tags, occurrences, documents)
