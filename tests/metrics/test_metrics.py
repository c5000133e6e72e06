"""Compares each reference metric with an independent oracle."""

import csv
import math
import pickle
import unicodedata
from collections import Counter
from itertools import pairwise, product, zip_longest
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sacrebleu
from hypothesis import example, given
from hypothesis import strategies as st
from nltk.translate.nist_score import corpus_nist
from rapidfuzz.distance import Levenshtein
from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a
from samples import EDGE_CASE_STRINGS, SENTENCES

import popcore
from popcore.metrics import BLEU, GTM, NAMES, NIST, SSA, WER, ChrF, get_metric

FRAGMENTS = [*"aabbc  A09..,,--'&<(\n", "the ", "1,000", "&amp;", "&quot;", "lt;", "<skipped>", "Σ"]
UNICODE_TEXTS = st.lists(
    st.sampled_from(FRAGMENTS * 3 + EDGE_CASE_STRINGS) | st.characters(), max_size=25
).map(lambda fragments: unicodedata.normalize("NFC", "".join(fragments)))


def generate_sentences(vocabulary="abcd", min_size=0, max_size=12):
    return st.lists(st.sampled_from(vocabulary), min_size=min_size, max_size=max_size).map(" ".join)


def generate_corpora(texts):
    """Return a strategy for `(hyps, refs)`, with one to three references per hypothesis."""
    pairs = st.tuples(texts, st.lists(texts, min_size=1, max_size=3))
    return st.lists(pairs, min_size=1, max_size=4).map(lambda rows: list(zip(*rows, strict=True)))


def transpose_references(refs):
    """Return one stream per reference index, padded with `None`, as sacreBLEU expects."""
    return list(zip_longest(*refs))


def read_lines(path):
    return path.read_text("utf-8").removesuffix("\n").split("\n")


def approx(value):
    return pytest.approx(value, abs=1e-9)


@given(
    generate_corpora(UNICODE_TEXTS) | generate_corpora(generate_sentences()),
    st.sampled_from(["13a", "13a", "none", "char", "zh"]),
    st.sampled_from(["exp", "floor", "add-k", "none"]),
    st.booleans(),
    st.integers(1, 5),
)
def test_bleu_equals_sacrebleu(corpus, tokenize, smoothing, lowercase, order):
    hyps, refs = corpus
    options = {"tokenize": tokenize, "smooth_method": smoothing, "lowercase": lowercase}
    metric = BLEU(**options, max_ngram_order=order)
    corpus_oracle = sacrebleu.BLEU(**options, max_ngram_order=order)
    sentence_oracle = sacrebleu.BLEU(**options, max_ngram_order=order, effective_order=True)
    assert metric.corpus(hyps, refs) == approx(
        corpus_oracle.corpus_score(hyps, transpose_references(refs)).score
    )
    expected = [sentence_oracle.sentence_score(h, r).score for h, r in zip(hyps, refs, strict=True)]
    assert metric.sentences(hyps, refs) == approx(expected)


@given(st.text("a1.,- &", max_size=12) | UNICODE_TEXTS)
def test_13a_tokens_equal_sacrebleu(text):
    actual = BLEU(tokenize="13a")._tokenizer((text,), 0).to_arrays()[0]
    expected_text = Tokenizer13a()(text.rstrip())
    if unicodedata.is_normalized("NFC", expected_text):
        assert (
            actual.tolist()
            == WER(tokenize="none")._tokenizer((expected_text,), 0).to_arrays()[0].tolist()
        )


