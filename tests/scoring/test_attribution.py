"""Tests of `attribute` and `Contrast`."""

import json

import pytest
from samples import ENGLISH

import popcore
from popcore.rerank import Reranker, tune

NOUNS = ["학교", "회사", "바다", "도시", "나라", "가게"]
FORMAL = [f"{a}에서 {b}를 보았습니다. 그리고 {a}는 큽니다." for a in NOUNS for b in NOUNS]
CASUAL = [f"{a}에서 {b}를 봤어요. 근데 {a}는 커요." for a in NOUNS[:3] for b in NOUNS[3:]]


@pytest.fixture(scope="module")
def style_models(tmp_path_factory):
    """Paths of a formal and a casual model. The formal corpus is 12 times as large."""
    directory = tmp_path_factory.mktemp("styles")
    corpora = {"formal": FORMAL * 3, "casual": CASUAL}
    return [
        popcore.build(documents=documents, output=directory / f"{name}.pop")
        for name, documents in corpora.items()
    ]


def test_attribution_uses_suffixes_regardless_of_corpus_size(style_models):
    formal, casual = (
        popcore.attribute(f"친구를 {verb}. 바다는 {adjective}.", style_models)
        for verb, adjective in (("보았습니다", "큽니다"), ("봤어요", "커요"))
    )
    assert (formal.ranking, casual.ranking) == ([0, 1], [1, 0])
    assert any(word.startswith("-") and "요" in word for word, _ in casual.words[:4])
    assert sum(margin for _, margin in casual.words) == pytest.approx(-casual.scores[1])


def test_attribute_rejects_invalid_arguments(style_models):
    with pytest.raises(popcore.InputError, match="no word"):
        popcore.attribute("Xyzzy qwrt.", style_models)
    with pytest.raises(popcore.ModelError, match="share an analyser"):
        popcore.attribute(ENGLISH[0], [style_models[0], "en"])
    with pytest.raises(ValueError, match="two models"):
        popcore.attribute("바다", style_models[:1])


def test_attribute_command(cli, style_models, tmp_path):
    (path := tmp_path / "글.txt").write_text("바다를 봤어요.", "utf-8")
    arguments = "attribute", path, "-m", style_models[0], "-m", style_models[1]
    assert cli(*arguments).stdout.split("\t")[:2] == [str(path), str(style_models[1])]
    assert json.loads(cli(*arguments, "--json").stdout)["scores"][str(style_models[0])] < 0


def test_incremental_contrast_matches_batch_score(style_models):
    contrast = popcore.Contrast(*style_models)
    assert contrast.score(FORMAL[0]) > 0 > contrast.score(CASUAL[0])
    state, total = contrast.start(), 0
    for word in CASUAL[0].split():
        [[beam_delta]] = contrast.advance_beam([state], [word])
        delta, state = contrast.advance(state, word)
        assert beam_delta == delta
        total += delta
    assert total + contrast.finish(state) == pytest.approx(contrast.score(CASUAL[0]))


def test_contrast_as_reranking_feature(cli, style_models):
    texts = ["바다를 보았습니다.", "바다를 봤어요."]
    lines = "".join(f"0 ||| {text} ||| F0= -1 ||| {-i / 9}\n" for i, text in enumerate(texts))
    for models, expected in (style_models, texts[0]), (style_models[::-1], texts[1]):
        arguments = "rerank", "-m", "ko", "--weight", "contrast=9", "--contrast", *models
        assert cli(*arguments, stdin=lines).stdout == f"{expected}\n"
    contrast = popcore.Contrast(*style_models)
    weights = tune(
        [texts], texts[1:], "ko", "wer", features=["contrast"], contrast=contrast
    ).weights
    assert Reranker("ko", weights, contrast=contrast).best(texts) == texts[1]
    with pytest.raises(popcore.ModelError, match="--contrast"):
        Reranker("ko", weights)
    with pytest.raises(ValueError, match="no feature 'contrast'"):
        Reranker("ko", {"contrast": 1})
