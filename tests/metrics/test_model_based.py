"""Tests of the metrics that use a model: ChunkSSA and LSA."""

import random

import numpy as np
import pytest
from samples import DOCUMENTS, SENTENCES, WORDS

import popcore
from popcore.metrics import LSA, ChunkSSA


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "I bought new tickets for the show on Tuesday.",
            "I|bought|new tickets|for the show|on Tuesday",
        ),
        ("그는 새 도서관에서 한국의 역사를 읽었다.", "그는|새 도서관에서|한국의 역사를|읽었다"),
    ],
)
def test_chunk_boundaries(text, expected):
    assert "|".join(chunk.text for chunk in ChunkSSA().chunks(text)) == expected


def test_moved_chunk_scores_higher_than_split_chunk():
    hyps = [
        "i BOUGHT tickets for the show on tuesday",
        "On Tuesday I bought tickets for the show.",
        "I bought tickets on Tuesday the show for.",
    ]
    identical, moved, split = ChunkSSA("en").pairwise(
        hyps, ["I bought tickets for the show on Tuesday."]
    )
    assert 1 == identical > moved > split


def test_language_mismatch_warns():
    with pytest.warns(popcore.PopcoreWarning, match="not in the language"):
        ChunkSSA("en").corpus(SENTENCES, SENTENCES)


def compute_expected_cosines(scorer, documents, dimension_count, texts):
    def extract_keys(text):
        return [word.key for word in scorer.explain(text).words]

    terms = sorted(scorer.keys())
    counts, queries = (
        np.array([[keys.count(term) for term in terms] for keys in map(extract_keys, group)])
        for group in (documents, texts)
    )
    probabilities = counts / counts.sum(axis=0)
    entropies = -(probabilities * np.log(probabilities + (probabilities == 0))).sum(axis=0)
    weights = 1 - entropies / np.log(len(documents))
    singular_vectors = np.linalg.svd(np.log1p(counts) * weights)[2][:dimension_count]
    vectors = np.log1p(queries) * weights @ singular_vectors.T
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors @ vectors.T


@pytest.mark.parametrize("dense_cells", [0, 10**6])
def test_lsa_equals_numpy(tmp_path, monkeypatch, dense_cells):
    monkeypatch.setattr("popcore.training.model.lsa._MAX_DENSE_CELLS", dense_cells)
    monkeypatch.setattr("popcore.training.model.build.SHARD_SIZE", 500)
    rng = random.Random(0)
    documents, texts = ([" ".join(rng.choices(WORDS, k=k)) for _ in range(40)] for k in (30, 12))
    path = popcore.build(documents=documents, output=tmp_path / "m.pop", lsa=7)
    expected = compute_expected_cosines(popcore.load(path), documents, 7, texts)
    assert LSA(path).pairwise(texts, texts) == pytest.approx(expected, abs=1e-4)
    assert LSA(path).corpus(texts, texts[::-1]) == pytest.approx(
        np.fliplr(expected).trace() / 40, abs=1e-4
    )


def test_lsa_dimensions_are_limited_by_corpus_size(tmp_path, cli):
    path = popcore.build(documents=DOCUMENTS, output=tmp_path / "m.pop", lsa=50, lsa_terms=20)
    assert "6 dimensions, 20 keys" in cli("info", path).stdout
    with pytest.warns(popcore.PopcoreWarning, match="does not merge"):
        popcore.merge([path], tmp_path / "merged.pop")


def test_lsa_requires_two_documents_and_stored_vectors(tmp_path, small_model_path):
    with pytest.raises(popcore.InputError, match="two documents"):
        popcore.build(documents=DOCUMENTS[:1], output=tmp_path / "m.pop", lsa=5)
    with pytest.raises(popcore.ModelError, match="--lsa"):
        LSA(small_model_path)


@pytest.mark.parametrize(
    ("text", "related", "unrelated"),
    [
        ("The band released an album.", "A singer recorded songs.", "The army crossed a river."),
        ("가수가 음반을 발표했다.", "밴드는 노래를 녹음하였다.", "군대가 전투에서 패배했다."),
    ],
)
def test_starter_lsa_scores_related_text_higher(text, related, unrelated):
    scores = LSA().readability([related, unrelated], [[text, text], text])
    assert scores[0] > scores[1] + 0.4
