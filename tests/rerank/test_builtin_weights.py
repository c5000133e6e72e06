"""The built-in weights overrule the decoder only on clear evidence, and never with junk."""

import math

import numpy as np
import pytest
from samples import ENGLISH, SENTENCES

import popcore
from popcore.metrics import get_metric
from popcore.rerank import Reranker

CANDIDATES = ["she has write a book", "she has written a book", "she has a written book", "he a"]
SENTENCE = "We signed the contract today."
GIBBERISH = ["xkq zvbnrt wqp dfghjklz mnbvc", "жзиклм опрст вгдеж", "qwrtzpsd", "!!!"]


@pytest.fixture(scope="module")
def reranker(en):
    return Reranker(en)


@pytest.mark.parametrize("scale", [1, 1 / math.log(2), 1 / 6, 1 / 6 / math.log(2)])
def test_decoder_margin_decides_in_any_units(reranker, scale):
    texts = CANDIDATES[:2]
    assert reranker.best(texts, np.array([-4, -4.01]) * scale) == texts[1]
    assert reranker.best(texts, np.array([-4, -9]) * scale) == texts[0]


@pytest.mark.parametrize("junk", [*GIBBERISH, "We signed", "Thank you.", f"{SENTENCE} {SENTENCE}"])
@pytest.mark.parametrize("scores", [None, [-1, -50], [-10, -50]])
def test_junk_in_second_position_loses(reranker, junk, scores):
    assert reranker.best([SENTENCE, junk], scores) == SENTENCE


@pytest.mark.parametrize("junk", GIBBERISH)
@pytest.mark.parametrize("scores", [None, [0, 0]])
def test_gibberish_in_first_position_loses(reranker, junk, scores):
    assert reranker.best([junk, SENTENCE], scores) == SENTENCE


@pytest.mark.parametrize("text", [*SENTENCES, *ENGLISH[1:]])
def test_truncated_and_padded_candidates_lose(ko, en, text):
    words = text.split()
    reranker = Reranker(en if text.isascii() else ko)
    for corrupted in words[:2], words[: len(words) // 2], words + words[-3:] * 3, words * 2:
        assert reranker.best([text, " ".join(corrupted)]) == text


@pytest.mark.parametrize(
    "texts",
    [
        ["i do not know", "I don't know."],
        ["a flight to washington d c at five p m", "a flight to Washington DC at 5 pm"],
        ["a round trip on a seven fifty seven", "a roundtrip on a 757"],
    ],
)
@pytest.mark.parametrize("scores", [None, [-0.3, -0.4]])
def test_formatting_variant_does_not_overrule_decoder(reranker, texts, scores):
    assert reranker.best(texts, scores) == texts[0]
    assert reranker.best(texts[::-1], scores) == texts[1]


def test_unknown_interjection_or_name_is_not_gibberish(reranker):
    assert reranker.best(["mhm", "and"]) == "mhm"
    assert reranker.best(["call kowalczyk", "call a chick"]) == "call kowalczyk"


def test_order_is_a_ranking_unless_scores_are_equal(reranker):
    texts = CANDIDATES[:2]
    assert reranker.best(texts) == texts[0]
    assert reranker.best(texts, [0, 0]) == Reranker("en", {"rank": 0}).best(texts) == texts[1]


@pytest.mark.parametrize("score", [0, -0.3, -1.5, -3, -4, 7])
@pytest.mark.parametrize("index", range(4))
def test_totals_are_continuous_in_scores(reranker, score, index):
    expected = reranker.rank(CANDIDATES, [score] * 4)
    actual = reranker.rank(CANDIDATES, score - 1e-7 * np.eye(4)[index])
    assert actual.indices == expected.indices
    assert actual.totals == pytest.approx(expected.totals, abs=1e-4)


@pytest.mark.parametrize("score", [-5e8, -np.inf])
@pytest.mark.parametrize("weights", [None, {"consensus": 1, "fluency": 1, "length_gap": -1}])
def test_placeholder_ranks_last_and_changes_nothing(en, score, weights):
    reranker, scores = Reranker(en, weights), [-1, -32, -1.01, -2]
    expected = reranker.rank(CANDIDATES, scores)
    actual = reranker.rank([SENTENCE, *CANDIDATES], [score, *scores])
    assert actual.texts == [*expected.texts, SENTENCE]
    assert actual.totals == pytest.approx([*expected.totals, -np.inf])


def test_all_infinite_scores_are_equal(reranker):
    assert reranker.rank(CANDIDATES, [-np.inf] * 4) == reranker.rank(CANDIDATES, [-9] * 4)


@pytest.mark.parametrize("scores", [None, [0, -9, -9, -9]])
def test_no_model_is_minimum_bayes_risk(scores):
    texts = CANDIDATES[::-1]
    matrix = get_metric("chrf").pairwise(texts, texts)
    expected = np.argsort(matrix.diagonal() - matrix.sum(axis=1), kind="stable").tolist()
    assert Reranker(None, consensus="chrf").rank(texts, scores).indices == expected
    with pytest.raises(ValueError, match="no feature 'order'"):
        Reranker(None, {"order": 1})


def test_contrast_accepts_pair_of_models():
    expected = Reranker("en", contrast=popcore.Contrast("en", "en")).rank(CANDIDATES)
    assert Reranker("en", contrast=("en", "en")).rank(CANDIDATES) == expected
    with pytest.raises(TypeError, match="pair of models"):
        Reranker("en", contrast="en")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It is.", 0),
        ("It is", 1),
        ("Run:\n```sh\nls -l\n```\n", 0),
        ("Run:\n~~~\nls\n~~~", 0),
        ("Run:\n```python\n# Done.", 1),
        ("Run:\n```", 1),
        ("````\n```\nls\n```", 1),
        ("```\nls\n```\nand then", 1),
        ("Buy:\n- eggs\n- milk", 0),
        ("Buy:\r\n1. eggs\r\n2. milk\r\n", 0),
        ("Buy:\n1. eggs\n2.", 1),
        ("Buy:\n- eggs\n-", 1),
        ("| a | b |\n|---|---|\n| 1 | 2 |", 0),
        ("| a | b |\n|---|---|\n| 1 |", 1),
        ("좋아요 ㅎㅎ", 0),
        ("슬퍼요ㅠㅠ", 0),
        ("좋아요^^", 0),
        ("Thanks 👍", 0),
        ("나는 학교에", 1),
    ],
)
def test_unfinished(reranker, text, expected):
    assert reranker.features([text], ["unfinished"])["unfinished"] == [expected]


@pytest.mark.parametrize(
    ("template", "options"),
    [
        ("0 ||| {text} ||| F0= {score}", []),
        ("0 ||| {text}", []),
        ('{{"id": 0, "text": "{text}", "features": {{"am": {score}}}}}', []),
        ('{{"id": 0, "text": "{text}"}}', []),
        ("{text}", ["--size", 2]),
    ],
)
def test_annotated_lists_have_same_ranking(cli, template, options):
    nbest = "".join(
        template.format(text=text, score=score) + "\n"
        for text, score in [(SENTENCE, -5), ("We signed.", -9)]
    )
    annotated = cli("rerank", "-m", "en", "--annotate", *options, stdin=nbest).stdout
    expected = cli("rerank", "-m", "en", "--top", 2, *options, stdin=nbest).stdout
    assert cli("rerank", "-m", "en", "--top", 2, *options, stdin=annotated).stdout == expected


def test_short_consonant_strings_lose_from_first_position():
    sentence = "나는 오늘 집에 간다"
    assert Reranker("ko").best(["tv pc km cd", sentence]) == sentence
