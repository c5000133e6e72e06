"""Single-thread speed of the reference metrics on raw strings, against the fastest peers.

A single call is compared with the peer's single call, and a batch with its batch or corpus call.
"""

import pytest
import sacrebleu
from nltk.translate.nist_score import corpus_nist, sentence_nist
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein
from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a
from sacrebleu.tokenizers.tokenizer_re import TokenizerRegexp

from popcore.formats.segments import read_segment_file
from popcore.metrics import BLEU, GTM, LSA, NIST, SSA, WER, ChrF, ChunkSSA

SYSTEMS = ["Online-A", "Online-B", "PROMT", "LT22"]


@pytest.fixture(scope="module")
def wmt_directory(data):
    return data / "translations" / "wmt22"


@pytest.fixture(scope="module")
def pairs(wmt_directory):
    """Hypotheses and references, without duplicate sentences."""
    files = (
        read_segment_file(wmt_directory / f"{name}.txt", "utf-8").lines
        for name in ("Online-A", "ref-A")
    )
    seen, rows = set(), []
    for pair in zip(*files, strict=True):
        if len({*pair} - seen) == 2:
            seen.update(pair)
            rows.append(pair)
    return tuple(map(list, zip(*rows, strict=True)))


@pytest.fixture
def check_speedup(check_result, pairs):
    def check_speedup(label, times, floor, target, pair_count=len(pairs[0])):  # noqa: B008
        seconds, peer_seconds = times
        note = f"{pair_count / seconds:,.0f} against {pair_count / peer_seconds:,.0f} pairs/s"
        check_result(label, peer_seconds / seconds, floor=floor, target=target, note=note)

    return check_speedup


def clear_token_caches():
    """Keep sacreBLEU from reusing the tokens of an earlier round."""
    Tokenizer13a.__call__.cache_clear()
    TokenizerRegexp.__call__.cache_clear()


def make_loop(function, hypotheses, references):
    def loop():
        clear_token_caches()
        for hypothesis, reference in zip(hypotheses, references, strict=True):
            function(hypothesis, reference)

    return loop


def test_corpus_bleu_speed(time_interleaved, check_speedup, pairs):
    bleuscore = pytest.importorskip("bleuscore")
    hypotheses, references = pairs
    reference_lists, metric = [[reference] for reference in references], BLEU()
    times = time_interleaved(
        lambda: metric.corpus(hypotheses, reference_lists),
        lambda: bleuscore.compute(reference_lists, hypotheses, 4),
    )
    check_speedup("corpus BLEU, x bleuscore", times, floor=5.8, target=10)


METRICS_AND_PEERS = {
    "BLEU, x sacreBLEU": (BLEU(), sacrebleu.BLEU(effective_order=True)),
    "chrF, x sacreBLEU": (ChrF(), sacrebleu.CHRF()),
    "chrF++, x sacreBLEU": (ChrF(word_order=2), sacrebleu.CHRF(word_order=2)),
}


@pytest.mark.parametrize(("name", "floor"), list(zip(METRICS_AND_PEERS, [63, 31, 29], strict=True)))
def test_batch_speed(time_interleaved, check_speedup, pairs, name, floor):
    metric, peer_metric = METRICS_AND_PEERS[name]
    hypotheses, references = pairs

    def run_peer():
        clear_token_caches()
        peer_metric.corpus_score(hypotheses, [references])

    times = time_interleaved(lambda: metric.corpus(hypotheses, references), run_peer)
    check_speedup(f"corpus {name}", times, floor, target=30)


@pytest.mark.parametrize("name", METRICS_AND_PEERS)
def test_single_call_speed(time_interleaved, check_speedup, pairs, name):
    metric, peer_metric = METRICS_AND_PEERS[name]
    loop = make_loop(
        lambda hypothesis, reference: peer_metric.sentence_score(hypothesis, [reference]), *pairs
    )
    check_speedup(
        f"a pair a call, {name}",
        time_interleaved(make_loop(metric.sentence, *pairs), loop),
        floor=20,
        target=30,
    )