@given(
    generate_corpora(UNICODE_TEXTS), st.integers(0, 2), st.booleans(), st.booleans(), st.booleans()
)
def test_chrf_equals_sacrebleu(corpus, word_order, lowercase, whitespace, epsilon):
    hyps, refs = corpus
    options = {"word_order": word_order, "lowercase": lowercase, "whitespace": whitespace}
    metric, oracle = (
        metric_class(**options, eps_smoothing=epsilon) for metric_class in (ChrF, sacrebleu.CHRF)
    )
    assert metric.corpus(hyps, refs) == approx(
        oracle.corpus_score(hyps, transpose_references(refs)).score
    )
    expected = [oracle.sentence_score(h, r).score for h, r in zip(hyps, refs, strict=True)]
    assert metric.sentences(hyps, refs) == approx(expected)


def test_scores_equal_published_wmt22_results(data):
    directory = data / "translations" / "wmt22"
    a, b = read_lines(directory / "ref-A.txt"), read_lines(directory / "ref-B.txt")
    refs = {"A": a, "B": b, "all": list(zip(a, b, strict=True))}
    rows = list(csv.DictReader(read_lines(directory / "published.tsv"), delimiter="\t"))
    assert len(rows) == 24
    for row in rows:
        name, reference_name = row["metric"].split("-")
        score = get_metric(name).corpus(
            read_lines(directory / f"{row['system']}.txt"), refs[reference_name]
        )
        assert score == approx(float(row["score"]))


def test_mecab_equals_sacrebleu():
    hyps, refs = SENTENCES[1:], [f"{a} {b}" for a, b in pairwise(SENTENCES)]
    metric, oracle = BLEU(tokenize="ko-mecab"), sacrebleu.BLEU(tokenize="ko-mecab")
    assert metric.corpus(hyps, refs) == approx(oracle.corpus_score(hyps, [refs]).score)
    assert oracle.tokenizer_signature in metric.signature
    assert WER(tokenize="ko-mecab").sentence("밥\0 물 \ud800", "밥\0 불 \ud800") == 1 / 4


def count_ngrams(text, n):
    tokens = text.split()
    return Counter(tuple(tokens[i : i + n]) for i in range(len(tokens) - n + 1))


def compute_expected_nist(hyps, refs):
    all_refs = [ref for ref_set in refs for ref in ref_set]
    pool = sum((count_ngrams(ref, n) for ref in all_refs for n in range(1, 6)), Counter())
    pool[()] = sum(len(ref.split()) for ref in all_refs)
    score = 0
    for n in range(1, 6):
        information = 0
        for hyp, ref_set in zip(hyps, refs, strict=True):
            for ngram, count in count_ngrams(hyp, n).items():
                if matches := min(count, max(count_ngrams(ref, n)[ngram] for ref in ref_set)):
                    information += matches * math.log2(pool[ngram[:-1]] / pool[ngram])
        score += information / max(sum(count_ngrams(hyp, n).total() for hyp in hyps), 1)
    length = sum(np.mean([len(ref.split()) for ref in ref_set]) for ref_set in refs)
    ratio = min(sum(len(hyp.split()) for hyp in hyps) / length, 1) if length else 1
    return score * 0.5 ** (math.log(ratio, 1.5) ** 2) if ratio else 0


@given(generate_corpora(generate_sentences("ab0c")))
def test_nist_equals_naive_implementation(corpus):
    hyps, refs = corpus
    assert NIST().corpus(hyps, refs) == approx(compute_expected_nist(hyps, refs))
    expected = [compute_expected_nist([h], [r]) for h, r in zip(hyps, refs, strict=True)]
    assert NIST(weights="pair").sentences(hyps, refs) == approx(expected)


@given(
    st.lists(
        st.tuples(generate_sentences(min_size=5), generate_sentences(min_size=5)),
        min_size=1,
        max_size=4,
    )
)
def test_nist_equals_nltk_with_one_reference(pairs):
    expected = corpus_nist([[r.split()] for _, r in pairs], [h.split() for h, _ in pairs])
    assert NIST().corpus(*zip(*pairs, strict=True)) == approx(expected)


def test_nist_equals_mteval(data):
    hyps, refs = (read_lines(data / "translations" / "wmt15" / f"{n}.txt") for n in ("hyp", "ref"))
    assert round(NIST().corpus(hyps, refs), 4) == 5.0564


