"""Tuning, and reranking with tuned weights."""

import itertools
import json
import signal
import threading

import numpy as np
import pytest

from popcore import InputError
from popcore.metrics import WER
from popcore.rerank import Reranker, Weights, tune
from popcore.rerank._line_search import find_best_step


@pytest.fixture
def tuning_files(tmp_path):
    """N-best and reference files. The reference maximises a - 2b; the decoder's score is noise."""
    rng, records, references = np.random.default_rng(0), [], []
    for i in range(40):
        values = rng.normal(size=(4, 3))
        records += [
            f"{i} ||| w x y z {i} n{j} ||| a= {a} b= {b} ||| {score}"
            for j, (a, b, score) in enumerate(values)
        ]
        references.append(f"w x y z {i} n{np.argmax(values @ [1, -2, 0])}")
    (tmp_path / "lists").write_text("\n".join(records))
    (tmp_path / "refs").write_text("\n".join(references) + "\n")
    return tmp_path / "lists", tmp_path / "refs"


@pytest.mark.parametrize("metric_name", ["wer", "bleu", "chrf", "nist"])
def test_tuning_reaches_oracle_score(tuning_files, metric_name):
    nbest_path, reference_path = tuning_files
    references = reference_path.read_text().splitlines()
    result = tune(nbest_path, references, "en", metric_name, features=[])
    assert result.tuned == result.oracle != result.one_best
    assert abs(result.held_out - result.oracle) < abs(result.one_best - result.oracle) / 3
    assert result == tune(nbest_path, references, "en", metric_name, features=[], threads=1)
    rankings = Reranker("en", result.weights).rank_file(nbest_path)
    assert [ranking.texts[0] for ranking in rankings] == references


def test_rerank_command_reproduces_tuned_score(cli, tuning_files, tmp_path):
    (nbest_path, reference_path), weights_path = tuning_files, tmp_path / "weights.json"
    options = "--ref", reference_path, "--metric", "wer", "-m", "en", "--alpha", 0.5
    report = json.loads(cli("tune", nbest_path, *options, "-o", weights_path, "--json").stdout)
    output = cli("rerank", nbest_path, "-m", "en", "--weights", weights_path).stdout
    score = WER().corpus(output.splitlines(), reference_path.read_text().splitlines())
    assert score == report["tuned"] < report["one_best"]
    assert Weights.load(weights_path).decoder.keys() == {"score", "a", "b"}


@pytest.mark.parametrize(
    ("arguments", "decoder_features", "message"),
    [
        ("-m ko", "a= 1 b= 1", "were tuned for model:"),
        ("-m en --alpha 0.5", "a= 1 b= 1", "were tuned for model:"),
        ("-m en --consensus wer", "a= 1 b= 1", "has no weight for consensus"),
        ("-m en", "a= 1", "decoder with the features (a, b, score)"),
        ("-m en", "a= 1 b= 1 c= 1", "decoder with the features (a, b, score)"),
    ],
)
def test_incompatible_weights_are_rejected(cli, en, tmp_path, arguments, decoder_features, message):
    weights = Weights(en.signature.without_version, {"score": 1, "a": 1, "b": -2}, {})
    weights.save(path := tmp_path / "weights.json")
    record = f"0 ||| x ||| {decoder_features} ||| 1"
    result = cli("rerank", *arguments.split(), "--weights", path, stdin=record, status=1)
    assert message in result.stderr


def test_json_without_format_field_is_rejected(cli, tuning_files):
    result = cli("rerank", tuning_files[0], "-m", "en", "--weights", "-", stdin="{}", status=1)
    assert "not written by" in result.stderr


def test_reference_count_error_names_both_files(cli, tuning_files, tmp_path):
    nbest_path, reference_path = tuning_files
    reference_path.write_text("a\n")
    options = "--ref", reference_path, "-m", "en", "-o", tmp_path / "weights.json"
    result = cli("tune", nbest_path, *options, status=1)
    assert f"{nbest_path} has 40 lists, but {reference_path} has 1" in result.stderr


def test_tune_command_does_not_overwrite_input(cli, tuning_files):
    nbest_path, reference_path = tuning_files
    options = "--ref", reference_path, "-m", "en", "-o", reference_path
    assert "one of the inputs" in cli("tune", nbest_path, *options, status=1).stderr


