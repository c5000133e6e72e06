"""Merging, spilling, resuming and Dask: each gives the same bytes as a default build."""

import gzip
import logging
import os
import signal
import subprocess
import sys
import threading
import time
from itertools import product
from operator import attrgetter

import numpy as np
import pytest
from distributed import Client
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import DOCUMENTS, SENTENCES, format_wikiextractor, texts

import popcore
from popcore.storage import container
from popcore.training.model import aggregation, resources
from popcore.training.model import build as build_module
from popcore.utils.cluster import map_on_cluster

CORPUS = [
    f"{i}명이 왔다. {a} {b}" for i, (a, b, _) in enumerate(product(SENTENCES, DOCUMENTS, range(9)))
]


@pytest.fixture(scope="module")
def expected_bytes(tmp_path_factory):
    return popcore.build(
        documents=CORPUS, output=tmp_path_factory.mktemp("expected") / "m"
    ).read_bytes()


@settings(max_examples=10)
@given(
    st.lists(
        st.lists(texts, max_size=3).map(lambda corpus: ["밥", *corpus]), min_size=1, max_size=3
    )
)
def test_merge_equals_build_of_combined_corpora(tmp_path_factory, corpora):
    directory = tmp_path_factory.getbasetemp()
    models = [
        popcore.build(documents=corpus, output=directory / f"p{i}")
        for i, corpus in enumerate(corpora)
    ]
    path = popcore.build(
        documents=[d for corpus in corpora for d in corpus], output=directory / "built"
    )
    assert popcore.merge(models, directory / "merged").read_bytes() == path.read_bytes()


def test_merge_command_prunes_and_replaces_input(cli, tmp_path):
    first = popcore.build(documents=CORPUS[:100], output=tmp_path / "a")
    second = popcore.build(documents=CORPUS[100:], output=tmp_path / "b")
    pruned = popcore.build(documents=CORPUS, output=tmp_path / "c", min_count=2, min_pair_count=3)
    cli("merge", second, first, "-o", first, "--min-count", 2, "--min-pair-count", 3)
    assert first.read_bytes() == pruned.read_bytes()
    assert (
        "a is pruned, weighted or adapted"
        in cli("merge", first, second, "-o", tmp_path / "d", status=1).stderr
    )


@pytest.mark.parametrize("options", [{"lang": "en"}, {"analyser": "kiwi"}])
def test_merge_rejects_different_analysers(small_model_path, tmp_path, options):
    other = popcore.build(documents=["밥 dog"], output=tmp_path / "other", **options)
    with pytest.raises(popcore.ModelError, match=r"cannot merge .*small.pop and .*other"):
        popcore.merge([small_model_path, other], tmp_path / "m")
    assert list(tmp_path.iterdir()) == [other]


def test_low_memory_limit_gives_same_model(expected_bytes, tmp_path, monkeypatch):
    monkeypatch.setattr(aggregation, "_MIN_BATCH_ROWS", 1)
    with pytest.warns(popcore.PopcoreWarning, match="above the memory limit of 1M"):
        path = popcore.build(documents=CORPUS, output=tmp_path / "m", memory="1M", threads=4)
    assert path.read_bytes() == expected_bytes
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("memory", ["2", "lots", "-1G"])
def test_invalid_memory_limit_is_rejected(tmp_path, memory):
    with pytest.raises(ValueError, match="such as 500M or 2G"):
        popcore.build(documents=CORPUS, output=tmp_path / "m", memory=memory)


def test_large_sections_are_written_from_mapped_files(expected_bytes, tmp_path, monkeypatch):
    min_spill_bytes, write, is_mapped = 64, container.write, {}

    def record_and_write(path, metadata, arrays):
        for name, array in arrays.items():
            if array.nbytes > min_spill_bytes:
                is_mapped[name] = isinstance(array, np.memmap)
        write(path, metadata, arrays)

    monkeypatch.setattr(resources, "_MIN_SPILL_BYTES", min_spill_bytes)
    monkeypatch.setattr(container, "write", record_and_write)
    path = popcore.build(documents=CORPUS, output=tmp_path / "m")
    for name in ("counts/pairs.slots", "order/trigrams.slots", "order/trigrams.listing"):
        assert is_mapped[name], name
    assert path.read_bytes() == expected_bytes
    assert list(tmp_path.iterdir()) == [path]


