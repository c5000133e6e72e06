"""The result of ranking one list, whose fields are built from its batch's arrays on access."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from popcore.formats.nbest import NBestBatch
from popcore.formats.nbest.utf8_texts import select_texts
from popcore.metrics.base import Floats
from popcore.rerank._segments import SegmentedArray


class _SortedBatch:
    """The columns of a batch, with each list sorted by descending total."""

    def __init__(self, batch: NBestBatch, totals: Floats) -> None:
        self._order = SegmentedArray(batch.bounds).argsort_descending(totals)
        self._texts, self._totals = select_texts(batch.texts, self._order), totals

    def get_texts(self, start: int, end: int) -> list[str]:
        return self._texts[start:end]

    def get_totals(self, start: int, end: int) -> Any:
        return self._totals[self._order[start:end]].tolist()

    def get_indices(self, start: int, end: int) -> Any:
        return (self._order[start:end] - start).tolist()


class _LazyField:
    """A dataclass field that `create_rankings` leaves unset, and that its first access sets."""

    def __init__(self, get_value: Callable[[_SortedBatch, int, int], Any]) -> None:
        self._get_value = get_value

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type) -> Any:
        if instance is None:
            raise AttributeError(self._name)  # Tells `dataclass` that the field has no default.
        fields = instance.__dict__
        fields[self._name] = value = self._get_value(*fields["_source"])
        return value


def _create_lazy_field(get_value: Callable[[_SortedBatch, int, int], Any]) -> Any:
    return _LazyField(get_value)


@dataclass(frozen=True)
class Ranking:
    """The candidates of one n-best list, by descending total. Ties keep their input order.

    Attributes:
        id: The list's id in its file or, for a list in memory, its index as a string.
        texts: The candidates, the best first.
        totals: The reranking score of each element of `texts`; -inf for a blank candidate, or one
            whose decoder score is more than 1e6 below the best.
        indices: The index of each element of `texts` in the input list.
    """

    id: str
    texts: list[str] = _create_lazy_field(_SortedBatch.get_texts)  # noqa: RUF009
    totals: list[float] = _create_lazy_field(_SortedBatch.get_totals)  # noqa: RUF009
    indices: list[int] = _create_lazy_field(_SortedBatch.get_indices)  # noqa: RUF009

    def __reduce__(self) -> tuple[Any, ...]:
        """Copy and pickle this list alone, without its batch."""
        return Ranking, (self.id, self.texts, self.totals, self.indices)


def create_rankings(batch: NBestBatch, totals: Floats) -> list[Ranking]:
    """Return the ranking of each list of `batch`, whose candidates have `totals`."""
    sorted_batch, rankings = _SortedBatch(batch, totals), []
    for list_id, (start, end) in zip(batch.ids, pairwise(batch.bounds.tolist()), strict=True):
        ranking = object.__new__(Ranking)
        fields = ranking.__dict__
        fields["id"], fields["_source"] = list_id, (sorted_batch, start, end)
        rankings.append(ranking)
    return rankings