def test_nist_speed(time_interleaved, check_speedup, pairs):
    hypotheses, references = zip(
        *(p for p in zip(*pairs, strict=True) if len(p[0].split()) > 4), strict=True
    )
    loop, metric = (
        make_loop(lambda h, r: sentence_nist([r.split()], h.split()), hypotheses, references),
        NIST(),
    )
    check_speedup(
        "a pair a call, NIST, x nltk",
        time_interleaved(make_loop(metric.sentence, hypotheses, references), loop),
        floor=14,
        target=30,
        pair_count=len(hypotheses),
    )


def test_corpus_nist_speed(time_interleaved, check_speedup, pairs):
    (hypotheses, references), metric = pairs, NIST()
    times = time_interleaved(
        lambda: metric.corpus(hypotheses, references),
        lambda: corpus_nist([[r.split()] for r in references], [h.split() for h in hypotheses]),
    )
    check_speedup("corpus NIST, x nltk", times, floor=36, target=30)


@pytest.mark.parametrize("metric", [WER(), SSA()], ids=["wer", "ssa"])
def test_edit_distance_speed(time_interleaved, check_speedup, pairs, metric):
    def run_peer():
        hypotheses, references = ([text.split() for text in texts] for texts in pairs)
        return process.cpdist(hypotheses, references, scorer=Levenshtein.distance, workers=1)

    check_speedup(
        f"a batch, {metric.name}, x rapidfuzz.process.cpdist",
        time_interleaved(lambda: metric.sentences(*pairs), run_peer, 25),
        floor=1.8,
        target=2,
    )


@pytest.mark.parametrize("metric", [WER(), SSA()], ids=["wer", "ssa"])
def test_edit_distance_single_call_speed(time_interleaved, check_speedup, pairs, metric):
    times = time_interleaved(
        lambda: [metric.sentence(h, r) for h, r in zip(*pairs, strict=True)],
        lambda: [Levenshtein.distance(h.split(), r.split()) for h, r in zip(*pairs, strict=True)],
        25,
    )
    check_speedup(f"a pair a call, {metric.name}, x rapidfuzz", times, floor=1, target=1)


def test_pairwise_chrf_speed(time_interleaved, check_speedup, pairs):
    fastchrf = pytest.importorskip("fastchrf")
    hypotheses, references, metric = pairs[0][:200], pairs[1][:200], ChrF()
    times = time_interleaved(
        lambda: metric.pairwise(hypotheses, references),
        lambda: fastchrf.pairwise_chrf([hypotheses], [references]),
    )
    check_speedup(
        "pairwise chrF, 200 x 200, x fastchrf", times, floor=8.4, target=3, pair_count=200 * 200
    )


@pytest.mark.parametrize(
    ("name", "metric", "ceiling"),
    [
        ("GTM", GTM(), 0.9),
        ("GTM at exponent 2", GTM(exponent=2), 1.8),
        ("chunk SSA", ChunkSSA("en"), 4),
        ("LSA", LSA("en"), 2.6),
    ],
)
def test_speed_relative_to_bleu(time_interleaved, check_result, pairs, name, metric, ceiling):
    bleu = BLEU()
    seconds, peer_seconds = time_interleaved(
        lambda: metric.sentences(*pairs), lambda: bleu.sentences(*pairs), 25
    )
    note = f"{len(pairs[0]) / seconds:,.0f} pairs/s"
    check_result(
        f"{name}: time, x BLEU's", seconds / peer_seconds, ceiling=ceiling, target=3, note=note
    )


def test_compare_command_speed(time_interleaved, check_result, run_program, wmt_directory):
    files, reference = (
        [wmt_directory / f"{name}.txt" for name in SYSTEMS],
        wmt_directory / "ref-A.txt",
    )
    seconds, peer_seconds = time_interleaved(
        lambda: run_program(
            "popcore", "compare", *files, "--ref", reference, "--metric", "bleu", "--threads", 1
        ),
        lambda: run_program(
            "sacrebleu", reference, "-i", *files, "-m", "bleu", "--paired-bs", "-f", "text"
        ),
        5,
    )
    note = f"{seconds:.2f} against {peer_seconds:.2f} s"
    check_result(
        "popcore compare, x sacrebleu --paired-bs",
        peer_seconds / seconds,
        floor=4.5,
        target=5,
        note=note,
    )
