"""BLEU's factors and the error reports of `popcore metrics`."""

import json

import pytest
import sacrebleu

from popcore.metrics import WER

HYPOTHESES = ["a cat sat", "the dog runs home", "a \x1b[2J bird"]
REFERENCES = ["the cat sat down", "the dog runs home", "the big bird"]


@pytest.fixture
def run_metrics(cli, tmp_path):
    def run_metrics(*options, hypotheses=HYPOTHESES, references=REFERENCES, **keywords):
        (path := tmp_path / "ref").write_text("\n".join(references) + "\n", "utf-8")
        return cli("metrics", "--ref", path, *options, stdin="\n".join(hypotheses), **keywords)

    return run_metrics


def test_details_follow_the_signature(run_metrics):
    bleu, chrf, wer = run_metrics("--metric", "bleu", "chrf", "wer").stdout.splitlines()
    expected = sacrebleu.corpus_bleu(HYPOTHESES, [REFERENCES])
    assert bleu.split(maxsplit=3)[3] == str(expected).split(maxsplit=3)[3]
    assert len(chrf.split()) == 3
    name, score, signature, counts = wer.split(maxsplit=3)
    assert (name, score, signature) == ("wer", "0.3636", WER().get_signature(REFERENCES))
    assert counts == "substitutions = 3 deletions = 1 insertions = 0 hits = 7"


def test_json_has_details_alignments_and_confusions(run_metrics):
    options = "--metric", "bleu", "wer", "--json", "--sentences", "--align", "--confusions", 1
    bleu, wer = json.loads(run_metrics(*options).stdout).values()
    expected = sacrebleu.corpus_bleu(HYPOTHESES, [REFERENCES])
    assert bleu["precisions"] == pytest.approx(expected.precisions)
    keys = "score", "brevity_penalty", "length_ratio", "hypothesis_length", "reference_length"
    assert [bleu[key] for key in keys] == pytest.approx(
        [expected.score, expected.bp, expected.ratio, expected.sys_len, expected.ref_len]
    )
    assert (wer["substitutions"], wer["sentences"]) == (3, [0.5, 0, 2 / 3])
    assert [segment["line"] for segment in wer["alignments"]] == [1, 3]
    assert wer["alignments"][0]["edits"][-1] == ["deletion", "down", None]
    assert wer["confusions"] == [
        {"operation": "substitution", "reference": "the", "hypothesis": "a", "count": 2}
    ]


def test_text_report_names_utterance_ids(run_metrics):
    output = run_metrics(
        "--align",
        "--confusions",
        2,
        hypotheses=[f"utt_{i} {text}" for i, text in enumerate(HYPOTHESES)][::-1],
        references=[f"{text} (utt_{i})" for i, text in enumerate(REFERENCES)],
    ).stdout
    assert output.splitlines()[:-1] == [
        "id utt_2  wer 0.6667  substitutions = 2 deletions = 0 insertions = 0 hits = 1",
        "REF: the big     bird",
        "HYP: a   \\x1b[2J bird",
        "     S   S",
        "",
        "id utt_0  wer 0.5000  substitutions = 1 deletions = 1 insertions = 0 hits = 2",
        "REF: the cat sat down",
        "HYP: a   cat sat ****",
        "     S           D",
        "",
        "count  wer error     reference  hypothesis",
        "    2  substitution  the        a",
        "    1  substitution  big        \\x1b[2J",
        "",
    ]


def test_cer_without_punctuation(run_metrics):
    options = "--metric", "cer", "--remove-punctuation", "--align"
    output = run_metrics(*options, hypotheses=["", "밥을, 먹다!"], references=["?", "밥을먹다."])
    assert output.stdout.splitlines()[:3] == [
        "line 2  cer 0.2500  substitutions = 0 deletions = 0 insertions = 1 hits = 4",
        "REF: 밥을*먹다",
        "HYP: 밥을␣먹다",
    ]


@pytest.mark.parametrize(
    ("options", "message"), [(["--metric", "bleu"], "wer or cer"), (["--sentences"], "--json")]
)
def test_conflicting_options_are_rejected(run_metrics, options, message):
    assert message in run_metrics("--align", *options, status=1).stderr
