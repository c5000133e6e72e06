"""Every file that a release has written must open. Add files to tests/stored; never replace any."""

import json

import pytest
from samples import DOCUMENTS, SENTENCES

import popcore
from popcore.metrics import LSA
from popcore.rerank import Reranker


def test_version_1_model_scores_and_merges(release_directory, tmp_path):
    scorer = popcore.load(release_directory / "model-1.pop")
    actual = scorer.features([DOCUMENTS[0], SENTENCES[0]])
    stored_scores = json.loads((release_directory / "scores-1.json").read_text())
    # The second text has unknown keys. Their 7 letters after the first cost 5 nats each, which the
    # stored scores do not include, and `fluency` has terms for them.
    stored_scores["order"][1] -= 35
    stored_scores["unigram"][1] -= 35
    assert actual["fluency"][1] < stored_scores["fluency"][1]
    stored_scores["fluency"], actual["fluency"] = (
        stored_scores["fluency"][:1],
        actual["fluency"][:1],
    )
    for name, expected in stored_scores.items():
        assert actual[name] == pytest.approx(expected)
    assert LSA(scorer).sentence("밥을 먹었다", "먹었다 밥을") == pytest.approx(1)
    merged = popcore.merge([release_directory / "model-1.pop"], tmp_path / "m")
    assert popcore.load(merged).features(SENTENCES[:1])["order"][0] == actual["order"][1]


def test_version_1_analyser_builds_model(release_directory, tmp_path):
    options = {"output": tmp_path / "m", "analyser": release_directory / "analyser-1.pop"}
    assert popcore.load(popcore.build(documents=DOCUMENTS, **options)).counts("밥") == (3, 3)


def test_version_1_weights_rerank(release_directory):
    reranker = Reranker(release_directory / "model-1.pop", release_directory / "weights-1.json")
    assert reranker.best(["책을 먹었다", "밥을 먹었다"], [-1, -1.1]) == "밥을 먹었다"


def test_version_2_adapted_model_scores_and_adapts(release_directory, tmp_path):
    path, texts = release_directory / "model-2.pop", [DOCUMENTS[0], SENTENCES[0]]
    actual = popcore.load(path).features(texts)
    for name, expected in json.loads((release_directory / "scores-2.json").read_text()).items():
        assert actual[name] == pytest.approx(expected)
    adapted = popcore.load(popcore.adapt(path, documents=SENTENCES[6:], output=tmp_path / "m"))
    assert adapted.counts("정부") == popcore.load(path).counts("정부") != (0, 0)
