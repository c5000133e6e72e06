"""End-to-end tests that run the commands as subprocesses."""

import gzip
import json
import os
import signal
import subprocess
import sys
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import DOCUMENTS, SENTENCES, format_wikiextractor

import popcore
from popcore.formats import lines

SCORE_COMMAND = [sys.executable, "-m", "popcore", "score", "-m", "ko"]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
TEXT = "\n".join(SENTENCES) + "\n"


def format_scores(scorer, texts):
    return "".join(f"{score:.6f}\n" for score in scorer.score_batch(texts))


def test_only_lf_terminates_a_line(cli, ko, tmp_path):
    texts = ["밥을\u2028먹었다", "", "책을\x85\x0c읽었다\r", "배를\r탔다", " ", "끝\x00까지"]
    (tmp_path / "한글 파일").write_bytes("\n".join(texts).encode())
    assert cli("score", "-m", "ko", stdin="\n".join(texts)).stdout == format_scores(ko, texts)
    assert cli("score", tmp_path / "한글 파일", "-m", "ko").stdout == format_scores(ko, texts)
    assert cli("score", "-m", "ko").stdout == ""


@given(st.text("가a\n\r\u2028😀"), st.sampled_from(["utf-8", "utf-16"]), st.integers(1, 9))
def test_lines_are_independent_of_block_size(tmp_path_factory, text, encoding, block_size):
    path = tmp_path_factory.getbasetemp() / "lines"
    text = f"\n\n{text}"  # A file of one line with CR in it may be rejected.
    path.write_bytes(text.encode(encoding))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lines, "_BLOCK_BYTES", block_size)
        actual = [
            line for block in lines.LineReader(path, encoding).iter_raw_blocks() for line in block
        ]
    assert actual == text.removesuffix("\n").split("\n")


def test_score_reads_gzip_and_stdin_with_threads(cli, ko, tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress((TEXT * 2000).encode()))
    result = cli("score", tmp_path / "a.gz", "--threads", 3, "-", "-m", "ko", stdin="밥")
    assert result.stdout == format_scores(ko, [*SENTENCES * 2000, "밥"])
    assert result.stderr == ""


def test_score_features_prints_all_columns(cli):
    result = cli("score", "-m", "ko", "--features", "--alpha", 1, "--beta", 0, stdin="밥을 뷁뛣")
    header, row = (line.split("\t") for line in result.stdout.splitlines())
    values = dict(zip(header, row, strict=True))
    assert header == list(popcore.FEATURES)
    assert values["popularity"] == values["cmc_df"] != values["cmc"]
    assert (values["words"], values["unknown"]) == ("2", "1")


@pytest.mark.parametrize(("encoding", "line_number"), [("cp949", 3), ("utf-16", 1)])
def test_non_utf8_input_requires_encoding_option(cli, ko, tmp_path, encoding, line_number):
    path = tmp_path / "legacy.txt"
    path.write_bytes(f"1\n2\n{TEXT}".encode(encoding))
    message = cli("score", "-m", "ko", path, status=1).stderr
    assert f"legacy.txt, line {line_number}" in message
    assert "--encoding" in message
    result = cli("score", "-m", "ko", path, "--encoding", encoding)
    assert result.stdout == format_scores(ko, ["1", "2", *SENTENCES])


def test_output_is_independent_of_locale(cli):
    c_locale_env = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    for arguments in (["score"], ["explain", SENTENCES[0]]):
        expected = cli(*arguments, "-m", "ko", stdin=TEXT)
        assert cli(*arguments, "-m", "ko", stdin=TEXT, env=c_locale_env).stdout == expected.stdout


def test_wrong_language_is_scored_with_one_warning(cli):
    result = cli("score", "-m", "ko", stdin="The cat sat on the mat.\n" * 3)
    assert len(result.stdout.split()) == 3
    assert result.stderr.count("popcore: warning: most words are unknown") == 1


