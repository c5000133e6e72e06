"""The compiled reranking kernels, compared with NumPy and with exhaustive search."""

from itertools import chain, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from popcore.metrics import BLEU, WER
from popcore.rerank._annotation import format_feature_rows
from popcore.rerank._line_search import find_best_step
from popcore.rerank._segments import SegmentedArray

CANDIDATE_LINES = st.tuples(st.integers(-3, 3), st.integers(-3, 3), st.text("ab ", max_size=9))
VALUE_LISTS = st.lists(st.integers(-3, 3).map(float), min_size=1, max_size=40)


@given(
    st.lists(st.lists(CANDIDATE_LINES, min_size=1, max_size=5), min_size=1, max_size=4),
    st.booleans(),
)
def test_line_search_matches_grid_search(lists, use_bleu):
    metric, sign = (BLEU(max_ngram_order=2), 1) if use_bleu else (WER(), -1)
    intercepts, slopes, texts = zip(*chain.from_iterable(lists), strict=True)
    intercepts, slopes = np.array(intercepts, float), np.array(slopes, float)
    statistics = metric.statistics(texts, ["a b ab a"] * len(texts))
    segments = SegmentedArray(offsets := np.cumsum([0, *map(len, lists)]))

    def evaluate_objective(step):
        rows = statistics[segments.argmax(intercepts + step * slopes)]
        return sign * metric.from_statistics(rows.sum(axis=0))

    step, objective = find_best_step(
        metric.create_kernel(), statistics, offsets, intercepts, slopes
    )
    assert objective == pytest.approx(evaluate_objective(step))
    # Every breakpoint is a multiple of 1/60 in [-6, 6], so this grid samples every interval.
    grid = np.arange(-420, 420) / 60 + 1 / 120
    assert objective == pytest.approx(max(map(evaluate_objective, grid)))


@given(st.lists(VALUE_LISTS, min_size=1, max_size=4))
def test_segmented_operations_match_numpy(lists):
    values = np.concatenate(lists)
    segments = SegmentedArray(offsets := np.cumsum([0, *map(len, lists)]))
    for i, (start, end) in enumerate(pairwise(offsets)):
        rows = slice(start, end)
        order = start + np.argsort(-values[rows], kind="stable")
        assert (segments.argsort_descending(values)[rows] == order).all()
        assert segments.argmax(values)[i] == order[0]


@given(st.lists(st.floats(allow_nan=False)))
def test_feature_rows_match_python_formatting(values):
    columns = np.array([values, np.negative(values)])
    expected = [{"a": f"{value:.6f}", "b": f"{-value:.6f}"} for value in values]
    assert format_feature_rows(("a", "b"), columns) == expected
