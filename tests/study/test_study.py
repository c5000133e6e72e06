"""Study statistics compared with SciPy, and the command's output formats."""

import json
import re
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import SENTENCES
from scipy import stats

import popcore
from popcore import study
from popcore.study import correlation, search
from popcore.study._ranks import LANES, compute_rank_correlations
from popcore.utils.resampling import DEFAULT_SEED

INJECTION_TEXT = "</script><script>document.title='hacked'</script> =1+1 100% $tables 한글"
JUDGES = ["J1", "J2", "J3"]
approx = pytest.approx


@pytest.fixture(scope="module")
def table():
    """Ratings of three systems, with missing items for the last system and missing judgments."""
    rng = np.random.default_rng(0)
    rows = [
        (i, system, " ".join(rng.permutation(text.split())[: rng.integers(2, 8)]), text)
        for (i, text), system in list(product(enumerate(SENTENCES), ["A", "B", "<C>"]))
        if i > 2 or system != "<C>"
    ]
    table = pd.DataFrame(rows, columns=["id", "system", "text", "ref"])
    table.loc[0, "text"] = INJECTION_TEXT
    table[[*JUDGES, "external"]] = rng.integers(1, 6, (len(table), 4)).astype(float)
    table.loc[[1, 5], "J1"] = table.loc[[7], "external"] = np.nan
    return table


@pytest.fixture(scope="module")
def result(table):
    columns = {
        "id": "id",
        "system": "system",
        "reference": "ref",
        "context": "ref",
        "score": "external",
    }
    return study.run(study.read_ratings(table, text="text", rating="flu=J*", **columns), "ko")


def get_row(frame, **keys):
    [row] = frame[(frame[list(keys)] == pd.Series(keys)).all(axis=1)].to_dict("records")
    return row


def drop_missing_pairs(x, y):
    return np.array(pd.concat([x, y], axis=1).dropna()).T


@given(st.lists(st.tuples(*[st.integers(0, 5)] * 3), min_size=2, max_size=30))
def test_weighted_rank_correlations_match_scipy(rows):
    x, y, weights = np.array(rows, float).T
    lanes = np.repeat(weights.astype(np.uint8)[:, None], LANES, axis=1)
    actual = compute_rank_correlations(lanes, *correlation._compute_dense_ranks(x, y))[:, -1]
    x, y = (np.repeat(column, weights.astype(int)) for column in (x, y))
    if len(set(x)) < 2 or len(set(y)) < 2:
        assert np.isnan(actual).all()
    else:
        assert actual == approx([stats.spearmanr(x, y)[0], stats.kendalltau(x, y)[0]])


@pytest.mark.parametrize("score", ["popularity", "bleu", "external", "readability"])
def test_correlations_and_intervals_match_scipy(table, result, score):
    columns = result.scores[score], table[JUDGES].mean(axis=1), result.scores["length"]
    data = np.array(pd.concat(columns, axis=1)).T

    def compute_coefficients(sample):
        x, y, z = sample[:, ~np.isnan(sample[0])]
        residuals = (v - np.polyval(np.polyfit(z, v, 1), z) for v in (x, y))
        tests = stats.pearsonr, stats.spearmanr, stats.kendalltau
        return [*(test(x, y)[0] for test in tests), stats.pearsonr(*residuals)[0]]

    ratings = study.read_ratings(table.assign(s=data[0]), text="text", rating="r=J*", score="s")
    row = get_row(study.run(ratings, resamples=40)["correlations"], score="s")
    resamples = np.random.default_rng(DEFAULT_SEED).integers(len(table), size=(40, len(table)))
    bounds = np.percentile(
        [compute_coefficients(data[:, indices]) for indices in resamples], [2.5, 97.5], axis=0
    )
    for suffix, expected in zip(
        ("", "_low", "_high"), (compute_coefficients(data), *bounds), strict=True
    ):
        assert [row[name + suffix] for name in correlation.COEFFICIENTS] == approx(expected)


def test_williams_matches_steiger_example_and_preserves_signs(result):
    assert correlation.run_williams_test(0.4, 0.5, 0.1, 103) == approx((-0.89, 0.37), abs=0.006)
    assert correlation.run_williams_test(0.5, -0.5, 0.1, 103)[1] < 1e-6
    row = get_row(result["williams"], a="dlm", b="external")
    assert row["r_b"] == approx(get_row(result["correlations"], score="external")["pearson"])


