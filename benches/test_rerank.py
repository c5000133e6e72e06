"""Accuracy and speed of reranking, on LibriSpeech's and HyPoradise's lists and on junk."""

import json
import math
import random
from itertools import cycle

import numpy as np
import pytest
from conftest import measure_peak_megabytes, measure_seconds, write_lines

from popcore.formats.segments import read_segment_file
from popcore.metrics import WER
from popcore.rerank import Reranker, tune

PEER_SCRIPT = """
import itertools, json, statistics, sys, kenlm
model = kenlm.Model(sys.argv[1])

def parse_moses(line):
    name, text, _, score = line.split("|||")
    return name, text.strip(), float(score)

def parse_jsonl(line):
    row = json.loads(line)
    return row["id"], row["text"], row["score"]

def standardize(values):
    mean = sum(values) / len(values)
    deviation = (sum((v - mean) ** 2 for v in values) / len(values)) ** 0.5 or 1
    return [(v - mean) / deviation for v in values]

rows = map(globals()["parse_" + sys.argv[2]], sys.stdin)
for _, group in itertools.groupby(rows, lambda row: row[0]):
    _, texts, scores = zip(*group)
    lm_scores = standardize([model.score(text.lower()) for text in texts])
    totals = [a + 0.7 * b for a, b in zip(standardize(scores), lm_scores)]
    print(texts[totals.index(max(totals))])
"""


def read_lines(path):
    return read_segment_file(path, "utf-8", "none").lines


def load_librispeech(data, name):
    """Load texts and scores, as arrays with a row for each list, and the references."""
    rows = list(map(json.loads, read_lines(data / "nbest" / f"librispeech-{name}.jsonl.xz")))
    texts, scores = (
        np.array([row[f] for row in rows], object).reshape(-1, 10) for f in ("text", "score")
    )
    return (
        texts,
        scores,
        np.array(read_lines(data / "nbest" / f"librispeech-{name}.ref.xz"), object),
    )


def compute_wer_reduction(rankings, texts, references):
    return 100 * (
        WER().corpus(texts[:, 0], references)
        - WER().corpus([r.texts[0] for r in rankings], references)
    )


