"""The return values that `rerank_sequences` accepts."""

from types import SimpleNamespace

import numpy as np
import pytest

import popcore
from popcore.rerank import rerank_sequences

VOCABULARY = ["yes", "no"]
TOKENIZER = SimpleNamespace(decode=lambda ids, **_: " ".join(VOCABULARY[i] for i in ids))


def create_chat(reply):
    return [{"role": "user", "content": "Is it?"}, {"role": "assistant", "content": reply}]


@pytest.mark.parametrize(
    ("output", "options"),
    [
        ([["yes", "no"]], {}),
        ([["yes", "no"]], {"scores": [[-1, -2]]}),
        ([["yes"], ["no"]], {"scores": [-1, -2]}),
        ([["yes"], ["no"]], {"size": 2}),
        ([["▁y", "es"], ["▁no", "</s>"]], {}),
        ([{"input_text": "Is it?", "generated_text": text} for text in VOCABULARY], {}),
        ([[{"generated_text": create_chat(text)} for text in VOCABULARY]], {}),
        ([{"text": text, "chunks": []} for text in VOCABULARY], {}),
        ([{"generated_token_ids": np.array([i])} for i in (0, 1)], {"tokenizer": TOKENIZER}),
        (np.array([[0, -100], [1, -100]]), {"tokenizer": TOKENIZER}),
        (np.array([[[1, 0], [1, 1]]]), {"tokenizer": TOKENIZER, "prompt_length": 1}),
    ],
)
def test_output_gives_two_candidates(en, output, options):
    [ranking] = rerank_sequences(output, en, **options)
    assert sorted(ranking.texts) == ["no", "yes"]


def test_single_speech_record_is_one_list(en):
    assert [ranking.texts for ranking in rerank_sequences({"text": "yes"}, en)] == [["yes"]]


def test_record_without_generated_text_is_rejected(en):
    with pytest.raises(popcore.InputError, match="input_text"):
        rerank_sequences([{"input_text": "Is it?"}], en)
