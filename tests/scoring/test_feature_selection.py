"""Tests of `feature=` and `--feature`, and of `perplexity`."""

import math

import numpy as np
import pytest
from samples import SENTENCES

import popcore
from popcore.rerank import Reranker


@pytest.mark.parametrize("feature", popcore.FEATURES)
def test_selected_feature_matches_features(ko, small_scorer, feature):
    texts = [*SENTENCES, "", "뷁뛣"]
    expected = ko.features(texts)[feature]
    assert [ko.score(text, feature=feature) for text in texts] == expected.tolist()
    for batch, threads in (texts, 1), (iter(texts), 2), (ko.encode(texts), 1):
        scores = ko.score_batch(batch, threads, feature=feature)
        assert (scores.dtype, scores.tolist()) == (np.float64, expected.tolist())
    contrast = popcore.Contrast(ko, small_scorer)
    differences = expected - small_scorer.features(texts)[feature]
    assert contrast.score_batch(texts, feature=feature).tolist() == differences.tolist()
    assert contrast.score(texts[0], feature=feature) == differences[0]


def test_unknown_feature_is_rejected(en):
    for method, argument in (en.score, "rain"), (en.score_batch, ["rain"]), (en.score_batch, []):
        with pytest.raises(ValueError, match="there is no feature 'fluent'"):
            method(argument, feature="fluent")


def test_command_prints_selected_feature(cli, en):
    text = "the old house"
    for feature, expected in ("perplexity", f"{en.score(text, 'perplexity'):.6f}"), ("words", "2"):
        assert cli("score", "-m", "en", "--feature", feature, stdin=text).stdout == f"{expected}\n"
    result = cli("score", "-m", "en", "--feature", "words", "--feature", "unknown", stdin=text)
    assert result.stdout == "words\tunknown\n2\t0\n"


@pytest.mark.parametrize(
    ("text", "token_count"), [("", 1), ("the old house", 4), ("It rains. We stay, too.", 7)]
)
def test_perplexity_counts_words_and_sentence_ends(en, text, token_count):
    expected = math.exp(-en.score(text, "order") / token_count)
    assert en.score(text, "perplexity") == pytest.approx(expected)


@pytest.mark.parametrize("text", ["뷁" * 64, "뷁" * 6400, "qzxv" * 1600, "Ж" * 640], ids=len)
@pytest.mark.filterwarnings("ignore::popcore.PopcoreWarning")
def test_perplexity_of_longest_unknown_words_is_finite(ko, en, text):
    for scorer in ko, en:
        assert 1 < scorer.score(f"{text} the 밥", "perplexity") < math.inf


def test_perplexity_has_no_incremental_form(en):
    with pytest.raises(ValueError, match="no incremental form: use 'order'"):
        en.start("perplexity")
    with pytest.raises(ValueError, match="no incremental form: use 'order'"):
        en.capsule(["rain"], "perplexity")


@pytest.mark.parametrize("feature", ["order", "perplexity"])
def test_reranking_contrast_prefers_first_model(tmp_path, feature):
    texts = ["밥을 먹었다", "책을 읽었다"]
    models = [
        popcore.build(documents=[text] * 5, output=tmp_path / f"{index}.pop")
        for index, text in enumerate(texts)
    ]
    reranker = Reranker(None, {"consensus": 0}, contrast=popcore.Contrast(*models, feature))
    assert reranker.best(texts[::-1]) == texts[0]
