"""Compares CER and the alignments of WER and CER with jiwer, and checks the aligned view."""

import os
import pickle
import random
import signal
import subprocess
import sys
import unicodedata
from collections import Counter

import jiwer
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import Levenshtein
from samples import ENGLISH, SENTENCES, texts

import popcore
from popcore.metrics.alignment import CER, SSA, WER
from popcore.metrics.edits import COUNT_NAMES, Edit
from popcore.metrics.tokenizers import TOKENIZER_NAMES

NFC_TEXTS = (texts | st.text("ab .'", max_size=20)).map(
    lambda text: unicodedata.normalize("NFC", text)
)
# jiwer splits words at U+0020 only.
SPACED_TEXTS = NFC_TEXTS.map(lambda text: " ".join(text.split()))
OPERATION_NAMES = {"replace": "substitution", "delete": "deletion", "insert": "insertion"}


def get_counts(result):
    return [getattr(result, name) for name in COUNT_NAMES]


def generate_corpora(strategy):
    pairs = st.lists(st.tuples(strategy, strategy), min_size=1, max_size=4)
    return pairs.map(lambda rows: list(map(list, zip(*rows, strict=True))))


@given(generate_corpora(NFC_TEXTS))
def test_cer_and_its_counts_equal_jiwer(corpus):
    hyps, refs = corpus
    expected, actual = jiwer.process_characters(refs, hyps), CER().align_corpus(hyps, refs)
    assert CER().corpus(hyps, refs) == actual.error_rate == expected.cer
    assert get_counts(actual) == get_counts(expected)
    assert CER().sentence(hyps[0], refs[0]) == jiwer.cer(refs[0], hyps[0])


@given(generate_corpora(SPACED_TEXTS))
def test_wer_counts_and_tokens_equal_jiwer(corpus):
    hyps, refs = corpus
    metric, expected = WER(tokenize="none"), jiwer.process_words(refs, hyps)
    actual = metric.align_corpus(hyps, refs)
    assert (get_counts(actual), actual.error_rate) == (get_counts(expected), expected.wer)
    edits = metric.align(hyps[-1], refs[-1]).edits
    assert edits == actual[-1].edits
    assert [edit.reference for edit in edits if edit.reference] == expected.references[-1]
    assert [edit.hypothesis for edit in edits if edit.hypothesis] == expected.hypotheses[-1]


@given(SPACED_TEXTS, SPACED_TEXTS)
def test_punctuation_removal_equals_jiwer(hypothesis, reference):
    pair = jiwer.RemovePunctuation()([reference, hypothesis])
    pair = [unicodedata.normalize("NFC", text) for text in pair]
    for metric, process in [
        (WER(tokenize="none", remove_punctuation=True), jiwer.process_words),
        (CER(remove_punctuation=True), jiwer.process_characters),
    ]:
        alignment = metric.align(hypothesis, reference)
        assert get_counts(alignment) == get_counts(process(*pair))
        assert metric.sentence(hypothesis, reference) == alignment.error_rate


def test_signature_names_punctuation_removal_only_if_set():
    assert WER().signature.without_version == "metric:wer|tok:none/zh/char|case:mixed"
    for metric_class in (WER, CER, SSA):
        metric = pickle.loads(pickle.dumps(metric_class(remove_punctuation=True)))
        assert "punct:no" in metric.signature
        assert "punct" not in metric_class().signature


