"""Ranking and annotation with the built-in weights."""

import json
import unicodedata

import numpy as np
import pytest
from samples import SENTENCES

import popcore
from popcore.metrics import NAMES, get_metric
from popcore.rerank import Reranker

CANDIDATES = ["she has write a book", "she has written a book", "she has a written book", "he a"]


@pytest.fixture(scope="module")
def reranker(en):
    return Reranker(en)


def test_blank_candidate_ranks_last(reranker):
    assert reranker.best([" ", "zxq zxq"], [0, -99]) == reranker.best(["", "zxq zxq"]) == "zxq zxq"
    assert reranker.best(["", ""]) == ""
    assert reranker.best(["\u200b\xa0\0\ufeff", "?"], [0, -99]) == "?"


@pytest.mark.parametrize("scores", [None, [-1, -2, -3]])
def test_nfd_and_nfc_candidates_have_equal_totals(ko, scores):
    texts = SENTENCES[:3]
    partly_decomposed = [unicodedata.normalize("NFD", texts[0]), *texts[1:]]
    ranking = Reranker(ko).rank(partly_decomposed, scores)
    assert ranking.totals == Reranker(ko).rank(texts, scores).totals
    assert sorted(ranking.texts) == sorted(partly_decomposed)


@pytest.mark.parametrize("name", NAMES)
def test_consensus_equals_mean_pairwise_score(en, name):
    metric = get_metric(name, model=en)
    matrix = metric.pairwise(CANDIDATES, CANDIDATES)
    expected = (matrix.sum(axis=1) - matrix.diagonal()) / 3
    assert metric.compute_consensus(["x", *CANDIDATES, ""], [1, 5])[1:5] == pytest.approx(expected)
    actual = Reranker(en, consensus=name).features(CANDIDATES, ["consensus"])["consensus"]
    assert actual == pytest.approx(expected if metric.higher_is_better else -expected)


def test_invalid_arguments_are_rejected(reranker):
    with pytest.raises(TypeError, match="not one str"):
        reranker.rank("a text")
    with pytest.raises(popcore.InputError, match="one score"):
        reranker.rank(["a", "b"], [1])
    with pytest.raises(ValueError, match="finite"):
        reranker.rank(["a"], [np.nan])
    with pytest.raises(ValueError, match="no feature 'bleu'"):
        Reranker("en", {"bleu": 1})


def test_fluent_padding_and_deletion_are_not_selected(reranker):
    texts = ["The goods costs less than 20 euro.", "The item cost less than 20 euros in the shop."]
    assert reranker.best([*texts, f"{texts[0]} Thank you."]) in texts
    assert reranker.best(["...", "I bought 3 apples."]) == "I bought 3 apples."
    name_variants = [
        f"I met {name}yesterday." for name in ("Kowalczykk ", "", "Kowalski ", "Kovalczyk ")
    ]
    assert reranker.best(name_variants, [-0.1, -9, -10, -11]) != name_variants[1]
    assert reranker.best(["\u200b", "zxq"], [0, -1]) == "zxq"


def test_decoder_features_are_summed_without_score(reranker):
    decoder_features = {"am": [-1, -9, -2, -3], "lm": [-1, 0, -2, -9]}
    assert reranker.rank(CANDIDATES, decoder_features) == reranker.rank(
        CANDIDATES, [-2, -9, -4, -12]
    )


NBEST_FILES = {
    "moses": "1 ||| a book ||| F= -1 ||| -1\n0 |||  ||| F= -1 ||| -1\n0 ||| b c ||| F= -2 ||| -2\n",
    "fairseq": "H-1\t-1\ta book\nH-0\t-1\tbook a\nH-0\t-2\ta good book\n",
    "jsonl": '{"id": 1, "text": "a book"}\n{"id": 0, "text": ""}\n{"id": 0, "text": "a pen"}\n',
    "flat": "a book\nbook a\na good book\n",
}


@pytest.mark.parametrize("format_name", NBEST_FILES)
def test_annotate_file_matches_annotate_option(cli, reranker, tmp_path, format_name):
    (path := tmp_path / "nbest").write_text(NBEST_FILES[format_name])
    size = 3 if format_name == "flat" else None
    records = list(reranker.annotate_file(path, threads=2, size=size))
    result = cli("rerank", path, "-m", "en", "--annotate", *(["--size", size] if size else []))
    assert len(records) == 3
    assert result.stdout == "".join(f"{record}\n" for record in records)


@pytest.mark.parametrize("options", [{}, {"consensus": "bleu"}])
def test_annotate_file_adds_features_and_total(en, tmp_path, options):
    reranker, texts = Reranker(en, **options), [*CANDIDATES, ""]
    inputs = [{"id": "x", "text": text, "extra": [1]} for text in texts]
    (path := tmp_path / "nbest.jsonl").write_text("\n".join(map(json.dumps, inputs)))
    records = list(map(json.loads, reranker.annotate_file(path)))
    annotations = [record.pop("popcore") for record in records]
    assert records == inputs

    expected = reranker.features(texts)
    if not options:
        del expected["consensus"]
    ranking = reranker.rank(texts)
    expected["total"] = np.array([*ranking.totals[:-1], -1e9])[np.argsort(ranking.indices)]
    assert list(annotations[0]) == list(expected)
    for name, values in expected.items():
        assert [row[name] for row in annotations] == pytest.approx(values, abs=1e-6)


@pytest.mark.parametrize(
    ("arguments", "settings", "weights", "options"),
    [
        (["--consensus", "wer"], {}, {"consensus": 2}, {"consensus": "wer"}),
        (["--alpha", 0.5], {"alpha": 0.5}, {"popularity": 0.2}, {}),
        (["--beta", 2, "--weight", "popularity=3"], {"beta": 2}, {"popularity": 3}, {}),
    ],
)
def test_feature_options_imply_weights(cli, arguments, settings, weights, options):
    scores = [-1, -2, -3, -4]
    nbest = "".join(f"0 ||| {text} ||| {-1 - i}\n" for i, text in enumerate(CANDIDATES))
    output = cli("rerank", "-m", "en", "--top", 4, *arguments, stdin=nbest).stdout
    expected = Reranker(popcore.load("en", **settings), weights, **options).rank(CANDIDATES, scores)
    totals = [float(line.split("\t")[1]) for line in output.splitlines()]
    assert totals == pytest.approx(expected.totals, abs=1e-6)
    if "--weight" not in arguments:
        implied = Reranker(popcore.load("en", **settings), **options).rank(CANDIDATES, scores)
        assert implied == expected != Reranker("en").rank(CANDIDATES, scores)
