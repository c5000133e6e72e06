"""Checking and restoring the id order of n-best lists, in bounded memory.

Lists are ordered numerically if every id is an integer, and by first occurrence otherwise.
"""

import pickle
import re
import sqlite3
import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import chain, compress, pairwise
from operator import ne

from popcore.errors import InputError, PopcoreWarning
from popcore.formats.nbest.base import NBestFormat, RecordBlock
from popcore.utils.parallel import batch_by_size

_BLOCK_BYTES = 1 << 18
_MAX_REPORTED_IDS = 5
_INTEGER_ID = re.compile(r"-?[0-9]{1,18}")  # Fits in an SQLite integer.


def find_run_starts(ids: list[str]) -> list[int]:
    """Return the index at which each run of equal `ids` starts."""
    return [0, *compress(range(1, len(ids)), map(ne, ids, ids[1:]))] if ids else []


@contextmanager
def open_temporary_database() -> Iterator[sqlite3.Connection]:
    """Open an SQLite database that spills to the temporary directory when its cache is full."""
    try:
        with closing(sqlite3.connect("", check_same_thread=False)) as database:
            yield database
    except sqlite3.OperationalError as error:
        raise InputError(f"cannot sort the lists in the temporary directory: {error}") from error


def _encode_id(list_id: str) -> bytes:
    """Encode `list_id` for SQLite, which rejects strings with lone surrogates."""
    return list_id.encode(errors="surrogatepass")


def sort_records(parser: NBestFormat, blocks: Iterable[RecordBlock]) -> Iterator[RecordBlock]:
    """Yield the records of `blocks` in id order, using a stable external sort."""
    with open_temporary_database() as database:
        database.execute("CREATE TABLE runs (id, integer_id, line_number, records)")
        previous_id = None
        for block in blocks:
            ids, _, _ = parser.parse_block(block)
            runs = (
                (
                    _encode_id(ids[start]),
                    int(ids[start]) if _INTEGER_ID.fullmatch(ids[start]) else None,
                    # NULL marks the continuation of a list from the previous block.
                    block.line_numbers[start] if start or ids[0] != previous_id else None,
                    pickle.dumps((block.line_numbers[start:end], block.records[start:end])),
                )
                for start, end in pairwise([*find_run_starts(ids), len(ids)])
            )
            database.executemany("INSERT INTO runs VALUES (?, ?, ?, ?)", runs)
            previous_id = ids[-1] if ids else previous_id
        _warn_about_repeated_id(database, parser.source.name)
        has_string_ids = database.execute("SELECT 1 FROM runs WHERE integer_id IS NULL").fetchone()
        sort_key = "min(rowid) OVER (PARTITION BY id)" if has_string_ids else "integer_id, id"
        rows = database.execute(f"SELECT records FROM runs ORDER BY {sort_key}, rowid")
        for pickled_runs in batch_by_size((row[0] for row in rows), _BLOCK_BYTES):
            line_numbers, records = zip(*map(pickle.loads, pickled_runs), strict=True)
            yield RecordBlock(list(chain(*line_numbers)), list(chain(*records)))


def _warn_about_repeated_id(database: sqlite3.Connection, file_name: str) -> None:
    """Warn about the first run in the table `runs` whose id also has an earlier run."""
    if not database.execute("SELECT count(line_number) > count(DISTINCT id) FROM runs").fetchone()[
        0
    ]:
        return
    encoded_id, line_number = database.execute(
        "SELECT id, line_number FROM runs WHERE line_number IS NOT NULL "
        "AND rowid NOT IN (SELECT min(rowid) FROM runs GROUP BY id) ORDER BY rowid LIMIT 1"
    ).fetchone()
    warnings.warn(
        f"{file_name}, line {line_number}: the id {encoded_id.decode(errors='replace')!r:.60} "
        "returns after other ids, and all its candidates are merged into one list; "
        "if the file concatenates shards that reuse ids, rerank each shard separately",
        PopcoreWarning,
        stacklevel=2,
    )


class IdOrderChecker:
    """Checks the order of a stream of list ids, and counts the gaps between integer ids.

    Args:
        database: An empty database, to store non-integer ids for duplicate detection.
        first_id: The expected first integer id, or None if any is valid.

    Attributes:
        missing_count: The number of integer ids that the stream has skipped.
    """

    def __init__(self, database: sqlite3.Connection, first_id: int | None) -> None:
        self._database = database
        database.execute("CREATE TABLE ids (id PRIMARY KEY) WITHOUT ROWID")
        self._expected_id = first_id
        self._has_integer_ids = True
        self._first_missing_ids: list[int] = []
        self.missing_count = 0

    def check_ids(self, ids: Iterable[str]) -> bool:
        """Consume the `ids` of the next lists, and return whether they are in order."""
        ids = list(ids)
        is_ordered = True
        if self._has_integer_ids and not all(map(_INTEGER_ID.fullmatch, ids)):
            # Earlier integer ids are not stored, so a repetition of one would go undetected.
            is_ordered = self._expected_id is None
            self._has_integer_ids, self.missing_count = False, 0
        if not self._has_integer_ids:
            try:
                self._database.executemany("INSERT INTO ids VALUES (?)", zip(map(_encode_id, ids)))
            except sqlite3.IntegrityError:
                return False
            return is_ordered
        for list_id in map(int, ids):
            if self._expected_id is not None and list_id != self._expected_id:
                is_ordered &= list_id > self._expected_id
                missing_ids = range(self._expected_id, list_id)
                self.missing_count += len(missing_ids)
                capacity = _MAX_REPORTED_IDS - len(self._first_missing_ids)
                self._first_missing_ids += missing_ids[:capacity]
            self._expected_id = list_id + 1
        return is_ordered

    def format_missing_ids(self) -> str:
        """Return the first missing ids, followed by an ellipsis if there are more."""
        ellipsis = ", …" if self.missing_count > _MAX_REPORTED_IDS else ""
        return ", ".join(map(str, self._first_missing_ids)) + ellipsis
