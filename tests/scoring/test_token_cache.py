"""Tests that the token cache of incremental scoring never changes a result."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import ENGLISH, WORDS

TOKENS = [
    *WORDS,
    *" ".join(ENGLISH).split(),
    *["", "ab", "\u6261", "a\0", "a", "J.", '("rain").', "well-known", "a-b-c-d", "rain😀"],
    *["." * 8, "." * 9, "((((rain))))", "((((rain)))))", "internationalisation", "cafe\u0301"],
]
tokens = st.lists(st.sampled_from(TOKENS) | st.text(max_size=10), min_size=1, max_size=12)


@pytest.mark.parametrize("lang", ["ko", "en"])
def test_cache_hits_equal_cache_misses(request, lang):
    scorer = request.getfixturevalue(lang)

    @given(tokens)
    def check_tokens(words):
        steps = []
        for feature in "popularity", "fluency":
            state = scorer.start(feature)
            scorer._incremental.engine.clear_token_caches()
            for word in dict.fromkeys(words):
                steps.append((state, word, scorer.advance(state, word)))
                state = steps[-1][2][1]
        for state, word, expected in steps:  # The cache holds the other feature's tokens too.
            assert scorer.advance(state, word) == expected
            assert scorer.advance_many(state, [word, word]) == pytest.approx([expected[0]] * 2)

    check_tokens()


def test_misses_do_not_evict_hits_of_the_same_call(en):
    state = en.advance(en.start(), "heavy")[1]
    words = " ".join(ENGLISH).split()
    expected = en.advance_many(state, words)
    for batch_index in range(4):
        misses = [f"x{batch_index}y{i}" for i in range(30_000)]
        np.testing.assert_array_equal(
            en.advance_many(state, words + misses)[: len(words)], expected
        )
