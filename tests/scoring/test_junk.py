"""Junk scores below real text, and harmless differences of typography change nothing."""

import random
import shutil
import string
import time

import numpy as np
import pytest
from samples import DOCUMENTS, ENGLISH, SENTENCES

import popcore

ALPHABETS = {
    "latin": string.ascii_lowercase,
    "consonants": "bcdfghjklmnpqrstvwxz",
    "cyrillic": "абвгдежзиклмнопрст",
    "hangul": [chr(code) for code in range(0xAC00, 0xD7A4)],
}


def compute(scorer, feature, *texts):
    return scorer.features(texts, [feature])[feature]


@pytest.fixture(params=["ko", "en"])
def scorer_and_sentences(request):
    return request.getfixturevalue(request.param), SENTENCES if request.param == "ko" else ENGLISH


@pytest.mark.parametrize("feature", ["order", "fluency"])
@pytest.mark.parametrize("alphabet", ALPHABETS.values(), ids=ALPHABETS)
def test_gibberish_scores_below_real_sentences(scorer_and_sentences, alphabet, feature):
    scorer, sentences = scorer_and_sentences
    rng = random.Random(0)
    gibberish = ["".join(rng.choice(alphabet) if c.isalpha() else c for c in s) for s in sentences]
    assert (compute(scorer, feature, *gibberish) < compute(scorer, feature, *sentences)).all()


@pytest.mark.parametrize("feature", ["order", "fluency"])
@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ("he went to the house", "hewenttothehouse"),
        ("he went home", "he goed home"),
        ("she read the book", "she read the книга"),
        ("she met qzx", "she met qzxqzxqzx"),
    ],
)
def test_corruption_lowers_score(en, feature, good, bad):
    good_score, bad_score = compute(en, feature, good, bad)
    assert good_score > bad_score


def test_one_rare_name_stays_fluent(en):
    text = "{} said that the children were reading books in the garden."
    common, rare = compute(en, "fluency", text.format("Smith"), text.format("Brzezniak"))
    assert rare > common - 1


def test_version_1_model_prices_unknown_words_by_length(release_directory):
    scorer = popcore.load(release_directory / "model-1.pop")
    for feature in "order", "unigram", "fluency":
        assert (np.diff(compute(scorer, feature, "qz", "qzxv", "qzxvkwjh")) < 0).all()


def test_stop_words_alone_score_the_corpus_mean(en):
    reply, unknown, empty = en.score_batch(["It is.", "asdfgh", "!!!"])
    assert reply > unknown == empty
    assert en.score("It is.") == en.score("was it") == en.score_batch(en.encode(["It is."]))[0]
    delta, state = en.advance(en.start(), "it")
    assert delta + en.finish(state) == pytest.approx(reply)
    delta, state = en.advance(en.start(additive=True), "it")
    assert delta + en.finish(state) == pytest.approx(0)


@pytest.mark.parametrize(
    ("variant", "plain"),
    [
        ("a ﬁne oﬃce", "a fine office"),
        ("ｆｉｎｅ Ｄａｙ ２０２０", "fine day 2020"),
        ("<s> a fine <unk> day</s>", "a fine day"),
    ],
)
def test_typography_and_decoder_symbols_are_ignored(en, variant, plain):
    assert en.explain(variant).features == en.explain(plain).features
    for name, values in en.features([variant, plain]).items():
        assert values[0] == values[1], name
    explanation = en.explain(variant)
    assert explanation.text == variant
    assert explanation.words[-1].text in variant.replace("<", " ").split()


def test_jamo_are_not_folded(ko):
    assert [word.text for word in ko.explain("ㅁㄴㅇㄹ ＯＫ").words] == ["ㅁㄴㅇㄹ", "ＯＫ"]


@pytest.mark.parametrize("feature", ["popularity", "order", "fluency"])
def test_symbols_cost_when_tried_but_not_in_total(en, feature):
    first, state = en.advance(en.start(feature, additive=True), "the")
    word, emoji, stars, quoted = en.advance_many(state, ["house", "😀", "***", '"house'])
    assert max(emoji, stars) < word == quoted
    assert en.advance_pieces(state, [" 😀", " 😀".encode()[:3]]).max() < word
    totals = []
    for words in ["house"], ["😀", "house"]:
        total, current = first, state
        for text in words:
            delta, current = en.advance(current, text)
            total += delta
        totals.append(total + en.finish(current))
    assert totals[0] == pytest.approx(totals[1])


@pytest.mark.parametrize(
    "call",
    [
        lambda scorer, state: scorer.score("밥"),
        lambda scorer, state: scorer.score_batch(["밥", "책"]),
        lambda scorer, state: scorer.explain("밥"),
        lambda scorer, state: scorer.counts("밥"),
        lambda scorer, state: list(scorer.keys()),
        lambda scorer, state: scorer.advance(state, "밥"),
        lambda scorer, state: scorer.advance_many(state, ["밥", "책"]),
        lambda scorer, state: scorer.finish(state),
    ],
)
def test_overwritten_model_raises(small_model_path, tmp_path, call):
    path = shutil.copy2(small_model_path, tmp_path / "model.pop")
    scorer = popcore.load(path)
    state = scorer.start()
    call(scorer, state)
    path.write_bytes(b"shorter")
    time.sleep(0.002)
    with pytest.raises(popcore.ModelError, match="overwritten while it was open"):
        call(scorer, state)


def test_renaming_over_an_open_model_changes_nothing(small_model_path, tmp_path):
    path = shutil.copy(small_model_path, tmp_path / "model.pop")
    scorer = popcore.load(path)
    expected = scorer.score_batch(DOCUMENTS).tolist()
    (tmp_path / "new").write_bytes(b"other")
    (tmp_path / "new").replace(path)
    assert scorer.score_batch(DOCUMENTS).tolist() == expected


def test_file_named_as_a_starter_is_ambiguous(small_model_path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ko").mkdir()
    assert popcore.load("ko").language == "ko"
    shutil.copy(small_model_path, "en")
    with pytest.raises(popcore.ModelError, match=r"both a starter model and a file.*\./en"):
        popcore.load("en")
    assert popcore.load("./en").language == "ko"


@pytest.mark.parametrize(
    "start", [b"\n\\data\\\nngram 1=5\n", b"mmap lm http://kheafield.com/code"]
)
def test_ngram_model_files_are_refused_by_name(tmp_path, start):
    (tmp_path / "lm").write_bytes(start + bytes(100))
    with pytest.raises(popcore.ModelError, match="ARPA or KenLM"):
        popcore.load(tmp_path / "lm")
