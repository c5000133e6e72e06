"""Compares METEOR and its stemmer with nltk."""

import pickle
import random
import sys
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st
from nltk.stem.porter import PorterStemmer
from nltk.translate.meteor_score import meteor_score
from samples import texts

from popcore.errors import MissingExtraError
from popcore.metrics import stemmers
from popcore.metrics._kernels import stems
from popcore.metrics._kernels.tokenizers import RuleTokenizer, TokenizerMode
from popcore.metrics.meteor import METEOR

# The synsets overlap, and "large" differs from its stem.
SYNSETS = [["big", "large", "great"], ["great", "good"], ["cat", "pet"], ["pet", "dog", "big"]]
WORDS = "a the Cat cats pet pets dog Dogs big large great good day days use using , .".split()  # noqa: SIM905
SENTENCES = st.lists(st.sampled_from(WORDS), max_size=14).map(" ".join)
WORD_FRAGMENTS = [
    *"aeiouyybcdklstwxzé*1\ud800\0한",
    *"""s ies ied eed ed ing sses ational tional enci anci izer bl abl all ent el ousl ization ation
    ator alism iveness fulness ousness alit ivit bilit full log icate ative alize icit ical ful ness
    al ance ence er ic able ible ant ement ment ion ou ism ate it ous ive ize ll at iz kk
    """.split(),  # noqa: SIM905
]


class MockWordNet:
    def __init__(self, synsets=()):
        self.word_lists = synsets

    def synsets(self, word):
        return [
            SimpleNamespace(lemmas=partial(map, self.create_lemma, words))
            for words in self.word_lists
            if word in words
        ]

    @staticmethod
    def create_lemma(word):
        return SimpleNamespace(name=lambda: word)


def score_with_nltk(hypothesis, references, synsets=(), split=str.split, **options):
    tokens = map(split, references)
    return meteor_score(tokens, split(hypothesis), wordnet=MockWordNet(synsets), **options)


def approx(value):
    return pytest.approx(value, abs=1e-12)


def create_stem_tokenizer(stem_word):
    return stems.StemTokenizer(RuleTokenizer([TokenizerMode.SPACES]), str, stem_word)


def hash_words(text):
    return RuleTokenizer([TokenizerMode.SPACES])((text,)).to_arrays()[0]


@pytest.fixture(scope="module")
def synonym_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("meteor") / "synonyms.txt"
    path.write_text("\n".join(map(",".join, SYNSETS)))
    return path


@pytest.fixture(scope="module")
def synonym_metric(synonym_path):
    return METEOR(synonyms=synonym_path)


@given(st.lists(st.tuples(SENTENCES, st.lists(SENTENCES, min_size=1, max_size=3)), min_size=1))
def test_scores_equal_nltk(synonym_metric, segments):
    hyps, refs = zip(*segments, strict=True)
    for metric, synsets in ((METEOR(), ()), (synonym_metric, SYNSETS)):
        expected = [score_with_nltk(*segment, synsets) for segment in segments]
        assert [metric.sentence(*segment) for segment in segments] == approx(expected)
        assert metric.sentences(hyps, refs) == approx(expected)
        assert metric.corpus(hyps, metric.prepare(refs)) == approx(np.mean(expected))


@given(SENTENCES, SENTENCES, st.floats(0, 1), st.floats(0, 9), st.floats(0, 1))
def test_parameters_equal_nltk(hypothesis, reference, alpha, beta, gamma):
    options = {"alpha": alpha, "beta": beta, "gamma": gamma}
    expected = score_with_nltk(hypothesis, [reference], **options)
    assert METEOR(**options).sentence(hypothesis, reference) == approx(expected)


@pytest.mark.parametrize("tokenize", ["13a", "none", "zh", "intl"])
@given(st.lists(texts | st.sampled_from(["Cats", "cat", " ", "&amp;", "-\n", "<skipped>"])))
def test_unicode_text_equals_nltk(tokenize, fragments):
    tokenizer = sacrebleu.BLEU(tokenize=tokenize).tokenizer

    def split(text):
        return tokenizer(unicodedata.normalize("NFC", text).rstrip()).split()

    hypothesis, reference = "".join(fragments), " ".join(reversed(fragments))
    expected = score_with_nltk(hypothesis, [reference], split=split)
    assert METEOR(tokenize=tokenize).sentence(hypothesis, reference) == approx(expected)


@given(st.lists(SENTENCES.filter(bool), min_size=2, max_size=5))
def test_pairwise_and_consensus_equal_nltk(synonym_metric, hyps):
    expected = np.array([[score_with_nltk(h, [r], SYNSETS) for r in hyps] for h in hyps])
    assert synonym_metric.pairwise(hyps, hyps) == approx(expected)
    means = (expected.sum(axis=1) - expected.diagonal()) / (len(hyps) - 1)
    assert synonym_metric.compute_consensus(hyps) == approx(means)


def test_long_document_equals_nltk(synonym_metric):
    rng = random.Random(0)
    hypothesis, reference = (
        " ".join(rng.choices(WORDS, [rng.random() for _ in WORDS], k=25_000)) for _ in range(2)
    )
    expected = score_with_nltk(hypothesis, [reference], SYNSETS)
    assert synonym_metric.sentence(hypothesis, reference) == approx(expected)


