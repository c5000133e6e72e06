"""Corpus readers: the same documents produce the same model in every format."""

import bz2
import gzip
import json
import logging
from xml.sax.saxutils import escape

import pyarrow as pa
import pyarrow.parquet
import pytest
from samples import DOCUMENTS, format_conllu

import popcore
from popcore.formats.corpus.reader import CorpusReader, ReadDiagnostics, get_document_text


def format_json_lines(documents, field="text", **options):
    return "".join(json.dumps({"id": 1, field: text}, **options) + "\n" for text in documents)


def format_page(text, namespace=0, extra_xml=""):
    revisions = "".join(
        f"<revision><text>{escape(revision)}</text></revision>\n" for revision in ("옛 판", text)
    )
    return f"<page><title>제목</title><ns>{namespace}</ns>{extra_xml}\n{revisions}</page>\n"


def format_dump(pages):
    return (
        '<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/">\n<siteinfo><namespaces>\n'
        '<namespace key="0" /><namespace key="6">파일</namespace>\n'
        '<namespace key="14">분류</namespace>\n</namespaces></siteinfo>\n'
        f"{''.join(pages)}</mediawiki>\n"
    )


NON_ARTICLE_PAGES = [
    format_page("#넘겨주기 [[서울]]"),
    format_page("다른 이름", extra_xml='<redirect title="서울" />'),
    format_page(""),
    format_page("{{틀만}} [[분류:도시]]"),
    format_page("토론 내용", namespace=1),
]
LINES = [text.replace("\n", " ") for text in DOCUMENTS]