def test_judge_statistics_match_scipy(table, result):
    pair = drop_missing_pairs(table.J1, table.J3)
    row = get_row(result["agreement"], a="J1", b="J3")
    assert (row["n"], row["r"]) == approx((len(table) - 2, stats.pearsonr(*pair)[0]))
    row = get_row(result["judges"], judge="J2")
    leave_one_out_r = stats.pearsonr(table.J2, table[["J1", "J3"]].mean(axis=1))[0]
    assert [row[k] for k in ("mean", "sd", "r_rest")] == approx(
        [table.J2.mean(), table.J2.std(), leave_one_out_r]
    )
    row = get_row(result["by_judge"], score="cmc", judge="J1")
    assert row["r"] == approx(stats.pearsonr(*drop_missing_pairs(result.scores.cmc, table.J1))[0])


def test_spearman_matrix_and_system_tests_match_scipy(table, result):
    for a, b in ("bleu", "length"), ("nist", "external"):
        row = get_row(result["spearman"], a=a, b=b)
        assert [row["rho"], row["p"]] == approx(
            stats.spearmanr(*drop_missing_pairs(*map(result.scores.get, (a, b))))
        )
    wide = table.assign(x=result.scores.chrf).pivot(index="id", columns="system", values="x")
    row = get_row(result["system_tests"], a="A", b="<C>", measure="chrf")
    assert [row["n"], row["t"], row["p"]] == approx(
        [9, *stats.ttest_rel(*drop_missing_pairs(wide.A, wide["<C>"]))]
    )
    assert get_row(result["systems"], system="B", measure="chrf")["mean"] == approx(wide.B.mean())


def test_weight_search_matches_brute_force():
    rng = np.random.default_rng(1)
    cmc_df, dlm = rng.normal(size=(2, 100))
    columns = np.array([cmc_df, dlm, 35 * cmc_df + 65 * dlm + rng.normal(scale=30, size=100)])
    parts = search.split_indices(100, DEFAULT_SEED, 0)
    assert list(map(len, parts)) == [60, 20, 20]

    def make_objective(part):
        return lambda w: np.corrcoef((w[0] * cmc_df + w[1] * dlm)[part], columns[2, part])[0, 1]

    grid = {a / (a + b): (a, b) for a, b in product(range(101), repeat=2) if a + b}
    best = max(
        sorted(grid.values(), key=make_objective(parts[0]))[-10:], key=make_objective(parts[1])
    )
    row = search.search_weights(columns, 1, DEFAULT_SEED).iloc[0]
    assert (row.alpha, row.r_test) == approx((best[0] / sum(best), make_objective(parts[2])(best)))


def test_insufficient_data_raises_or_warns(table):
    def run_study(table):
        return study.run(
            study.read_ratings(table, text="text", rating="J2", score="external"), "ko"
        )

    with pytest.raises(popcore.InputError, match="needs three"):
        run_study(table[:2])
    with pytest.raises(popcore.InputError, match="same for every"):
        run_study(table.assign(J2=0.1))
    with pytest.warns(popcore.PopcoreWarning) as caught:
        assert "NaN" not in run_study(table[1:5].assign(external=2)).to_json()
    assert re.search("constant.*external", str([w.message for w in caught]))


def test_cli_output_formats_and_input_overwrite_check(
    cli, table, result, small_model_path, tmp_path
):
    table.to_csv(file := tmp_path / "t.csv")
    arguments = (
        "study",
        file,
        "--text",
        "text",
        "--rating",
        "flu=J*",
        "--system",
        "system",
        "-m",
        "ko",
    )
    actual = json.loads(cli(*arguments, "--json").stdout)["correlations"]["flu"]["dlm"]
    assert actual["kendall_low"] == get_row(result["correlations"], score="dlm")["kendall_low"]
    summary = cli(*arguments, "-m", small_model_path).stdout
    assert summary.startswith("Best score for rated flu: ")
    assert "small:cmc_df" in summary
    assert "between all measures" not in summary
    assert "between all measures" in cli(*arguments, "--full").stdout
    assert r"cmc\_df" in cli(*arguments, "--latex").stdout
    assert "inputs" in cli(*arguments, "--report", file, status=1).stderr