def test_one_best_without_total_uses_feature_sum():
    scores = [{"am": [-1, -2, -30], "lm": [-9, -2, -1]}]
    assert tune([["a", "b", "c"]], ["b"], "en", "wer", scores=scores).one_best == 0


def test_scores_with_path_are_rejected(tuning_files):
    with pytest.raises(TypeError, match="scores applies only to lists in memory"):
        tune(tuning_files[0], ["a"] * 40, "en", scores=[[0] * 4] * 40)


def test_tuning_without_scores_fits_rank():
    texts = ["she has write a book", "she has written a book"]
    result = tune([texts, texts[::-1]], texts, "en", "wer")
    assert result.one_best == result.tuned == 0
    assert result.weights.features["rank"] < 0


@pytest.mark.parametrize("score", [-5e8, -np.inf])
def test_placeholder_does_not_affect_tuning(score):
    texts = ["she has write a book", "she has written a book"]
    expected = tune([texts], texts[1:], "en", "wer", scores=[[-4, -4.1]])
    assert tune([[*texts, "a"]], texts[1:], "en", "wer", scores=[[-4, -4.1, score]]) == expected
    assert Reranker("en", expected.weights).rank(["a", *texts], [score, -4, -4.1]).indices[-1] == 0


def test_keyboard_interrupt_cancels_running_fits(monkeypatch, tuning_files):
    restart_count, call_indices = 1000, itertools.count()

    def interrupt_line_search(*arguments):
        if next(call_indices) == 100:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return find_best_step(*arguments)

    monkeypatch.setattr("popcore.rerank.mert.find_best_step", interrupt_line_search)
    nbest_path, reference_path = tuning_files
    references = reference_path.read_text().splitlines()
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job has none.
    try:
        with pytest.raises(KeyboardInterrupt):
            tune(nbest_path, references, "en", restarts=restart_count, threads=2)
    finally:
        signal.signal(signal.SIGINT, handler)
    # One complete fit has at least 18 line searches per restart.
    assert next(call_indices) < 9 * restart_count


@pytest.mark.parametrize("template", ["{id} {text}", "<s> {text} </s> ({id})"])
def test_references_are_joined_on_utterance_ids(cli, tmp_path, template):
    references = {"u1": "the red door", "u2": "a cold day", "u3": "good morning"}
    nbest_path, reference_path = tmp_path / "lists.jsonl", tmp_path / "refs"
    records = [json.dumps({"id": key, "text": references[key]}) for key in ("u3", "u1", "u2")]
    nbest_path.write_text("\n".join(records))
    lines = [template.format(id=key, text=text) for key, text in references.items()]
    options = "--ref", reference_path, "--metric", "wer", "-m", "en", "-o", tmp_path / "weights"

    reference_path.write_text("\n".join(lines))
    assert json.loads(cli("tune", nbest_path, *options, "--json").stdout)["one_best"] == 0
    assert tune(nbest_path, references, "en", "wer").one_best == 0

    reference_path.write_text("\n".join(lines[:2]))
    assert "'u3'" in cli("tune", nbest_path, *options, status=1).stderr
    del references["u3"]
    with pytest.raises(InputError, match="no reference for the list id 'u3'"):
        tune(nbest_path, references, "en", "wer")


@pytest.mark.parametrize(
    ("text", "reference"),
    [
        ("the bar ▁ is low", "the bar ▁ is low"),
        ("type foo@@ bar", "type foo@@ bar"),
        ("an unable doorman", "an un@@ able door@@ man"),
        ("an unable man", "▁an ▁un able ▁man"),
    ],
)
def test_only_segmented_references_are_joined(tmp_path, text, reference):
    (tmp_path / "lists").write_text(json.dumps({"responses": [text, "a"]}))
    assert tune(tmp_path / "lists", [reference], "en", "wer", folds=1).oracle == 0


def test_weights_file_with_invalid_beta_is_named(tmp_path):
    Weights("model:0|alpha:0.35|beta:x", {}, {}).save(tmp_path / "weights.json")
    with pytest.raises(InputError, match=r"weights\.json as weights: the beta must be"):
        Weights.load(tmp_path / "weights.json")
