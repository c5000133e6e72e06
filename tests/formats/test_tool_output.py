"""Corpora as other tools write them, in `build` and in `score`."""

import json
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import format_conllu

import popcore
from popcore.formats import lines
from popcore.formats.corpus.reader import CorpusReader, ReadDiagnostics, get_document_text
from popcore.formats.json_array import read_array_items

TEXTS = ["The dog barked.", "", "Cats sleep.\nDogs run."]
RECORDS = [{"id": index, "text": text} for index, text in enumerate(TEXTS)]
JSON_LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)


def read_texts(path, content=None, **options):
    if content is not None:
        path.write_text(content, "utf-8")
    return list(map(get_document_text, CorpusReader(**options).read(path, ReadDiagnostics())))


def format_scores(texts, model="en"):
    return "".join(f"{score:.6f}\n" for score in popcore.load(model).score_batch(texts))


def test_wikiextractor_options_give_plain_text(tmp_path):
    linked = f'&lt;a href="{"%EA" * 200}"&gt;Dog&lt;/a&gt;s of R&amp;amp;B bark.'
    body = f"<h2>Life</h2>\n<ul>\n<li>An item</li>\n</ul>\n{linked}"
    record = {"id": "1", "revid": "2", "url": "?curid=1", "title": "Pet", "text": body}
    for content in (
        f'<doc id="1" title="Pet">\nPet\n\n{body}\n</doc>\n',
        json.dumps(record),
        json.dumps({**record, "text": f"Pet\n{body}"}),
    ):
        assert read_texts(tmp_path / "wiki_00", content) == ["Dogs of R&B bark."]
    other_record = {"title": "Pet", "url": "/wiki/Pet", "text": "Pet\n<b> &amp;"}
    assert read_texts(tmp_path / "a", json.dumps(other_record)) == [other_record["text"]]


def format_dump(text, model="wikitext"):
    revision = f"<revision><model>{model}</model><text>{text}</text></revision>"
    return f"<mediawiki><page><ns>0</ns>{revision}</page></mediawiki>"


@pytest.mark.parametrize(
    ("wikitext", "expected"),
    [
        ("It is old. Mt. Ida is {{convert|3|m}} high. We went.", "It is old. We went."),
        ("{{formatnum:1200}} people live here.{{sfn|A}} It is old.", "It is old."),
        ("인구는 {{인구|서울}}명이다. 도시이다.", "도시이다."),
        ("He sailed on {{HMS|Beagle}}. {{Ship|A}} sank. It is old.", "It is old."),
        ("Rome ({{lang|it|Roma}}) is old {{cn}} and big.{{x}} Go.", "Rome () is old and big. Go."),
        ("{{Infobox|a=b}}Rome is{{nbsp}}old. {{Stub}}", "Rome is old."),
        ("[[Bild:A.JPG|mini|Ein Hund]] [[Alien: Covenant]] ist neu.", "Alien: Covenant ist neu."),
    ],
)
def test_only_complete_sentences_are_read(tmp_path, wikitext, expected):
    assert read_texts(tmp_path / "a.xml", format_dump(wikitext))[0].split() == expected.split()


def test_page_of_another_content_model_is_skipped(tmp_path):
    assert read_texts(tmp_path / "a.xml", format_dump("body { color: red }", "css")) == []


def test_conllu_text_uses_range_form_and_exact_space_attribute(tmp_path):
    rows = [
        "1-2 im _ _ _ _ _ _ _ _",
        "1 in in ADP _ _ 3 _ _ _",
        "2 dem der DET _ _ 3 _ _ _",
        "3 Haus Haus NOUN _ _ 0 _ _ CorrectSpaceAfter=No",
        "4-5 geht's _ _ _ _ _ _ _ A=b|SpaceAfter=No",
        "4 geht gehen VERB _ _ 3 _ _ _",
        "5 's es PRON _ _ 4 _ _ _",
        "6 . . PUNCT _ _ 3 _ _ _",
    ]
    (tmp_path / "a").write_text("\n".join(rows).replace(" ", "\t"))
    [tree] = popcore.read_conllu(tmp_path / "a")
    assert tree.text == "im Haus geht's."
    forms = [tree.text[token.start : token.end] for token in tree.tokens]
    assert forms == ["im", "im", "Haus", "geht", "'s", "."]


