"""Tests of `PrefixIndex`, against a linear search."""

import random

from popcore.scoring._prefix_index import PrefixIndex


def test_completion_is_first_key_with_prefix():
    rng = random.Random(0)
    words = ["".join(rng.choices("aaabé한", k=rng.randint(1, 12))) for _ in range(900)]
    keys = list(dict.fromkeys(words[:500]))
    index = PrefixIndex([key.encode() for key in keys])
    for prefix in (word[: rng.randint(1, 12)] for word in words):
        expected = next((key for key in keys if key.startswith(prefix)), prefix)
        rank = None if expected == prefix else keys.index(expected)
        assert index.find_completion(f"({prefix}".encode()) == (f"({expected}", rank)
    expected = next(key for key in keys if key.startswith("한"))
    assert index.find_completion("한".encode()[:2]) == (expected, None)
