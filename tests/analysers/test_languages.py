"""The language registry and the per-language interface."""

import re
from dataclasses import replace

import pytest
from samples import format_conllu

import popcore
from popcore.formats.conllu import Token, Tree
from popcore.languages import registry, universal
from popcore.languages.base import TokenAnalysis, WordAnalysis
from popcore.languages.registry import detect_language, get_language, matches_language

TOY_CODE = "toy"
TOY_SENTENCES = [
    format_conllu("γατα-ga _ _ _ 3", "ψαρι-wo _ _ _ 3", "τρωει _ _ _ 0"),
    format_conllu("ψαρι-ga _ _ _ 3", "ne _ _ _ 3", "τρωει _ _ _ 0"),
]


def analyse_toy_token(form, lemma, upos, xpos, features):
    """Split `form` into a key and a suffix at the hyphen. "ne" is the only stop word."""
    key, _, suffix = form.partition("-")
    word = WordAnalysis(None if key == "ne" else key, "word", suffix, (suffix,))
    return TokenAnalysis([word], form)


@pytest.fixture
def toy_language(monkeypatch):
    """A registered language whose tokens, having no UPOS, the default rules would reject."""
    language = replace(
        universal.create_language(TOY_CODE, ("GREEK",)),
        key_scheme="toy-1",
        detection_pattern=re.compile("[α-ω]"),
        tags=("word",),
        suffix_classes=("ga", "wo"),
        analyse_token=analyse_toy_token,
        head_final=True,
        separate_suffixes=True,
    )
    monkeypatch.setitem(registry.LANGUAGES, TOY_CODE, language)
    return language


def build_toy_model(directory, name):
    corpus = directory / "corpus.conllu"
    corpus.write_text("".join(TOY_SENTENCES), encoding="utf-8")
    return popcore.load(popcore.build(corpus, directory / name, lang=TOY_CODE))


def create_toy_tree(dependent, head):
    text = f"{dependent} {head}"
    spans = [(0, len(dependent), 1), (len(dependent) + 1, len(text), -1)]
    return Tree(text, [Token(start, end, "_", "_", "_", "_", index) for start, end, index in spans])


def test_registered_language_determines_keys(toy_language, tmp_path):
    scorer = build_toy_model(tmp_path, "toy.pop")
    assert scorer.language == TOY_CODE
    counts = {key: scorer.counts(key)[0] for key in scorer.keys("")}
    assert counts == {"γατα": 1, "ψαρι": 2, "τρωει": 2}
    words = scorer.explain(create_toy_tree("γατα-wo", "τρωει")).words
    assert [(word.key, word.head) for word in words] == [("γατα", 1), ("τρωει", None)]


def test_registered_language_determines_fluency_weights(toy_language, monkeypatch, tmp_path):
    tree = create_toy_tree("γατα-ga", "τρωει")
    baseline = build_toy_model(tmp_path, "baseline.pop").features([tree], ["fluency"])["fluency"]
    weights = {term: 2 * weight for term, weight in toy_language.fluency_weights.items()}
    language = replace(toy_language, fluency_weights=weights)
    monkeypatch.setitem(registry.LANGUAGES, TOY_CODE, language)
    doubled = build_toy_model(tmp_path, "doubled.pop").features([tree], ["fluency"])["fluency"]
    assert baseline[0] != 0
    assert doubled == pytest.approx(2 * baseline)


def test_unregistered_language_uses_universal_rules(tmp_path):
    assert get_language(TOY_CODE).key_scheme == "toy-lemma-1"
    with pytest.raises(popcore.InputError, match="no part of speech"):
        build_toy_model(tmp_path, "toy.pop")


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["밥을 먹었다", "책", "rice"], "ko"),
        (["γατα", "", None], TOY_CODE),
        (["밥을 먹었다", "rice"], "en"),
        (["Die Hunde heißen so"], "en"),
        ([], "en"),
    ],
)
def test_detects_majority_language(toy_language, texts, expected):
    assert detect_language(texts) == expected


@pytest.mark.parametrize(
    ("text", "code", "expected"),
    [("밥", "ko", True), ("rice", "ko", False), ("Hunde", "de", True), ("밥", "de", False)],
)
def test_matches_language_compares_scripts(text, code, expected):
    assert matches_language([text], code) is expected
