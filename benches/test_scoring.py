"""Scoring speed from Python, against a KenLM 3-gram probing model of the same corpus."""

import pytest
from conftest import make_loop


@pytest.fixture(scope="module")
def sentences(benchmark_data):
    return benchmark_data.sentences


@pytest.fixture(scope="module")
def kenlm_loop(benchmark_data):
    model = pytest.importorskip("kenlm").Model(str(benchmark_data.kenlm_file))
    return make_loop(model.score, benchmark_data.sentences)


def test_score_batch_speed(time_interleaved, check_speedup, scorer, kenlm_loop, sentences):
    times = time_interleaved(lambda: scorer.score_batch(sentences), kenlm_loop)
    check_speedup(
        "score_batch, x kenlm.Model.score", times, floors={"ko": 1.5, "en": 1.25}, target=3
    )


def test_all_features_speed(time_interleaved, check_speedup, scorer, kenlm_loop, sentences):
    times = time_interleaved(lambda: scorer.features(sentences), kenlm_loop)
    check_speedup(
        "all features, x kenlm.Model.score", times, floors={"ko": 0.66, "en": 0.66}, target=1.5
    )


def test_small_batch_speed(time_interleaved, check_speedup, scorer, kenlm_loop, sentences):
    batches = [sentences[i : i + 10] for i in range(0, len(sentences), 10)]
    times = time_interleaved(make_loop(scorer.score_batch, batches), kenlm_loop)
    check_speedup(
        "score_batch, 10 sentences a call, x kenlm.Model.score",
        times,
        floors={"ko": 0.9, "en": 0.85},
        target=1,
    )


def test_two_thread_speedup(time_interleaved, check_speedup, scorer, sentences):
    times = time_interleaved(
        lambda: scorer.score_batch(sentences, threads=2), lambda: scorer.score_batch(sentences), 25
    )
    check_speedup(
        "score_batch on two threads, x one thread", times, floors={"ko": 1.3, "en": 1.3}, target=1.7
    )


def test_single_call_speed(time_interleaved, check_speedup, scorer, kenlm_loop, sentences):
    check_speedup(
        "score, x kenlm.Model.score",
        time_interleaved(make_loop(scorer.score, sentences), kenlm_loop),
        floors={"ko": 0.68, "en": 0.68},
        target=1.5,
    )


def test_encoded_batch_speed(time_interleaved, check_speedup, scorer, benchmark_data):
    batch = scorer.encode(benchmark_data.sentences)
    times = time_interleaved(
        lambda: scorer.score_batch(batch), benchmark_data.time_kenlm_benchmark, self_timed=True
    )
    check_speedup(
        "score_batch, encoded, x kenlm_benchmark", times, floors={"ko": 3.8, "en": 7}, target=5
    )