def test_nist_lowercases_only_ascii():
    assert NIST().sentence("The Été", "the été") == NIST().sentence("the x", "the été") > 0


@pytest.mark.parametrize(
    ("metric", "hyp", "refs", "score"),
    [
        (BLEU(), "a x c", "a b c", 34.6681),
        (NIST(), "a b", "a b c", 0.7925),
        (
            NIST(),
            "red fox runs past old barns",
            ["red fox runs far away now", "a dog walks past old barns"],
            3.5850,
        ),
        (NIST(), "a b c d e f", "a b c d e f g h i", 1.5850),
        (SSA(), "a b", "a b c d", 0.5),
        (SSA(length="candidate"), "a b", "a b c d", 0),
        (SSA(), "w x y z", "a", -3),
        (WER(), "a b", "", 2),
        (WER(), "", "", 0),
        (WER(), "a b", ["x y z", None, "a c"], 0.5),
        (GTM(exponent=2), "a b c d", "c d a b", 0.7071),
    ],
)
def test_worked_examples(metric, hyp, refs, score):
    assert round(metric.sentence(hyp, refs), 4) == score
    assert round(metric.sentences([hyp], [refs])[0], 4) == score
    assert round(metric.pairwise([hyp], [refs])[0, 0], 4) == score


@given(*[UNICODE_TEXTS | generate_sentences("abc", 55, 200)] * 2)
def test_wer_equals_rapidfuzz(hyp, ref):
    edits = Levenshtein.distance(hyp.split(), ref.split())
    assert WER(tokenize="none").statistics([hyp], [ref]).tolist() == [
        [edits, len(ref.split()), len(hyp.split())]
    ]
    assert SSA().sentence(hyp, ref) == 1 - WER().sentence(hyp, ref)


SYNONYM_PAIRS = ({"a", "b"}, {"b", "c"})


@pytest.fixture(scope="module")
def synonyms_path(tmp_path_factory):
    """A file that defines SYNONYM_PAIRS, and a multi-word entry that must never match."""
    path = tmp_path_factory.mktemp("synonyms") / "synonyms.txt"
    path.write_text("# a is not c\na\tb\nb\tc\nd\ttwo words\n")
    return path


def find_matching_pairs(hyp, ref, use_synonyms):
    """Return each `(i, j)` for which word i of `hyp` can match word j of `ref`."""
    return {
        (i, j)
        for (i, a), (j, b) in product(enumerate(hyp.split()), enumerate(ref.split()))
        if a == b or (use_synonyms and {a, b} in SYNONYM_PAIRS)
    }


def remove_conflicts(pairs, selected):
    """Return the `pairs` that share no word with a pair in `selected`."""
    return {(i, j) for i, j in pairs if all(i != k and j != m for k, m in selected)}


def compute_max_matching_size(pairs):
    """Search exhaustively: the first pair is either in the matching or not."""
    if not pairs:
        return 0
    pair = min(pairs)
    return max(
        compute_max_matching_size(pairs - {pair}),
        1 + compute_max_matching_size(remove_conflicts(pairs, [pair])),
    )


def compute_greedy_match_size(pairs, exponent):
    total = 0
    while pairs:
        run_lengths = {}
        for i, j in sorted(pairs, reverse=True):
            run_lengths[i, j] = 1 + run_lengths.get((i + 1, j + 1), 0)
        i, j = min(pairs, key=lambda pair: (-run_lengths[pair], pair))
        total += run_lengths[i, j] ** exponent
        pairs = remove_conflicts(pairs, [(i + k, j + k) for k in range(run_lengths[i, j])])
    return total ** (1 / exponent)


