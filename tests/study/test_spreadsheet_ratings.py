"""Ratings as spreadsheets save them, and studies with repeated or unprintable names."""

import json

import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook

import popcore
from popcore.metrics import BLEU
from popcore.study import read_ratings, run
from popcore.study.judges import compute_agreement
from popcore.study.labels import label_paths

COLUMNS = {"text": "text", "rating": "rating"}
TEXTS = ["a dog", "The dog ran home.", "She has written a long book.", "book"]


def read_files(directory, *contents, **columns):
    paths = [directory / f"judge.{i}.csv" for i in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_text(content, "utf-8")
    return read_ratings(paths, **COLUMNS | columns)


def read_workbook(directory, rows, merged_ranges=(), **columns):
    workbook = Workbook()
    for row in rows:
        workbook.active.append(row)
    for merged_range in merged_ranges:
        workbook.active.merge_cells(merged_range)
    workbook.save(directory / "t.xlsx")
    return read_ratings(directory / "t.xlsx", **COLUMNS | columns)


def test_reformatted_ids_are_joined(tmp_path):
    (references := tmp_path / "references.csv").write_text("id,ref\n02,two\n01,one\n")
    contents = [
        f"id,text,rating\n{a},x,1\n{b},y,2\n" for a, b in [("001", "002"), (1.0, 2.0), (1, 2)]
    ]
    ratings = read_files(tmp_path, *contents, id="id", references=references, reference="ref")
    assert ratings.sentences.id.tolist() == ["001", "002"]
    assert ratings.sentences.references.tolist() == [("one",), ("two",)]
    assert ratings.judgments.judge.unique().tolist() == ["judge.0", "judge.1", "judge.2"]


def test_similar_ids_of_different_texts_stay_distinct(tmp_path):
    content = "id,text,rating\n1,a,1\n01,b,2\n1.1,c,3\n1.10,d,4\n"
    ratings = read_files(tmp_path, content, content, id="id")
    assert ratings.sentences.id.tolist() == ["1", "01", "1.1", "1.10"]


@pytest.mark.parametrize("id_column", ["id", None])
@pytest.mark.parametrize(
    "footer",
    ["Total,,7", ",Total,7", "4,TOTAL:,7", ",합계,7\n,평균,2.33", "4,Mean,2.3", "Sum,,#REF!"],
)
def test_summary_rows_are_skipped(tmp_path, footer, id_column):
    ratings = read_files(tmp_path, f"id,text,rating\n1,a,1\n2,b,2\n3,c,4\n{footer}\n", id=id_column)
    assert ratings.sentences.text.tolist() == ["a", "b", "c"]


@pytest.mark.parametrize("word", ["Total", "mean"])
def test_rated_word_that_resembles_summary_label_is_kept(tmp_path, word):
    ratings = read_files(tmp_path, f"text,rating\na,1\nb,2\nc,4\n{word},5\n")
    assert ratings.sentences.text.tolist() == ["a", "b", "c", word]


def test_merged_cells_are_filled_without_duplicating_rows(tmp_path):
    rows = [["text", "rating", "ref"], ["a", 1, "x"], ["b", 2], ["c", 3, "y"], [], ["d", 4]]
    ratings = read_workbook(tmp_path, rows, ["C2:C3", "A4:A5", "B4:B5", "C4:C5"], reference="ref")
    assert ratings.sentences.references.tolist() == [("x",), ("x",), ("y",), ()]


def test_unsaved_formula_raises_only_where_it_is_used(tmp_path):
    rows = [["text", "rating", "other"], ["a", 1, 1], ["b", 2, "=B3"], ["Total", "=SUM(B2:B3)", 1]]
    assert read_workbook(tmp_path, rows).sentences.text.tolist() == ["a", "b"]
    with pytest.raises(
        popcore.InputError, match="line 3, column 'other': the formula has no saved"
    ):
        read_workbook(tmp_path, rows, score="other")


def test_workbook_carriage_return_escape_is_line_break(tmp_path):
    rows = [["text", "rating"], ["a_x000D_\nb_x000D_c", 1], ["size_x1024_", 2]]
    assert read_workbook(tmp_path, rows).sentences.text.tolist() == ["a\nb\nc", "size_x1024_"]


@pytest.mark.parametrize("template", ["text,rating\n{},1\n", "text,rating\na,{}\n", "{},text\n"])
def test_long_combining_sequence_raises(tmp_path, template):
    with pytest.raises(popcore.LimitError, match=r"judge\.0\.csv.*1,000 combining marks"):
        read_files(tmp_path, template.format("a" + "\u0301\u0316" * 50_000))


def test_control_characters_and_surrogates_are_replaced(tmp_path):
    records = [
        {"text": f"{text}\ud800", "rating": i, "system": f"\x1b[2J{i % 2}\udc00", "s\x9b": 1}
        for i, text in enumerate(TEXTS)
    ]
    content = "\n".join(map(json.dumps, records))
    ratings = read_files(tmp_path, content, system="system", score="s\x9b")
    assert ratings.sentences.text[0] == "a dog\ufffd"
    assert ratings.sentences.system[0] == "\\x1b[2J0\ufffd"
    with pytest.warns(popcore.PopcoreWarning):
        result = run(ratings, resamples=5)
    assert result.notes[0].endswith(r"s\x9b")
    assert result.to_latex().replace("\n", "").isprintable()
    with pytest.raises(popcore.InputError, match=r"it has text, rating, system, s\\x9b"):
        read_files(tmp_path, content, rating="missing")


@pytest.mark.filterwarnings("ignore::popcore.PopcoreWarning")
def test_repeated_metric_names_and_model_files_are_all_scored():
    table = pd.DataFrame({"text": TEXTS, "rating": [1, 2, 4, 3], "ref": "the dog ran home."})
    scorers = [popcore.load("en"), popcore.load("en", alpha=0.9, beta=0.1)]
    metrics = [BLEU(), BLEU(lowercase=True)]
    result = run(read_ratings(table, **COLUMNS, reference="ref"), scorers, metrics, resamples=5)
    for label, scorer in zip(["en", "en#2"], scorers, strict=True):
        assert result.scores[f"{label}:popularity"].tolist() == list(scorer.score_batch(TEXTS))
        assert result.signatures[label] == scorer.signature
    assert result.scores["bleu"][1] < result.scores["bleu#2"][1] == pytest.approx(100)


def test_labels_are_stems_unless_files_share_one(tmp_path):
    assert label_paths([tmp_path / "a.v2.CSV.gz", tmp_path / "b.pop"]) == ["a.v2", "b"]
    paths = [tmp_path / "x" / "a.pop", tmp_path / "a.pop"]
    assert label_paths(paths) == list(map(str, paths))


@pytest.mark.parametrize("density", [0.08, 0.9])
def test_sparse_and_dense_agreement_equal_pandas(density):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(900, 8))).where(rng.random((900, 8)) < density)
    judgments = table.rename_axis(index="sentence", columns="judge").stack().dropna()
    agreement = compute_agreement(judgments.reset_index(name="value"))
    expected = table.corr(min_periods=3).to_numpy()[agreement.a, agreement.b]
    assert len(agreement) > 20
    np.testing.assert_allclose(agreement.r, expected)