@pytest.mark.parametrize(
    ("name", "content", "options", "expected_format"),
    [
        ("a.jsonl", format_json_lines(DOCUMENTS), {}, ""),
        ("a", "\ufeff" + format_json_lines([*DOCUMENTS, None], ensure_ascii=False) + "\n", {}, ""),
        ("a.jsonl.gz", format_json_lines(DOCUMENTS, "본문"), {"field": "본문"}, ""),
        ("a.xml-p1p9.bz2", format_dump([*NON_ARTICLE_PAGES, *map(format_page, DOCUMENTS)]), {}, ""),
        ("a.txt", "\n".join(LINES) + "\n\n", {}, "text, one document per line"),
        ("a.txt", "\r\n \r\n".join(DOCUMENTS), {}, "text, one document per paragraph"),
        (
            "a.txt",
            "\n\n".join(LINES[:3]) + "\n" + "\n".join(LINES[3:]),
            {"unit": "line"},
            "text, one document per line",
        ),
        ("a.csv", "\n".join(LINES), {"format": "text"}, "text, one document per line"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_every_format_builds_identical_model(
    small_model_path, tmp_path, caplog, name, content, options, expected_format
):
    compress = {"gz": gzip.compress, "bz2": bz2.compress}.get(name.split(".")[-1], bytes)
    (tmp_path / name).write_bytes(compress(content.encode()))
    with caplog.at_level(logging.INFO, "popcore"):
        model_path = popcore.build(tmp_path / name, tmp_path / "m", **options)
    assert model_path.read_bytes() == small_model_path.read_bytes()
    assert caplog.messages == ([f"reading {expected_format}"] if expected_format else [])


def test_directory_has_one_document_per_file(cli, small_model_path, tmp_path):
    for i, text in enumerate(DOCUMENTS):
        (tmp_path / f"{i}.txt").write_text(text.replace(". ", ".\n\n"), "utf-8")
    result = cli("build", tmp_path, "-o", tmp_path / ".m")
    assert result.stderr == "popcore: reading text, one document per file\n"
    assert (tmp_path / ".m").read_bytes() == small_model_path.read_bytes()


def read_document_texts(path):
    return list(map(get_document_text, CorpusReader().read(path, ReadDiagnostics())))


def test_wrapped_sentences_are_joined(tmp_path):
    (tmp_path / "a").write_text("A title\nThe cat sat\non the mat.\n\nMore.\n")
    assert read_document_texts(tmp_path / "a") == ["A title\nThe cat sat on the mat.", "More."]


def test_parquet_reads_selected_string_field(small_model_path, tmp_path):
    path = tmp_path / "a.parquet"
    table = pa.table({"id": range(7), "body": [*DOCUMENTS, None]})
    pyarrow.parquet.write_table(table, path, row_group_size=2)
    assert (
        popcore.build(path, tmp_path / "m", field="body").read_bytes()
        == small_model_path.read_bytes()
    )
    for field, message in {
        "text": "select one of id, body",
        "id": "must be a string, got int64",
    }.items():
        with pytest.raises(popcore.InputError, match=message):
            popcore.build(path, tmp_path / "m", field=field)


@pytest.mark.parametrize(
    ("wikitext", "expected_text"),
    [
        ("'''서울'''은 [[대한민국|한국]]의 [[수도]]이다", "서울은 한국의 수도이다"),
        ("앞{{틀|값={{안}}}}<ref name=a>출처</ref><!-- 주석 --> 뒤<ref name=a />", "앞 뒤"),
        ("[[파일:a.png|섬네일|[[그림]] 설명]] [[분류:도시]] [[File:b.png]] [[en:Seoul]] 끝", "끝"),
        ("앞\n{| class=\"t\"\n|-\n! 머리\n|-\n| 칸 || ''칸\n|}\n뒤", "앞 뒤"),
        ("{{표 시작}}\n|-\n| 칸\n|}\n뒤", "뒤"),
        ("== 제목 ==\n* 하나<br>둘 <math>x^2</math> __NOTOC__", "하나 둘"),
        ("[http://a.b 이름] http://c.d R&amp;B [[스타워즈: 귀환]]", "이름 R&B 스타워즈: 귀환"),
    ],
)
def test_wikitext_markup_is_removed(tmp_path, wikitext, expected_text):
    (tmp_path / "a.xml").write_text(format_dump([format_page(wikitext)]), "utf-8")
    assert read_document_texts(tmp_path / "a.xml")[0].split() == expected_text.split()


def test_real_dump_has_no_residual_markup(data):
    texts = read_document_texts(data / "corpora" / "mediawiki" / "enwiki-table-markup.xml.bz2")
    assert len(texts) == 5
    assert "constructive vote of no confidence" in texts[0]
    for markup in ("{|", "|-", "[[", "{{", "<ref", "Category:", "colspan", "thumb|"):
        assert markup not in "".join(texts)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", '{"text": "밥"}\n{"text": "밥\n', "line 2: expected one JSON object"),
        ("a.json", '[{"text": "밥"},\n7]', "line 2: item 2: expected an object or a string"),
        ("a.jsonl", "[" * 100_000, "line 1: the JSON array is malformed"),
        ("a.jsonl", '{"id": 1, "body": "밥"}', "line 1: .* select one of id, body with --field"),
        ("a.jsonl", '{"text": ["밥"]}', "line 1: the field 'text' must be a string, got list"),
        (
            "a.xml",
            format_dump([format_page("밥")])[:-30],
            "line 8: the XML is malformed or truncated",
        ),
        ("a.xml", "<html>밥</html>", "--format text"),
        ("a.csv", "id,text\n1,밥을 먹었다\n", "--format text"),
        ("a.parquet", "밥", "as Parquet"),
        ("a.tsv", "word\tcount\n밥\t1.234\n", "line 2: expected a non-negative integer"),
        ("a.csv", "word,count\n밥,1,234\n", "line 2: expected 2 columns, got 3"),
        ("a.tsv", "word\tcount\tdf\n밥\t2\t3\n", "line 2: .* cannot occur in 3 documents"),
    ],
    ids=lambda value: value[:20],
)
def test_invalid_file_error_names_file_and_cause(tmp_path, name, content, message):
    (tmp_path / name).write_text(content, "utf-8")
    with pytest.raises(popcore.InputError, match=f"{name}.*{message}"):
        popcore.build(tmp_path / name, tmp_path / "m")
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_skip_bad_skips_and_counts_invalid_records(small_model_path, tmp_path):
    (tmp_path / "a.jsonl").write_text(format_json_lines(DOCUMENTS) + "{\n7\n")
    with pytest.warns(popcore.PopcoreWarning, match=r"skipped 2 bad records; .*line 7"):
        model_path = popcore.build(tmp_path / "a.jsonl", tmp_path / "m", skip_bad=True)
    assert model_path.read_bytes() == small_model_path.read_bytes()


def build_and_get_counts(path, **options):
    scorer = popcore.load(popcore.build(path, path.with_name("m"), **options))
    return scorer, {key: scorer.counts(key) for key in scorer.keys("")}


def test_korean_frequency_list_merges_homographs(tmp_path):
    rows = [
        "순위|빈도|어휘|풀이|품사",
        "1|20|가01|우물～|명",
        "2|3|가07|家||嘉|명",
        "3|100|가다01||동",
        "4|7|공부01|工夫|명",
        "5|5|공부하다|工夫-)명",
        "6|9|그러나||접",
        "7|2|깨끗하다||형",
    ]
    (tmp_path / "list.txt").write_text("\n".join(rows).replace("|", "\t"), "utf-8")
    scorer, counts = build_and_get_counts(tmp_path / "list.txt")
    assert counts == {"가": (23, 0), "가다": (100, 0), "공부": (12, 0), "깨끗": (2, 0)}
    assert list(scorer.features(["공부했다"])) == ["cmc", "words", "unknown"]
    assert scorer.features(["공부했다"])["cmc"] == pytest.approx([2.484907])
    for name in ("cmc_df", "dlm"):
        with pytest.raises(popcore.ModelError, match=f"cannot compute {name}.*document freq"):
            scorer.features(["공부"], [name])
    with pytest.raises(popcore.ModelError, match="cannot compute popularity"):
        scorer.score("공부")


def test_nikl_frequency_list_is_parsed(data, tmp_path):
    scorer = popcore.load(
        popcore.build(data / "corpora" / "nikl-frequency-2005.txt", tmp_path / "m")
    )
    assert scorer.counts("걸리다")[0] >= 1072  # This row has an extra tab in its gloss.
    assert scorer.counts("공부하다") == (0, 0) < scorer.counts("공부")
    assert not [key for key in scorer.keys("가") if key[-1].isdigit()]


@pytest.mark.parametrize(
    "content",
    [
        "word,count\ndogs,1200\ndog,3\nthe,9\n",
        'My list,\n\nWord;Frequency\n"dogs";1 200\ndog;3.0\n;\n',
        "dogs\t1,200\ndog\t3\nTotal\t1203\n",
        '"word"\t"count"\n"dogs"\t"1200"\n"dog"\t"3"\n',
        "  1200 dogs\n     3 Dog\n",
    ],
)
def test_frequency_list_layout_is_detected(tmp_path, content):
    (tmp_path / "list").write_text(content)
    assert build_and_get_counts(tmp_path / "list", lang="en")[1] == {"dog": (1203, 0)}


def test_document_frequency_column_enables_cmc_df(tmp_path):
    (tmp_path / "list.csv").write_text("word,count,documents\ndogs,10,4\ndog,5,5\n")
    scorer, counts = build_and_get_counts(tmp_path / "list.csv", lang="en")
    assert counts == {"dog": (15, 5)}
    assert scorer.available == ("cmc", "cmc_df", "words", "unknown")
    with pytest.raises(popcore.ModelError, match="no dependency pairs"):
        scorer.score_batch(["dog"])


KOREAN_TREE = format_conllu(
    "밥 밥 NOUN NNG 4",
    "( ( PUNCT SS 1",
    "을 을 ADP JKO 1",
    "먹어보았다 먹+어+보+았+다 VERB VV+EC+VX+EP+EF 0",
)
KAIST_TREE = format_conllu(
    "그러나 그러나 CCONJ maj 3",
    "학생들이 학생+들+이 NOUN ncn+xsn+jcs 3",
    "공부했다 공부+하+었+다 VERB ncpa+xsv+ep+ef 0",
)


def test_treebank_counts_use_gold_morphemes_and_heads(tmp_path):
    path = tmp_path / "trees"
    path.write_text(f"# newdoc\n{KOREAN_TREE}{KOREAN_TREE}# newdoc id = 2\n{KAIST_TREE}", "utf-8")
    scorer, counts = build_and_get_counts(path)
    assert counts == {"밥": (2, 1), "먹다": (2, 1), "보다": (2, 1), "학생": (1, 1), "공부": (1, 1)}
    words = scorer.explain(next(popcore.read_conllu(path))).words
    assert [(word.key, word.head, word.pair_count) for word in words] == [
        ("밥", 1, 2),
        ("먹다", None, 0),
        ("보다", 1, 2),
    ]
    with pytest.warns(popcore.PopcoreWarning, match="counted by the analyser conllu"):
        assert scorer.score("밥을 먹었다") == scorer.score_batch(["밥을 먹었다"])[0]
    assert "analyser:ko-" in build_and_get_counts(path, analyser="compiled")[0].signature
    assert build_and_get_counts(path, unit="line")[1]["밥"] == (2, 2)


@pytest.mark.parametrize(("number", "key"), [("1,234", "1234"), ("1,2345", "1,2345")])
def test_treebank_number_keys_match_raw_text(ko, tmp_path, number, key):
    (tmp_path / "trees").write_text(format_conllu(f"{number} {number} NUM SN 0"))
    [tree] = popcore.read_conllu(tmp_path / "trees")
    assert [ko.explain(text).words[0].key for text in (tree, number)] == [key, key]


def test_treebank_builds_model_without_analyser(cli, tmp_path):
    tree = format_conllu("Die der DET _ 2", "Hunde Hund NOUN _ 3", "bellen bellen VERB _ 0")
    cycle = format_conllu("a a X _ 2", "b b X _ 1")
    (tmp_path / "a.conllu").write_text(tree * 2)
    (tmp_path / "b.conllu").write_text(tree + cycle + tree)
    arguments = "build", tmp_path / "b.conllu", "--lang", "de", "-o", tmp_path / "m"
    assert "b.conllu, line 5: the heads form a cycle" in cli(*arguments, status=1).stderr
    assert "skipped 1 bad records" in cli(*arguments, "--skip-bad").stderr
    scorer = popcore.load(tmp_path / "m")
    assert scorer.counts("hund") == (2, 2)
    expected = scorer.score_batch(popcore.read_conllu(tmp_path / "a.conllu"))
    output = cli("score", "-m", tmp_path / "m", tmp_path / "a.conllu").stdout
    assert output == "".join(f"{score:.6f}\n" for score in expected)
    with pytest.raises(popcore.ModelError, match="no analyser for raw text"):
        scorer.score("Die Hunde bellen")
    with pytest.raises(popcore.InputError, match="not morphemes joined by"):
        popcore.load("ko").score_batch(popcore.read_conllu(tmp_path / "a.conllu"))


def test_sources_with_different_analysers_are_rejected(tmp_path):
    (tmp_path / "a.conllu").write_text(KOREAN_TREE, "utf-8")
    (tmp_path / "b.txt").write_text("밥을 먹었다", "utf-8")
    with pytest.raises(popcore.ModelError, match="only if they come from one analyser"):
        popcore.build(tmp_path, tmp_path / ".m")


def test_format_detection_accepts_cr_in_quoted_line(tmp_path):
    (tmp_path / "a.txt").write_bytes('밥을 먹었다\n"책을" 읽\r었다, 밥\n'.encode())
    assert popcore.load(popcore.build(tmp_path / "a.txt", tmp_path / "m")).counts("밥")[0] == 2
