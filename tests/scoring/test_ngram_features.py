"""Tests of `order`, `unigram` and `fluency` against the reference implementation."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from ngram_reference import NgramReference
from samples import DOCUMENTS, ENGLISH, SENTENCES, texts

import popcore
from popcore.scoring.scorer import get_pipeline
from popcore.training.model import _varint
from popcore.training.model.sequences import TrigramAggregator

CORPUS = [*DOCUMENTS, *SENTENCES, *SENTENCES[:5], *DOCUMENTS[:2] * 3]


def read_documented_weights():
    """Parse the table in docs/scores.md: each row names its term, and ends in two weights."""
    page = (Path(__file__).parents[2] / "docs" / "scores.md").read_text("utf-8").replace("−", "-")
    rows = re.findall(r"^\| `(\w+)` \|.*\| (-?[\d.]+) \| (-?[\d.]+) \|$", page, re.M)
    return {term: {"ko": float(ko), "en": float(en)} for term, ko, en in rows}


DOCUMENTED_WEIGHTS = read_documented_weights()
# In each language: repeated keys, a comma, an unknown word and several sentences.
ALL_TERMS_TEXTS = [
    "나는 밥을 밥을 먹고, 뷁을 읽었다. 학교에 갔다.",
    "The cats cats ran, xq. A dog chased.",
    "He goed. Москва qzxv",
]
batches = st.lists(texts | st.sampled_from(CORPUS + ENGLISH), max_size=4)


@pytest.fixture(scope="module", params=[("ko", 1), ("ko", 2), ("en", 1)], ids=str)
def scorer_and_reference(request, tmp_path_factory):
    lang, min_count = request.param
    documents = CORPUS if lang == "ko" else [*ENGLISH, *ENGLISH[:2]]
    path = tmp_path_factory.mktemp("order") / "model.pop"
    scorer = popcore.load(
        popcore.build(None, path, documents=documents, lang=lang, min_gram_count=min_count)
    )
    return scorer, NgramReference(scorer, documents, min_count, lang == "ko")


@given(batch=batches)
def test_order_matches_kneser_ney_reference(scorer_and_reference, batch):
    scorer, reference = scorer_and_reference
    assert scorer.features(batch, ["order"])["order"] == pytest.approx(
        [reference.compute_terms(text)["total_ngram_log_prob"] for text in batch],
        rel=1e-3,
        abs=5e-3,
    )


@given(batch=batches)
def test_unigram_matches_reference(scorer_and_reference, batch):
    scorer, reference = scorer_and_reference
    expected = [reference.compute_terms(text)["total_unigram_log_prob"] for text in batch]
    actual = scorer.features(batch, ["unigram"])["unigram"]
    assert actual == pytest.approx(expected, rel=1e-3, abs=5e-3)


def compute_expected_fluency(reference, text, weights):
    terms = reference.compute_terms(text)
    return sum(weight * terms[name] for name, weight in weights.items()) / terms["token_count"]


@pytest.mark.parametrize("term", DOCUMENTED_WEIGHTS)
@settings(max_examples=25)
@given(batch=batches)
@example(batch=ALL_TERMS_TEXTS)
def test_fluency_term_matches_reference(scorer_and_reference, term, batch):
    scorer, reference = scorer_and_reference
    batch = [text for text in batch if scorer.explain(text).words]
    expected = [compute_expected_fluency(reference, text, {term: 1}) for text in batch]
    actual = get_pipeline(scorer).compute_fluency_terms(scorer.encode(batch))[term]
    assert actual == pytest.approx(expected, abs=2e-3)


def test_fluency_example_exercises_every_term(scorer_and_reference):
    _, reference = scorer_and_reference
    rows = [reference.compute_terms(text) for text in ALL_TERMS_TEXTS]
    assert {name for row in rows for name in row if abs(row[name]) > 0.1} >= set(DOCUMENTED_WEIGHTS)


@given(batch=batches)
@example(batch=ALL_TERMS_TEXTS)
def test_fluency_uses_documented_weights(scorer_and_reference, batch):
    scorer, reference = scorer_and_reference
    batch = [text for text in batch if scorer.explain(text).words]
    weights = {name: row[scorer.language] for name, row in DOCUMENTED_WEIGHTS.items()}
    expected = [compute_expected_fluency(reference, text, weights) for text in batch]
    assert scorer.features(batch, ["fluency"])["fluency"] == pytest.approx(expected, abs=5e-3)


def test_long_text_does_not_underflow(scorer_and_reference):
    scorer, reference = scorer_and_reference
    text = "뷁 밥을 dog " * 700
    features = scorer.features([text])
    assert features["order"][0] == pytest.approx(
        reference.compute_terms(text)["total_ngram_log_prob"], rel=1e-3
    )
    assert np.isfinite(features["fluency"][0])


@pytest.mark.parametrize(
    ("lang", "grammatical", "ungrammatical"),
    [
        ("en", "She has written a book about the war.", "She has write a book about the war."),
        ("en", "She has written a book about the war.", "She a has book written the about war."),
        ("en", "The city lies on the river.", "The city city lies on the river."),
        ("ko", "그는 대학을 졸업하고 교사가 되었다.", "그는 대학이 졸업하고 교사를 되었다."),
        ("ko", "그는 대학을 졸업하고 교사가 되었다.", "되었다 대학을 그는 교사가 졸업하고."),
    ],
)
def test_starter_models_prefer_grammatical_sentence(request, lang, grammatical, ungrammatical):
    features = request.getfixturevalue(lang).features([grammatical, ungrammatical, ""])
    assert features["order"][0] > features["order"][1]
    assert features["fluency"][0] > features["fluency"][1] > features["fluency"][2]


def test_fluency_does_not_penalize_rare_words(en):
    features = en.features(["The ocelot sleeps in a thicket.", "The in a man house sleeps."])
    assert features["cmc"][0] < features["cmc"][1]
    assert features["fluency"][0] > features["fluency"][1]


@given(
    st.dictionaries(st.tuples(*[st.integers(0, 3) | st.just(2**32 - 1)] * 3), st.integers(1, 2**61))
)
def test_varint_round_trip(counts):
    rows = np.array(sorted(counts), np.uint32).reshape(-1, 3)
    column = np.array([counts[row] for row in sorted(counts)], np.uint64)
    actual = _varint.decode(_varint.encode(*map(np.ascontiguousarray, rows.T), column))
    assert (actual[0].tolist(), actual[1].tolist()) == (rows.tolist(), column.tolist())


def test_trigrams_wider_than_64_bits(tmp_path):
    size = 1 << 23
    u, v, w = np.random.default_rng(0).integers(0, 8, (3, 500), np.uint64) * (size // 8) + 5
    trigrams = TrigramAggregator(
        tmp_path / "t", size, np.array([0, 3, size // 2], np.uint64), 1 << 10
    )
    trigrams.add_rows(u, v, w, np.full(500, 3, np.uint64))
    actual = [
        ((base + (row >> 46), (row >> 23) % size, row % size), count)
        for base, load_partition in trigrams.get_partitions()
        for row, count in zip(*(column.tolist() for column in load_partition()), strict=True)
    ]
    assert actual == sorted(
        Counter(list(zip(v.tolist(), u.tolist(), w.tolist(), strict=True)) * 3).items()
    )


@given(st.lists(st.tuples(st.integers(0, 20), st.integers(0, 3), texts), max_size=6))
def test_shared_prefixes_and_suffixes_do_not_change_scores(ko, edits):
    words = " ".join(SENTENCES[:2]).split()
    lines = [
        " ".join([*words[:index], inserted[:5], *words[index + deleted_count :]])
        for index, deleted_count, inserted in edits
    ]
    names = "order", "unigram", "fluency"
    for name, batch_values in ko.features(lines, names).items():
        assert batch_values.tolist() == [ko.features([line], names)[name][0] for line in lines]
