"""Tests that `explain` and small batches agree with the general path."""

import copy
import dataclasses
import pickle
import sys

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from samples import ENGLISH, texts

import popcore
from popcore.scoring.scorer import get_pipeline


@given(text=texts)
@example(text="1,000,000 cats\u200b a\u00adte \u200bfish")
@example(text="ﬁne ＯＫ </s> e\u0301tude")
@example(text="a <b> c")
@pytest.mark.parametrize("language", ["ko", "en"])
def test_explanation_matches_batch_analysis(ko, en, language, text):
    scorer = ko if language == "ko" else en
    explanation = scorer.explain(text)
    nfc_text, analysed, spans = get_pipeline(scorer).input.analyse_with_spans(text)
    keys = analysed.get_key_strings(np.arange(len(spans)))
    assert explanation.text == nfc_text
    assert [(w.text, w.start, w.end, w.key or "", w.head) for w in explanation.words] == [
        (nfc_text[start:end], start, end, keys[i], i + distance if distance else None)
        for i, ((start, end), distance) in enumerate(zip(spans, analysed.heads, strict=True))
    ]
    expected = scorer.features(iter([text]))
    assert explanation.features == {name: values[0] for name, values in expected.items()}
    if any(keys):
        assert sum(word.share for word in explanation.words) == pytest.approx(explanation.score)


def test_explanation_is_a_plain_dataclass(en):
    explanation = en.explain("The cats slept.")
    stop_word, noun, verb = explanation.words
    without_shares = dataclasses.replace(stop_word, log_probability=None, fluency_share=None)
    assert without_shares == popcore.Word("The", 0, 3, 1)
    assert (noun.key, noun.governor, (noun.count, noun.df)) == ("cat", 2, en.counts("cat"))
    assert (verb.governor, verb.pair_count, verb.probability) == (None, 0, None)
    assert pickle.loads(pickle.dumps(explanation)) == copy.deepcopy(explanation) == explanation
    assert dataclasses.asdict(explanation)["words"][1]["text"] == "cats"
    with pytest.raises(dataclasses.FrozenInstanceError):
        explanation.text = ""


def test_explain_leaks_no_objects(en):
    def count_blocks_after(call_count):
        for _ in range(call_count):
            en.explain("The cats slept on a warm roof.")
        return sys.getallocatedblocks()

    before = count_blocks_after(100)
    assert count_blocks_after(2000) - before < 1000


@given(st.lists(texts, max_size=5), st.none() | st.lists(st.sampled_from(popcore.FEATURES)))
def test_small_batch_matches_general_path(small_scorer, batch, names):
    actual, expected = (small_scorer.features(items, names) for items in (batch, iter(batch)))
    assert list(actual) == list(expected)
    for name in expected:
        np.testing.assert_array_equal(actual[name], expected[name], strict=True)
    np.testing.assert_array_equal(
        small_scorer.score_batch(batch), small_scorer.score_batch(iter(batch)), strict=True
    )


@pytest.mark.parametrize("text_count", [127, 128, 129])
def test_batch_at_the_small_size_limit(en, text_count):
    batch = (ENGLISH * text_count)[:text_count]
    assert en.score_batch(batch).tolist() == list(map(en.score, batch))
