"""Accuracy of the starter analysers. The results are deterministic, so the floors are tight."""

import random

import pytest
from accuracy import (
    compare_klue_keys,
    compare_lemma_keys,
    compute_accuracy,
    compute_attachment_score,
    compute_chunk_f1,
    compute_key_f1,
    extract_keys,
    read_everyday_lines,
)

import popcore
from popcore.metrics import ChunkSSA


@pytest.mark.parametrize(("analyser", "target"), [("compiled", 95.5), ("kiwi", 97)])
def test_korean_key_accuracy(check_result, data, analyser, target):
    scorer = popcore.load("ko", analyser=analyser)
    value = compute_accuracy(compare_klue_keys(scorer, data / "treebanks" / "ko-klue-dp.tsv.xz"))
    check_result(f"first keys equal to KLUE's, {analyser}: %", value, floor=target, target=target)


@pytest.mark.parametrize(
    ("register", "separator", "target"), [("reviews", " ", 92), ("sentences", "", 80)]
)
def test_korean_keys_against_kiwi(check_result, data, register, separator, target):
    """Kiwi reads each line as written, and the compiled analyser with `separator` for spaces."""
    path = data / "corpora" / "ko-everyday-unseen" / f"{register}.jsonl.xz"
    lines = read_everyday_lines(path, 2000)
    gold_keys = extract_keys(popcore.load("ko", analyser="kiwi"), lines)
    keys = extract_keys(popcore.load("ko"), [line.replace(" ", separator) for line in lines])
    check_result(
        f"key F1 against Kiwi, {register}{'' if separator else ' without spaces'}",
        compute_key_f1(gold_keys, keys),
        floor=target,
        target=target,
    )


@pytest.mark.parametrize("analyser", ["compiled", "kiwi"])
def test_korean_attachment_score(check_result, data, analyser):
    scorer = popcore.load("ko", analyser=analyser)
    value = compute_attachment_score(scorer, data / "treebanks" / "ko-kaist-dev.conllu.xz")
    check_result(f"UAS on ko-kaist-dev, {analyser}", value, floor=84, target=84)


@pytest.fixture(scope="module")
def english_scorer_and_treebank(data):
    return popcore.load("en"), data / "treebanks" / "en-ewt-dev.conllu.xz"


def test_english_key_accuracy(check_result, english_scorer_and_treebank):
    check_result(
        "keys equal to en-ewt-dev's: %",
        compute_accuracy(compare_lemma_keys(*english_scorer_and_treebank)),
        floor=94,
        target=94,
    )


def test_english_attachment_score(check_result, english_scorer_and_treebank):
    check_result(
        "UAS on en-ewt-dev",
        compute_attachment_score(*english_scorer_and_treebank),
        floor=81,
        target=82,
    )


@pytest.mark.parametrize(("lang", "treebank"), [("ko", "ko-kaist-dev"), ("en", "en-ewt-dev")])
def test_chunk_accuracy(check_result, data, lang, treebank):
    metric, path = ChunkSSA(lang), data / "treebanks" / f"{treebank}.conllu.xz"
    check_result(
        f"chunk F1 on {treebank}", compute_chunk_f1(metric, path, lang == "ko"), floor=70, target=70
    )

    # Move equally many words to the front: one whole chunk, or a span across a chunk boundary.
    rng, rows = random.Random(0), []
    for text, _, _ in popcore.read_conllu(path):
        chunks = [chunk.text.split() for chunk in metric.chunks(text)]
        words = [word for chunk in chunks for word in chunk]
        if multiword_indices := [i for i in range(2, len(chunks)) if len(chunks[i]) > 1]:
            i = rng.choice(multiword_indices)
            start, size = sum(map(len, chunks[:i])), len(chunks[i])
            variants = [
                words[offset : offset + size] + words[:offset] + words[offset + size :]
                for offset in (start, start - 1)
            ]
            rows.append([" ".join(variant) for variant in (words, *variants)])
    originals, *variants = zip(*rows, strict=True)
    move_cost, split_cost = (
        1 - metric.sentences(hypotheses, originals).mean() for hypotheses in variants
    )
    note = f"{move_cost:.2f} against {split_cost:.2f}"
    check_result(
        "  cost of moving a chunk, x breaking one",
        move_cost / split_cost,
        ceiling=0.95,
        target=0.95,
        note=note,
    )