@pytest.mark.parametrize(
    ("arguments", "stdin", "message"),
    [
        (["score", "-m", "missing"], "", "missing does not exist"),
        (["score", "-m", "ko", "missing"], "", "cannot read missing: No such file"),
        (["score", "-m", "ko", "."], "", "cannot read .: Is a directory"),
        (["score", "-m", "ko", "--encoding", "hex"], "", "no text encoding called 'hex'"),
        (["score", "-m", "ko", "--alpha", "inf"], "", "must be finite"),
        (["score", "-m", "ko"], "\n" + "a" * 4_000_001, "line 2: over the limit"),
        (["build", "-o", "unused.pop"], "", "no content words"),
        (["info", __file__], "", "is not a popcore file"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_invalid_input_prints_one_error_line(cli, arguments, stdin, message):
    [line] = cli(*arguments, stdin=stdin, status=1).stderr.splitlines()
    assert line.startswith("popcore: error: ")
    assert message in line


def test_truncated_gzip_is_reported(cli, tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress(TEXT.encode())[:-20])
    assert (
        "a.gz: Compressed file ended"
        in cli("score", "-m", "ko", tmp_path / "a.gz", status=1).stderr
    )


def test_usage_errors_and_help(cli):
    assert "COMMAND" in cli(status=2).stderr
    assert "--features" in cli("score", "--help").stdout
    assert "at least 1" in cli("score", "-m", "ko", "--threads", 0, status=2).stderr


def test_score_flushes_each_line_and_exits_silently_on_sigint(ko):
    # A background job inherits SIG_IGN for SIGINT.
    restore_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(SCORE_COMMAND, **PIPES, bufsize=0, preexec_fn=restore_sigint) as process:
        for sentence in SENTENCES[:2]:
            process.stdin.write(f"{sentence}\n".encode())
            assert process.stdout.readline().decode() == format_scores(ko, [sentence])
        process.send_signal(signal.SIGINT)
        assert process.wait(10) == 130
        assert process.stderr.read() == b""


def test_broken_pipe_exits_silently(tmp_path):
    (tmp_path / "a").write_text(TEXT * 20_000, "utf-8")
    with subprocess.Popen([*SCORE_COMMAND, tmp_path / "a"], **PIPES) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.wait(10) == 141
        assert process.stderr.read() == b""


def test_explain_prints_word_table(cli, small_model_path):
    text = "그리고 밥\x1b을 먹었다"
    output = cli("explain", "-m", small_model_path, *text.rsplit(" ", 1)).stdout
    assert output.splitlines()[-1].startswith("order -")
    expected_prefixes = [
        "#  word    key          count  df  head      pair    p(w|h)  share  ",
        "1  그리고  (stop word)             3 먹었다                         ",
        "2  밥 을   밥               3   3  3 먹었다     3  7.50e-01  0.420  ",
        "3  먹었다  먹다             4   3  (root)                    0.267  ",
        "",
        "popularity 0.686, cmc 1.242, cmc_df 1.365, dlm 0.321, words 2, unknown 0",
    ]
    for line, prefix in zip(output.splitlines()[:-1], expected_prefixes, strict=True):
        assert line.startswith(prefix)
    assert output == f"{popcore.load(small_model_path).explain(text)}\n"
    assert cli("explain", "-m", small_model_path, stdin="그리고 밥\x1b을 먹었다\n").stdout == output


def test_info_reports_build_options(cli, small_scorer, tmp_path):
    model = tmp_path / "새 모델.pop"
    options = ["--lang", "ko", "--min-count", 2, "--credit", "by us", "--progress"]
    result = cli("build", "-o", model, *options, stdin=format_wikiextractor(DOCUMENTS))
    assert "counting" in result.stderr
    assert result.stdout == ""
    text = cli("info", model).stdout
    assert "documents        6\n" in text
    assert "seen 2 times or more" in text
    assert "by us" in text
    assert json.loads(cli("info", model, "--json").stdout)["corpus"]["total"] == small_scorer.total
