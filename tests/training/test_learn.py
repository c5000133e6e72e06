"""Tests of `learn`, the CoNLL-U reader and head projection."""

import pytest
from samples import DOCUMENTS, SENTENCES, format_wikiextractor

import popcore
from popcore.analysers.annotated import project_heads


def format_row(index, form, head, misc="_"):
    return f"{index}\t{form}\t_\tX\t_\t_\t{head}\t_\t_\t{misc}\n"


def format_treebank(sentences):
    """Return CoNLL-U in which each word's head is the previous word, unlike in real Korean."""
    return "\n".join(
        "# a comment\n" + "".join(format_row(i + 1, form, i) for i, form in enumerate(text.split()))
        for text in sentences
    )


@pytest.fixture(scope="module")
def work_directory(tmp_path_factory, cli):
    """A directory with a treebank, a corpus and the analyser trained on them."""
    work_directory = tmp_path_factory.mktemp("learn")
    (work_directory / "trees").write_text(format_treebank(SENTENCES), "utf-8")
    (work_directory / "corpus").write_text(format_wikiextractor(DOCUMENTS * 3), "utf-8")
    cli(
        "learn",
        "corpus",
        "--teacher",
        "kiwi",
        "--treebank",
        "trees",
        "-o",
        "analyser",
        cwd=work_directory,
    )
    return work_directory


def test_analyser_reproduces_teacher_keys_and_treebank_heads(work_directory, cli):
    cli("build", "corpus", "--analyser", "analyser", "-o", "model", cwd=work_directory)
    scorer = popcore.load(work_directory / "model")
    words = scorer.explain("학생들이 도서관에서 책을 읽었다").words
    assert [word.key for word in words] == ["학생", "도서관", "책", "읽다"]
    assert [word.head for word in words] == [None, 0, 1, 2]
    assert [word.key for word in scorer.explain("뷁뛣을 먹어요").words] == ["뷁뛣", "먹다"]


def test_training_is_deterministic(work_directory):
    retrained = popcore.learn(
        documents=DOCUMENTS * 3,
        output=work_directory / "retrained",
        treebank=work_directory / "trees",
    )
    assert retrained.read_bytes() == (work_directory / "analyser").read_bytes()


def test_analyser_file_loads_only_as_analyser(work_directory, cli):
    assert "analyser, format 2" in cli("info", work_directory / "analyser").stdout
    with pytest.raises(popcore.ModelError, match="is an analyser, not a model"):
        popcore.load(work_directory / "analyser")
    with pytest.warns(popcore.PopcoreWarning, match="was counted by the analyser"):
        popcore.load("ko", analyser=work_directory / "analyser")


def test_empty_treebank_raises_input_error(tmp_path):
    (tmp_path / "trees").write_text("# nothing\n")
    with pytest.raises(popcore.InputError, match=r"contains no words: .*trees"):
        popcore.learn(documents=DOCUMENTS, output=tmp_path / "a", treebank=tmp_path / "trees")


def test_multiword_ranges_and_empty_nodes_are_not_tokens(tmp_path):
    rows = [
        format_row("1-2", "don't", "_"),
        format_row(1, "do", 3),
        format_row(2, "n't", 3),
        format_row("2.1", "x", "_"),
    ]
    rows += [format_row(3, "go", 0, "SpaceAfter=No"), format_row(4, "!", 3)]
    (tmp_path / "t").write_text("\ufeff" + "".join(rows).replace("\n", "\r\n"), "utf-8")
    [tree] = popcore.read_conllu(tmp_path / "t")
    assert tree.text == "don't go!"
    assert [(token.start, token.end, token.head) for token in tree.tokens] == [
        (0, 2, 2),
        (2, 5, 2),
        (6, 8, -1),
        (8, 9, 2),
    ]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (format_row(1, "a", 0) + format_row(2, "b", 3), "line 2: head 3 is out of range"),
        (
            format_row(1, "a", 0) + format_row(2, "b", 3) + format_row(3, "c", 2),
            "line 2: the heads form a cycle",
        ),
        (format_row(1, "a", "_"), "line 1: the head must be a number"),
        (format_row(1, "a", 0) + format_row(1, "b", 0), "line 2: expected word 2"),
        (format_row(1, "a", 0).replace("\t", " "), "line 1: CoNLL-U has 10 columns"),
    ],
)
def test_invalid_tree_error_includes_file_and_line(tmp_path, rows, message):
    (tmp_path / "trees").write_text(rows)
    with pytest.raises(popcore.InputError, match=f"trees, {message}"):
        list(popcore.read_conllu(tmp_path / "trees"))


def test_heads_are_projected_from_tokens_onto_words():
    # 밥을 , 안먹어보았다: the comma token maps to no word, and the last token to three words.
    assert project_heads([1, 2, -1], [0, 2, 2, 2], [False, False, False, True]) == [2, 2, -1, 2]
