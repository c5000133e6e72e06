"""Fault injection for the commands: SIGKILL, write errors and decompression bombs."""

import gzip
import os
import random
import resource
import subprocess
import sys
import time
import zipfile

import pytest
from samples import SENTENCES, format_wikiextractor

import popcore

# It has the signatures of a model and of weights, so every command may replace it.
PREVIOUS_CONTENT = b'\x89POPCORE {"format": "popcore-weights"}'
WRITE_COMMANDS = {
    "build": "build corpus -o out",
    "merge": "merge a.pop b.pop -o out",
    "tune": "tune lists --ref refs -m a.pop -o out",
}


@pytest.fixture
def input_directory(tmp_path):
    (tmp_path / "corpus").write_text(format_wikiextractor(SENTENCES * 50), "utf-8")
    (tmp_path / "refs").write_text("밥을 먹었다\n")
    (tmp_path / "lists").write_text("0 ||| 밥 ||| -1\n0 ||| 밥을 먹었다 ||| -2\n")
    for name, documents in ("a.pop", SENTENCES[:6]), ("b.pop", SENTENCES[6:]):
        popcore.build(documents=documents, output=tmp_path / name)
    return tmp_path


@pytest.mark.parametrize("name", WRITE_COMMANDS)
def test_output_is_atomic_under_sigkill(cli, input_directory, name):
    arguments, output_path = WRITE_COMMANDS[name].split(), input_directory / "out"
    start_time = time.monotonic()
    cli(*arguments, cwd=input_directory)
    duration = time.monotonic() - start_time
    expected_bytes, rng = output_path.read_bytes(), random.Random(0)
    for _ in range(int(os.environ.get("POPCORE_KILLS", 6))):
        output_path.write_bytes(PREVIOUS_CONTENT)
        command = [sys.executable, "-m", "popcore", *arguments]
        with subprocess.Popen(command, cwd=input_directory, stdout=subprocess.DEVNULL) as process:
            time.sleep(rng.uniform(0.4, 1) * duration)
            process.kill()
        assert output_path.read_bytes() in (PREVIOUS_CONTENT, expected_bytes)
    cli(*arguments, cwd=input_directory)
    assert output_path.read_bytes() == expected_bytes


@pytest.mark.parametrize("name", WRITE_COMMANDS)
@pytest.mark.parametrize("max_file_size", [100, 500_000])
def test_write_error_is_reported_and_preserves_output(cli, input_directory, name, max_file_size):
    (input_directory / "out").write_bytes(PREVIOUS_CONTENT)
    initial_files = set(input_directory.iterdir())

    def set_resource_limits():
        size = min(max_file_size, 400) if name == "tune" else max_file_size
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    result = cli(
        *WRITE_COMMANDS[name].split(), cwd=input_directory, status=1, preexec_fn=set_resource_limits
    )
    assert "File too large" in result.stderr
    assert (input_directory / "out").read_bytes() == PREVIOUS_CONTENT
    assert set(input_directory.iterdir()) == initial_files


STUDY_COMMAND = "study bomb.gz --text text --rating r"
LONG_LINE = "a " * 50_000 + "\n"
# The command line, the start of the input, and the text that is repeated after it.
BOMBS = {
    "line": ("score -m en bomb.gz", "", "a"),
    "document": ("build bomb.gz -o out", "<doc>\n", LONG_LINE),
    "document lines": ("build bomb.gz -o out", "<doc>\n", "a\n"),
    "paragraph": ("build bomb.gz -o out --unit paragraph", "", "a\n"),
    "tree": ("score -m en --format conllu bomb.gz", "", "1\ta\n"),
    "page": ("build bomb.gz -o out", "<mediawiki><page><revision><text>\n", LONG_LINE),
    "nesting": ("build bomb.gz -o out", "<mediawiki>\n", "<a>\n"),
    "list": ("rerank -m en bomb.gz", "", "0 ||| a ||| 1\n"),
    "list text": ("rerank -m en bomb.gz", "", f"0 ||| {LONG_LINE}"),
    "log": ("rerank -m en bomb.gz", "H-0\t-1\ta\nS-1\t\n", f"S-1\t{LONG_LINE}"),
    "weights": ("rerank -m en --weights bomb.gz", "", "[\n"),
    "segments": ("metrics bomb.gz --ref bomb.gz", "", "\n"),
    "table": (STUDY_COMMAND, "text,r\n", "a,1\n"),
    "text": ("attribute bomb.gz -m en -m en", "", "a\n"),
}


@pytest.mark.parametrize("name", BOMBS)
def test_decompression_bomb_is_rejected_within_resource_limits(cli, tmp_path, name):
    arguments, prefix, item = BOMBS[name]
    member = gzip.compress(item.encode() * (10**7 // len(item)), 1)
    (tmp_path / "bomb.gz").write_bytes(gzip.compress(prefix.encode()) + member * 500)

    def set_resource_limits():
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
        if "LD_PRELOAD" not in os.environ:  # AddressSanitizer reserves terabytes of address space.
            resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9))

    result = cli(*arguments.split(), cwd=tmp_path, status=1, preexec_fn=set_resource_limits)
    assert "over" in result.stderr


def test_workbook_is_rejected_by_uncompressed_size(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "t.xlsx", "w") as workbook:
        workbook.writestr("xl/sharedStrings.xml", "")
        workbook.filelist[0].file_size = 2 * 10**9
    with pytest.raises(popcore.LimitError, match="unpacked"):
        popcore.study.read_ratings(path, text="text", rating="r")


def test_score_refuses_table_without_text_column(cli, tmp_path):
    path = tmp_path / "data.csv"
    path.write_text("id,sentence\n1,the red door\n")
    assert "--format text" in cli("score", "-m", "en", path, status=1).stderr
    assert len(cli("score", "-m", "en", "--format", "text", str(path)).stdout.split()) == 2
