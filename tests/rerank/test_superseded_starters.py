"""Tests that weights tuned for the starter of an earlier release apply to the installed one."""

import pytest

import popcore
from popcore.rerank import Reranker, Weights, weights

OLD_STARTER = "model:0123456789abcdef|analyser:ko-fedcba9876543210"
OLD_SIGNATURE = f"{OLD_STARTER}|alpha:0.5|beta:0.65"
OLD_WEIGHTS = Weights(OLD_SIGNATURE, {"score": 1}, {"order": 1})


@pytest.fixture(autouse=True)
def _register_old_starter(monkeypatch):
    monkeypatch.setitem(weights._SUPERSEDED_STARTERS, OLD_STARTER, "ko")


def test_weights_apply_with_one_warning():
    with pytest.warns(popcore.PopcoreWarning, match="retune") as records:
        reranker = Reranker("ko", OLD_WEIGHTS)
    assert [record.filename for record in records] == [__file__]
    assert reranker.scorer.alpha == 0.5
    assert reranker.best(["먹었다 을밥", "밥을 먹었다"], [0, -0.1]) == "밥을 먹었다"


def test_other_models_and_settings_are_rejected(ko, small_model_path):
    for model in "en", small_model_path, ko:  # `ko` has the default alpha.
        with pytest.raises(popcore.ModelError, match="were tuned for"):
            Reranker(model, OLD_WEIGHTS)


def test_contrast_of_starters_is_upgraded():
    scorer = popcore.load("ko", alpha=0.5)
    signature = f"order({OLD_SIGNATURE}) - order({OLD_SIGNATURE})"
    tuned = Weights(OLD_SIGNATURE, {"score": 1}, {"contrast": 1}, contrast=signature)
    with pytest.warns(popcore.PopcoreWarning, match="retune"):
        Reranker(scorer, tuned, contrast=(scorer, scorer))