@pytest.mark.parametrize("use_synonyms", [False, True])
@given(hyp=generate_sentences(max_size=5), ref=generate_sentences(max_size=5))
@example(hyp="b a", ref="a c")  # The only maximum matching needs an augmenting path.
def test_gtm_exponent_1_equals_brute_force(synonyms_path, use_synonyms, hyp, ref):
    size = compute_max_matching_size(find_matching_pairs(hyp, ref, use_synonyms))
    lengths = [len(ref.split()), len(hyp.split())]
    metric = GTM(synonyms=synonyms_path if use_synonyms else None)
    assert metric.statistics([hyp], [ref]).tolist() == [[size, *lengths]]
    assert metric.sentence(hyp, ref) == approx(2 * size / max(sum(lengths), 1))


# The long sentences span two 64-bit blocks of a match mask.
GTM_SENTENCES = generate_sentences() | generate_sentences("abc", 60, 70)


@pytest.mark.parametrize("use_synonyms", [False, True])
@given(hyp=GTM_SENTENCES, ref=GTM_SENTENCES)
def test_gtm_exponent_2_matches_longest_run_first(synonyms_path, use_synonyms, hyp, ref):
    expected = compute_greedy_match_size(find_matching_pairs(hyp, ref, use_synonyms), 2)
    metric = GTM(exponent=2, synonyms=synonyms_path if use_synonyms else None)
    assert metric.statistics([hyp], [ref])[0, 0] == approx(expected)


def test_gtm_synonym_joins_two_runs(synonyms_path):
    metric = GTM(exponent=2, synonyms=synonyms_path)
    # "a" matches "b", giving one run of 3. It does not match "c", which leaves two runs of 1.
    assert metric.pairwise(["x a y"], ["x b y", "x c y"])[0] == approx([1, math.sqrt(2) / 3])


def test_gtm_reads_wordnet_index(tmp_path):
    (tmp_path / "index.noun").write_text(
        "  1 The licence\n"
        "auto n 1 1 @ 1 1 02958343  \n"
        "car n 2 2 @ ~ 2 2 02958343 02959942  \n"
        "railcar n 1 1 @ 1 0 02959942  \n"
    )
    (tmp_path / "index.verb").write_text("drive v 1 1 @ 1 0 02958343  \n")
    metric = GTM(synonyms=tmp_path)
    assert metric.pairwise(["auto"], ["car", "railcar", "drive"]).tolist() == [[1, 0, 0]]
    assert metric.signature != GTM().signature


@pytest.mark.skipif(not Path("/usr/share/wordnet").is_dir(), reason="needs wordnet-base")
def test_gtm_reads_system_wordnet():
    assert GTM(synonyms="/usr/share/wordnet").sentence("a big car", "a large automobile") == 1


def test_morpheme_tokenizer_splits_suffixes():
    metric = WER(tokenize="morpheme")
    assert metric.statistics(["학생이 밥을 먹었다."], ["학생은 밥 을 먹는다"]).tolist() == [
        [3, 6, 7]
    ]
    analyser_name = popcore.load("ko").signature.settings["analyser"]
    assert metric.signature.settings["tok"] == "morpheme-" + analyser_name


METRICS = [*map(get_metric, NAMES), GTM(exponent=2), BLEU(tokenize="morpheme")]


