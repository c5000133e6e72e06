"""ROUGE against rouge-score on ASCII text, and against a reference implementation on any text."""

import pickle
import random
import signal
import threading
import time
import unicodedata

import numpy as np
import pytest
import regex
import samples
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import LCSseq
from rouge_score.rouge_scorer import RougeScorer

from popcore.errors import LimitError
from popcore.metrics import compare
from popcore.metrics._kernels.rouge import RougeTokenizer, extract_words
from popcore.metrics.rouge import ROUGE

VARIANTS = ["1", "2", "L"]
MEASURES = ["precision", "recall", "f"]  # In the order of rouge-score's tuples.

ASCII_WORDS = ["a", "A", "b", "the", "The", "cat", "cats", "Running", "runs", "was", "dying", "1"]
ASCII_WORDS += ["skies", "sky", "1990s", "generously", "generous", "news", "new", "its", "it"]
english_texts = st.lists(
    st.one_of(
        st.sampled_from(ASCII_WORDS).map(lambda word: word + " "),
        st.sampled_from([*ASCII_WORDS, *"‘’“”–—…€£°™½²\xa0\u200b😀"]),
        st.characters(max_codepoint=127),
    ),
    max_size=25,
).map("".join)

UNICODE_FRAGMENTS = [*"ΣσςİıßẞÉéЖжकि्กี่๑かカｶー々漢Ａ１ﬁ\xad\u200d\u3099\u20e3\u212a\u02bc\u3164𐐀𐐨 "]
unicode_texts = st.lists(
    st.one_of(st.sampled_from(UNICODE_FRAGMENTS), samples.texts), max_size=8
).map("".join)

UNSPACED_LETTER = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Bopomofo}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Yi}"
    r"\p{Tai_Le}\p{New_Tai_Lue}\p{Tai_Tham}\p{Tai_Viet}\p{Balinese}\p{Javanese}"
    r"\u3006\u3031-\u3035\u303c\u30fc\uff70\uff9e\uff9f]"
)
IGNORED = regex.compile(r"[\p{Variation_Selector}\u034f]")
COMPATIBILITY_FORM = regex.compile("[Ĳĳﬀ-ﬆǄ-ǌ０-９Ａ-Ｚａ-ｚ]")


def split_reference_tokens(text):
    text = COMPATIBILITY_FORM.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text)
    tokens, state = [], "separator"
    for character in unicodedata.normalize("NFC", text):
        category = unicodedata.category(character)
        lower = character.lower()[0].replace("ς", "σ")
        if character in "\u200b\u02bc\u3164\uffa0":
            state = "separator"
        elif category == "Cf" or IGNORED.match(character):
            continue
        elif category in ("Mn", "Mc"):
            if state != "separator":
                tokens[-1] += lower
        elif category[0] != "L" and category not in ("Nd", "Nl"):
            state = "separator"
        elif category != "Nd" and UNSPACED_LETTER.match(character):
            tokens.append(lower)
            state = "unspaced"
        elif state == "word":
            tokens[-1] += lower
        else:
            tokens.append(lower)
            state = "word"
    return tokens


class ReferenceTokenizer:
    tokenize = staticmethod(split_reference_tokens)


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("use_stemmer", [False, True])
@given(hyp=english_texts, refs=st.lists(english_texts, min_size=1, max_size=3))
def test_english_equals_rouge_score(variant, use_stemmer, hyp, refs):
    name = f"rouge{variant}"
    expected = RougeScorer([name], use_stemmer).score_multi(refs, hyp)[name]
    for measure, value in zip(MEASURES, expected, strict=True):
        metric = ROUGE(variant, measure=measure, use_stemmer=use_stemmer)
        assert metric.sentence(hyp, refs) == value
        assert metric.statistics([hyp], [refs]).tolist() == [[*expected, 1]]


@pytest.mark.parametrize("variant", VARIANTS)
@given(prefix=unicode_texts, shared=unicode_texts, suffix=unicode_texts)
def test_unicode_equals_reference_implementation(variant, prefix, shared, suffix):
    hyp, ref, name = prefix + shared, shared.upper() + suffix, f"rouge{variant}"
    expected = RougeScorer([name], tokenizer=ReferenceTokenizer).score(ref, hyp)[name]
    assert ROUGE(variant, tokenize="rouge").sentence(hyp, ref) == expected.fmeasure


@given(unicode_texts)
def test_tokens_equal_reference_implementation(text):
    expected = split_reference_tokens(text)
    assert extract_words(text, True).split() == expected
    hashes = RougeTokenizer()((text,)).to_arrays()[0].tolist()
    assert list(map(hashes.index, hashes)) == list(map(expected.index, expected))
    assert ROUGE("L", tokenize="rouge", use_stemmer=True).sentence(text, text) == bool(expected)


@pytest.mark.parametrize("use_stemmer", [False, True])
def test_wmt_equals_rouge_score(data, use_stemmer):
    files = (data / "translations" / "wmt22" / f"{name}.txt" for name in ("Online-A", "ref-A"))
    pairs = zip(*(file.read_text("utf-8").splitlines()[::8] for file in files), strict=True)
    pairs = [pair for pair in pairs if not regex.search(r"[^\P{L}a-zA-Z]", "".join(pair))]
    assert len(pairs) > 200
    scorer = RougeScorer([f"rouge{variant}" for variant in VARIANTS], use_stemmer)
    expected = [scorer.score(ref, hyp) for hyp, ref in pairs]
    for variant in VARIANTS:
        metric = ROUGE(variant, use_stemmer=use_stemmer)
        scores = metric.sentences(*zip(*pairs, strict=True))
        assert scores.tolist() == [row[metric.name].fmeasure for row in expected]


