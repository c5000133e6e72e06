"""Validation and flattening of the `refs` argument of the metrics."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from popcore.errors import InputError
from popcore.scoring.batch import to_tuple

Offsets: TypeAlias = NDArray[np.int64]

_SAMPLE_SIZE = 50
_MAX_WORD_LENGTH = 12  # A longer string can be a sentence in a script without spaces.


class ReferenceSets(NamedTuple):
    """Concatenated references. Set i is `texts[offsets[i]:offsets[i + 1]]`."""

    texts: tuple[str, ...]
    offsets: Offsets

    def select_range(self, start: int, end: int) -> "ReferenceSets":
        """Return the sets in `range(start, end)`."""
        offsets = self.offsets[start : end + 1]
        return ReferenceSets(self.texts[offsets[0] : offsets[-1]], offsets - offsets[0])

    def format_reference_count(self) -> str:
        """Return the number of references per set, such as "2", or "1-2" if it varies."""
        counts = np.diff(self.offsets).tolist() or [0]
        return "-".join(map(str, sorted({min(counts), max(counts)})))


def validate_reference_set(index: int, item: Any) -> list[str]:
    """Return the references in `item`, which is `refs[index]`, without any `None`."""
    if isinstance(item, str):
        return [item]
    if type(item) is list and len(item) == 1 and isinstance(item[0], str):
        return item
    is_collection = isinstance(item, Iterable) and not isinstance(item, bytes | Mapping)
    texts = [text for text in item if text is not None] if is_collection else [item]
    if not all(isinstance(text, str) for text in texts):
        raise TypeError(f"item {index} of refs must be a str or a list of str, got {item!r:.40}")
    if not texts:
        raise InputError(f"item {index} of refs contains no reference")
    return texts


def group_references(refs: Iterable[Any]) -> ReferenceSets:
    """Validate and flatten `refs`, in which each item is a string or an iterable of strings."""
    items = to_tuple(refs, "refs")
    item_types = set(map(type, items))
    if item_types <= {str}:
        return ReferenceSets(items, np.arange(len(items) + 1))
    # Non-empty lists of strings, the common case, are validated without a Python-level loop.
    has_only_lists = item_types <= {list, tuple} and all(items)
    if not has_only_lists or set(map(type, texts := tuple(chain.from_iterable(items)))) != {str}:
        items = tuple(validate_reference_set(i, item) for i, item in enumerate(items))
        texts = tuple(chain.from_iterable(items))
    if len(texts) == len(items):
        return ReferenceSets(texts, np.arange(len(items) + 1))
    return ReferenceSets(texts, np.fromiter(map(len, ((), *items)), np.int64).cumsum())


def validate_segments(sets: ReferenceSets, hyps: Sequence[object], starts: Offsets) -> None:
    """Raise `InputError` unless `starts` divides `hyps` among `sets`, which hold alternatives."""
    if len(starts) != len(sets.offsets) or starts[-1] != len(hyps):
        raise InputError(
            f"hyps has {len(hyps)} items and refs has {len(sets.offsets) - 1}: refs must contain a "
            "string or a list of strings for each hypothesis"
        )
    reject_word_lists(sets, hyps, starts)


def reject_word_lists(sets: ReferenceSets, hyps: Sequence[object], starts: Offsets) -> None:
    """Raise `InputError` if the items of `sets` are tokenized sentences instead of alternatives.

    `hyps[starts[i]]` is a hypothesis for set i. It tells the two apart when no reference contains
    a space.
    """
    texts, offsets = sets
    if len(texts) < len(offsets) or any(" " in text for text in texts):
        return
    for index in range(min(len(offsets) - 1, len(starts) - 1, _SAMPLE_SIZE)):
        words = texts[offsets[index] : offsets[index + 1]]
        hypothesis = hyps[starts[index]] if starts[index] < len(hyps) else None
        if isinstance(hypothesis, str) and _is_word_list(words, hypothesis.split()):
            raise InputError(
                f"item {index} of refs is a list of words, {list(words)!r:.60}, but a list holds "
                "alternative references: pass ' '.join(words), or append a space to each "
                "one-word alternative"
            )


def _is_word_list(words: Sequence[str], hypothesis_words: Sequence[str]) -> bool:
    concatenation = "".join(words)
    is_split_hypothesis = concatenation == "".join(hypothesis_words) and concatenation not in words
    return (
        (is_split_hypothesis and len(concatenation) > 3)
        or len(set(words) & set(hypothesis_words)) >= 3
        or (
            len(words) >= 5
            and len(hypothesis_words) >= 3
            and max(map(len, words)) <= _MAX_WORD_LENGTH
        )
    )
