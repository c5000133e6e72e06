"""Prepared references can be sent to another process."""

import pickle

import pytest

from popcore.metrics import NAMES, get_metric


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    ("hyps", "refs"),
    [
        (["the cats sat", "it rains"], [["the cat sat", "a cat sat down"], "it is raining"]),
        (["학생들이 밥을 먹었다"], ["학생이 밥을 먹는다"]),
        (["今天天气很好"], ["今天天气不错"]),
    ],
    ids=["en", "ko", "zh"],
)
def test_unpickled_references_give_equal_scores(name, hyps, refs):
    metric = get_metric(name)
    restored = pickle.loads(pickle.dumps(metric.prepare(refs)))
    assert metric.statistics(hyps, restored).tolist() == metric.statistics(hyps, refs).tolist()
    assert metric.get_signature(restored) == metric.get_signature(refs)
