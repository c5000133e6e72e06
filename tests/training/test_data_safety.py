"""File modes, existing outputs, resumable shards and limited file systems."""

import errno
import os
from concurrent.futures import CancelledError
from unittest.mock import Mock

import pytest
from distributed import Client
from samples import DOCUMENTS

import popcore
from popcore.training.model import build as build_module
from popcore.utils.cluster import map_on_cluster


@pytest.fixture
def corpus(tmp_path):
    previous_umask = os.umask(0o022)
    (tmp_path / "corpus").mkdir()
    for index, document in enumerate(DOCUMENTS):
        (tmp_path / "corpus" / f"{index}.txt").write_text(document, "utf-8")
    yield tmp_path / "corpus"
    os.umask(previous_umask)


@pytest.mark.parametrize(
    ("name", "mode", "expected"),
    [
        ("0.txt", 0o600, 0o600),
        ("0.txt", 0o640, 0o640),
        ("0.txt", 0o444, 0o644),
        (".", 0o700, 0o600),
    ],
)
def test_model_is_no_more_readable_than_inputs(corpus, tmp_path, name, mode, expected):
    replaced = popcore.build(corpus, tmp_path / "replaced")
    (corpus / name).chmod(mode)
    for path in (replaced, tmp_path / "new"):
        assert popcore.build(corpus, path).stat().st_mode & 0o777 == expected


def test_shards_of_private_corpus_are_private(corpus, tmp_path, monkeypatch, caplog):
    (corpus / "0.txt").chmod(0o600)
    monkeypatch.setattr(
        build_module.ModelWriter, "write_model", Mock(side_effect=KeyboardInterrupt)
    )
    with pytest.raises(KeyboardInterrupt):
        popcore.build(corpus, tmp_path / "m", threads=2)
    directory = tmp_path / ".m.parts"
    assert [path.stat().st_mode & 0o077 for path in (directory, *directory.iterdir())] == [0, 0]
    assert str(directory) in caplog.text


@pytest.mark.parametrize("error", [ConnectionResetError(), OSError(errno.ENOSPC, "cache is full")])
def test_shards_survive_caller_errors(tmp_path, monkeypatch, error):
    def iter_documents():
        yield from DOCUMENTS
        raise error

    monkeypatch.setattr(build_module, "SHARD_SIZE", 10)
    with pytest.raises(OSError) as raised:  # noqa: PT011
        popcore.build(documents=iter_documents(), output=tmp_path / "m", threads=1)
    assert raised.value is error
    shards = set(tmp_path.glob(".m.parts/*.part"))
    assert shards
    with pytest.raises(popcore.ModelError, match="kor"):
        popcore.build(documents=DOCUMENTS, output=tmp_path / "m", lang="kor")
    assert set(tmp_path.glob(".m.parts/*.part")) == shards


def test_output_of_another_type_is_refused(cli, corpus, small_model_path):
    first, *others = sorted(corpus.iterdir())
    expected = first.read_bytes()
    assert "is not a model" in cli("build", "-o", first, *others, status=1).stderr
    with pytest.raises(popcore.ModelError, match="is not a model"):
        popcore.merge([small_model_path], first)
    with pytest.raises(popcore.ModelError, match="is a model, not an analyser"):
        popcore.learn(corpus, small_model_path, treebank=first)
    assert first.read_bytes() == expected


@pytest.mark.parametrize(
    ("function", "code"), [("os.fsync", errno.EINVAL), ("fcntl.flock", errno.ENOLCK)]
)
def test_build_completes_without_system_call(
    small_model_path, tmp_path, monkeypatch, function, code
):
    monkeypatch.setattr(function, Mock(side_effect=OSError(code, os.strerror(code))))
    path = popcore.build(documents=DOCUMENTS, output=tmp_path / "m")
    assert path.read_bytes() == small_model_path.read_bytes()


@pytest.mark.parametrize(
    ("error", "status"), [(CancelledError(), "running"), (OSError(), "closed")]
)
def test_lost_scheduler_is_named(error, status):
    client = Mock(Client, status=status)
    client.nthreads.return_value = {"worker": 1}
    client.get_executor.return_value.submit.side_effect = error
    with pytest.raises(popcore.ClusterError, match="scheduler disconnected"):
        list(map_on_cluster(abs, [1], client))
