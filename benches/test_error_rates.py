"""Single-thread speed of CER, of the counts of WER and CER, and of "intl", against their peers.

A document is a run of consecutive WMT22 segments, joined by spaces.
"""

import jiwer
import pytest
import sacrebleu

from popcore.formats.segments import read_segment_file
from popcore.metrics import BLEU
from popcore.metrics.alignment import CER, WER

# The number of WMT22 segments per text, and the number of texts.
INPUTS = {
    "sentences": (1, 1984),
    "800-word documents": (50, 20),
    "16,000-word document": (1000, 1),
}
METRICS_AND_PEERS = {
    "WER": (WER(), jiwer.process_words),
    "CER": (CER(), jiwer.process_characters),
}


@pytest.fixture(scope="module")
def read_texts(data):
    directory = data / "translations" / "wmt22"
    files = [
        read_segment_file(directory / f"{name}.txt", "utf-8").lines
        for name in ("Online-A", "ref-A")
    ]

    def read_texts(input_name):
        size, count = INPUTS[input_name]
        return [
            [" ".join(lines[i * size : (i + 1) * size]) for i in range(count)] for lines in files
        ]

    return read_texts


@pytest.fixture
def check_speedup(time_interleaved, check_result):
    def check_speedup(label, function, peer_function, floor, target):
        seconds, peer_seconds = time_interleaved(function, peer_function, 5)
        note = f"{seconds * 1e3:.1f} against {peer_seconds * 1e3:.1f} ms"
        check_result(label, peer_seconds / seconds, floor=floor, target=target, note=note)

    return check_speedup


@pytest.mark.parametrize(("input_name", "floor"), list(zip(INPUTS, [18, 8, 5.5], strict=True)))
def test_corpus_cer_speed(check_speedup, read_texts, input_name, floor):
    (hypotheses, references), metric = read_texts(input_name), CER()
    check_speedup(
        f"corpus CER, {input_name}, x jiwer",
        lambda: metric.corpus(hypotheses, references),
        lambda: jiwer.cer(references, hypotheses),
        floor,
        target=3,
    )


@pytest.mark.parametrize("name", METRICS_AND_PEERS)
@pytest.mark.parametrize(("input_name", "floor"), list(zip(INPUTS, [14, 4.5, 3], strict=True)))
def test_corpus_counts_speed(check_speedup, read_texts, name, input_name, floor):
    (hypotheses, references), (metric, process) = read_texts(input_name), METRICS_AND_PEERS[name]
    check_speedup(
        f"{name}'s counts, {input_name}, x jiwer",
        lambda: metric.align_corpus(hypotheses, references).substitutions,
        lambda: process(references, hypotheses).substitutions,
        floor,
        target=3,
    )


@pytest.mark.parametrize("name", METRICS_AND_PEERS)
def test_single_call_counts_speed(check_speedup, read_texts, name):
    pairs = list(zip(*read_texts("sentences"), strict=True))
    metric, process = METRICS_AND_PEERS[name]
    check_speedup(
        f"a pair a call, {name}'s counts, x jiwer",
        lambda: [metric.align(h, r).substitutions for h, r in pairs],
        lambda: [process(r, h).substitutions for h, r in pairs],
        floor=6,
        target=1,
    )


def test_single_call_cer_speed(check_speedup, read_texts):
    pairs, metric = list(zip(*read_texts("sentences"), strict=True)), CER()
    check_speedup(
        "a pair a call, CER, x jiwer",
        lambda: [metric.sentence(h, r) for h, r in pairs],
        lambda: [jiwer.cer(r, h) for h, r in pairs],
        floor=15,
        target=1,
    )


def test_intl_bleu_speed(check_speedup, read_texts):
    hypotheses, references = read_texts("sentences")
    metric, peer_metric = BLEU(tokenize="intl"), sacrebleu.BLEU(tokenize="intl")

    def run_peer():
        type(peer_metric.tokenizer).__call__.cache_clear()
        peer_metric.corpus_score(hypotheses, [references])

    check_speedup(
        "corpus BLEU with intl, x sacreBLEU",
        lambda: metric.corpus(hypotheses, references),
        run_peer,
        floor=45,
        target=30,
    )
