"""Tests of `Scorer`: arguments, limits, warnings, threads and processes."""

import gc
import math
import multiprocessing
import pickle
import shutil
import sys
import threading
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import DOCUMENTS, SENTENCES

import popcore


@pytest.mark.parametrize(
    "container",
    [tuple, iter, np.array, lambda x: np.array(x, object), lambda x: pd.Series(x)[::-1][::-1]],
)
def test_score_batch_accepts_any_iterable(ko, container):
    scores = ko.score_batch(container(SENTENCES))
    assert scores.dtype == np.float64
    assert scores.tolist() == ko.score_batch(SENTENCES).tolist()


@pytest.mark.parametrize("empty_input", [[], (), iter([]), np.array([], str)])
def test_empty_batch(ko, empty_input):
    assert ko.score_batch(empty_input).shape == ko.score_batch(ko.encode(empty_input)).shape == (0,)


@pytest.mark.parametrize("method", ["score_batch", "features", "encode"])
@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("밥을 먹었다", "not one str: '밥을 먹었다'"),
        (b"abc", "not one bytes"),
        (pd.DataFrame({"text": ["밥"]}), "not one DataFrame"),
        (["밥", None], "item 1 must be a str, not NoneType"),
        (["밥"] * 9000 + [b"x"], "item 9000 must be a str, not bytes"),
        (pd.Series(["밥", 1]), "item 1 must be a str"),
    ],
)
def test_type_error_names_item_and_type(ko, method, argument, message):
    with pytest.raises(TypeError, match=message):
        getattr(ko, method)(argument)


def test_invalid_arguments_raise(ko):
    for method in (ko.score, ko.explain, ko.counts):
        with pytest.raises(TypeError, match="must be a str, not list"):
            method(["밥"])
    with pytest.raises(ValueError, match="no feature 'bleu'"):
        ko.features(SENTENCES, ["bleu"])
    with pytest.raises(TypeError, match="not one str"):
        ko.features(SENTENCES, "dlm")
    with pytest.raises(ValueError, match="at least 1"):
        ko.score_batch(SENTENCES, threads=0)
    with pytest.raises(ValueError, match="finite"):
        popcore.load("ko", alpha=math.nan)


@pytest.mark.parametrize("text", ["", " ", "!!!", "😀", "\ud800"])
def test_text_without_words_has_minimum_score(ko, text):
    minimum_dlm = math.log(0.1 * 0.2 / ko.total * 0.1)
    features = ko.features([text], popcore.FEATURES[:6])
    assert {name: values[0] for name, values in features.items()} == pytest.approx(
        {
            "popularity": 0.65 * minimum_dlm,
            "cmc": 0,
            "cmc_df": 0,
            "dlm": minimum_dlm,
            "words": 0,
            "unknown": 0,
        }
    )


@pytest.mark.parametrize("unit", ["하하", "하하 ", "그리고 ", "을 ", "1,", "(", "학교에서", "ㅋa"])
def test_long_text_does_not_affect_adjacent_scores(ko, unit):
    scores = ko.score_batch([SENTENCES[0], unit * 500_000, SENTENCES[1]])
    assert np.isfinite(scores[1])
    assert scores[::2].tolist() == ko.score_batch(SENTENCES[:2]).tolist()


def test_input_limits(ko):
    assert np.isfinite(ko.score("가" * 4_000_000))
    with pytest.raises(popcore.LimitError, match="item 1 has 4,000,001 characters"):
        ko.score_batch(["", "가" * 4_000_001])
    with pytest.raises(popcore.LimitError, match="1,000 combining marks"):
        ko.score("a" + "\u0301\u0316" * 500_000)
    assert ko.score(SENTENCES[0]) == ko.score_batch(SENTENCES)[0]


@pytest.mark.parametrize("method", ["score", "explain", "score_batch", "encode"])
def test_english_input_warns_once(method):
    english = "The cat sat on the mat."
    score_text = getattr(popcore.load("ko"), method)
    with pytest.warns(popcore.PopcoreWarning, match="most words are unknown") as records:  # noqa: PT031
        score_text(english if method in ("score", "explain") else [english])
        score_text(english if method in ("score", "explain") else [english])
    assert len(records) == 1


def test_mostly_korean_input_does_not_warn():
    scorer = popcore.load("ko")
    with warnings.catch_warnings(action="error"):
        assert all(map(scorer.score, [*SENTENCES, "Let It Be Naked", *SENTENCES]))


