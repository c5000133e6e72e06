"""Additive `fluency` is centred on the mean of the model's corpus."""

import pytest
from samples import DOCUMENTS, ENGLISH

import popcore
from popcore.storage import container
from popcore.training.model import sampling

CORPORA = {
    "ko": [*DOCUMENTS, "그는 New York Times 를, 매일 읽었다"],
    "en": [*ENGLISH, "He goed home, and read Война и мир."],
}


def compute_mean_per_word(path, documents):
    scorer = popcore.load(path)
    total = word_count = 0
    for line in filter(str.strip, "\n".join(documents).split("\n")):
        state = scorer.start("fluency", additive=True)
        for word in line.split():
            delta, state = scorer.advance(state, word)
            total, word_count = total + delta, word_count + 1
        total += scorer.finish(state)
    return total / word_count


@pytest.mark.parametrize("lang", CORPORA)
@pytest.mark.parametrize("pruning", [{}, {"min_gram_count": 2}])
def test_additive_fluency_sums_to_zero_over_the_corpus(tmp_path, lang, pruning):
    documents = CORPORA[lang]
    path = popcore.build(documents=documents, output=tmp_path / "m", lang=lang, **pruning)
    assert abs(container.read(path).metadata.ngrams.fluency_mean) > 0.05
    assert compute_mean_per_word(path, documents) == pytest.approx(0, abs=0.02)


@pytest.mark.parametrize("min_count", [1, 2])
def test_sampled_mean_is_close_to_zero(tmp_path, articles, monkeypatch, min_count):
    monkeypatch.setattr(sampling, "_SAMPLE_SIZE", 10_000)
    path = popcore.build(documents=articles, output=tmp_path / "m", min_count=min_count)
    metadata = container.read(path).metadata
    assert metadata.corpus.word_count > 10_000
    assert abs(metadata.ngrams.fluency_mean) > 0.4
    assert compute_mean_per_word(path, articles) == pytest.approx(0, abs=0.3)


@pytest.mark.parametrize("lang", CORPORA)
@pytest.mark.parametrize("min_count", [1, 2])
def test_merge_reproduces_the_sampled_mean(tmp_path, monkeypatch, lang, min_count):
    monkeypatch.setattr(sampling, "_SAMPLE_SIZE", 30)
    documents = CORPORA[lang]
    expected = popcore.build(
        documents=documents, output=tmp_path / "all", lang=lang, min_count=min_count, threads=1
    )
    parts = [
        popcore.build(documents=documents[start::2], output=tmp_path / str(start), lang=lang)
        for start in (1, 0)
    ]
    merged = popcore.merge(parts, tmp_path / "merged", min_count=min_count, threads=3)
    assert merged.read_bytes() == expected.read_bytes()
