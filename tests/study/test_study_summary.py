"""The ranking of scores, the advice on weights, and the report in a browser."""

import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from samples import SENTENCES

from popcore import metrics, study
from popcore.scoring.features import ALPHA, BETA
from popcore.study import search
from popcore.study.systems import MAX_SYSTEMS

pytestmark = pytest.mark.filterwarnings("ignore::popcore.PopcoreWarning")

INJECTION_TEXT = "</script><script>document.title='hacked'</script> =1+1 100% $tables 한글"
MARKUP_NAME = "<img src=x>"
ROW_COUNT = 200


@pytest.fixture(scope="module")
def table():
    """Texts whose rating falls with the number of substituted words, and precomputed scores."""
    rng = np.random.default_rng(0)
    error_counts = rng.integers(0, 8, ROW_COUNT)
    words = [f"w{i}" for i in range(10)]
    texts = [" ".join([f"x{i}"] * n + words[n:]) for i, n in enumerate(error_counts)]
    quality = rng.normal(-error_counts)
    return pd.DataFrame(
        {
            "text": [INJECTION_TEXT, *texts[1:]],
            "ref": " ".join(words),
            "system": [f"<i>{i % MAX_SYSTEMS}" for i in range(ROW_COUNT)],
            "quality": quality,
            "errors": -quality,
            "noise": rng.normal(size=ROW_COUNT),
            MARKUP_NAME: rng.normal(quality, 5),
            "negated": error_counts + rng.normal(0, 0.1, ROW_COUNT),
            "sparse": np.where(np.arange(ROW_COUNT) < 4, quality, np.nan),
            "constant": 1,
            "empty": np.nan,
        }
    )


def run_study(table, metric_names=("wer",), model=(), **columns):
    columns = {"text": "text", "rating": "quality", "reference": "ref"} | columns
    return study.run(study.read_ratings(table, **columns), model, metric_names, resamples=50)


def test_scores_are_ranked_by_absolute_correlation(table):
    result = run_study(table, score=["noise", "constant", "sparse", "empty", MARKUP_NAME])
    expected = result.scores[["wer", "length", "noise", MARKUP_NAME]].corrwith(table.quality)
    ranking = result["ranking"].set_index("score")
    assert list(ranking.index) == [*expected.abs().sort_values(ascending=False).index, "sparse"]
    assert list(ranking["rank"]) == [1, 2, 3, 4, 5]
    assert ranking.pearson["sparse"] == pytest.approx(1)
    assert list(json.loads(result.to_json())["ranking"]["quality"]) == list(ranking.index)
    text = str(result)
    assert re.match(r"Best score for rated quality: wer, r = -0\.\d+ \(.*\); lower is better", text)
    assert re.search(r"^sparse .* 4  mostly missing$", text, re.MULTILINE)
    assert "not ranked: constant, empty." in text
    assert "reversed" not in text
    assert html.escape(MARKUP_NAME) in result._repr_html_()
    assert MARKUP_NAME not in result._repr_html_()
    assert text.splitlines()[0] in result._repr_html_()


def test_headline_reports_reversed_or_insignificant_correlation(table):
    assert "but reversed" in str(run_study(table, rating="errors")).splitlines()[0]
    result = run_study(table[1:].assign(quality=table.noise))
    assert "the interval includes 0" in str(result).splitlines()[0]


def test_comparison_with_best_score_ignores_sign(table):
    result = run_study(table[1:].assign(negated=-table.negated), score=["negated", "noise"])
    p_values = result["ranking"].set_index("score").p_against_best
    assert p_values["noise"] < 1e-6
    assert p_values.max() > 0.05
    assert re.search(r"weaker than (wer|negated) \(Williams' test\): (negated|wer)\.", str(result))


def test_every_metric_name_is_accepted(cli, tmp_path):
    texts = [" ".join(text.split()[: 1 + i % 4]) for i, text in enumerate(SENTENCES)]
    table = pd.DataFrame({"text": texts, "ref": SENTENCES, "quality": range(len(texts))})
    table.to_csv(file := tmp_path / "rated.csv")
    options = ["--text", "text", "--rating", "quality", "--reference", "ref", "--json"]
    output = cli("study", file, *options, "--metric", *metrics.NAMES).stdout
    ranking = json.loads(output)["ranking"]["quality"]
    expected = {n: 1 if metrics.get_metric(n).higher_is_better else -1 for n in metrics.NAMES}
    assert {name: row["direction"] for name, row in ranking.items()} == expected | {"length": 0}


