"""Consensus with merged duplicates, and its aggregate form, compared with sums over pairs."""

import random

import numpy as np
import pytest

from popcore import LimitError
from popcore.metrics import BLEU, WER, ChrF


def generate_samples(seed, count):
    rng = random.Random(seed)
    words = ["a", "a", "cat", "가", "sat."]
    texts = [" ".join(rng.choices(words, k=rng.randint(6, 12))) for _ in range(count)]
    return rng.choices([*texts, " "], k=2 * count)


def iter_reference_lists(samples):
    for i, text in enumerate(samples):
        yield text, [other for j, other in enumerate(samples) if j != i and other.strip()]


@pytest.mark.parametrize("metric", [BLEU(tokenize="13a"), ChrF(word_order=2), WER(tokenize="none")])
def test_merged_duplicates_keep_the_mean_over_pairs(metric):
    samples = generate_samples(0, 10)
    expected = [
        np.mean([metric.sentence(text, reference) for reference in references])
        for text, references in iter_reference_lists(samples)
    ]
    assert metric.compute_consensus(samples) == pytest.approx(expected)


@pytest.mark.parametrize("metric", [BLEU(tokenize="13a"), ChrF(beta=1), ChrF(word_order=2)])
@pytest.mark.parametrize("seed", range(3))
def test_aggregate_form_scores_the_mean_statistics(metric, seed):
    samples = generate_samples(seed, 10)
    rows = [
        metric.statistics([text] * len(references), references).mean(axis=0)
        for text, references in iter_reference_lists(samples)
    ]
    expected = metric.from_statistics(np.array(rows), sentence=True)
    assert metric.compute_consensus(samples, aggregate=True) == pytest.approx(expected)


def test_large_sample_is_aggregated_or_refused():
    samples = [f"sample number {i}" for i in range(5001)]
    expected = ChrF().compute_consensus(samples, aggregate=True)
    assert (ChrF().compute_consensus(samples) == expected).all()
    assert len(WER().compute_consensus(samples[:2] * 5000)) == 10_000
    with pytest.raises(LimitError, match="up to 5,000 candidates"):
        WER().compute_consensus(samples)
    with pytest.raises(ValueError, match="requires BLEU or chrF"):
        WER().compute_consensus(samples[:2], aggregate=True)
