"""Corrupt model files, and failures while writing them."""

import contextlib
import os
import resource
import shutil
import signal
import struct
import subprocess
import sys

import msgspec
import numpy as np
import pytest
from samples import DOCUMENTS, SENTENCES, format_conllu, format_wikiextractor
from xxhash import xxh3_128_digest

import popcore
from popcore.metrics import LSA
from popcore.storage import container
from popcore.utils import atomic


@pytest.fixture
def model_path(small_model_path, tmp_path):
    return shutil.copy(small_model_path, tmp_path / "copy.pop")


def run_scorer(scorer):
    scorer.features(DOCUMENTS)
    scorer.finish(scorer.advance_piece(scorer.start("fluency"), DOCUMENTS[0][:-3])[1])


def replace_version(content, version):
    length = struct.unpack_from("<I", content, 28)[0]
    checksummed = struct.pack("<I", version) + content[28 : 32 + length]
    return content[:8] + xxh3_128_digest(checksummed) + checksummed + content[32 + length :]


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda _: b"", "is empty"),
        (lambda content: content[:5], "is truncated"),
        (lambda content: content[:100], "is truncated"),
        (lambda content: content[:-1], "is truncated"),
        (lambda content: content + b"\0", "is damaged: it has"),
        (lambda content: content[:-1] + b"\xff", "is damaged: section"),
        (lambda content: content.replace(b'"total": ', b'"total":1'), "is damaged: its header"),
        (lambda _: b"\\data\\\nngram 1=5\n" * 9, "is an ARPA or KenLM model"),
        (lambda _: b"plain text\n" * 9, "is not a popcore file"),
        (lambda content: replace_version(content, 3), "version 3, newer"),
    ],
)
def test_corrupt_file_error_names_cause(model_path, corrupt, message):
    model_path.write_bytes(corrupt(model_path.read_bytes()))
    with pytest.raises(popcore.ModelError, match=f"copy.pop .*{message}"):
        popcore.load(model_path)


def test_missing_path_and_directory_are_rejected(tmp_path):
    with pytest.raises(
        popcore.ModelError, match=r"does not exist, and is not a starter model \(.*ko"
    ):
        popcore.load("korean")
    with pytest.raises(popcore.ModelError, match="Is a directory"):
        popcore.load(tmp_path)


def test_random_corruption_is_detected(release_directory, tmp_path):
    content, random = (release_directory / "model-1.pop").read_bytes(), np.random.default_rng(0)
    # Most of the file is zero classifier weights, so half the offsets are in the header and counts.
    offsets = [*range(64), *random.integers(len(content), size=600).tolist()]
    offsets += random.integers(-25_000, 10_000, size=600).tolist()
    loaded_count = 0
    with (path := tmp_path / "m").open("wb", buffering=0) as file:
        file.write(content)
        for offset in (offset % len(content) for offset in offsets):
            original = content[offset : offset + random.choice([1, 8, 200])]
            os.pwrite(file.fileno(), bytes(b ^ random.integers(1, 256) for b in original), offset)
            with pytest.raises(popcore.ModelError):
                popcore.load(path)
            with contextlib.suppress(popcore.PopcoreError):
                run_scorer(popcore.load(path, verify=False))
                loaded_count += 1
            os.pwrite(file.fileno(), original, offset)
    assert loaded_count > 600


def test_every_truncation_is_rejected(tmp_path):
    (tmp_path / "a.conllu").write_text(
        format_conllu("Hunde Hund NOUN _ 2", "bellen bellen VERB _ 0")
    )
    path = popcore.build(tmp_path / "a.conllu", tmp_path / "m", lang="de")
    for size in reversed(range(path.stat().st_size)):
        os.truncate(path, size)
        with pytest.raises(popcore.ModelError, match="truncated" if size else "empty"):
            popcore.load(path, verify=size % 2 == 0)


def test_trie_is_verified_when_verify_is_false(model_path):
    trie = container.read(model_path).arrays["counts/vocabulary.trie"].tobytes()
    model_path.write_bytes(model_path.read_bytes().replace(trie, trie[:40] + b"\xff" + trie[41:]))
    with pytest.raises(popcore.ModelError, match=r"vocabulary\.trie"):
        popcore.load(model_path, verify=False)


@pytest.mark.parametrize("fraction", [0.001, 0.3, 1])
def test_random_section_bytes_do_not_crash_kernels(small_model_path, tmp_path, fraction):
    file = container.read(small_model_path)
    random = np.random.default_rng(0)
    batch = [*DOCUMENTS, *SENTENCES, "하하" * 100 + " ㅋㅋ 1,000 😀 학교에서밥을먹었다"]
    loaded_count = 0
    for name in file.arrays.keys() - {"counts/vocabulary.trie"}:
        array = file.arrays[name].copy()
        raw = array.reshape(-1).view(np.uint8)
        mask = random.random(len(raw)) < fraction
        raw[mask] = random.integers(256, size=mask.sum())
        container.write(tmp_path / "m", file.metadata, {**file.arrays, name: array})
        try:
            scorer = popcore.load(tmp_path / "m", verify=False)
            assert np.isfinite(scorer.score_batch(batch)).all()
            assert all(np.isfinite(scorer.explain(text).score) for text in batch)
            run_scorer(scorer)
            loaded_count += 1
        except popcore.PopcoreError:
            pass
    assert loaded_count > 20


