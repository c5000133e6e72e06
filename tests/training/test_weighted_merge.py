"""Merging with weights, and pruning by gain."""

import math
import random

import numpy as np
import pytest
from samples import ENGLISH

import popcore

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SUBJECTS, VERBS = ["The cat", "A dog", "My friend", "The teacher"], ["saw", "liked", "found"]


def generate_documents(objects, count, seed=0):
    generator = random.Random(seed)
    choices = SUBJECTS, VERBS, [f"the {name}." for name in objects]
    return [" ".join(map(generator.choice, choices)) for _ in range(count)]


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    directory = tmp_path_factory.mktemp("parts")
    return [
        popcore.build(
            documents=generate_documents(objects, 300), output=directory / objects[0], lang="en"
        )
        for objects in (["house", "garden"], ["river", "garden"])
    ]


def test_counts_are_weighted_sums(parts, tmp_path):
    merged = popcore.load(popcore.merge(parts, tmp_path / "m", weights=[3, 0.5]))
    first, second = map(popcore.load, parts)
    for key in ("house", "river", "garden", "cat"):
        expected = 3 * np.array(first.counts(key)) + 0.5 * np.array(second.counts(key))
        assert merged.counts(key) == pytest.approx(expected, abs=0.5)
    text = "The cat saw the garden."
    first_count, second_count, pair_count = (
        scorer.explain(text).words[-1].pair_count for scorer in (first, second, merged)
    )
    assert first_count > 0
    assert pair_count == pytest.approx(3 * first_count + 0.5 * second_count, abs=0.5)


@pytest.mark.parametrize("weight", [0.25, 1.5, 8])
def test_odds_of_a_word_follow_its_corpus_weight(parts, tmp_path, weight):
    merged = popcore.load(popcore.merge(parts, tmp_path / "m", weights=[weight, 1]))
    texts = ["The cat saw the house.", "The cat saw the river."]
    house, river = merged.features(texts, ["order"])["order"]
    assert house - river == pytest.approx(math.log(weight), abs=0.2)


def test_equal_weights_change_no_probability(parts, tmp_path):
    plain = popcore.load(popcore.merge(parts, tmp_path / "plain"))
    doubled = popcore.load(popcore.merge(parts, tmp_path / "doubled", weights=[2, 2]))
    texts = ["The cat saw the house.", "House the found dog", *ENGLISH]
    expected = plain.features(texts, ["order"])["order"]
    assert doubled.features(texts, ["order"])["order"] == pytest.approx(expected, rel=1e-3)


def test_weighted_model_cannot_be_merged(parts, tmp_path):
    path = popcore.merge(parts, tmp_path / "m", weights=[2, 1])
    with pytest.raises(popcore.ModelError, match="weighted"):
        popcore.merge([path], tmp_path / "again")


@pytest.mark.parametrize("weights", [[1], [0, 1], [-1, 1], [math.nan, 1], [1, 1e9]])
def test_invalid_weights_are_rejected(parts, tmp_path, weights):
    with pytest.raises(ValueError, match="weight"):
        popcore.merge(parts, tmp_path / "m", weights=weights)


def test_command_takes_weights_and_gain(cli, parts, tmp_path):
    cli("merge", *parts, "--weights", "2,0.5", "--min-gain", "3", "-o", tmp_path / "command")
    expected = popcore.merge(parts, tmp_path / "call", weights=[2, 0.5], min_gain=3.0)
    assert (tmp_path / "command").read_bytes() == expected.read_bytes()


def test_pruning_by_gain_beats_pruning_by_count_at_equal_size(articles, tmp_path):
    held_out, training = articles[::10], [text for i, text in enumerate(articles) if i % 10]
    full = popcore.build(documents=training, output=tmp_path / "full")
    by_count = popcore.merge([full], tmp_path / "count", min_gram_count=3, min_pair_count=3)
    by_gain = popcore.merge([full], tmp_path / "gain", min_gram_count=3, min_gain=2)
    assert by_gain.stat().st_size <= by_count.stat().st_size
    count_total, gain_total = (
        popcore.load(path).features(held_out, ["order"])["order"].sum()
        for path in (by_count, by_gain)
    )
    assert gain_total > count_total