def test_unsupported_korean_tags_are_located_and_skippable(cli, tmp_path):
    path = tmp_path / "a.conllu"
    content = format_conllu("책을 책+을 NOUN NNG+JKO 0") + format_conllu("밥을 밥+을 NOUN NN+CM 0")
    with pytest.raises(popcore.InputError, match=r"a.conllu, line 3: .*NN\+CM"):
        read_texts(path, content, tree_language="ko")
    assert read_texts(path, tree_language="ko", skip_bad=True) == ["책을"]
    assert "a.conllu, line 3" in cli("score", "-m", "ko", path, status=1).stderr
    result = cli("score", "-m", "ko", path, "--analyser", "compiled")
    assert result.stdout == format_scores(["책을", "밥을"], "ko")


def test_arpa_file_is_rejected(tmp_path):
    with pytest.raises(popcore.InputError, match="ARPA language model"):
        read_texts(tmp_path / "lm", "A comment\n\n\\data\\\nngram 1=1\n\n\\1-grams:\n-1\tdog\n")


def test_json_array_may_exceed_line_limit(tmp_path):
    texts = ["dog " * 1000] * (lines.MAX_TEXT_LENGTH // 4000 + 1)
    assert read_texts(tmp_path / "a", json.dumps([{"text": text} for text in texts])) == texts


@given(
    st.lists(st.none() | st.floats(-1e30, 1e30) | st.dictionaries(st.text(), st.text())),
    st.sampled_from([None, 1]),
    st.integers(1, 9),
)
def test_array_items_are_independent_of_block_size(tmp_path_factory, items, indent, block_size):
    path = tmp_path_factory.getbasetemp() / "array"
    path.write_text(json.dumps(items, indent=indent))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lines, "_BLOCK_BYTES", block_size)
        assert [item for _, item in read_array_items(lines.LineReader(path))] == items


@pytest.mark.parametrize("content", ['[\n"a"', '["a",\n]', '["a"]\n["b"]', '[\n{"text": "a}]'])
def test_malformed_array_error_names_line(tmp_path, content):
    with pytest.raises(popcore.InputError, match="line 2: the JSON array is malformed"):
        read_texts(tmp_path / "a.json", content)


def test_invalid_utf8_in_parquet_names_row(tmp_path):
    path = tmp_path / "a.parquet"
    column = pa.array([b"dog", b"\xff", None]).view(pa.string())
    pyarrow.parquet.write_table(pa.table({"text": column}), path)
    with pytest.raises(popcore.InputError, match=r"a\.parquet, row 2: .* not UTF-8"):
        read_texts(path)
    assert read_texts(path, skip_bad=True) == ["dog", ""]


def test_score_reads_text_field(cli, tmp_path):
    (tmp_path / "a.jsonl").write_text(JSON_LINES + "\n")
    (tmp_path / "b.txt").write_text("\ufeff" + JSON_LINES, "utf-8")
    (tmp_path / "c.json").write_text(json.dumps(RECORDS, indent=1))
    table = pa.table({"text": pa.array(TEXTS).dictionary_encode()})
    pyarrow.parquet.write_table(table, tmp_path / "d.parquet")
    result = cli("score", "-m", "en", *tmp_path.iterdir(), "-", stdin=JSON_LINES)
    assert result.stdout == format_scores(TEXTS * 5)


def test_score_answers_each_record_on_pipe():
    command = [sys.executable, "-m", "popcore", "score", "-m", "en", "--field", "body"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as job:
        for text in TEXTS:
            print(json.dumps({"body": text}), file=job.stdin, flush=True)
            assert job.stdout.readline() == format_scores([text])


@pytest.mark.parametrize("text", ['{"a": 1} is an object', '{"a"} is a set', "[laughter] yes"])
def test_text_that_resembles_json_is_text(tmp_path, text):
    assert read_texts(tmp_path / "a", text) == [text]