def test_memory_warning_precedes_table_construction(tmp_path, monkeypatch):
    def raise_memory_error(*_):
        raise MemoryError

    monkeypatch.setattr("popcore.training.model.freeze.build_key_sections", raise_memory_error)
    with pytest.warns(popcore.PopcoreWarning, match="for its pairs"), pytest.raises(MemoryError):
        popcore.build(documents=SENTENCES, output=tmp_path / "m", memory="1M")


def test_killed_build_resumes(expected_bytes, tmp_path, monkeypatch, caplog):
    (tmp_path / "corpus").write_text(format_wikiextractor(CORPUS), "utf-8")
    code = (
        "import itertools, os, popcore; from popcore.training.model import build, counts;"
        "build.SHARD_SIZE = 5000; save, calls = counts.ShardCounts.save, itertools.count();"
        "counts.ShardCounts.save = "
        "lambda *a: os.kill(os.getpid(), 9) if next(calls) == 6 else save(*a);"
        "popcore.build('corpus', 'm', threads=1)"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == -signal.SIGKILL
    [shard_path, *_] = (tmp_path / ".m.parts").iterdir()
    shard_path.write_bytes(shard_path.read_bytes()[:-1])

    monkeypatch.setattr(build_module, "SHARD_SIZE", 5000)
    with caplog.at_level(logging.INFO, "popcore"):
        assert popcore.build(tmp_path / "corpus", tmp_path / "m").read_bytes() == expected_bytes
    assert "resumed: 5 of " in caplog.text
    assert not (tmp_path / ".m.parts").exists()


def test_shards_of_changed_corpus_are_not_reused(expected_bytes, tmp_path, monkeypatch):
    def iter_until_interrupt():
        yield from (text.replace("밥", "떡") for text in CORPUS)
        raise KeyboardInterrupt

    monkeypatch.setattr(build_module, "SHARD_SIZE", 5000)
    with pytest.raises(KeyboardInterrupt):
        popcore.build(documents=iter_until_interrupt(), output=tmp_path / "m")
    assert list((tmp_path / ".m.parts").iterdir())
    assert popcore.build(documents=CORPUS, output=tmp_path / "m").read_bytes() == expected_bytes


def test_concurrent_build_of_same_output_is_rejected(expected_bytes, tmp_path):
    def iter_documents():
        with pytest.raises(popcore.ModelError, match="already building"):
            popcore.build(documents=DOCUMENTS, output=tmp_path / "m")
        yield from CORPUS

    assert (
        popcore.build(documents=iter_documents(), output=tmp_path / "m").read_bytes()
        == expected_bytes
    )


class Cluster:
    """A scheduler and workers in separate processes, on the loopback interface."""

    def __init__(self, directory):
        self._directory, self._processes = directory, []
        self._start_process("scheduler", "--port", "0")
        self.client = Client(scheduler_file=str(directory / "address"), set_as_default=False)
        self.address = self.client.scheduler.address

    def _start_process(self, role, *options):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", "--host", "127.0.0.1"]
        command += ["--scheduler-file", self._directory / "address", "--no-dashboard", *options]
        command += ["--dashboard-address", "127.0.0.1:0"]
        self._processes.append(subprocess.Popen(command, cwd=self._directory))
        return self._processes[-1]

    def add_worker(self):
        count = len(self.client.nthreads())
        worker = self._start_process("worker", "--no-nanny", "--nthreads", "1")
        self.client.wait_for_workers(count + 1, timeout=60)
        return worker

    def close(self):
        self.client.close()
        for process in self._processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    try:
        cluster.add_worker()
        yield cluster
    finally:
        cluster.close()


@pytest.fixture
def corpus_directory(tmp_path):
    (tmp_path / "corpus").mkdir()
    for i in range(40):
        (tmp_path / "corpus" / str(i)).write_text(format_wikiextractor(CORPUS[i::40]), "utf-8")
    # As in a download cache, where only the link's name indicates the compression format.
    (tmp_path / "blob").write_bytes(gzip.compress((tmp_path / "corpus" / "0").read_bytes()))
    (tmp_path / "corpus" / "0").unlink()
    (tmp_path / "corpus" / "0.gz").symlink_to(tmp_path / "blob")
    return tmp_path / "corpus"


def test_build_completes_after_worker_is_killed(
    cluster, expected_bytes, corpus_directory, tmp_path, monkeypatch
):
    monkeypatch.setattr(build_module, "_TASK_BYTES", 1)
    worker = cluster.add_worker()
    # A stopped worker is assigned tasks but completes none, so the build waits until it is killed.
    worker.send_signal(signal.SIGSTOP)
    was_building = []

    def kill_worker():
        deadline = time.monotonic() + 60
        while not list(tmp_path.glob(".m.parts/*.part")) and time.monotonic() < deadline:
            time.sleep(0.01)
        was_building.append(not (tmp_path / "m").exists())
        worker.kill()

    kill_thread = threading.Thread(target=kill_worker)
    kill_thread.start()
    path = popcore.build(corpus_directory, tmp_path / "m", scheduler=cluster.client)
    kill_thread.join()
    assert was_building == [True]
    assert path.read_bytes() == expected_bytes


def test_build_from_documents_on_cluster(cluster, expected_bytes, tmp_path, monkeypatch):
    monkeypatch.setattr(build_module, "SHARD_SIZE", 5000)
    path = popcore.build(documents=iter(CORPUS), output=tmp_path / "m", scheduler=cluster.address)
    assert path.read_bytes() == expected_bytes


def test_commands_on_cluster(cli, cluster, expected_bytes, corpus_directory, tmp_path):
    scheduler_options = "--scheduler", cluster.address
    assert cli("build", "corpus", "-o", "m", *scheduler_options, cwd=tmp_path).stderr == ""
    assert (tmp_path / "m").read_bytes() == expected_bytes

    run_options = {"stdin": "\n".join(CORPUS * 5), "cwd": tmp_path}
    expected = cli("score", "-m", "m", "--features", **run_options).stdout
    assert (
        cli("score", "-m", "m", "--features", *scheduler_options, **run_options).stdout == expected
    )

    (corpus_directory / "7").write_text("<doc >\n")
    message = cli("build", "corpus", "-o", "m", *scheduler_options, cwd=tmp_path, status=1).stderr
    assert f"corpus{os.sep}7, line 1" in message


def test_scoring_on_cluster(cluster, ko):
    batch = SENTENCES * 6000
    expected = ko.score_batch(batch).tolist()
    assert ko.score_batch(batch, scheduler=cluster.client).tolist() == expected
    assert ko.score_batch(ko.encode(batch), scheduler=cluster.client).tolist() == expected
    with pytest.raises(TypeError, match="item 70000"):
        ko.score_batch([*batch[:70_000], None], scheduler=cluster.client)


def test_arrays_stay_aligned_after_transfer(cluster):
    arrays = [np.arange(size) for size in range(5000, 5016)]
    assert all(map_on_cluster(attrgetter("flags.aligned"), arrays, cluster.client))
    assert all(array.flags.aligned for array in map_on_cluster(np.negative, arrays, cluster.client))


def test_invalid_scheduler_address_raises(ko):
    with pytest.raises(popcore.ClusterError, match="cannot reach"):
        ko.score_batch(SENTENCES, scheduler="nonsense://127.0.0.1:1")