@pytest.mark.parametrize("metric", METRICS, ids=lambda metric: metric.name)
class TestEveryMetric:
    @given(
        corpus=generate_corpora(UNICODE_TEXTS | generate_sentences(["dog", "the", "runs", "in"]))
    )
    def test_interfaces_agree(self, metric, corpus):
        # The space keeps one-word alternatives from being rejected as a list of words.
        hyps, refs = corpus[0], [[f"{texts[0]} ", *texts[1:]] for texts in corpus[1]]
        scores = metric.sentences(hyps, refs)
        assert np.isfinite(scores).all()
        assert metric.pairwise(hyps, refs, threads=2).diagonal() == approx(scores)
        rows = metric.statistics(hyps, metric.prepare(refs))
        assert metric.from_statistics(rows, sentence=True) == approx(scores)
        assert metric.from_statistics(rows.sum(axis=0)) == approx(metric.corpus(hyps, refs))
        repeated_rows = metric.statistics(
            np.repeat(np.array(hyps, object), 2), refs, sizes=[2] * len(refs)
        )
        assert repeated_rows[::2] == approx(rows)

    def test_scores_are_independent_of_batching_and_threads(self, metric):
        hyps = [f"the dog {i % 7} runs in {i % 11} parks" for i in range(2500)]
        refs = [[f"a dog {i % 5} runs", "in parks"][: 1 + i % 2] for i in range(2500)]
        scores = metric.sentences(pd.Series(hyps), iter(refs), threads=2)
        assert scores.tolist() == metric.sentences(hyps[::-1], refs[::-1])[::-1].tolist()
        assert pickle.loads(pickle.dumps(metric)).signature == metric.signature

    def test_empty_hypothesis_has_no_matches(self, metric):
        scores = metric.sentences(["", " ", ""], ["a dog", "a dog", ""])
        expected = {"wer": 1, "cer": 1, "ter": 100}.get(metric.name, 0)
        assert scores[:2].tolist() == [expected] * 2
        assert scores[2] == (1 if metric.name in ("ssa", "chunk-ssa") else 0)
        assert metric.pairwise([], ["a"]).shape == (0, 1)
        assert metric.sentences([], []).shape == (0,)

    def test_nfd_equals_nfc(self, metric):
        nfd = [unicodedata.normalize("NFD", text) for text in SENTENCES]
        assert metric.corpus(nfd, nfd[::-1]) == metric.corpus(SENTENCES, SENTENCES[::-1])

    def test_invalid_arguments_raise(self, metric):
        with pytest.raises(popcore.InputError, match="hyps has 3 items and refs has 4"):
            metric.corpus(["a"] * 3, ["a"] * 4)
        with pytest.raises(TypeError, match="hyps must be an iterable"):
            metric.corpus("a", ["a"])
        with pytest.raises(TypeError, match="item 1 must be a str"):
            metric.corpus(["a", None], ["a", "a"])
        with pytest.raises(TypeError, match="item 1 of refs"):
            metric.corpus(["a", "a"], ["a", None])
        with pytest.raises(popcore.InputError, match="item 0 of refs contains no reference"):
            metric.corpus(["a"], [[]])
        with pytest.raises(ValueError, match="prepared for"):
            metric.corpus(["a"], ChrF(beta=1).prepare(["a"]))

    def test_length_limit_applies_only_to_quadratic_metrics(self, metric):
        long_text = "dogs run and " * 30_000
        quadratic_names = "ter", "rougeL", "wer", "cer", "ssa", "chunk-ssa"
        if metric.name in quadratic_names or getattr(metric, "exponent", 1) > 1:
            limit = "200,000 characters" if metric.name == "cer" else "20,000 tokens"
            with pytest.raises(popcore.LimitError, match=f"hypothesis 2 has over {limit}"):
                metric.corpus(["a", long_text], ["a", "a"])
        else:
            assert metric.sentence(long_text, long_text) > 0
        with pytest.raises(popcore.LimitError, match="combining marks"):
            metric.sentence("a" + "\u0301\u0323" * 10**5, "a")


@pytest.mark.parametrize(
    ("metric_class", "options"),
    [
        (BLEU, {"tokenize": "x"}),
        (BLEU, {"smooth_method": "x"}),
        (BLEU, {"max_ngram_order": 99}),
        (ChrF, {"char_order": 0}),
        (NIST, {"weights": "x"}),
        (SSA, {"length": "x"}),
        (GTM, {"exponent": 0.5}),
    ],
)
def test_invalid_option_raises(metric_class, options):
    with pytest.raises(ValueError, match=str(*options.values())):
        metric_class(**options)
