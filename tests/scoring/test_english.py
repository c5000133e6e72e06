"""Tests of the starter model `en`."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import Reference
from samples import EDGE_CASE_STRINGS, ENGLISH, SENTENCES

import popcore
from popcore.analysers.feature_encoder import (
    FeatureEncoder,
    HashedFeatureEncoder,
    get_field_capacity,
)
from popcore.languages.registry import get_language
from popcore.languages.universal import analyse_word
from popcore.storage.container import resolve_model_path

UNREFINED_TAG_COUNT = 26
FRAGMENTS = (
    [word + " " for text in ENGLISH for word in text.split()]
    + EDGE_CASE_STRINGS
    + [*"'’$&@.", "n't"]
)


def test_model_size_is_within_limit():
    assert resolve_model_path("en").stat().st_size <= 45_000_000


@pytest.mark.parametrize(
    ("text", "words", "keys"),
    [
        ("I don’t know", "I do n’t know", [None, None, None, "know"]),
        (
            "The children's dogs ran",
            "The children 's dogs ran",
            [None, "child", None, "dog", "run"],
        ),
        ("1,000 well-known books", "1,000 well known books", ["1000", "well", "know", "book"]),
        ("He has a car", "He has a car", [None, "have", None, "car"]),
        ("He has left", "He has left", [None, None, "leave"]),
        ("Zorblax's unfrobbed", "Zorblax 's unfrobbed", ["zorblax", None, "unfrob"]),
        ("$5 at AT&T.", "$ 5 at AT&T", [None, "5", None, "at&t"]),
    ],
)
def test_tokenization_and_keys(en, text, words, keys):
    actual = en.explain(text).words
    assert [word.text for word in actual] == words.split()
    assert [word.key for word in actual] == keys


def test_abbreviation_does_not_end_sentence(en):
    words = en.explain("Mr. Smith lives in the U.S. now. He likes it.").words
    assert [word.text for word in words if word.head is None] == ["lives", "likes"]


def test_attested_collocation_has_higher_dlm(en):
    explanation = en.explain("a powerful computer")
    assert [word.head for word in explanation.words] == [2, 2, None]
    assert explanation.words[1].pair_count > 0
    assert explanation.features["dlm"] > en.explain("a strong computer").features["dlm"]


@pytest.mark.parametrize("text", ENGLISH)
def test_score_is_robust_to_case_and_punctuation(en, text):
    assert en.score(text.upper()) == en.score(text.lower()) == en.score(text)
    unpunctuated = re.sub(r"[.,](?= |$)", "", text).upper()
    assert en.score(unpunctuated) == pytest.approx(en.score(text), rel=0.03)


def test_korean_input_warns():
    with pytest.warns(popcore.PopcoreWarning, match="most words are unknown"):
        popcore.load("en").score_batch(SENTENCES)


@pytest.fixture(scope="module")
def scorer_and_reference(tmp_path_factory):
    path = popcore.build(documents=ENGLISH, output=tmp_path_factory.mktemp("en") / "m", lang="en")
    scorer = popcore.load(path)
    return scorer, Reference(scorer, ENGLISH)


@given(st.lists(st.lists(st.sampled_from(FRAGMENTS), max_size=30).map("".join), max_size=6))
def test_features_match_reference(scorer_and_reference, batch):
    scorer, reference = scorer_and_reference
    expected = [reference.compute_features(text)["popularity"] for text in batch]
    assert scorer.score_batch(batch).tolist() == pytest.approx(expected, abs=1e-9)
    assert scorer.score_batch(batch).tolist() == [scorer.score(text) for text in batch]


@pytest.mark.parametrize(
    ("upos", "features", "unrefined_id"),
    [
        ("VERB", "Mood=Ind|Number=Sing|Person=3|Tense=Pres|VerbForm=Fin", 3),
        ("PROPN", "Number=Plur", 1),
        ("PRON", "Case=Acc|Number=Plur|Person=3|PronType=Prs|Reflex=Yes", 10),
        ("ADJ", "Degree=Sup", 4),
    ],
)
def test_refined_tag_keeps_its_id_in_models_that_lack_it(upos, features, unrefined_id):
    language = get_language("en")
    tag = analyse_word("word", "word", upos, features).tag
    assert len(language.tags) <= get_field_capacity("tag")
    assert FeatureEncoder({"tag": language.tags}).encode_tag(tag) > UNREFINED_TAG_COUNT
    inventory = {"tag": language.tags[:UNREFINED_TAG_COUNT]}
    assert FeatureEncoder(inventory).encode_tag(tag) == unrefined_id
    assert HashedFeatureEncoder(language).encode_tag(tag) == unrefined_id


def test_past_tense_has_one_tag_for_all_persons():
    third, first = (
        analyse_word("ran", "run", "VERB", f"Number=Sing|Person={person}|Tense=Past").tag
        for person in (3, 1)
    )
    assert third == first
