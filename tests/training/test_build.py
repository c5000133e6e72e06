"""Corpus input and argument validation of `build`."""

import bz2
import gzip
import lzma
import sys
import unicodedata

import pytest
from msgspec.structs import replace
from reference import Reference
from samples import DOCUMENTS, SENTENCES, format_wikiextractor

import popcore
from popcore.formats.corpus.wikiextractor import strip_markup
from popcore.storage import container
from popcore.training.model import build as build_module

CORPUS = format_wikiextractor(DOCUMENTS)


@pytest.mark.parametrize(
    ("name", "content", "encoding"),
    [
        ("wiki_00", CORPUS.encode(), "utf-8"),
        ("wiki_00.gz", gzip.compress(CORPUS.encode()), "utf-8"),
        ("wiki_00.bz2", bz2.compress(CORPUS.encode()), "utf-8"),
        ("wiki_00.xz", lzma.compress(CORPUS.encode()), "utf-8"),
        ("메모장 파일", CORPUS.replace("\n", "\r\n").strip().encode("utf-8-sig"), "utf-8"),
        ("nfd", unicodedata.normalize("NFD", CORPUS).encode(), "utf-8"),
        ("cp949", CORPUS.encode("cp949"), "cp949"),
        ("utf16", CORPUS.encode("utf-16"), "utf-16"),
        ("titles", (format_wikiextractor(["", "formula_1"]) + CORPUS).encode(), "utf-8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_file_and_documents_give_same_model(small_model_path, tmp_path, name, content, encoding):
    (tmp_path / name).write_bytes(content)
    path = popcore.build(tmp_path / name, tmp_path / "m", encoding=encoding)
    assert path.read_bytes() == small_model_path.read_bytes()


def test_directories_are_read_recursively(small_model_path, tmp_path):
    directory = tmp_path / "text"
    for name, documents in {"AA": DOCUMENTS[:2], "AB": DOCUMENTS[2:]}.items():
        (directory / name).mkdir(parents=True)
        (directory / name / "wiki_00").write_text(format_wikiextractor(documents), "utf-8")
    (directory / ".DS_Store").write_bytes(b"\xff")
    (directory / "AA" / "loop").symlink_to(directory)
    path = popcore.build([str(directory), directory / "AB"], str(tmp_path / "m"))
    assert path.read_bytes() == small_model_path.read_bytes()


def test_model_is_independent_of_threads_shards_and_order(tmp_path, monkeypatch):
    documents = [f"{a} {b}" for a in SENTENCES for b in DOCUMENTS]
    expected = popcore.build(documents=documents, output=tmp_path / "a", threads=1)
    monkeypatch.setattr(build_module, "SHARD_SIZE", 1)
    actual = popcore.build(documents=reversed([*documents, "!"]), output=tmp_path / "b", threads=3)
    assert expected.read_bytes() == actual.read_bytes()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("값은 formula_12 이고 codice_3", "값은 이고"),
        ("하나&lt;br&gt;둘&lt;/BR&gt;셋&lt;br /&gt;", "하나 둘 셋"),
        ('&lt;templatestyles src="틀:인용/styles.css" /&gt;본문', "본문"),
        ('앞&lt;ref name="a"&gt;출처&lt;/ref&gt; 뒤 &lt;score&gt;c d\ne&lt;/score&gt;', "앞 뒤"),
        ("&lt;헤드윅&gt;과 &lt;The Wall&gt; R&amp;B", "<헤드윅>과 <The Wall> R&B"),
        ("[[분류:판화]] [[안장점|곡면]]과 [[원판]] __NOTOC__", "곡면과 원판"),
        ("[[파일:a.png|섬네일|[[그림]] 설명]] 끝", "끝"),
    ],
)
def test_residual_markup_is_removed(text, expected):
    assert strip_markup(text).split() == expected.split()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ((CORPUS + "그냥 글\n").encode(), "line 38: expected wikiextractor's <doc"),
        (CORPUS[:-9].encode(), "line 32: this <doc> has no </doc>"),
        (CORPUS.replace("</doc>\n", "", 1).encode(), "line 1: this <doc> has no </doc>"),
        (CORPUS.replace("\n", "\r").encode(), "line 1: lines end in CR alone"),
        (CORPUS.encode("cp949"), "line 1: this is not utf-8 text; .*--encoding"),
    ],
    ids=["plain", "truncated", "unclosed", "cr", "cp949"],
)
def test_malformed_corpus_error_has_file_and_line(tmp_path, content, message):
    (tmp_path / "corpus").write_bytes(content)
    with pytest.raises(popcore.InputError, match=f"corpus, {message}"):
        popcore.build(tmp_path / "corpus", tmp_path / "m")
    assert not (tmp_path / "m").exists()


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"documents": []}, popcore.InputError, "no content words"),
        ({"documents": ["!!!", "그리고"]}, popcore.InputError, "no content words"),
        ({"documents": DOCUMENTS, "min_count": 99}, popcore.InputError, "prune every key"),
        ({"documents": ["가" * 4_000_001]}, popcore.LimitError, "limit is 4,000,000"),
        ({"documents": "밥을 먹었다"}, TypeError, "not one text"),
        ({"documents": ["밥", None]}, TypeError, "document 1 must be a str"),
        ({"documents": DOCUMENTS, "min_pair_count": 0}, ValueError, "^min_pair_count .* got 0"),
        ({"documents": DOCUMENTS, "lsa": 2, "lsa_terms": 0}, ValueError, "^lsa_terms .* got 0"),
        ({}, TypeError, "either corpus"),
        ({"corpus": "nowhere"}, popcore.InputError, "nowhere does not exist"),
        (
            {"documents": DOCUMENTS, "lang": "xx"},
            popcore.ModelError,
            "no built-in analyser for .*'xx'",
        ),
        ({"documents": DOCUMENTS, "lang": "xx", "analyser": "ko"}, popcore.ModelError, "for 'ko'"),
    ],
)
def test_invalid_arguments_raise_and_leave_no_files(tmp_path, arguments, error, message):
    with pytest.raises(error, match=message):
        popcore.build(output=tmp_path / "m", **arguments)
    assert not list(tmp_path.iterdir())


