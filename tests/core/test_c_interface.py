"""Tests of the C interface, through ctypes and through the example in examples/lattice."""

import ctypes
import importlib
import math
import shutil
import subprocess
import sys
from ctypes import CFUNCTYPE, c_double, c_int, c_size_t, c_uint32, c_void_p
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import popcore

VOCABULARY = ["she", "wrote", "a", "book"]
INVALID_IDS = [len(VOCABULARY), 2**31, 2**32 - 1]


class PopcoreApi(ctypes.Structure):
    """The leading fields of `popcore_api` in popcore.h."""

    _fields_ = (
        ("version", c_uint32),
        ("word_count", c_uint32),
        ("state_size", c_size_t),
        ("start", CFUNCTYPE(None, c_void_p, c_void_p)),
        ("advance", CFUNCTYPE(c_double, c_void_p, c_void_p, c_uint32, c_void_p)),
        (
            "advance_beam",
            CFUNCTYPE(c_int, c_void_p, c_void_p, c_size_t, c_void_p, c_size_t, c_void_p),
        ),
        ("finish", CFUNCTYPE(c_double, c_void_p, c_void_p)),
    )


class ApiClient:
    """Calls the functions of a capsule. A state is a float64 array, for its alignment."""

    def __init__(self, capsule):
        prototype = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)
        get_pointer = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))
        self.capsule = capsule  # Keeps the struct alive.
        self.address = get_pointer(capsule, b"popcore.api")
        self.api = PopcoreApi.from_address(self.address)

    def create_state(self, word_ids=()):
        state = np.zeros(self.api.state_size // 8)
        self.api.start(self.address, state.ctypes.data)
        for word_id in word_ids:
            self.advance(state, word_id, state)
        return state

    def advance(self, state, word_id, next_state):
        return self.api.advance(self.address, state.ctypes.data, word_id, next_state.ctypes.data)

    def advance_beam(self, states, word_ids, deltas):
        state_count, width = word_ids.shape
        return self.api.advance_beam(
            self.address,
            states.ctypes.data,
            state_count,
            word_ids.ctypes.data,
            width,
            deltas.ctypes.data,
        )

    def finish(self, state):
        return self.api.finish(self.address, state.ctypes.data)


@pytest.fixture(params=["popularity", "fluency"])
def client(request, en):
    return ApiClient(en.capsule(VOCABULARY, request.param))


@pytest.mark.parametrize("word_id", INVALID_IDS)
def test_advance_with_invalid_id_returns_nan_and_preserves_state(client, word_id):
    state = client.create_state([0, 1])
    expected_bytes = state.tobytes()
    assert math.isnan(client.advance(state, word_id, state))
    assert state.tobytes() == expected_bytes


@pytest.mark.parametrize("word_id", INVALID_IDS)
def test_advance_with_invalid_id_copies_state_to_output(client, word_id):
    state, next_state = client.create_state([0, 1]), client.create_state()
    assert math.isnan(client.advance(state, word_id, next_state))
    for valid_id in (2, 3):
        assert client.advance(next_state, valid_id, next_state) == client.advance(
            state, valid_id, state
        )
    assert client.finish(next_state) == client.finish(state)


@pytest.mark.parametrize("word_id", INVALID_IDS)
@pytest.mark.parametrize("index", [(0, 0), (1, 2)])
def test_advance_beam_with_invalid_id_fails_without_writing(client, word_id, index):
    states = np.stack([client.create_state([0]), client.create_state([0, 1])])
    expected_bytes = states.tobytes()
    word_ids, deltas = np.ones((2, 3), np.uint32), np.full((2, 3), 7.0)
    word_ids[index] = word_id
    assert client.advance_beam(states, word_ids, deltas) == -1
    assert (deltas == 7).all()
    assert states.tobytes() == expected_bytes


def test_advance_beam_matches_advance_for_all_valid_ids(client):
    states = np.stack([client.create_state([0]), client.create_state([0, 1])])
    word_ids, deltas = np.array([[0, 1, 2, 3], [3, 2, 1, 0]], np.uint32), np.empty((2, 4))
    assert client.advance_beam(states, word_ids, deltas) == 0
    assert deltas.tolist() == [
        [client.advance(state, word_id, client.create_state()) for word_id in row]
        for state, row in zip(states, word_ids.tolist(), strict=True)
    ]


def test_empty_vocabulary_has_no_valid_id(en):
    client = ApiClient(en.capsule([]))
    state, word_ids = client.create_state(), np.zeros((1, 1), np.uint32)
    assert client.api.word_count == 0
    assert math.isnan(client.advance(state, 0, state))
    assert client.advance_beam(state, word_ids, np.empty(1)) == -1
    assert client.advance_beam(state, word_ids[:, :0], np.empty(0)) == 0


@pytest.fixture(scope="module")
def lattice(tmp_path_factory):
    directory = tmp_path_factory.mktemp("example") / "lattice"
    shutil.copytree(Path(__file__).parents[2] / "examples" / "lattice", directory)
    subprocess.run([sys.executable, "setup.py", "-q", "build_ext", "-i"], cwd=directory, check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(directory)
        return importlib.import_module("lattice")


@pytest.mark.parametrize("feature", ["order", "pairing"])
def test_wide_beam_finds_best_path(lattice, en, feature):
    alternatives = [
        ["she", "sea"],
        ["has", "as"],
        ["write", "written", "ridden"],
        ["a"],
        ["book", "buck"],
    ]
    edges = [(i, i + 1, word) for i, words in enumerate(alternatives) for word in words]
    paths = list(map(" ".join, product(*alternatives)))
    scores = dict(zip(paths, en.features(paths, [feature])[feature], strict=True))
    score, words = lattice.search(en, edges, feature, 30)
    assert score == pytest.approx(max(scores.values()))
    assert score == pytest.approx(scores[" ".join(words)])


def test_narrow_beam_prefers_attested_pair(lattice, ko):
    edges = [(0, 1, "배를"), (1, 2, "읽었다"), (1, 2, "탔다")]
    assert lattice.search(ko, edges, "popularity", 1)[1] == ["배를", "탔다"]


def test_adapted_model_matches_batch_score(small_model_path, tmp_path):
    words = ["펭귄이", "밥을", "먹었다"]
    path = popcore.adapt(small_model_path, documents=["펭귄이 먹었다"], output=tmp_path / "m")
    scorer = popcore.load(path)
    client = ApiClient(scorer.capsule(words, "order"))
    state = client.create_state()
    total = sum(client.advance(state, word_id, state) for word_id in range(len(words)))
    expected = scorer.features([" ".join(words)], ["order"])["order"][0]
    assert total + client.finish(state) == pytest.approx(expected)