def mutate_text(rng, text, alphabet, edit_rate):
    characters = list(text)
    for _ in range(int(len(text) * edit_rate)):
        start = rng.randrange(len(characters) + 1)
        characters[start : start + rng.randrange(2)] = rng.choices(alphabet, k=rng.randrange(2))
    for _ in range(rng.randrange(3)):  # Long gaps move the optimal path off the diagonal.
        start, length = rng.randrange(len(characters) + 1), rng.randrange(len(text) // 3 + 1)
        is_deletion = rng.random() < 0.5
        characters[start : start + length * is_deletion] = rng.choices(
            alphabet, k=length * (not is_deletion)
        )
    return "".join(characters)


def assert_operations_equal_rapidfuzz(hypothesis, reference):
    expected = [
        (OPERATION_NAMES[tag], i, j) for tag, i, j in Levenshtein.editops(reference, hypothesis)
    ]
    actual, i, j = [], 0, 0
    for edit in CER().align(hypothesis, reference).edits:
        if edit.operation != "hit":
            actual.append((edit.operation, i, j))
        i, j = i + (edit.reference is not None), j + (edit.hypothesis is not None)
    assert actual == expected
    assert CER().statistics([hypothesis], [reference])[0, 0] == len(expected)


@pytest.mark.parametrize("length", [63, 64, 511, 512, 513, 1024, 2040, 2060, 5000, 12000])
def test_operations_on_long_texts_equal_rapidfuzz(length):
    rng = random.Random(length)
    for alphabet in ("ab", "abcdefgh가나"):
        for edit_rate in (0.002, 0.05, 0.5, 2):
            reference = "".join(rng.choices(alphabet, k=length))
            assert_operations_equal_rapidfuzz(
                mutate_text(rng, reference, alphabet, edit_rate), reference
            )


@pytest.mark.parametrize(
    "lengths", [(0, 3000), (8, 600), (9, 3000), (64, 70000), (65, 70000), (600, 9000)]
)
def test_operations_on_unequal_lengths_equal_rapidfuzz(lengths):
    rng = random.Random(0)
    first, second = ("".join(rng.choices("abc", k=length)) for length in lengths)
    assert_operations_equal_rapidfuzz(first, second)
    assert_operations_equal_rapidfuzz(second, first)


def test_portable_kernel_equals_rapidfuzz():
    node_id = f"{__file__}::test_operations_on_long_texts_equal_rapidfuzz[5000]"
    command = [sys.executable, "-m", "pytest", "-q", node_id]
    subprocess.run(command, env=os.environ | {"POPCORE_PORTABLE": "1"}, check=True)


def test_pairwise_alternates_between_short_and_long_references():
    rng = random.Random(0)
    strings = ["".join(rng.choices("abc", k=length)) for length in (30, 900, 0, 511, 512, 40)]
    expected = [[Levenshtein.distance(h, r) / max(len(r), 1) for r in strings] for h in strings]
    assert CER().pairwise(strings, strings).tolist() == expected


def test_counts_on_wmt22_equal_jiwer(data):
    hyps, refs = (
        [
            " ".join(unicodedata.normalize("NFC", line).split())
            for line in (data / "translations" / "wmt22" / name).read_text("utf-8").splitlines()
        ]
        for name in ("Online-A.txt", "ref-A.txt")
    )
    for metric, process in (WER(), jiwer.process_words), (CER(), jiwer.process_characters):
        actual = metric.align_corpus(hyps, refs, threads=2)
        assert get_counts(actual) == get_counts(process(refs, hyps))
        assert actual[1500].edits == metric.align(hyps[1500], refs[1500]).edits


def test_best_reference_is_aligned():
    hyps, refs = ["a b c", "x y"], [["a q", "a b d", "a e c"], "x z"]
    for references in (refs, WER().prepare(refs)):
        corpus = WER().align_corpus(hyps, references)
        assert [alignment.reference for alignment in corpus] == ["a b d", "x z"]
        assert corpus.error_rate == WER().corpus(hyps, refs)
    assert WER().align(hyps[0], refs[0]).reference == "a b d"


def test_confusions_are_counted_after_pickling():
    corpus = WER(lowercase=True).align_corpus(
        ["A cat", "a dog um", ""], ["the cat", "The dog", "x"]
    )
    assert pickle.loads(pickle.dumps(corpus)).count_confusions() == Counter(
        {
            Edit("substitution", "the", "a"): 2,
            Edit("insertion", None, "um"): 1,
            Edit("deletion", "x", None): 1,
        }
    )


@pytest.mark.parametrize("tokenize", TOKENIZER_NAMES)
@given(text=texts | st.sampled_from([*ENGLISH, *SENTENCES, "a&amp;b <skipped>", "ﬁＡ1"]))
def test_token_strings_are_equal_where_the_tokens_are(tokenize, text):
    metric = WER(tokenize=tokenize, lowercase=True)
    hashes = metric._tokenizer((text,), 0).to_arrays()[0].tolist()
    strings = [edit.reference for edit in metric.align("", text).edits]
    assert len(set(zip(hashes, strings, strict=True))) == len(set(hashes)) == len(set(strings))
    assert "\ufffd" in text or "\ufffd" not in strings


def test_morpheme_tokens_are_keys_and_suffixes():
    edits = WER(tokenize="morpheme").align("", "학생들이 먹었다.").edits
    assert [edit.reference for edit in edits] == ["학생", "들이", "먹다", "었다", "."]


@pytest.mark.parametrize(
    ("metric", "hypothesis", "reference", "expected"),
    [
        (
            WER(),
            "나는 a 간다",
            "나는 학교에 간다 x",
            "나는 학교에 간다 x|나는 a      간다 *|     S           D",
        ),
        (WER(), "q\u0301 b", "xy c", "xy c|q\u0301  b|S  S"),
        (WER(), "\x1b[2J \u202e", "a b", "a       b|\\x1b[2J \\u202e|S       S"),
        (CER(), "밥을먹a", "밥을 먹다", "밥을␣먹다|밥을*먹a|    D  S"),
        (CER(), "q\u0301 xa", "q\u0301 x\u0301a", "q\u0301 x◌\u0301a|q\u0301 x*a|   D"),
        (CER(), "a\nb", "a b", "a␣ b|a\\nb| S"),
    ],
)
def test_view_aligns_columns(metric, hypothesis, reference, expected):
    lines = str(metric.align(hypothesis, reference)).split("\n")
    assert "|".join(line[len("REF: ") :] for line in lines) == expected


def test_view_wraps_at_width():
    view = WER().align("aa bb cc xx", "aa bb cc dd").format_view(10)
    assert view == "REF: aa bb\nHYP: aa bb\n\nREF: cc dd\nHYP: cc xx\n        S"
    assert str(WER().align("", "")) == "REF:\nHYP:"


@given(texts, texts)
def test_view_has_only_printable_characters(hypothesis, reference):
    for metric in WER(), CER():
        assert str(metric.align(hypothesis, reference)).replace("\n", "").isprintable()


def test_invalid_input_is_rejected():
    assert CER().sentence("a" * 200_000, "a" * 199_999 + "b") == 1 / 200_000
    for method in CER().sentence, CER().align:
        with pytest.raises(popcore.LimitError, match="hypothesis 1 has over 200,000"):
            method("a" * 200_001, "a")
    with pytest.raises(popcore.LimitError, match="reference 2 has over 20,000"):
        WER().align_corpus(["a", "a"], ["a", "a " * 20_001])
    with pytest.raises(popcore.InputError, match="hyps has 1 items and refs has 2"):
        WER().align_corpus(["a"], ["a", "b"])
    with pytest.raises(TypeError):
        WER(remove_punctuation=True).align(None, "a")
    assert len(WER().align_corpus([], [])) == 0


@pytest.mark.parametrize("method", [CER().sentence, CER().align])
def test_signal_interrupts_a_long_pair(method):
    rng = random.Random(0)
    pair = ["".join(rng.choices("abcdefgh", k=200_000)) for _ in range(2)]

    def raise_timeout(*_):
        raise TimeoutError

    previous_handler = signal.signal(signal.SIGVTALRM, raise_timeout)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.1)
    try:
        with pytest.raises(TimeoutError) as error:
            method(*pair)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous_handler)
    assert any("check_interrupt" in entry.name for entry in error.traceback)
