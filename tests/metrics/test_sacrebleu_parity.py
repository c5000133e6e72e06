"""Compares the tokenizers and BLEU's factors with sacreBLEU."""

import unicodedata
from functools import cache
from itertools import product

import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st
from samples import texts

import popcore
from popcore.metrics import BLEU, WER

FRAGMENTS = [
    *"aA1٣½.,-$+“、。 \u3000🩷",
    "&amp;",
    "東京都",
    "に行きました",
    "ｶﾀｶﾅ",
    "我们",
    "１２",
]
TEXTS = (texts | st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join)).map(
    lambda text: unicodedata.normalize("NFC", text)
)
SENTENCES = st.lists(st.sampled_from("abc"), max_size=7).map(" ".join)


@cache
def create_oracle(tokenize, lowercase):
    return sacrebleu.BLEU(tokenize=tokenize, lowercase=lowercase)


def assert_tokens_equal_sacrebleu(text, tokenize, lowercase=False):
    expected = create_oracle(tokenize, lowercase)._preprocess_segment(text).split()
    assert BLEU(tokenize=tokenize, lowercase=lowercase)._tokenizer.split(text) == expected


@pytest.mark.parametrize("tokenize", ["intl", "zh"])
@given(text=TEXTS, lowercase=st.booleans())
def test_rule_tokens_equal_sacrebleu(tokenize, text, lowercase):
    if unicodedata.is_normalized("NFC", text.lower()):
        assert_tokens_equal_sacrebleu(text, tokenize, lowercase)


@pytest.mark.parametrize("tokenize", ["intl", "zh"])
def test_all_short_class_sequences_equal_sacrebleu(tokenize):
    for characters in product("a1.$ 中", repeat=5):
        assert_tokens_equal_sacrebleu("".join(characters), tokenize)


@pytest.mark.parametrize("tokenize", ["intl", "zh"])
def test_character_classes_equal_sacrebleu(tokenize):
    code_points = [*range(0x4E10), *range(0x9FB0, 0xAC10), *range(0xF900, 0x10000)]
    code_points += [*range(0x1F000, 0x20010), *range(0x4E10, 0x110000, 97)]
    contexts = (f"a{chr(c)}a {chr(c)}.1" for c in code_points)
    text = " ".join(text for text in contexts if unicodedata.is_normalized("NFC", text))
    assert_tokens_equal_sacrebleu(text, tokenize)


@given(text=TEXTS, lowercase=st.booleans())
def test_ja_mecab_tokens_equal_sacrebleu(text, lowercase):
    # sacreBLEU truncates at NUL, and raises for a lone surrogate.
    text = text.replace("\0", "").encode(errors="replace").decode()
    if unicodedata.is_normalized("NFC", text) and unicodedata.is_normalized("NFC", text.lower()):
        assert_tokens_equal_sacrebleu(text, "ja-mecab", lowercase)


def test_ja_mecab_score_and_signature_equal_sacrebleu():
    hyps, refs = ["私は昨日東京に行きました。"], ["私は昨日、東京へ行きました。"]
    metric, oracle = BLEU(tokenize="ja-mecab"), create_oracle("ja-mecab", False)
    assert metric.corpus(hyps, refs) == pytest.approx(oracle.corpus_score(hyps, [refs]).score)
    assert f"tok:{oracle.tokenizer_signature}|" in metric.signature
    assert WER(tokenize="ja-mecab").sentence("猫\0 犬 \ud800", "猫\0 鳥 \ud800") == 1 / 4


@given(
    st.lists(st.tuples(SENTENCES, SENTENCES, SENTENCES), min_size=1, max_size=3),
    st.sampled_from(["exp", "floor", "add-k", "none"]),
    st.booleans(),
)
def test_bleu_details_equal_sacrebleu(rows, smooth_method, effective_order):
    hyps, *streams = zip(*rows, strict=True)
    refs = [[f"{text} " for text in row[1:]] for row in rows]
    options = {"smooth_method": smooth_method, "effective_order": effective_order}
    expected = sacrebleu.BLEU(**options).corpus_score(hyps, streams)
    actual = BLEU(**options).compute_details(hyps, refs)
    assert actual.precisions == pytest.approx(expected.precisions, abs=1e-9)
    assert (actual.score, *actual[2:]) == pytest.approx(
        (expected.score, expected.bp, expected.ratio, expected.sys_len, expected.ref_len), abs=1e-9
    )


def test_bleu_details_reject_invalid_input():
    with pytest.raises(popcore.InputError, match="hyps is empty"):
        BLEU().compute_details([], [])
    with pytest.raises(ValueError, match="must have 10 values, got 3"):
        BLEU().details_from_statistics([1, 2, 3])
