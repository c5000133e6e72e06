"""Matching of identifiers that spreadsheets have reformatted, such as `1`, `1.0` and `001`."""

import re
from collections import defaultdict
from collections.abc import Sequence

_INTEGER = re.compile(r"([0-9]+)(?:[.,]0+)?")


def _normalize_id(identifier: str) -> str:
    match = _INTEGER.fullmatch(identifier)
    return (match[1].lstrip("0") or "0") if match else identifier


class IdResolver:
    """Maps every spelling of an integer identifier to the first spelling that was read."""

    def __init__(self) -> None:
        self._first_spellings: dict[str, str] = {}
        self._distinct_spellings: set[str] = set()

    def resolve_column(self, ids: Sequence[str], contents: Sequence[object]) -> list[str]:
        """Resolve the `ids` of one table, whose rows have `contents`.

        Spellings that have no content in common within one table are different identifiers.
        """
        groups: dict[str, dict[str, set[object]]] = defaultdict(lambda: defaultdict(set))
        normalized_ids = {spelling: _normalize_id(spelling) for spelling in set(ids)}
        for spelling, content in zip(ids, contents, strict=True):
            groups[normalized_ids[spelling]][spelling].add(content)
        resolved_ids = {}
        for normalized_id, group in groups.items():
            if len(group) > 1 and not set.intersection(*group.values()):
                self._distinct_spellings.update(group)
            first_spelling = self._first_spellings.setdefault(normalized_id, next(iter(group)))
            for spelling in group:
                is_distinct = spelling in self._distinct_spellings
                resolved_ids[spelling] = spelling if is_distinct else first_spelling
        return [resolved_ids[spelling] for spelling in ids]
