"""Reusing a similar text's analysis, or a cached token's, changes no bit of any feature."""

import os
import random
import subprocess
import sys

import numpy as np
import pytest

import popcore
from popcore.core.analysis.classifier import USES_AVX2

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SENTENCES = {
    "en": [
        "The old man, who didn't own a boat, said that he can fish by the bank (or at Dr. Lee's).",
        "I THINK THAT THAT LIGHT WILL LEAD US BACK TO THE HOUSE WHICH WE LEFT AT ONE O'CLOCK",
        'She asked: "Is it well-known?" They saw her duck. It costs $3.50 in the U.S. today!',
        "of the in a to " * 12,
    ],
    "ko": [
        "나는 어제 친구와 함께 학교에 가서 밥을 먹었다. 그는 (서울) 에서 새 책을 한 권 샀다.",
        "이 영화 는 정말 재미있었어요ㅋㅋ 배우들의 연기가 New York 에서도, 2019년에 최고였다!",
        "“가는 말이 고와야 오는 말이 곱다”라고 그 사람 이 말했다 밥을안먹었다",
    ],
}
FRAGMENTS = [
    *" \t\n.,!?\"'()-:;’\u00a0\u200b\u00ad\u0301\u3000é가ᄀ\u1161😀𝐀9",
    *("  ", ". ", ", ", " , ", " . ", "n't", " 's", " 를", " 이다", "Mr. ", "...", "x" * 120),
]


def edit_text(text, generator):
    """Insert, delete or replace a word, a character or a fragment at a random position."""
    if generator.random() < 0.5:
        words = text.split(" ")
        index = generator.randrange(len(words))
        words[index : index + generator.randrange(3)] = generator.choices(
            words, k=generator.randrange(3)
        )
        return " ".join(words)
    index = generator.choice([0, len(text), *generator.choices(range(len(text) + 1), k=8)])
    fragment = generator.choice(["", *generator.choices(FRAGMENTS, k=4)])
    return text[:index] + fragment + text[index + generator.randrange(3) :]


def generate_candidates(lang, list_count):
    generator, texts = random.Random(0), []
    for _ in range(list_count):
        candidates = [
            " ".join(generator.choices(SENTENCES[lang], k=generator.choice([1, 1, 2, 6])))
        ]
        for _ in range(generator.choice([1, 4, 9, 40])):
            candidates.append(edit_text(generator.choice(candidates), generator))
        texts += candidates
    return texts


def stack_features(features):
    return np.array(list(features.values()), float)


def assert_columns_equal(actual, expected, texts):
    assert [texts[i] for i in np.flatnonzero((actual != expected).any(axis=0))][:3] == []


@pytest.mark.parametrize("lang", SENTENCES)
def test_batch_equals_each_text_alone(lang):
    scorer, texts = popcore.load(lang), generate_candidates(lang, 400)
    expected = np.hstack([stack_features(scorer.features([text])) for text in texts])
    assert_columns_equal(stack_features(scorer.features(texts)), expected, texts)
    assert scorer.score_batch(texts).tolist() == [scorer.score(text) for text in texts]


@pytest.mark.parametrize("lang", SENTENCES)
def test_token_table_equals_the_analysis_of_whole_texts(lang):
    scorer, texts = popcore.load(lang), generate_candidates(lang, 400)
    expected = stack_features(scorer.features(scorer.encode(texts)))
    for _ in ("cold", "warm"):
        assert_columns_equal(stack_features(scorer.features(texts)), expected, texts)


@pytest.mark.parametrize("lang", SENTENCES)
def test_scores_are_equal_while_the_token_table_is_paused(lang):
    scorer, texts = popcore.load(lang), generate_candidates(lang, 100)
    texts += random.Random(0).sample(texts, len(texts))
    expected = scorer.features(texts)
    scorer.score_batch([f"a{number} b{number}" for number in range(20_000)])  # Only misses.
    assert scorer.score_batch(texts).tolist() == expected["popularity"].tolist()
    assert_columns_equal(stack_features(scorer.features(texts)), stack_features(expected), texts)


@pytest.mark.skipif(not USES_AVX2, reason="this process runs the portable code already")
def test_portable_code_equals_vector_code(tmp_path):
    program = """
import sys, numpy as np, popcore
from popcore.core.analysis.classifier import USES_AVX2
from test_candidate_reuse import generate_candidates, stack_features
assert not USES_AVX2
np.save(sys.argv[2], stack_features(popcore.load(sys.argv[1]).features(
    generate_candidates(sys.argv[1], 100)
)))
"""
    environment = os.environ | {"POPCORE_PORTABLE": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    for lang in SENTENCES:
        path, texts = tmp_path / f"{lang}.npy", generate_candidates(lang, 100)
        subprocess.run([sys.executable, "-c", program, lang, path], env=environment, check=True)
        expected = stack_features(popcore.load(lang).features(texts))
        assert_columns_equal(np.load(path), expected, texts)