@pytest.mark.parametrize("length", [62, 63, 64, 126, 252, 253, 700, 3000])
@pytest.mark.parametrize("vocabulary_size", [2, 30, 5000])
def test_lcs_of_long_texts(length, vocabulary_size):
    generator = random.Random(length)
    ref = [generator.randrange(vocabulary_size) for _ in range(length)]
    hyps = [ref, ref[::-1], ref[: length // 2], ref * 2, [-1] * length]
    for shift in (1, 173, 174, 175, 430, length // 3):  # The LCS is near the edge of a band.
        hyps += [ref[shift:] + ref[:shift], ref[-shift:] + ref[:-shift]]
    for rate in (0.02, 0.3):
        hyps.append([generator.choice(ref) if generator.random() < rate else x for x in ref])
        hyps.append([x for x in ref for _ in range(1 + (generator.random() < rate))])
    texts = [" ".join(f"w{x + 1}" for x in tokens) for tokens in [ref, *hyps]]
    recalls = ROUGE("L", measure="recall").pairwise(texts[1:], texts[:1])[:, 0]
    assert recalls.tolist() == [LCSseq.similarity(hyp, ref) / length for hyp in hyps]


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("measure", ["f", "precision"])
def test_methods_agree(variant, measure):
    metric, hyps = ROUGE(variant, measure=measure), [*samples.ENGLISH, "the cats were reading"]
    refs = [[hyps[i - 1], hyps[i - 2] + " " + hyp[:20]] for i, hyp in enumerate(hyps)]
    matrix = np.array([[metric.sentence(hyp, ref) for ref in refs] for hyp in hyps])
    assert metric.pairwise(hyps, refs, threads=2).tolist() == matrix.tolist()
    assert metric.sentences(hyps, metric.prepare(refs)).tolist() == matrix.diagonal().tolist()
    mean = pytest.approx(matrix.diagonal().mean())
    assert pickle.loads(pickle.dumps(metric)).corpus(hyps, refs) == mean
    assert compare({"old": hyps[::-1], "new": hyps}, refs, metric)["new"].score == mean
    expected = [np.mean([metric.sentence(h, r) for r in hyps if r != h]) for h in hyps]
    assert metric.compute_consensus(hyps) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("hyp", "ref", "expected_recall"),
    [
        ("L'ÉTÉ a", "l’été à Paris", 2 / 4),
        ("Привет, МИР!", "привет весь мир", 2 / 3),
        ("ΟΔΟΣ μου", "η οδος", 1 / 2),
        ("İzmir güzel", "izmir çok güzel", 2 / 3),
        ("किताब कम", "किताब काम की है।", 1 / 4),
        ("ที่นี", "ที่นี่ดี", 1 / 3),
        ("今天，很好。", "今天天气很好", 4 / 6),
        ("ＧＰＵ１２を", "GPU12を使う。", 2 / 4),
        ("학생들은 먹었다!", "“학생들이 먹었다.”", 3 / 4),
    ],
)
def test_scripts(hyp, ref, expected_recall):
    assert ROUGE("1", measure="recall").sentence(hyp, ref) == expected_recall
    assert ROUGE("1", measure="recall", use_stemmer=True).sentence(hyp, ref) == expected_recall
    for variant in VARIANTS:
        assert ROUGE(variant).sentence(unicodedata.normalize("NFD", ref), ref) == 1


def test_other_tokenizers_ignore_case_and_punctuation():
    assert ROUGE("1", tokenize="none").sentence("今天 很好 OK。", "今天 天气 ok") == 2 / 3
    assert ROUGE("L", tokenize="char").sentence("A-b!", "ab") == 1


def test_signature_names_settings():
    settings = ROUGE("L", measure="recall").get_signature(["밥을 먹었다"]).settings
    assert (settings["metric"], settings["measure"]) == ("rougeL", "recall")
    assert settings["tok"].startswith("morpheme")
    assert ROUGE("1").get_signature(["今天"]).settings["tok"] == "rouge"


@pytest.mark.parametrize(
    "options",
    [
        {"variant": "3"},
        {"variant": 1},
        {"measure": "f2"},
        {"tokenize": "words"},
        {"tokenize": "13a", "use_stemmer": True},
    ],
)
def test_invalid_option_is_named(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
        ROUGE(**{"variant": "1"} | options)


@pytest.mark.parametrize("ref", ["a b", "밥을 먹었다"])
def test_non_string_is_rejected(ref):
    with pytest.raises(TypeError):
        ROUGE("1").sentences([None], [ref])


def test_length_limit_applies_to_lcs_only():
    text = "a " * 20_000
    assert ROUGE("L").sentence(text, text) == ROUGE("2").sentence(text * 2, text * 2) == 1
    with pytest.raises(LimitError, match="hypothesis 1 has over 20,000 tokens"):
        ROUGE("L").sentence(text + "a", "a")


@pytest.mark.parametrize("measure", ["f", "recall"])
def test_interrupt_stops_lcs(measure):
    """The call takes about a minute if the kernel ignores the signal."""
    metric = ROUGE("L", measure=measure)
    refs = metric.prepare([["a b b " * 6000] * 100])
    timer = threading.Timer(0.3, signal.pthread_kill, (threading.get_ident(), signal.SIGINT))
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    start = time.process_time()
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            metric.pairwise(["a a b " * 6000] * 100, refs)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous_handler)
    assert time.process_time() - start < 5
