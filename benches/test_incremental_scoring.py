"""Incremental scoring speed from Python and from C, against the equivalent KenLM calls."""

import numpy as np
import pytest
from conftest import ROOT

import popcore

WIDTH = 100


@pytest.fixture(scope="module")
def sentences(benchmark_data):
    return [sentence.split() for sentence in benchmark_data.sentences]


@pytest.fixture(scope="module")
def kenlm():
    return pytest.importorskip("kenlm")


def test_advance_speed(time_interleaved, check_speedup, benchmark_data, scorer, sentences, kenlm):
    model = kenlm.Model(str(benchmark_data.kenlm_file))

    def run_popcore():
        start, advance = scorer.start(), scorer.advance
        for words in sentences:
            state = start
            for word in words:
                _, state = advance(state, word)

    def run_kenlm():  # A decoder retains its states, so allocate one for each word.
        start, score, create_state = kenlm.State(), model.BaseScore, kenlm.State
        model.BeginSentenceWrite(start)
        for words in sentences:
            state = start
            for word in words:
                score(state, word, state := create_state())

    check_speedup(
        "advance, x BaseScore",
        time_interleaved(run_popcore, run_kenlm, 5),
        floors={"ko": 0.45, "en": 0.52},
        target=2,
    )


def test_advance_many_speed(
    time_interleaved, check_speedup, benchmark_data, scorer, sentences, kenlm
):
    model = kenlm.Model(str(benchmark_data.kenlm_file))
    words = [word for sentence in sentences for word in sentence]
    rows = [words[i : i + WIDTH] for i in range(0, len(words), WIDTH)]

    def run_popcore():
        state = scorer.start()
        for row in rows:
            scorer.advance_many(state, row)
            state = scorer.advance(state, row[0])[1]

    def run_kenlm():
        state, next_state, score = kenlm.State(), kenlm.State(), model.BaseScore
        for row in rows:
            [score(state, word, next_state) for word in row]
            score(state, row[0], state := kenlm.State())

    check_speedup(
        "advance_many, x a loop of BaseScore",
        time_interleaved(run_popcore, run_kenlm, 5),
        floors={"ko": 1.6, "en": 1.9},
        target=5,
    )


@pytest.fixture(scope="module")
def c_module(work_directory):
    from pyximport import install

    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(popcore.get_include())
        patch.syspath_prepend(ROOT / "benches")
        install(build_dir=work_directory, setup_args={"include_dirs": [popcore.get_include()]})
        import c_loops
    return c_loops


@pytest.fixture(scope="module")
def capsule_and_ids(scorer, sentences):
    ids = {}
    words = [ids.setdefault(word, len(ids)) for sentence in sentences for word in sentence]
    return scorer.capsule(ids), np.array(words, np.uint32)


def test_c_single_step_speed(
    time_interleaved, check_speedup, benchmark_data, scorer, sentences, c_module, capsule_and_ids
):
    ends = np.cumsum(list(map(len, sentences)))
    totals = c_module.run_single_steps(*capsule_and_ids, ends)
    assert totals == pytest.approx(scorer.score_batch(map(" ".join, sentences)))
    times = time_interleaved(
        lambda: c_module.run_single_steps(*capsule_and_ids, ends),
        benchmark_data.time_kenlm_benchmark,
        self_timed=True,
    )
    check_speedup(
        "C, a single step, x kenlm_benchmark", times, floors={"ko": 0.18, "en": 0.21}, target=0.5
    )


def test_c_beam_step_speed(
    time_interleaved, check_speedup, benchmark_data, c_module, capsule_and_ids
):
    capsule, words = capsule_and_ids
    steps = np.resize(words, (len(words) // 256 + 1, 8, 32))
    times = time_interleaved(
        lambda: c_module.run_beam_steps(capsule, steps),
        benchmark_data.time_kenlm_benchmark,
        self_timed=True,
    )
    check_speedup(
        "C, a beam of 8 by 32 words, x kenlm_benchmark",
        times,
        floors={"ko": 0.9, "en": 1.25},
        target=1,
    )
