"""Tests of confidence intervals, significance tests, and the commands `metrics` and `compare`."""

import gzip
import json

import numpy as np
import pytest
from samples import SENTENCES
from scipy import stats

from popcore.metrics import BLEU, NAMES, WER, compare, get_metric


def make_sentences(error_counts):
    """Return ten-word sentences with the given numbers of substitutions."""
    return [" ".join(["x"] * n + ["a"] * (10 - n)) for n in error_counts]


def test_p_values_and_intervals_agree_with_scipy():
    rng = np.random.default_rng(0)
    a, b = rng.binomial(10, 0.3, 200), rng.binomial(10, 0.31, 200)
    results = compare(
        {"a": make_sentences(a), "b": make_sentences(b)},
        make_sentences([0] * 200),
        WER(),
        resamples=20_000,
    )
    expected = stats.ttest_rel(a, b).pvalue
    assert 0.05 < expected < 0.95
    assert results["b"].p == pytest.approx(expected, abs=0.03)
    assert results["b"].p_randomisation == pytest.approx(expected, abs=0.03)
    resampled = stats.bootstrap([b / 10], np.mean, method="percentile", random_state=rng)
    expected_interval = resampled.confidence_interval
    assert (results["b"].low, results["b"].high) == pytest.approx(expected_interval, abs=0.002)
    assert results["a"].p is None


@pytest.mark.parametrize("name", NAMES)
def test_identical_systems_have_p_value_1(name):
    hyps = [f"{a} {b}" for a, b in zip(SENTENCES, SENTENCES[::-1], strict=True)]
    result = compare({"a": hyps, "b": hyps}, SENTENCES, get_metric(name))["b"]
    assert result.p == result.p_randomisation == 1
    assert result.low <= result.score <= result.high


@pytest.fixture
def write_lines(tmp_path):
    def write_file(name, *lines):
        (tmp_path / name).write_text("".join(f"{line}\n" for line in lines), "utf-8")
        return tmp_path / name

    return write_file


def test_metrics_command(cli, write_lines):
    hyps, refs = ["a x c", "the dog runs home"], [["a b c"], ["a dog runs", "the dog walks home"]]
    options = (
        "--ref",
        write_lines("a", "a b c", refs[1][0]),
        "--ref",
        write_lines("b", "", refs[1][1]),
    )
    report = json.loads(
        cli("metrics", write_lines("h", *hyps), *options, "--json", "--metric", *NAMES).stdout
    )
    for name in NAMES:
        metric = get_metric(name)
        assert report[name]["score"] == metric.corpus(hyps, refs)
        assert report[name]["signature"] == metric.get_signature(refs)
    table = cli("metrics", *options, "--sentences", stdin="\ufeffa x c\r\n\r\n").stdout
    assert [row.split("\t")[0][:7] for row in table.splitlines()] == ["bleu", "34.6680", "0.00000"]
    assert BLEU().get_signature(refs) in cli("metrics", write_lines("h", *hyps), *options).stdout


def test_readability_command(cli, write_lines):
    context = write_lines("c", "The band toured.")
    assert cli("metrics", "--context", context, stdin="The band toured.").stdout.split()[:2] == [
        "readability",
        "1.0000",
    ]


def test_line_count_mismatch_names_both_files(cli, write_lines):
    hyp, ref = write_lines("hyp", *"abc"), write_lines("ref", *"abcd")
    message = f"{hyp} has 3 lines, but {ref} has 4 lines"
    assert message in cli("metrics", hyp, "--ref", ref, status=1).stderr
    message = f"{ref} has 4 lines, but {hyp} has 3 lines"
    assert message in cli("compare", ref, hyp, "--ref", ref, status=1).stderr


def test_compare_command(cli, write_lines, tmp_path):
    ref, baseline = (
        write_lines("ref", *make_sentences([0] * 30)),
        write_lines("base", *make_sentences([5, 6, 7] * 10)),
    )
    better = tmp_path / "better.gz"
    better.write_bytes(gzip.compress("\n".join(make_sentences([1, 2, 3] * 10)).encode()))
    report = json.loads(cli("compare", baseline, better, baseline, "--ref", ref, "--json").stdout)
    assert report[str(better)]["bleu"]["p"] == 1 / 1001
    assert report[str(baseline)]["chrf"]["p"] == 1
    assert "0.0010" in cli("compare", baseline, better, "--ref", ref, "--metric", "wer").stdout
