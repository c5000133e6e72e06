"""spaCy as an analyser, a teacher, a source of annotated input and the component's host."""

import os
import pickle
from collections import Counter

import pytest
import spacy
from reference import Reference
from samples import ENGLISH, format_conllu
from spacy.tokens import Doc

import popcore

PIPELINE = "spacy:en_core_web_sm"


@pytest.fixture(scope="module")
def nlp():
    if not spacy.util.is_package("en_core_web_sm") and not os.environ.get("CI"):
        pytest.skip("needs `python -m spacy download en_core_web_sm`")
    return spacy.load("en_core_web_sm")


@pytest.fixture(scope="module")
def model(nlp, tmp_path_factory):
    return popcore.build(
        documents=ENGLISH, output=tmp_path_factory.mktemp("s") / "m", analyser=PIPELINE
    )


def test_pipeline_counts_and_scores_match_reference(nlp, model):
    scorer = popcore.load(model)
    content_tags = {"NOUN", "PROPN", "VERB", "ADJ", "ADV", "NUM"}
    tokens = [token for doc in nlp.pipe(ENGLISH) for token in doc if token.pos_ in content_tags]
    expected_counts = Counter(token.lemma_.lower().replace(",", "") for token in tokens)
    assert {key: scorer.counts(key)[0] for key in scorer.keys("")} == expected_counts

    reference = Reference(scorer, ENGLISH)
    batch = [*ENGLISH, "", "!!!", "The dog \ud800 read a book."]
    expected = [reference.compute_features(text)["popularity"] for text in batch]
    assert scorer.score_batch(batch).tolist() == pytest.approx(expected)
    assert pickle.loads(pickle.dumps(scorer)).score(ENGLISH[0]) == pytest.approx(expected[0])


def test_score_is_invariant_to_spacing_and_typography(model):
    scorer = popcore.load(model)
    explanation = scorer.explain("\ufeff They  don’t\xa0use it.\r")
    assert [word.text for word in explanation.words] == ["They", "do", "n’t", "use", "it"]
    assert explanation.score == scorer.score("They don't use it.")


@pytest.mark.filterwarnings("error::popcore.PopcoreWarning")
def test_docs_and_spans_score_as_their_text(nlp, model):
    scorer = popcore.load(model)
    assert scorer.score_batch(nlp.pipe(ENGLISH)).tolist() == scorer.score_batch(ENGLISH).tolist()
    first, second = nlp(ENGLISH[0]).sents
    assert scorer.score(second) == scorer.score(second.as_doc()) != scorer.score(first)
    with pytest.raises(TypeError, match="not one Doc"):
        scorer.score_batch(nlp(ENGLISH[0]))
    with pytest.raises(TypeError, match="item 1 must be analysed"):
        scorer.score_batch([first, "text"])


def test_doc_from_other_analyser_warns_or_raises(nlp, ko):
    with pytest.warns(popcore.PopcoreWarning, match="not spaCy"):
        assert popcore.load("en").score(nlp(ENGLISH[0])) > 0
    with pytest.raises(popcore.ModelError, match="ko-1"):
        ko.score(nlp(ENGLISH[0]))
    with pytest.raises(popcore.InputError, match="no part of speech"):
        popcore.load("en").score(nlp.make_doc(ENGLISH[0]))


def test_component_sets_popularity(nlp, en, model, tmp_path):
    blank_nlp = spacy.blank("en")
    blank_nlp.add_pipe("popcore")
    blank_nlp.to_disk(tmp_path)
    assert spacy.load(tmp_path)(ENGLISH[0])._.popularity == pytest.approx(en.score(ENGLISH[0]))

    trained_nlp = spacy.load("en_core_web_sm")
    trained_nlp.add_pipe("popcore", config={"model": str(model), "alpha": 1.0})
    doc = Doc(trained_nlp.vocab).from_bytes(trained_nlp(ENGLISH[1]).to_bytes())
    assert doc._.popularity == popcore.load(model, alpha=1).score(ENGLISH[1])
    with pytest.raises(popcore.ModelError, match="language 'ko', but the pipeline has 'en'"):
        spacy.blank("en").add_pipe("popcore", config={"model": "ko"})


@pytest.fixture
def german_pipeline(tmp_path):
    """The spec of a pipeline directory with a rule-based tagger and no parser."""
    nlp = spacy.blank("de")
    ruler = nlp.add_pipe("attribute_ruler")
    for form, lemma, tag in [
        ("die", "der", "DET"),
        ("hunde", "Hund", "NOUN"),
        ("bellten", "bellen", "VERB"),
    ]:
        ruler.add([[{"LOWER": form}]], {"LEMMA": lemma, "POS": tag})
    nlp.to_disk(tmp_path / "de")
    return f"spacy:{tmp_path / 'de'}"


def test_builds_and_learns_unregistered_language(german_pipeline, tmp_path):
    documents = ["Die Hunde bellten", "Hunde"]
    scorer = popcore.load(
        popcore.build(documents=documents, output=tmp_path / "m", analyser=german_pipeline)
    )
    assert (scorer.language, scorer.counts("hund")) == ("de", (2, 2))
    assert "dlm" not in scorer.available

    (tmp_path / "trees").write_text(
        format_conllu("Die _ X _ 2", "Hunde _ X _ 3", "bellten _ X _ 0") * 9
    )
    analyser = popcore.learn(
        documents=documents,
        output=tmp_path / "a",
        teacher=german_pipeline,
        treebank=tmp_path / "trees",
    )
    scorer = popcore.load(
        popcore.build(documents=documents, output=tmp_path / "m", analyser=analyser)
    )
    words = scorer.explain("die Hunde bellten.").words
    assert [(word.key, word.head) for word in words] == [(None, 1), ("hund", 2), ("bellen", None)]


def test_missing_or_untagged_pipeline_raises(tmp_path):
    spacy.blank("en").to_disk(tmp_path / "blank")
    for name, message in {"xx_absent": "spacy download", tmp_path / "blank": "no parts of"}.items():
        with pytest.raises(popcore.ModelError, match=message):
            popcore.build(documents=ENGLISH, output=tmp_path / "m", analyser=f"spacy:{name}")