def cross_validate_weights(model, texts, scores, references, features=None):
    """Return the WER points gained when each half is ranked with the other half's weights."""
    halves = slice(len(references) // 2), slice(len(references) // 2, None)
    rankings = []
    for test_half, tuning_half in (halves, halves[::-1]):
        options = {"scores": scores[tuning_half], "features": features, "folds": 1}
        weights = tune(texts[tuning_half], references[tuning_half], model, "wer", **options).weights
        rankings += Reranker(model, weights).rank_many(texts[test_half], scores[test_half])
    return compute_wer_reduction(rankings, texts, references)


def test_tuned_starter_wer_reduction(check_result, data):
    value = cross_validate_weights("en", *load_librispeech(data, "dev-other"))
    check_result("WER points gained on the other half of dev-other", value, floor=0.9, target=1)


def test_tuned_wer_reduction(check_result, data, en):
    texts, scores, references = load_librispeech(data, "dev-other")
    kenlm = pytest.importorskip("kenlm").Model(str(en.get_tokenized_kenlm(punctuation=False)))
    kenlm_features = [
        {"score": s, "kenlm": [kenlm.score(t.lower()) for t in list_texts]}
        for list_texts, s in zip(texts, scores, strict=True)
    ]

    def cross_validate(scores, features):
        return cross_validate_weights(en.model_file, texts, scores, references, features)

    reduction, peer_reduction = (
        cross_validate(scores, None),
        max(cross_validate(kenlm_features, []), cross_validate(kenlm_features, ["length"])),
    )
    note = f"{reduction:.2f} against {peer_reduction:.2f} points"
    check_result(
        "WER gained on the other half of dev-other, x KenLM's",
        reduction / peer_reduction,
        floor=0.78,
        target=1.25,
        note=note,
    )


@pytest.mark.parametrize(
    ("name", "model", "floor"),
    [
        ("dev-other", "starter", 0.60),
        ("dev-clean", "starter", 0.20),
        ("dev-other", "unpruned", 0.33),
        ("dev-clean", "unpruned", 0.12),
    ],
)
def test_built_in_wer_reduction(check_result, data, en, name, model, floor):
    texts, scores, references = load_librispeech(data, name)
    rankings = Reranker("en" if model == "starter" else en.model_file).rank_many(texts, scores)
    value = compute_wer_reduction(rankings, texts, references)
    check_result(
        f"WER points gained on {name}, built-in weights, {model}", value, floor=floor, target=0.01
    )


@pytest.mark.parametrize(
    ("units", "convert"),
    [
        ("base 2", lambda scores, lengths: scores / math.log(2)),
        ("base 10", lambda scores, lengths: scores / math.log(10)),
        ("means per word", lambda scores, lengths: scores / (lengths + 1)),
        ("no scores", lambda scores, lengths: None),
    ],
)
def test_built_in_wer_reduction_in_other_units(check_result, data, units, convert):
    texts, scores, references = load_librispeech(data, "dev-other")
    lengths = np.array([[len(text.split())] for text in texts[:, 0]])
    rankings = Reranker("en").rank_many(texts, convert(scores, lengths))
    value = compute_wer_reduction(rankings, texts, references)
    check_result(f"WER points gained on dev-other, {units}", value, floor=-0.05, target=-0.1)


@pytest.mark.parametrize(
    ("name", "score_scale"),
    [
        *((name, None) for name in ("atis", "cv", "lrs2", "ls_clean", "td3")),
        ("atis", 1),
        ("atis", 1 / math.log(2)),
    ],
)
def test_built_in_weights_on_hyporadise(check_result, data, name, score_scale):
    path = data / "nbest" / "hyporadise" / f"{name}.json.xz"
    rows = json.loads("".join(read_lines(path)))
    lists, references = ([row[field] for row in rows] for field in ("input", "output"))
    scores = score_scale and [np.multiply(row["am_score"], score_scale) for row in rows]
    first_texts = np.array([texts[:1] for texts in lists], object)
    value = compute_wer_reduction(Reranker("en").rank_many(lists, scores), first_texts, references)
    label = f"scores x {score_scale:.2f}" if scores else "no scores"
    check_result(f"WER points gained on {name}, {label}", value, floor=-0.1, target=-0.1)


def replace_letters(words, alphabet, rng):
    return ["".join(rng.choices(alphabet, k=rng.randint(3, 8))) for _ in words]


CORRUPTIONS = {
    "consonants": lambda words, rng: replace_letters(words, "bcdfghjklmnpqrstvwxz", rng),
    "Cyrillic": lambda words, rng: replace_letters(words, "абвгдежзиклмнопрст", rng),
    "punctuation": lambda words, rng: ["!!!"],
    "first half": lambda words, rng: words[: len(words) // 2],
    "doubled": lambda words, rng: words * 2,
    "padded": lambda words, rng: words + words[-3:] * 3,
}


@pytest.mark.parametrize(("language", "treebank"), [("en", "en-ewt"), ("ko", "ko-gsd")])
@pytest.mark.parametrize(
    ("junk_type", "junk_index"),
    [*((name, 1) for name in CORRUPTIONS), ("consonants", 0), ("Cyrillic", 0), ("punctuation", 0)],
)
@pytest.mark.filterwarnings("ignore:most words are unknown")
def test_sentence_beats_junk(check_result, data, language, treebank, junk_type, junk_index):
    lines = read_lines(data / "treebanks" / f"{treebank}-dev.conllu.xz")
    sentences = [line.split()[3:] for line in lines if line.startswith("# text = ")]
    rng, lists = random.Random(0), []
    for words in sentences:
        if len(words) >= 4:
            lists.append([" ".join(words)])
            lists[-1].insert(junk_index, " ".join(CORRUPTIONS[junk_type](words, rng)))
    rankings = Reranker(language).rank_many(lists)
    value = 100 * np.mean([ranking.indices[0] != junk_index for ranking in rankings])
    label = f"{language}: % of sentences that beat {junk_type} at index {junk_index}"
    check_result(label, value, floor=99, target=99)


def select_with_rank_many(reranker, lists, scores):
    return [ranking.texts[0] for ranking in reranker.rank_many(lists, scores)]


def select_with_best(reranker, lists, scores):
    return list(map(reranker.best, lists, scores))


@pytest.mark.parametrize(
    ("name", "select_texts", "floor", "target"),
    [("rank_many", select_with_rank_many, 0.65, 2), ("best", select_with_best, 0.75, 1.2)],
)
def test_selection_speed(
    time_interleaved, check_result, data, en, name, select_texts, floor, target
):
    lists, scores = (array.tolist() for array in load_librispeech(data, "dev-other")[:2])
    lowercase_lists = [[text.lower() for text in texts] for texts in lists]
    kenlm = pytest.importorskip("kenlm").Model(str(en.get_tokenized_kenlm(punctuation=False)))
    reranker = Reranker(en.model_file)

    def time_peer_and_clear_tables():
        seconds = measure_seconds(lambda: [max(t, key=kenlm.score) for t in lowercase_lists])
        reranker.scorer._pipeline.raw_text_scorer.clear_token_tables()
        return seconds

    seconds, peer_seconds = time_interleaved(
        lambda: select_texts(reranker, lists, scores), time_peer_and_clear_tables, self_timed=True
    )
    scale = 1e9 / sum(len(text.split()) for texts in lists for text in texts)
    check_result(
        f"{name}, 10-best lists, x max over KenLM's scores",
        peer_seconds / seconds,
        floor=floor,
        target=target,
        note=f"{seconds * scale:.1f} against {peer_seconds * scale:.1f} ns/word",
    )


def test_tune_command_speed(benchmark, check_result, run_program, data, work_directory):
    lists, references = (
        data / "nbest" / f"librispeech-dev-other.{extension}.xz" for extension in ("jsonl", "ref")
    )
    command = "popcore", "tune", lists, "--ref", references, "--metric", "wer", "-m", "en"
    benchmark.pedantic(run_program, [*command, "-o", work_directory / "weights"], rounds=3)
    check_result(
        "popcore tune, 2,864 lists: seconds", benchmark.stats["median"], ceiling=3.4, target=10
    )


@pytest.fixture(scope="module")
def candidates(data, en):
    """A million candidates: LibriSpeech's lists, with their shared words replaced.

    A word that all candidates of a list have is replaced by the next word of a Wikipedia text, so
    the lists keep their real differences, and no list repeats an earlier one.
    """
    lists = [
        row
        for name in ("dev-other", "dev-clean")
        for row in zip(*load_librispeech(data, name)[:2], strict=True)
    ]
    words = (
        word.upper()
        for sentence in cycle(en.sentences)
        for word in sentence.split()
        if word.isalpha()
    )
    rows = []
    for i in range(10**5):
        texts, scores = lists[i % len(lists)]
        token_lists = [text.split() for text in texts]
        shared_words = set(token_lists[0]).intersection(*token_lists)
        replacements = {w: next(words) for w in token_lists[0] if w in shared_words}
        rows += [
            (i, " ".join(replacements.get(word, word) for word in tokens), score)
            for tokens, score in zip(token_lists, scores, strict=True)
        ]
    return rows


LINE_FORMATTERS = {
    "jsonl": lambda i, text, score: json.dumps({"id": i, "text": text, "score": score}),
    "moses": lambda i, text, score: f"{i} ||| {text} ||| F0= {score} ||| {score}",
}


@pytest.mark.parametrize(("list_format", "floor"), [("jsonl", 1.8), ("moses", 1.2)])
def test_rerank_command_speed_and_memory(
    time_interleaved, check_result, run_program, work_directory, en, candidates, list_format, floor
):
    lines = [LINE_FORMATTERS[list_format](*row) for row in candidates]
    full_path, subset_path = (
        write_lines(work_directory / "lists", lines),
        write_lines(work_directory / "tenth", lines[: 10**5]),
    )
    command, kenlm_file = (
        ("popcore", "rerank", "-m", en.model_file, "--threads", 1),
        en.get_tokenized_kenlm(punctuation=False),
    )
    peaks = [
        measure_peak_megabytes(run_program, work_directory, *command, file)
        for file in (subset_path, full_path)
    ]
    note = "{1:.0f} against {0:.0f} MB".format(*peaks)
    check_result(
        f"popcore rerank, {list_format}: memory, x that for a tenth",
        peaks[1] / peaks[0],
        ceiling=1.05,
        target=1.05,
        note=note,
    )
    seconds, peer_seconds = time_interleaved(
        lambda: run_program(*command, full_path, output=work_directory / "output"),
        lambda: run_program("python", "-c", PEER_SCRIPT, kenlm_file, list_format, source=full_path),
        3,
    )
    assert (work_directory / "output").read_bytes().count(b"\n") == 10**5
    note = f"{seconds:.2f} against {peer_seconds:.2f} s"
    check_result(
        "  a million candidates, one thread, x a script with kenlm",
        peer_seconds / seconds,
        floor=floor,
        target=3,
        note=note,
    )