@pytest.mark.parametrize(
    ("r_test", "r_test_default", "is_offered"),
    [
        (0.3, 0.2, True),
        (0.2, 0.3, False),
        (0.2, 0.2, False),
        (-0.1, -0.6, False),
        (np.nan, 0, False),
    ],
)
def test_weights_are_offered_only_if_they_beat_defaults(
    table, monkeypatch, tmp_path, r_test, r_test_default, is_offered
):
    search_weights = search.search_weights
    values = {"ratio": "7:93", "alpha": 0.07, "beta": 0.93}
    values |= {"r_test": r_test, "r_test_default": r_test_default}
    monkeypatch.setattr(
        search,
        "search_weights",
        lambda data, _, seed: search_weights(data, 1, seed).assign(**values),
    )
    result = run_study(table[:20], model="en")
    result.save_report(page := tmp_path / "report.html")
    outputs = str(result), result.to_text(full=True), result.to_latex(), result._repr_html_()
    for output in (*outputs, page.read_text("utf-8")):
        assert ("--alpha 0.07 --beta 0.93" in output) == is_offered
        assert ("keep the defaults" in output) != is_offered
        assert is_offered or "7:93" not in output
    row = json.loads(result.to_json())["weights"]["quality"]["popularity"]
    assert (row["alpha"], row["beats_default"]) == (0.07, is_offered)
    expected = (0.07, 0.93) if is_offered else (ALPHA, BETA)
    assert (row["recommended_alpha"], row["recommended_beta"]) == expected


PROBE_SCRIPT = """<script>
const selectAll = selector => [...document.querySelectorAll(selector)];
const readLine = () => ["x1", "y1", "x2", "y2"].map(k => +selectAll(".fit")[0].getAttribute(k));
const probe = {
  title: document.title,
  injectedCount: selectAll("img, i").length,
  selected: selectAll("select")[0].value,
  line: readLine(),
  points: selectAll(".point").map(p => p.getAttribute("transform").match(/[\\d.]+/g).map(Number)),
  legend: selectAll(".legend button").map(button => button.textContent),
  markers: selectAll(".legend path").map(path => path.outerHTML),
};
selectAll(".point")[0].dispatchEvent(new PointerEvent("pointerenter"));
probe.tooltip = document.getElementById("tip").textContent;
selectAll(".legend button")[1].click();
probe.highlightedCount = selectAll(".point:not(.dimmed)").length;
Object.assign(selectAll("select")[0], {selectedIndex: 1}).dispatchEvent(new Event("change"));
probe.secondLabel = selectAll(".plot")[0].getAttribute("aria-label");
document.body.appendChild(document.createElement("output")).textContent = JSON.stringify(probe);
</script>"""


def test_report_plots_best_score_and_escapes_text_in_browser(table, tmp_path):
    if not (browser := shutil.which("chromium")) and "CI" not in os.environ:
        pytest.skip("needs chromium")
    result = run_study(table, score=MARKUP_NAME)
    # Systems are added after the run, because paired tests of MAX_SYSTEMS systems are slow.
    result.sentences["system"] = table.system
    result.save_report(page := tmp_path / "report.html")
    with page.open("a") as file:
        file.write(PROBE_SCRIPT)
    options = ["--headless", "--no-sandbox", f"--user-data-dir={tmp_path}", "--dump-dom"]
    dom = subprocess.run([browser, *options, page.as_uri()], capture_output=True, timeout=120)
    dom = dom.stdout.decode()
    probe = json.loads(html.unescape(re.search("<output>(.*)</output>", dom)[1]))
    assert (probe["title"], probe["injectedCount"]) == ("popcore study", 0)
    assert probe["selected"].startswith("wer (r = -0.")
    assert probe["secondLabel"] == f"quality against {MARKUP_NAME}"
    assert probe["tooltip"] == f"<i>0\n{INJECTION_TEXT}"
    assert probe["legend"] == list(table.system.unique())
    assert len(set(probe["markers"])) == MAX_SYSTEMS
    assert (len(probe["points"]), probe["highlightedCount"]) == (ROW_COUNT, 2)
    pixel_fit = np.polyfit(*np.array(probe["points"]).T, 1)
    assert np.polyval(pixel_fit, probe["line"][::2]) == pytest.approx(probe["line"][1::2], abs=0.01)
    assert dom.index("Best score for rated quality: wer") < dom.index("<table")
    assert all(signature in dom for signature in result.signatures.values())
