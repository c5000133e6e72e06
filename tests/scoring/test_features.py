"""Tests of the count-based features against the reference implementation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import Reference, iter_arcs
from samples import DOCUMENTS, ENGLISH, SENTENCES, texts

import popcore


@pytest.fixture(scope="module")
def reference(small_scorer):
    return Reference(small_scorer, DOCUMENTS)


def assert_matches_reference(scorer, reference, batch, **weights):
    expected = [reference.compute_features(text, **weights) for text in batch]
    actual = scorer.features(batch, reference.compute_features(""))
    for name, values in actual.items():
        assert values.tolist() == pytest.approx([row[name] for row in expected], abs=1e-9)


@given(st.lists(texts, max_size=8))
def test_features_match_reference(small_scorer, reference, batch):
    assert_matches_reference(small_scorer, reference, batch)


def test_custom_alpha_and_beta(small_model_path, reference):
    scorer = popcore.load(small_model_path, alpha=35, beta=-2)
    assert_matches_reference(scorer, reference, DOCUMENTS, alpha=35, beta=-2)
    assert scorer.score(DOCUMENTS[0]) == scorer.score_batch(DOCUMENTS)[0]


def test_pruning_removes_rare_entries_and_preserves_other_counts(small_scorer, tmp_path):
    thresholds = {"min_count": 2, "min_pair_count": 2}
    pruned = popcore.load(popcore.build(documents=DOCUMENTS, output=tmp_path / "m", **thresholds))
    assert pruned.total == small_scorer.total
    assert (small_scorer.counts("빵"), pruned.counts("빵")) == ((1, 1), (0, 0))
    assert_matches_reference(
        pruned, Reference(pruned, DOCUMENTS, **thresholds), DOCUMENTS + SENTENCES
    )


def test_wikipedia_features_match_reference(articles, tmp_path):
    scorer = popcore.load(popcore.build(documents=articles[:150], output=tmp_path / "m"))
    reference = Reference(scorer, articles[:150])
    assert {key: scorer.counts(key) for key in scorer.keys("")} == {
        key: (count, reference.document_counts[key]) for key, count in reference.key_counts.items()
    }
    assert_matches_reference(scorer, reference, "\n".join(articles[140:170]).split("\n"))


@given(texts)
def test_explanation_matches_reference(small_scorer, reference, text):
    explanation = small_scorer.explain(text)
    words = explanation.words
    governors = dict(iter_arcs(words))
    for i, word in enumerate(words):
        assert explanation.text[word.start : word.end] == word.text != ""
        assert (word.count, word.df) == (
            reference.key_counts[word.key],
            reference.document_counts[word.key],
        )
        assert word.governor == governors.get(i)
        if word.governor is None:
            assert (word.pair_count, word.probability) == (0, None)
        else:
            pair = word.key, words[word.governor].key
            assert word.pair_count == reference.pair_counts[pair]
            assert word.probability == pytest.approx(reference.compute_probability(*pair))
    assert explanation.score == small_scorer.score(text)
    if explanation.features["words"]:
        assert sum(word.share for word in words) == pytest.approx(explanation.score)


@given(st.lists(texts, max_size=12))
def test_scoring_methods_are_bit_identical(ko, batch):
    expected = [ko.score(text) for text in batch]
    assert np.isfinite(expected).all()
    assert ko.score_batch(batch).tolist() == expected
    assert ko.score_batch(batch[::-1]).tolist() == expected[::-1]
    assert ko.score_batch(ko.encode(batch)).tolist() == expected
    for name, values in ko.features(batch).items():
        assert ko.features(batch, [name])[name].tolist() == values.tolist()


@pytest.mark.parametrize("threads", [1, 2, 5, None])
def test_scores_are_independent_of_thread_count(ko, threads):
    rng = np.random.default_rng(0)
    words = " ".join(SENTENCES).split()
    batch = [" ".join(rng.choice(words, rng.integers(12))) for _ in range(20_000)]
    expected = [ko.score(text) for text in batch]
    assert ko.score_batch(batch, threads).tolist() == expected
    assert ko.score_batch(iter(batch), threads).tolist() == expected
    assert ko.score_batch(ko.encode(batch, threads), threads).tolist() == expected


@given(st.lists(st.integers(0, 120), max_size=70), st.randoms(use_true_random=True))
def test_batch_parser_matches_sequential_parser(ko, en, lengths, rng):
    for scorer, samples in (ko, SENTENCES), (en, ENGLISH):
        words = rng.sample([word for word in " ".join(samples).split() if word.isalpha()], 5)
        batch = [" ".join(rng.choices(words, k=length)) for length in lengths]
        expected = [head for text in batch for head in scorer.encode([text]).heads.tolist()]
        assert scorer.encode(batch).heads.tolist() == expected


def test_counts_of_small_corpus(tmp_path):
    documents = ["밥을 먹었다. 밥을 먹고 책을 읽었다.", "그리고 책을 읽는다.", "...", "밥이 좋다."]
    scorer = popcore.load(popcore.build(documents=documents, output=tmp_path / "m"))
    assert {key: scorer.counts(key) for key in scorer.keys("")} == {
        "밥": (3, 2),
        "먹다": (2, 1),
        "책": (2, 2),
        "읽다": (2, 2),
        "좋다": (1, 1),
    }
    assert scorer.total == 10
    expected_pair_counts = {
        "밥을 먹었다": 2,
        "책을 읽었다": 2,
        "밥이 좋다": 1,
        "먹고 읽었다": 1,
        "밥을 읽었다": 0,
    }
    assert {
        text: scorer.explain(text).words[0].pair_count for text in expected_pair_counts
    } == expected_pair_counts