def test_counts_and_keys(small_scorer):
    assert small_scorer.counts("밥") == (3, 3)
    assert small_scorer.counts("SEOUL") == small_scorer.counts("seoul") == (1, 1)
    for unknown_key in ("", "밥을", "밥\x00", "\x00밥", "\ud800"):
        assert small_scorer.counts(unknown_key) == (0, 0)
    assert sorted(small_scorer.keys("학")) == ["학교", "학생"]


def test_signature_distinguishes_scorers(ko, small_scorer):
    other_scorers = [small_scorer, popcore.load("ko", alpha=1), popcore.load("ko", analyser="kiwi")]
    assert len({scorer.signature for scorer in [ko, *other_scorers]}) == 4
    assert popcore.load("ko").signature == ko.signature
    assert popcore.__version__ in ko.signature


def test_encoded_batch_requires_same_model(ko, small_scorer):
    batch = ko.encode(SENTENCES)
    assert len(batch) == len(SENTENCES)
    reweighted = popcore.load("ko", beta=0)
    assert reweighted.score_batch(batch).tolist() == reweighted.score_batch(SENTENCES).tolist()
    with pytest.raises(popcore.ModelError, match="another model"):
        small_scorer.score_batch(batch)


def test_corrupt_batch_does_not_crash(ko):
    batch = ko.encode(SENTENCES)
    corrupt_batch = replace(batch, ids=~batch.ids, heads=batch.heads * -(10**8))
    assert np.isfinite(ko.score_batch(corrupt_batch)).all()
    for offsets in (batch.offsets * 2, batch.offsets[::-1].copy(), batch.offsets - 1):
        with pytest.raises(ValueError, match="offsets"):
            ko.score_batch(replace(batch, offsets=offsets))


def test_scorer_is_thread_safe(ko):
    def compute_scores(_):
        return [ko.score(text) for text in SENTENCES], ko.score_batch(SENTENCES * 20).tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(compute_scores, range(200))) == [compute_scores(0)] * 200


def test_score_batch_releases_gil(ko):
    """With a 100 s switch interval, this thread resumes only if the worker releases the GIL."""
    texts, finished = [" ".join(SENTENCES) * 1000] * 20, []
    worker = threading.Thread(target=lambda: finished.append(ko.score_batch(texts)))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(100)
    try:
        worker.start()
        assert not finished
    finally:
        sys.setswitchinterval(interval)
        worker.join()


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
@pytest.mark.parametrize("analyser", ["compiled", "kiwi"])
def test_scorer_works_in_process_pool(method, analyser):
    scorer = popcore.load("ko", alpha=2, analyser=analyser)
    expected = scorer.score_batch(SENTENCES * 50, threads=2).tolist()
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert (
            pool.apply_async(scorer.score_batch, [SENTENCES * 50, 2]).get(60).tolist() == expected
        )


def test_scorer_pickles_by_path(small_model_path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(small_model_path, "모델 파일.pop")
    scorer = popcore.load("모델 파일.pop", beta=3)
    pickled = pickle.dumps(scorer)
    monkeypatch.chdir("/")
    assert len(pickled) < 1000
    assert pickle.loads(pickled).signature == scorer.signature
    popcore.build(documents=DOCUMENTS[:2], output=tmp_path / "모델 파일.pop")
    with pytest.raises(popcore.ModelError, match="replaced"):
        pickle.loads(pickled)


def test_load_leaks_no_descriptors_or_mappings(small_model_path):
    def count_open_resources():
        descriptor_count = len(list(Path("/proc/self/fd").iterdir()))
        return descriptor_count, Path("/proc/self/maps").read_text().count(small_model_path.name)

    gc.collect()
    before = count_open_resources()
    gc.disable()
    try:
        for _ in range(1000):
            assert popcore.load(small_model_path, verify=False).counts("밥") == (3, 3)
        assert count_open_resources() == before
    finally:
        gc.enable()


def test_unknown_words_do_not_grow_memory(ko):
    for prefix in "뷃뷄뷅뷆":  # Grow the scratch buffers before tracing.
        ko.score_batch([f"{prefix}{number}을" for number in range(900_000, 1_000_000)])
    tracemalloc.start()
    for start in range(0, 1_000_000, 100_000):
        ko.score_batch([f"뷁{number}을" for number in range(start, start + 100_000)])
    retained_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert retained_bytes < 100_000
