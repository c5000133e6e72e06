"""Speed of `explain`, against the per-word scores of a KenLM 3-gram model of the same corpus."""

import pytest


def test_explain_speed(time_interleaved, check_speedup, scorer, benchmark_data):
    model = pytest.importorskip("kenlm").Model(str(benchmark_data.kenlm_file))
    sentences = benchmark_data.sentences

    def run_popcore():
        for text in sentences:
            _ = scorer.explain(text).words

    def run_peer():
        for text in sentences:
            _ = list(model.full_scores(text))

    check_speedup(
        "explain, x kenlm.Model.full_scores",
        time_interleaved(run_popcore, run_peer),
        floors={"ko": 0.4, "en": 0.4},
        target=0.5,
    )
