"""Tests of the relabelling of a teacher's annotations by a treebank's tags and lemmas."""

import pytest

import popcore
from popcore.analysers.compiled import create_kernel
from popcore.languages.base import AnalysedSpan, WordAnalysis
from popcore.languages.universal import create_language
from popcore.training.analyser.annotations import TeacherAnnotations
from popcore.training.analyser.corrections import apply_treebank_corrections
from popcore.training.analyser.learn import create_untrained_analyser

# A gold token is (form, lemma, UPOS).
VERB = ("saw", "see", "VERB")
NOUN = ("saw", "saw", "NOUN")
UNCORRECTED = ("saw", "NOUN")
CORRECTED = ("see", "VERB")


class NounTeacher:
    """A mock teacher that tags every token as a noun whose key is its form."""

    name = "noun"
    version = "1"
    language = create_language("en", ("LATIN",))

    def annotate_texts(self, texts):
        return [
            [
                self.analyse_form(text.lowercase_text[start : start + size])
                for start, size, _ in text.tokens
            ]
            for text in texts
        ]

    def analyse_form(self, form):
        return (
            AnalysedSpan(len(form), WordAnalysis(form, "NOUN", "NOUN", (), False, form == "dr")),
        )

    def generate_inflections(self, lemmas):
        return iter(())


def write_treebank(path, sentences):
    lines = []
    for tokens in sentences:
        for index, (form, lemma, upos) in enumerate(tokens):
            lines.append(f"{index + 1}\t{form}\t{lemma}\t{upos}\t_\t_\t{index}\t_\t_\t_\n")
        lines.append("\n")
    path.write_text("".join(lines), "utf-8")
    return path


@pytest.fixture(scope="module")
def kernel():
    return create_kernel(create_untrained_analyser(NounTeacher.language))


@pytest.fixture
def correct_corpus(kernel, tmp_path):
    """A function that annotates a treebank and one corpus line, and applies the corrections."""

    def correct_corpus(sentences, line):
        trees = list(popcore.read_conllu(write_treebank(tmp_path / "trees.conllu", sentences)))
        annotations = TeacherAnnotations(NounTeacher(), kernel)
        annotations.annotate_lines([*(tree.text for tree in trees), line])
        apply_treebank_corrections(annotations, trees, kernel)
        return annotations

    return correct_corpus


def get_corpus_pairs(annotations):
    words = annotations.iter_line_words(len(annotations.lines) - 1)
    return [annotations.form_rule_pairs[pair_id] for _, pair_id in words]


@pytest.mark.parametrize(
    ("sentences", "expected"),
    [
        pytest.param([[VERB]] * 3, CORRECTED, id="three votes"),
        pytest.param([[VERB]] * 2, UNCORRECTED, id="two votes"),
        pytest.param([[VERB]] * 3 + [[NOUN]] * 2, CORRECTED, id="60% of votes"),
        pytest.param([[VERB]] * 4 + [[NOUN]] * 3, UNCORRECTED, id="57% of votes"),
        pytest.param([[("saw", "_", "VERB")]] * 3, ("saw", "VERB"), id="no lemma"),
        pytest.param([[("saw", "see", "X")]] * 3, UNCORRECTED, id="tag X"),
        pytest.param([[("saw", "see", "_")]] * 3, UNCORRECTED, id="no tag"),
        pytest.param([[("saw", "saw", "AUX")]] * 3, (None, "AUX"), id="stop word"),
        pytest.param([[("saw", "e" * 65, "VERB")]] * 3, UNCORRECTED, id="lemma over length limit"),
        pytest.param([[("saw-off", "see", "VERB")]] * 3, UNCORRECTED, id="token of two words"),
        pytest.param([[("a\u00adb", "ab", "X"), VERB]] * 3, CORRECTED, id="after soft hyphen"),
    ],
)
def test_majority_vote_relabels_corpus(correct_corpus, sentences, expected):
    pairs = get_corpus_pairs(correct_corpus(sentences, "Dogs saw"))
    actual = [(rule.compute_key(form), rule.tag) for form, rule in pairs]
    assert actual == [("dogs", "NOUN"), expected]


def test_correction_moves_all_counts_to_gold_rule(correct_corpus):
    annotations = correct_corpus([[VERB]] * 3 + [[NOUN]], "saw dogs saw")
    actual = {(form, rule.tag): count for form, rule, count in annotations.iter_pair_counts()}
    assert actual == {("saw", "VERB"): 6, ("dogs", "NOUN"): 1}


def test_correction_preserves_abbreviation_flag(correct_corpus):
    [(form, rule)] = get_corpus_pairs(correct_corpus([[("Dr.", "doctor", "PROPN")]] * 3, "Dr."))
    assert (rule.compute_key(form), rule.tag, rule.is_abbreviation) == ("doctor", "PROPN", True)


def test_learn_stores_corrected_keys(tmp_path, monkeypatch):
    monkeypatch.setattr("popcore.training.analyser.learn.get_teacher", lambda name: NounTeacher())
    documents = ["dogs saw cats", "cats saw birds"] * 5
    treebank = write_treebank(tmp_path / "trees.conllu", [[VERB]] * 3)
    analyser = popcore.learn(documents=documents, output=tmp_path / "analyser", treebank=treebank)
    model = popcore.build(documents=documents, output=tmp_path / "model", analyser=analyser)
    words = popcore.load(model).explain("dogs saw cats").words
    assert [word.key for word in words] == ["dogs", "see", "cats"]