def test_output_path_is_validated_before_counting(tmp_path):
    corpus = tmp_path / "corpus"
    corpus.write_text("not even a corpus")
    messages = {
        corpus: "one of the inputs",
        tmp_path: "not a regular",
        tmp_path / "a/b": "not exist",
    }
    for output, message in messages.items():
        with pytest.raises(popcore.ModelError, match=message):
            popcore.build(corpus, output)
    assert corpus.read_text() == "not even a corpus"


def test_float_thresholds_and_null_credit_are_readable(tmp_path):
    path = popcore.build(documents=DOCUMENTS, output=tmp_path / "m", min_count=2.0, credit=None)
    assert popcore.load(path).counts("밥") == (3, 3)


def test_single_document_corpus_warns(tmp_path):
    with pytest.warns(popcore.PopcoreWarning, match="every document frequency is 1"):
        scorer = popcore.load(popcore.build(documents=DOCUMENTS[:1], output=tmp_path / "m"))
    features = scorer.features(["밥을 먹었다"])
    assert features["cmc"][0] > features["cmc_df"][0] == 0


def test_corpus_in_another_script_warns(tmp_path):
    with pytest.warns(popcore.PopcoreWarning, match="not in the script"):
        popcore.build(documents=["One text.", "Another text."], output=tmp_path / "m")


def test_model_counted_by_kiwi_scores_with_kiwi(tmp_path):
    path = popcore.build(documents=DOCUMENTS, output=tmp_path / "m", analyser="kiwi")
    scorer = popcore.load(path)
    assert "analyser:kiwi" in scorer.signature
    reference = Reference(scorer, DOCUMENTS)
    batch = [*DOCUMENTS, "", *SENTENCES]
    expected = [reference.compute_features(text)["popularity"] for text in batch]
    assert scorer.score_batch(batch).tolist() == pytest.approx(expected)
    with pytest.warns(popcore.PopcoreWarning, match="counted by the analyser kiwi"):
        popcore.load(path, analyser="compiled")


def test_analyser_with_other_key_scheme_is_rejected(small_model_path, tmp_path):
    file = container.read(small_model_path)
    analyser = replace(file.metadata.analyser, key_scheme="ko-2")
    container.write(tmp_path / "other", replace(file.metadata, analyser=analyser), file.arrays)
    with pytest.raises(popcore.ModelError, match="ko-2"):
        popcore.load(small_model_path, analyser=tmp_path / "other")
    with pytest.raises(popcore.ModelError, match="ko-2"):
        popcore.load(tmp_path / "other", analyser="kiwi")


def test_missing_dependency_error_has_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "kiwipiepy", None)
    with pytest.raises(popcore.MissingExtraError, match="pip install"):
        popcore.load("ko", analyser="kiwi")