def test_empty_sections_are_rejected(small_model_path, tmp_path):
    file = container.read(small_model_path)
    for name, array in file.arrays.items():
        if name.endswith((".slots", ".pilots", ".rows", "readings", "choices", "profiles")):
            container.write(tmp_path / "m", file.metadata, {**file.arrays, name: array[:0]})
            with pytest.raises(popcore.ModelError, match="damaged"):
                popcore.load(tmp_path / "m")


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda name, array: {},
        lambda name, array: {name: array[:0]},
        lambda name, array: {name: array[:1]},
        lambda name, array: {name: array[None]},
        lambda name, array: {name: array[..., :1]},
        lambda name, array: {name: np.zeros(array.shape, np.int16)},
    ],
    ids=["missing", "empty", "one_row", "extra_axis", "one_column", "wrong_type"],
)
def test_invalid_sections_raise_only_model_error(release_directory, tmp_path, corrupt):
    file = container.read(release_directory / "model-1.pop")
    rejected_count = 0
    for name in sorted(file.arrays.keys() - {"counts/vocabulary.trie"}):
        arrays = dict(file.arrays)
        arrays |= corrupt(name, arrays.pop(name))
        container.write(tmp_path / "m", file.metadata, arrays)
        try:
            scorer = popcore.load(tmp_path / "m")
            run_scorer(scorer)
            LSA(scorer).sentence(*SENTENCES[:2])
        except popcore.ModelError:
            rejected_count += 1
    assert rejected_count


@pytest.mark.parametrize("value", [None, -1, 0, 2**40, 2**70, "x", [], {}])
def test_invalid_metadata_raises_only_model_error(release_directory, tmp_path, value):
    file = container.read(release_directory / "model-1.pop")
    metadata = msgspec.to_builtins(file.metadata)
    rejected_count = 0
    for group, fields in metadata.items():
        for name in fields:
            container.write(tmp_path / "m", metadata | {group: fields | {name: value}}, file.arrays)
            try:
                run_scorer(popcore.load(tmp_path / "m"))
            except popcore.ModelError:
                rejected_count += 1
    assert rejected_count


def test_unknown_fluency_weight_is_rejected(small_model_path, tmp_path):
    file = container.read(small_model_path)
    metadata = msgspec.to_builtins(file.metadata)
    metadata["order"]["weights"]["grammer"] = 1.0
    container.write(tmp_path / "m", metadata, file.arrays)
    with pytest.raises(popcore.ModelError, match=r"is damaged: .*`grammer`.*order\.weights"):
        popcore.load(tmp_path / "m")


@pytest.mark.parametrize("error", [AttributeError, IndexError, KeyError, TypeError])
def test_programming_errors_are_not_reported_as_damage(tmp_path, error):
    with pytest.raises(error), container.translate_format_errors(tmp_path):
        raise error


def test_rebuild_does_not_affect_open_scorer(model_path):
    model_path.chmod(0o600)
    scorer = popcore.load(model_path)
    expected = scorer.score_batch(SENTENCES).tolist()
    popcore.build(documents=SENTENCES, output=model_path)
    assert scorer.score_batch(SENTENCES).tolist() == expected
    assert popcore.load(model_path).score_batch(SENTENCES).tolist() != expected
    assert model_path.stat().st_mode & 0o777 == 0o600


def test_failed_write_names_cause_and_keeps_existing_file(cli, model_path, small_model_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    result = cli(
        "build",
        "-o",
        model_path,
        stdin=format_wikiextractor(SENTENCES),
        status=1,
        preexec_fn=limit_file_size,
    )
    assert result.stderr == f"popcore: error: cannot write {model_path}: File too large\n"
    assert list(model_path.parent.iterdir()) == [model_path]
    assert model_path.read_bytes() == small_model_path.read_bytes()


def test_kill_during_write_leaves_no_partial_model(model_path, small_model_path):
    code = (
        "import os, sys, popcore;"  # Kill after the model is written, before it is renamed.
        "os.fsync = lambda fd: os.fstat(fd).st_size > 10**6 and os.kill(os.getpid(), 9);"
        "popcore.build(documents=['밥', '책'], output=sys.argv[1])"
    )
    assert subprocess.run([sys.executable, "-c", code, model_path]).returncode == -signal.SIGKILL
    assert [p for p in model_path.parent.rglob("*") if p.is_file() and p.suffix != ".part"] == [
        model_path
    ]
    assert model_path.read_bytes() == small_model_path.read_bytes()


def test_atomic_write_without_o_tmpfile(tmp_path, monkeypatch):
    monkeypatch.delattr(os, "O_TMPFILE")
    with atomic.open_atomic(tmp_path / "m") as file:
        file.write(b"first")
    with pytest.raises(KeyboardInterrupt), atomic.open_atomic(tmp_path / "m"):
        raise KeyboardInterrupt
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"first"]
