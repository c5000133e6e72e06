"""Closed and unwritable standard streams, and repeated options."""

import os
import resource
import subprocess
import sys
from functools import partial

import pytest


@pytest.mark.parametrize("arguments", ["score -m en", "explain -m en dog", "info en", "--help"])
def test_short_write_is_an_error(tmp_path, arguments):
    with (tmp_path / "output").open("wb") as output:
        result = subprocess.run(
            [sys.executable, "-m", "popcore", *arguments.split()],
            input=b"a dog\n" * 100,
            stdout=output,
            stderr=subprocess.PIPE,
            env={**os.environ, "PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"},
            preexec_fn=partial(resource.setrlimit, resource.RLIMIT_FSIZE, (100, 100)),
        )
    assert result.returncode == 1
    assert result.stderr.endswith(b"File too large\n")


def break_stderr():
    read_descriptor, write_descriptor = os.pipe()
    os.dup2(write_descriptor, 2)
    os.close(read_descriptor)


@pytest.mark.parametrize("prepare", [partial(os.closerange, 0, 3), break_stderr])
def test_build_completes_without_streams(cli, tmp_path, prepare):
    (tmp_path / "corpus").write_text("a dog\na cat\n")
    cli(
        "build", "corpus", "--lang", "en", "-o", "m", "--progress", cwd=tmp_path, preexec_fn=prepare
    )
    assert (tmp_path / "m").exists()


@pytest.mark.parametrize(("descriptor", "name"), [(0, "input"), (1, "output")])
def test_closed_stream_is_named(cli, descriptor, name):
    close_stream = partial(os.close, descriptor)
    result = cli("score", "-m", "en", stdin="a dog\n", status=1, preexec_fn=close_stream)
    assert f"standard {name} is closed" in result.stderr


@pytest.mark.parametrize("arguments", ["score -m en -m mine.pop", "build -o a -o b"])
def test_repeated_file_option_is_rejected(cli, arguments):
    assert "only once" in cli(*arguments.split(), status=2).stderr


def test_repeated_setting_overrides(cli):
    run_score = partial(cli, "score", "-m", "en", stdin="a dog\n")
    assert run_score("--alpha", 0, "--alpha", 1).stdout == run_score("--alpha", 1).stdout
