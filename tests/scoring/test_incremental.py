"""Tests of word-by-word and subword scoring against batch scoring."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice, pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import ENGLISH, SENTENCES, WORDS, texts

import popcore
from popcore.formats.lines import LineReader
from popcore.scoring.scorer import get_pipeline

parametrize_features = pytest.mark.parametrize(
    "feature", [name for name in popcore.FEATURES if name != "perplexity"]
)
SPECIAL_TOKENS = ["(", ")", ".", ",", "...", "J.", "etc.", "'s", "n't", '"', "-", "\n"]
english_texts = st.lists(
    st.sampled_from(" ".join(ENGLISH).split() + SPECIAL_TOKENS), max_size=25
).map(" ".join)


def advance_words(scorer, words, *arguments, **options):
    state, total = scorer.start(*arguments, **options), 0
    for word in words:
        delta, state = scorer.advance(state, word)
        total += delta
    return total, state


def assert_deltas_sum_to_batch_score(scorer, lines, feature):
    for text, batch_result in zip(lines, scorer.features(lines, [feature])[feature], strict=True):
        total, state = advance_words(scorer, text.split(" "), feature)
        assert total + scorer.finish(state) == pytest.approx(batch_result, abs=1e-6), text


@parametrize_features
@given(korean=texts, english=english_texts)
def test_deltas_sum_to_batch_score(ko, en, feature, korean, english):
    assert_deltas_sum_to_batch_score(ko, [korean], feature)
    assert_deltas_sum_to_batch_score(en, [english], feature)


@parametrize_features
@pytest.mark.parametrize("lang", ["ko", "en"])
def test_deltas_sum_to_batch_score_on_wikipedia(request, data, lang, feature):
    lines = [
        line for _, line in islice(LineReader(data / "corpora" / f"{lang}wiki-unseen.xz"), 1500)
    ]
    assert_deltas_sum_to_batch_score(request.getfixturevalue(lang), lines, feature)


@pytest.mark.parametrize("feature", ["cmc", "cmc_df"])
def test_additive_scores_are_centred_sums(ko, feature):
    total, state = advance_words(ko, SENTENCES[0].split(), feature, additive=True)
    batch_result = ko.features(SENTENCES[:1])
    expected = batch_result["words"][0] * (
        batch_result[feature][0] - getattr(get_pipeline(ko).model.corpus.means, feature)
    )
    assert total + ko.finish(state) == pytest.approx(expected)


def test_additive_margin_is_independent_of_prefix_length(ko):
    def compute_margin(prefix, additive):
        _, state = advance_words(ko, [*prefix, "배를"], "dlm", additive=additive)
        return -np.diff(ko.advance_many(state, ["탔다", "읽었다"]))[0]

    padding = SENTENCES[1].split()
    assert compute_margin([], False) > 0
    assert compute_margin(padding, True) > 1
    assert compute_margin(padding * 30, True) == pytest.approx(compute_margin(padding, True))
    assert np.diff(ko.advance_many(advance_words(ko, ["배를"])[1], ["읽었다", "탔다"])) > 0


@parametrize_features
@settings(max_examples=30)
@given(beam=st.lists(texts, min_size=1, max_size=3), words=st.lists(texts, max_size=4))
def test_batch_methods_match_advance(ko, feature, beam, words):
    states = [advance_words(ko, text.split(" "), feature)[1] for text in beam]
    expected = [[ko.advance(state, word)[0] for word in words] for state in states]
    assert ko.advance_many(states[0], words).tolist() == expected[0]
    assert ko.advance_beam(states, words).tolist() == expected
    assert ko.advance_beam(states, [words] * len(states)).tolist() == expected
    assert ko.advance_many(states[0], words * 70).tolist() == expected[0] * 70  # Several tiles.


def test_states_are_immutable_hashable_and_picklable(ko):
    state, equal_state, other_state = (
        advance_words(ko, SENTENCES[i].split())[1] for i in (0, 0, 1)
    )
    restored = pickle.loads(pickle.dumps(state))
    assert len({state, equal_state, restored, copy.deepcopy(state), other_state}) == 2
    assert popcore.load("ko").advance(restored, "밥을") == ko.advance(state, "밥을")
    assert state == equal_state
    with pytest.raises(AttributeError):
        state.score = 0


@pytest.mark.parametrize("feature", ["popularity", "order", "fluency"])
def test_equal_contexts_give_equal_deltas(ko, feature):
    first, second = (
        advance_words(ko, f"{start} {SENTENCES[2]} 나는 어제 밥을".split(), feature, additive=True)[
            1
        ]
        for start in SENTENCES[:2]
    )
    assert first != second
    assert len({first.context, second.context, ko.advance(first, "먹었다")[1].context}) == 2
    assert ko.advance_many(first, WORDS) == pytest.approx(ko.advance_many(second, WORDS), abs=1e-3)


def test_state_size_is_constant(ko):
    sizes = {len(pickle.dumps(advance_words(ko, islice(cycle(WORDS), n))[1])) for n in (5, 500)}
    assert len(sizes) == 1


def test_invalid_arguments_raise(ko, en):
    state = en.start()
    for method in (ko.advance, ko.advance_piece, lambda s, _: ko.finish(s), ko.advance_many):
        with pytest.raises(popcore.ModelError, match="belongs to"):
            method(state, ["a"] if method == ko.advance_many else "a")
    for method, words in (en.advance, None), (en.advance_many, "a"), (en.advance_many, [None]):
        with pytest.raises(TypeError):
            method(state, words)
    with pytest.raises(TypeError):
        en.advance(None, "a")
    with pytest.raises(ValueError, match="no feature"):
        en.start("beauty")
    with pytest.raises(ValueError, match="row for each"):
        en.advance_beam([state], [["a"], ["b"]])


def test_incremental_scoring_is_thread_safe(ko):
    def compute_deltas(text):
        return ko.advance_many(advance_words(ko, text.split())[1], WORDS).tolist()

    with ThreadPoolExecutor(4) as pool:
        assert (
            list(pool.map(compute_deltas, SENTENCES * 20))
            == list(map(compute_deltas, SENTENCES)) * 20
        )


@pytest.mark.parametrize("feature", ["popularity", "fluency"])
@given(text=st.sampled_from(SENTENCES) | texts, split_offsets=st.sets(st.integers(0, 90)))
def test_subword_deltas_sum_to_batch_score(ko, feature, text, split_offsets):
    data = text.replace("▁", "").encode(errors="replace")
    state, total = ko.start(feature), 0
    for start, end in pairwise([0, *sorted(split_offsets), None]):
        [batch_delta] = ko.advance_pieces(state, [data[start:end]])
        delta, state = ko.advance_piece(state, data[start:end])
        assert batch_delta == pytest.approx(delta, abs=1e-9)
        total += delta
    [batch_result] = ko.features([data.decode()], [feature])[feature]
    assert total + ko.finish(state) == pytest.approx(batch_result, abs=1e-6)


def test_partial_word_is_scored_as_its_completion(ko, en):
    start = en.start("cmc_df", additive=True)
    valid_prefix_delta, invalid_prefix_delta = en.advance_pieces(start, ["▁governm", "▁govxq"])
    assert valid_prefix_delta == pytest.approx(en.advance(start, "government")[0], abs=30)
    assert valid_prefix_delta > invalid_prefix_delta + 30
    start = ko.start("cmc_df", additive=True)
    assert ko.advance_piece(start, "대한민국".encode()[:-1])[0] == ko.advance(start, "대한민국")[0]
