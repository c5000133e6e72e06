"""Validation and batching of n-best lists that are passed as Python objects."""

from collections.abc import Iterable, Mapping
from itertools import accumulate, chain
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from popcore.core.analysis.analyser import check_texts
from popcore.errors import InputError
from popcore.formats.nbest import NBestBatch
from popcore.formats.nbest.base import SCORE, parse_finite_float
from popcore.metrics.base import Floats
from popcore.rerank._segments import concatenate_lists
from popcore.scoring.batch import to_tuple

Scores: TypeAlias = ArrayLike | Mapping[str, ArrayLike]
"""For one list: the decoder's score of each candidate, or such an array per decoder feature."""


def build_nbest_batch(
    lists: Iterable[Iterable[str]], scores: Iterable[Scores] | None
) -> NBestBatch:
    """Concatenate `lists` and their `scores`. The id of a list is its index."""
    lists, scores = to_tuple(lists, "lists"), None if scores is None else tuple(scores)
    ids = list(map(str, range(len(lists))))
    if plain_columns := concatenate_lists(lists, scores):
        texts, offsets, score_column = plain_columns
        return NBestBatch(ids, offsets, texts, score_column)
    text_lists = [to_tuple(texts, "a list of candidates") for texts in lists]
    all_texts = tuple(chain.from_iterable(text_lists))
    check_texts(all_texts)
    sizes = list(map(len, text_lists))
    if not all(sizes):
        raise InputError(f"list {sizes.index(0)} has no candidates")
    columns = {} if scores is None else _concatenate_scores(scores, sizes)
    offsets = np.array([0, *accumulate(sizes)])
    return NBestBatch(
        ids, offsets, list(all_texts), columns.pop(SCORE, None), extra_features=columns
    )


def _concatenate_scores(scores: Iterable[Scores], sizes: list[int]) -> dict[str, Floats]:
    """Return a column for each decoder feature of the first list."""
    feature_maps = [item if isinstance(item, Mapping) else {SCORE: item} for item in scores]
    columns = {}
    for name in feature_maps[0] if feature_maps else ():
        arrays = [np.asarray(features.get(name, ()), np.float64) for features in feature_maps]
        if [array.shape for array in arrays] != [(size,) for size in sizes]:
            raise InputError(f"scores must have exactly one {name} for each candidate of each list")
        columns[name] = column = np.concatenate(arrays)
        # argmax selects a NaN if there is one, so this validates the entire column.
        checked = np.where(column == -np.inf, 0, column)
        parse_finite_float(float(checked[np.abs(checked).argmax()]), name)
    return columns
