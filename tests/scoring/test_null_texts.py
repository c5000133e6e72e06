"""A null in a pandas, Polars or Arrow column has the value NaN for every feature."""

import struct

import numpy as np
import pytest
from tqdm import tqdm

import popcore

pa = pytest.importorskip("pyarrow")
pd = pytest.importorskip("pandas")
pl = pytest.importorskip("polars")

ROWS = [None if i % 7 in (0, 3) else "the old house " * (i % 4) for i in range(1500)]
COLUMN_FACTORIES = {
    "string": lambda rows: pa.array(rows, "string"),
    "sliced view": lambda rows: pa.array(["a", None, "b", *rows], "string_view")[3:],
    "chunked": lambda rows: pa.chunked_array([rows[:2], rows[2:]], "large_string"),
    "dictionary": lambda rows: pa.chunked_array([rows], "string").dictionary_encode(),
    "inferred Arrow type": pa.array,
    "pandas": pd.Series,
    "pandas object": lambda rows: pd.Series(rows, dtype=object),
    "pandas NA": lambda rows: pd.Series(rows, dtype="string[python]"),
    "pandas category": lambda rows: pd.Series(rows, dtype="category"),
    "pandas index": pd.Index,
    "Polars": pl.Series,
    "Polars categorical": lambda rows: pl.Series(rows, dtype=pl.Categorical),
}


@pytest.mark.parametrize("rows", [ROWS, [None] * 3], ids=["some", "all"])
@pytest.mark.parametrize("name", COLUMN_FACTORIES)
def test_null_gives_nan(en, name, rows):
    column = COLUMN_FACTORIES[name](rows)
    is_null = [row is None for row in rows]
    features = en.features(column, threads=2)
    for feature, values in en.features([row or "" for row in rows]).items():
        np.testing.assert_array_equal(features[feature], np.where(is_null, np.nan, values))
    np.testing.assert_array_equal(en.score_batch(column), features["popularity"])


def test_counts_are_integers_without_nulls(en):
    assert en.features(pa.array([None, "a house"])[1:])["words"].dtype == np.int64


def test_contents_of_null_slot_are_not_read(en):
    view = pa.py_buffer(struct.pack("=i4sii", 20, b"aaaa", 9, 1))
    column = pa.Array.from_buffers(pa.string_view(), 1, [pa.py_buffer(b"\0"), view])
    assert np.isnan(en.score_batch(column)).all()


def test_null_among_trees(en, tmp_path):
    (path := tmp_path / "a.conllu").write_text("1\train\train\tNOUN\t_\t_\t0\troot\t_\t_\n")
    [tree] = popcore.read_conllu(path)
    column = pd.Series([None, None], dtype=object)
    column.iloc[1:] = pd.Series({0: tree}).to_numpy()
    np.testing.assert_array_equal(en.score_batch(column), [np.nan, en.score(tree)])


def test_none_in_list_is_rejected(en):
    with pytest.raises(TypeError, match="item 1 "):
        en.score_batch(["a", None])


def test_contrast_reads_a_wrapped_generator_once(en):
    texts, contrast = ["the old house", "rain"], popcore.Contrast(en, popcore.load("en", beta=0))
    actual = contrast.score_batch(tqdm(iter(texts), disable=True))
    assert actual.tolist() == contrast.score_batch(texts).tolist()
