"""Tests that `sentence`, which reuses its kernel and memory, agrees with `sentences`."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import ENGLISH, texts

from popcore.errors import LimitError
from popcore.metrics import BLEU, GTM, LSA, NIST, SSA, WER, ChrF, ChunkSSA

METRICS = [
    BLEU(),
    NIST(),
    NIST(weights="pair"),
    ChrF(word_order=2),
    WER(),
    SSA(length="candidate"),
    GTM(),
    GTM(exponent=2),
    ChunkSSA(),
    LSA(),
]


@pytest.mark.parametrize("metric", METRICS, ids=lambda metric: metric.name)
@given(hypothesis=texts, references=st.lists(texts, min_size=1, max_size=3))
def test_sentence_matches_batch(metric, hypothesis, references):
    references = [f"{reference} " for reference in references]
    assert metric.sentence(hypothesis, references) == metric.sentences([hypothesis], [references])


@pytest.mark.parametrize("word_count", [2048, 2049, 9000])
def test_long_sentence(word_count):
    assert WER().sentence("a " * (word_count - 1) + "b", "a " * word_count) == 1 / word_count


def test_metric_is_usable_after_an_error():
    metric = WER()
    with pytest.raises(LimitError, match="combining marks"):
        metric.sentence("a b", "e" + "\u0301" * 2000)
    assert metric.sentence("a x", "a b") == 0.5


def test_threads_share_a_metric():
    metric = BLEU(lowercase=True)
    hypotheses = [f"É {text}" for text in ENGLISH] * 100  # The tokenizer calls Python for É.
    references = hypotheses[1:] + hypotheses[:1]
    with ThreadPoolExecutor(4) as executor:
        scores = list(executor.map(metric.sentence, hypotheses, references))
    assert scores == metric.sentences(hypotheses, references).tolist()