def test_porter_stems_equal_nltk():
    rng, stemmer = random.Random(0), PorterStemmer()
    words = {"".join(rng.choices(WORD_FRAGMENTS, k=rng.randint(1, 4))) for _ in range(30_000)}
    words |= {*stemmer.pool, "trekking", "a*ded", "additionally", "hopefully", "biology", "tried"}
    assert [word for word in words if stemmers.stem_porter(word) != stemmer.stem(word)] == []


def test_stemmer_option():
    assert METEOR(stemmer="german").sentence("Häuser", "Haus") == 0.5
    assert METEOR().sentence("Häuser", "Haus") == 0
    assert METEOR(stemmer="none").sentence("cats", "cat") == 0
    assert METEOR(stemmer="german").sentence("a\ud800en", "a\ud800en") == 0.5


def test_each_type_is_stemmed_once():
    calls = []
    tokenizer = create_stem_tokenizer(lambda word: calls.append(word) or word[:2])
    words = [f"{index}x" for index in range(3000)]
    for _ in range(2):
        tokens = tokenizer((" ".join(words * 2),)).to_arrays()[0]
        assert np.array_equal(tokens, hash_words(" ".join(word[:2] for word in words * 2)))
    assert calls == words
    tokenizer.clear_cache()
    assert tokenizer.cache_size == 0


def test_stem_cache_is_bounded():
    tokenizer, text = create_stem_tokenizer(str), " ".join(map(str, range(300_000)))
    assert np.array_equal(tokenizer((text,)).to_arrays()[0], hash_words(text))
    assert tokenizer.cache_size == 300_000 - 2**18


def test_stem_cache_is_thread_safe():
    tokenizer = create_stem_tokenizer(lambda word: word.upper())
    documents = [" ".join(f"w{i * step}" for i in range(40_000)) for step in range(1, 5)]
    with ThreadPoolExecutor(4) as pool:
        for text, batch in zip(documents, pool.map(tokenizer, zip(documents)), strict=True):
            assert np.array_equal(batch.to_arrays()[0], hash_words(text.upper()))


def test_korean_matches_keys_and_synonyms(tmp_path):
    metric, identical_score = METEOR(), 1 - 0.5 / 3**3
    assert metric.sentence("밥을 먹었다.", "밥이 먹는다.") == approx(identical_score)
    assert metric.sentence("밥을", "물을") == 0
    hyps, refs = ["!밥을 먹었다", "", "물을 마셨다."], ["!밥이 먹는다", "밥", "물이 마신다."]
    assert metric.sentences(hyps, refs) == approx([identical_score, 0, identical_score])
    assert "tok:key-" in str(metric.get_signature(refs))
    (path := tmp_path / "synonyms.txt").write_text("밥,식사\n먹다,마시다\n", "cp949")
    pair = "밥을 먹었다.", "식사가 마신다."
    assert metric.sentence(*pair) == approx(0.5 / 3)
    assert METEOR(synonyms=path, encoding="cp949").sentence(*pair) == approx(identical_score)


@pytest.mark.parametrize(
    ("hypothesis", "reference"), [("我喜欢吃米饭", "我爱吃米饭"), ("ご飯を食べた", "ご飯を食べる")]
)
def test_unspaced_scripts_match_characters(hypothesis, reference):
    expected = score_with_nltk(hypothesis, [reference], split=list)
    assert expected > 0.7
    assert METEOR().sentence(hypothesis, reference) == approx(expected)


def test_missing_extra_is_reported_only_when_needed(monkeypatch):
    monkeypatch.setitem(sys.modules, "Stemmer", None)
    stem_word = stems.PorterStemmer(stemmers._load_porter_stemmers)
    assert [stem_word(word) for word in ("밥을", "книги", "as")] == ["밥을", "книги", "as"]
    with pytest.raises(MissingExtraError, match=r"extra \[stem\]"):
        stem_word("cats")


@pytest.mark.parametrize(
    "options", [{"alpha": 1.1}, {"beta": -1}, {"gamma": float("nan")}, {"stemmer": "klingon"}]
)
def test_invalid_option_is_rejected(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
        METEOR(**options)


def test_pickle_keeps_settings(synonym_path):
    metric = METEOR(synonyms=synonym_path, alpha=0.5)
    restored = pickle.loads(pickle.dumps(metric))
    assert restored.signature == metric.signature != METEOR(alpha=0.5).signature
    assert restored.sentence("big", "great") == 0.5


def test_statistics_sum_to_the_mean_for_any_thread_count():
    rng, metric = random.Random(0), METEOR()
    hyps, refs = ([" ".join(rng.choices(WORDS, k=6)) for _ in range(2500)] for _ in range(2))
    scores, rows = metric.sentences(hyps, refs), metric.statistics(hyps, refs, threads=2)
    assert np.array_equal(metric.from_statistics(rows), scores)
    assert metric.from_statistics(rows[:100].sum(axis=0)) == approx(scores[:100].mean())
