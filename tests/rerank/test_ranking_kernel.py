"""The ranking kernel, by every route to it, compared with its reference implementation."""

import dataclasses
import json
import math
import pickle
import random

import numpy as np
import pytest
from ranking_reference import ReferenceList

from popcore import InputError
from popcore.formats.nbest import NBestReader
from popcore.formats.nbest.utf8_texts import Utf8Texts
from popcore.rerank import Ranking, Reranker, Weights, defaults
from popcore.rerank.features import DEFAULT_CONSENSUS_METRIC, RerankFeatureSet
from popcore.rerank.ranker import BatchRanker

pytestmark = pytest.mark.filterwarnings("ignore:most words are unknown")

WORDS = ["the ", "cat ", "The ", "sat ", "on it ", "xkcd ", "zqrt", " ", "it"]
SYMBOLS = [
    *("'s", " 's", " n't", " ’ll", "&apos;", "&amp;apos;", " @-@ ", "e\u0301", "É", "가 ", "漢"),
    *("\u1100\u1161", "\u3164", "\u200b", "\u3000", "\xa0", "\0", "😀", "\ufe0f", "_", "1", "٣"),
]
ENDINGS = [
    *'.?!…。"),;:-^~|*•DPㅎ♡a1_ \t\n\n',
    *("```", "~~~", "\n```", "\n- ", "\n12.", "\n| a |", " :-", ". "),
]
OVERRIDES = {"unfinished": -1, "sentence_gap": -2, "length_gap": -3, "fluency": 1, "length": 0.5}


@pytest.fixture(scope="module")
def reranker():
    return Reranker("en")


def generate_lists(seed, count, pieces):
    """Yield lists whose candidates are random edits of one text, and scores for them."""
    rng = random.Random(seed)
    for _ in range(count):
        base, texts = rng.choices(pieces, k=rng.choice([0, 2, 5, 30])), []
        for _ in range(rng.randint(1, 6)):
            start = rng.randint(0, len(base))
            inserted = rng.choices(pieces, k=rng.randint(0, 3))
            texts.append("".join(base[:start] + inserted + base[start + rng.randint(0, 2) :]))
        offset = rng.choice([0, 1.8, 20])
        choices = [-math.inf, -1e9, *(-offset - rng.random() for _ in range(20))]
        yield texts, rng.choices(choices, k=len(texts))


@pytest.mark.parametrize(
    "pieces", [WORDS, WORDS * 9 + SYMBOLS, SYMBOLS, ENDINGS, [*"Bbcdfgy .", "zqrtk"]]
)
def test_features_match_reference(reranker, pieces):
    for texts, _ in generate_lists(0, 400, pieces):
        expected = ReferenceList(reranker.scorer, texts).features
        for name, values in reranker.features(texts, list(expected)).items():
            assert np.allclose(values, expected[name], rtol=0, atol=1e-12), (name, texts)


@pytest.mark.parametrize("has_scores", [True, False])
@pytest.mark.parametrize("overrides", [{}, OVERRIDES])
def test_totals_match_reference_and_best_matches_rank(reranker, overrides, has_scores):
    reranker = Reranker(reranker.scorer, overrides)
    weights = defaults.BUILTIN_WEIGHTS | overrides
    del weights["contrast"]
    lists, score_lists = zip(*generate_lists(1, 400, WORDS * 9 + SYMBOLS + ENDINGS), strict=True)
    rankings = reranker.rank_many(lists, score_lists if has_scores else None)
    for texts, scores, ranking in zip(lists, score_lists, rankings, strict=True):
        scores = scores if has_scores else None
        expected = ReferenceList(reranker.scorer, texts, scores).compute_builtin_totals(weights)
        assert ranking.totals == pytest.approx([expected[i] for i in ranking.indices], abs=1e-9)
        assert ranking.totals == sorted(ranking.totals, reverse=True)
        assert reranker.best(texts, scores) is ranking.texts[0]
        assert reranker.best(iter(texts), scores) is ranking.texts[0]


def test_best_applies_tuned_weights(reranker):
    model = reranker.scorer.signature.without_version
    tuned = Reranker(reranker.scorer, Weights(model, {"score": 2}, {"order": 0.1, "length": 1}))
    for texts, scores in generate_lists(2, 50, WORDS):
        assert tuned.best(np.array(texts), np.array(scores)) == tuned.rank(texts, scores).texts[0]
    with pytest.raises(InputError, match="the weights are for a decoder with"):
        tuned.best(["a"])


@pytest.mark.parametrize("ensure_ascii", [True, False])
def test_utf8_candidates_rank_like_strings(reranker, tmp_path, ensure_ascii):
    pieces = [p for p in WORDS * 9 + SYMBOLS + ENDINGS if not {*p} & {*"&@_|"}]
    lists = [(texts, [max(s, -1e9) for s in row]) for texts, row in generate_lists(3, 300, pieces)]
    records = (
        json.dumps({"id": i, "text": text, "score": score}, ensure_ascii=ensure_ascii)
        for i, columns in enumerate(lists)
        for text, score in zip(*columns, strict=True)
    )
    (path := tmp_path / "lists.jsonl").write_text("\n".join(records), "utf-8")
    batches = NBestReader().read_with_sort_fallback(path, list)
    assert all(isinstance(batch.texts, Utf8Texts) for batch in batches)
    feature_set = RerankFeatureSet(reranker.scorer, DEFAULT_CONSENSUS_METRIC, None)
    ranker = BatchRanker(feature_set, OVERRIDES)
    expected = Reranker(reranker.scorer, OVERRIDES).rank_many(*zip(*lists, strict=True))
    assert [ranking for batch in batches for ranking in ranker.rank_batch(batch)] == expected


def test_ranking_is_a_plain_value(reranker):
    lists = [["a dog", "a cat"], ["unrelated"]]
    ranking = reranker.rank_many(lists, [[-90, -9], [-1]])[0]
    lists[0].clear()
    assert b"unrelated" not in pickle.dumps(ranking)
    expected = Ranking("0", ["a cat", "a dog"], ranking.totals, [1, 0])
    assert pickle.loads(pickle.dumps(ranking)) == ranking == expected
    assert dataclasses.asdict(ranking) == vars(expected)
