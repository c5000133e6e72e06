"""Scoring speed on n-best lists and on everyday text, against KenLM 3-grams of the same corpus."""

import gzip
import json
import lzma
import os
from pathlib import Path

import pytest
from conftest import make_loop, write_lines

import popcore

DECODED_LIST_COUNT = 20


def read_texts(path):
    with lzma.open(path, "rt", encoding="utf-8") as file:
        return [line for row in file for line in json.loads(row)["text"].split("\n") if line]


def decode_lists(sentences):
    """Return the candidates of t5-small's 100-best summaries of pairs of `sentences`."""
    transformers = pytest.importorskip("transformers")
    tokenizer = transformers.AutoTokenizer.from_pretrained("google-t5/t5-small")
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained("google-t5/t5-small")
    candidates = []
    for start in range(0, 500 * DECODED_LIST_COUNT, 500):
        inputs = tokenizer(
            f"summarize: {' '.join(sentences[start : start + 2])}", return_tensors="pt"
        )
        sequences = model.generate(
            **inputs, num_beams=100, num_return_sequences=100, max_new_tokens=32
        )
        candidates += tokenizer.batch_decode(sequences, skip_special_tokens=True)
    return candidates


@pytest.fixture
def check_texts(time_interleaved, check_result):
    """A function that times a method of a scorer against KenLM, on the same texts."""

    def check_texts(label, model_file, method, kenlm_file, texts, **thresholds):
        scorer = popcore.load(model_file)
        peer = pytest.importorskip("kenlm").Model(str(kenlm_file))
        seconds, peer_seconds = time_interleaved(
            lambda: getattr(scorer, method)(texts),
            make_loop(peer.score, texts),
            15,
            scorers=[scorer],
        )
        scale = 1e9 / sum(len(text.split()) for text in texts)
        note = f"{seconds * scale:.1f} against {peer_seconds * scale:.1f} ns/word"
        check_result(f"{method}, {label}, x kenlm", peer_seconds / seconds, note=note, **thresholds)

    return check_texts


@pytest.mark.parametrize(
    ("method", "floor", "target"), [("score_batch", 1, 2), ("features", 0.52, 1.2)]
)
def test_ten_best_speed(check_texts, data, en, method, floor, target):
    # In upper case, KenLM would know no word.
    texts = [text.lower() for text in read_texts(data / "nbest" / "librispeech-dev-other.jsonl.xz")]
    peer_file = en.get_tokenized_kenlm(punctuation=False)
    check_texts("LibriSpeech", en.model_file, method, peer_file, texts, floor=floor, target=target)


def test_moses_hundred_best_speed(check_texts, data, en):
    with gzip.open(data / "nbest" / "moses.nbest.gz", "rt", encoding="utf-8") as file:
        texts = [line.split("|||")[1].strip() for line in file]
    check_texts("Moses", en.model_file, "score_batch", en.kenlm_file, texts, floor=1.25, target=4)


def test_decoded_hundred_best_speed(check_texts, en, work_directory):
    path = Path(os.environ.get("POPCORE_CACHE", work_directory)) / "t5-100-best.txt"
    if not path.exists():
        write_lines(path, decode_lists(en.sentences))
    texts = path.read_text("utf-8").splitlines()
    check_texts(
        "t5-small", en.model_file, "score_batch", en.kenlm_file, texts, floor=0.45, target=4
    )


def test_review_speed(check_texts, data, ko):
    texts = read_texts(data / "corpora" / "ko-everyday-unseen" / "reviews.jsonl.xz")
    check_texts("reviews", ko.model_file, "score_batch", ko.kenlm_file, texts, floor=1, target=2)
