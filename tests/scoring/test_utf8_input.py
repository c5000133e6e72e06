"""UTF-8 buffers and Arrow columns give the scores of their `str`, bit for bit."""

import gc
import struct
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import popcore
from popcore.scoring.batch import BatchSlice, Utf8Texts, split_into_slices
from popcore.scoring.scorer import get_pipeline

pa = pytest.importorskip("pyarrow")
pytestmark = pytest.mark.filterwarnings("ignore::popcore.PopcoreWarning")

FRAGMENTS = st.sampled_from(
    [
        *"    .,?'\"(-\r\t\0\xa0\x85\xad\u200b\u3000\ufeff\u0301’…。éİﬁＡ😀𝐀漢을1",
        *("The", "cats", "slept", "n't", "Mr.", "밥을", "먹었다", "\u1107\u1161\u11b8", "a" * 70),
    ]
)
TEXTS = st.lists(FRAGMENTS | st.characters(codec="utf-8"), max_size=20).map("".join)
INVALID_BYTES = [b"\xff", b"\x80", b"\xc0\xa0", b"\xeb\xb0", b"\xed\xa0\x80", b"\xf4\x90\x80\x80"]
ROWS = [f"{'밥을 먹었다. ' * (i % 4)}{'😀' * (i % 3)}{i % 7 or ''}" for i in range(1500)]
ARROW_TYPES = ["string", "large_string", "string_view"]


def score_encoded(scorer, encoded_texts):
    sizes = np.array(list(map(len, encoded_texts)), np.int64)
    texts = Utf8Texts(b"".join(encoded_texts), sizes.cumsum() - sizes, sizes.cumsum())
    pipeline = get_pipeline(scorer)
    return pipeline.score_slice(pipeline.get_feature_set(scorer.available), BatchSlice(texts))


def assert_same_features(scorer, column, rows, threads=1):
    actual = scorer.features(column, threads=threads)
    for name, expected in scorer.features(rows).items():
        assert actual[name].tobytes() == expected.tobytes(), name


@settings(max_examples=150)
@given(TEXTS, st.lists(TEXTS, max_size=4), TEXTS)
def test_utf8_scores_equal_str_scores(ko, en, prefix, middles, suffix):
    texts = middles + [prefix + middle + suffix for middle in middles]
    for scorer in ko, en:
        expected = np.array(list(scorer.features(texts).values()), np.float64)
        assert score_encoded(scorer, list(map(str.encode, texts))).tobytes() == expected.tobytes()


@settings(max_examples=150)
@given(TEXTS, st.sampled_from(INVALID_BYTES), TEXTS)
def test_invalid_utf8_raises_beside_a_similar_text(ko, prefix, invalid_bytes, suffix):
    texts = [prefix.encode() + middle + suffix.encode() for middle in (b"", invalid_bytes)]
    with pytest.raises(UnicodeDecodeError):
        score_encoded(ko, texts)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("type_name", ARROW_TYPES)
def test_chunked_and_sliced_columns(ko, type_name, threads):
    array = pa.array(ROWS, type_name)
    chunked = pa.chunked_array([array[:0], array[:700], pa.array(ROWS[700:], type_name)])
    for column in array, chunked:
        for rows in slice(None), slice(13, 1203), slice(5, 5), slice(0, 1):
            assert_same_features(ko, column[rows], ROWS[rows], threads)
    assert_same_features(ko, pa.chunked_array([], type_name), [], threads)
    assert np.array_equal(ko.encode(chunked, threads).ids, ko.encode(ROWS).ids)


@pytest.mark.parametrize("dtype", ["string[pyarrow]", "large_string[pyarrow]", "object"])
def test_pandas_columns(ko, dtype):
    pd = pytest.importorskip("pandas")
    series = pd.Series(ROWS, dtype=dtype)[3:]
    for column in series, series.array, pd.Index(series, dtype=dtype):
        assert_same_features(ko, column, ROWS[3:])
        [batch_slice] = split_into_slices(column, 1)
        assert isinstance(batch_slice.texts, tuple if dtype == "object" else Utf8Texts)


def test_polars_column(ko):
    series = pytest.importorskip("polars").Series(ROWS)
    assert_same_features(ko, series.clone().append(series)[7:], (ROWS * 2)[7:], threads=2)


@pytest.mark.parametrize("type_name", ARROW_TYPES)
def test_column_is_not_copied_and_is_released(en, type_name):
    gc.collect()
    allocated_bytes = pa.total_allocated_bytes()
    column = pa.array(["the old house " * 100] * 2000, type_name)
    en.score_batch(column)
    tracemalloc.start()
    en.score_batch(column)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < column.nbytes / 10
    del column
    assert pa.total_allocated_bytes() == allocated_bytes


@pytest.mark.parametrize("type_name", ARROW_TYPES)
def test_encode_reports_null_by_index(ko, type_name):
    array = pa.array([None, *ROWS[:10], None], type_name)
    for column, index in (array[1:], 10), (pa.chunked_array([array[1:4], array[2:]]), 12):
        with pytest.raises(TypeError, match=f"item {index} "):
            ko.encode(column)
    assert_same_features(ko, array[1:11], ROWS[:10])


def test_other_arrow_types_are_converted_or_rejected(ko):
    assert_same_features(ko, pa.array(ROWS).dictionary_encode(), ROWS)
    for column in pa.array([1]), pa.array([b"a"]), pa.table({"text": ["a"]}):
        with pytest.raises(TypeError):
            ko.score_batch(column)


def test_view_outside_its_buffer_is_rejected(ko):
    view = pa.py_buffer(struct.pack("=i4sii", 20, b"aaaa", 0, 1))
    column = pa.Array.from_buffers(pa.string_view(), 1, [None, view, pa.py_buffer(b"a" * 20)])
    with pytest.raises(ValueError, match="outside its buffers"):
        ko.score_batch(column)


def test_length_limit_counts_characters(ko):
    assert len(ko.score_batch(pa.array(["\u3000" * 1_400_000]))) == 1
    with pytest.raises(popcore.LimitError, match="item 2 "):
        ko.score_batch(pa.chunked_array([["a"], ["b", " " * 4_000_001]]))


def test_cluster_slices_hold_str():
    [batch_slice] = split_into_slices(pa.array(ROWS, "string_view"), 1, size=10**5)
    assert batch_slice.texts == tuple(ROWS)
