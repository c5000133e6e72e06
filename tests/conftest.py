"""Fixtures shared by all tests."""

import lzma
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from samples import DOCUMENTS

import popcore
from popcore.formats.corpus.wikiextractor import read_documents
from popcore.formats.lines import LineReader

settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")

# The model hub's client passes this timeout to epoll, which rejects one of more than 24 days.
if int(os.environ.get("HF_HUB_ETAG_TIMEOUT", 0)) > 10**6:
    os.environ["HF_HUB_ETAG_TIMEOUT"] = str(10**6)

DATA_DIRECTORY = Path(os.environ.get("POPCORE_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session")
def data():
    if not DATA_DIRECTORY.is_dir():
        pytest.skip("needs the corpora and treebanks: set POPCORE_DATA")
    return DATA_DIRECTORY


@pytest.fixture(scope="session")
def articles(data):
    """The first 300 held-out Korean Wikipedia articles."""
    return list(read_documents(LineReader(data / "corpora" / "kowiki-unseen.xz")))[:300]


@pytest.fixture(scope="session")
def ko():
    return popcore.load("ko")


@pytest.fixture(scope="session")
def en():
    return popcore.load("en")


@pytest.fixture(scope="session")
def small_model_path(tmp_path_factory):
    """The path of an unpruned model of DOCUMENTS."""
    return popcore.build(documents=DOCUMENTS, output=tmp_path_factory.mktemp("model") / "small.pop")


@pytest.fixture(scope="session")
def small_scorer(small_model_path):
    return popcore.load(small_model_path)


@pytest.fixture(scope="session")
def release_directory(tmp_path_factory):
    """A directory with the decompressed files of tests/stored, which releases wrote."""
    directory = tmp_path_factory.mktemp("stored")
    for path in (Path(__file__).parent / "stored").iterdir():
        decompress = lzma.decompress if path.suffix == ".xz" else bytes
        (directory / path.name.removesuffix(".xz")).write_bytes(decompress(path.read_bytes()))
    return directory


@pytest.fixture(scope="session")
def cli():
    """A function that runs `popcore`, asserts its exit `status` and decodes its output."""

    def run_cli(*arguments, stdin=b"", status=0, **options):
        result = subprocess.run(
            [sys.executable, "-m", "popcore", *map(str, arguments)],
            input=stdin.encode() if isinstance(stdin, str) else stdin,
            capture_output=True,
            timeout=120,
            **options,
        )
        result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
        assert result.returncode == status, result.stderr
        assert "Traceback" not in result.stderr
        return result

    return run_cli
