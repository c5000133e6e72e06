"""`popcore score` on tables, with the standard library, pyarrow and pandas as oracles."""

import csv
import datetime
import decimal
import io
import json
import resource
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xopen import xopen

from popcore.cli import main

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")
pyarrow_csv = pytest.importorskip("pyarrow.csv")
pd = pytest.importorskip("pandas")

TEXTS = ["the old house", None, "rain", "The cats slept on the red door."]
WORDS = ["--feature", "words"]


@pytest.fixture
def score(tmp_path, monkeypatch, capsys):
    """A function that runs the command in `tmp_path`, and returns its output or its error."""
    monkeypatch.chdir(tmp_path)

    def run_score(*arguments, status=0):
        actual_status = main(["score", "-m", "en", *map(str, arguments)])
        output, error = capsys.readouterr()
        assert actual_status == status, error
        return error if status else output

    return run_score


def write_file(name, content):
    Path(name).write_bytes(content.encode())
    return name


def write_table(name, texts):
    frame = pd.DataFrame({"id": range(len(texts)), "text": pd.Series(texts, dtype="string")})
    if name.endswith(".parquet"):
        frame.to_parquet(name, row_group_size=7000)
    elif name.endswith((".jsonl", ".json")):
        content = frame.to_json(orient="records", lines=name.endswith("l"))
        write_file(name, content)
    else:
        frame.to_csv(name, index=False, sep="\t" if name.endswith(".tsv") else ",")
    return name


def read_table(name):
    if name.endswith(".parquet"):
        return pd.read_parquet(name)
    if name.endswith((".jsonl", ".json")):
        return pd.read_json(name, lines=name.endswith("l"), precise_float=True)
    separator = "\t" if name.endswith(".tsv") else ","
    options = pyarrow_csv.ParseOptions(delimiter=separator)
    return pyarrow_csv.read_csv(name, parse_options=options).to_pandas()


@pytest.mark.parametrize("suffix", ["jsonl", "json", "csv", "tsv", "parquet"])
class TestEachFormat:
    def test_prints_one_number_for_each_record(self, score, en, suffix):
        expected = [f"{en.score(text):.6f}" if text else "nan" for text in TEXTS]
        assert score(write_table(f"a.{suffix}", TEXTS)).split() == expected

    def test_adds_exact_features_to_several_files(self, score, en, suffix):
        texts = [text and f"{text} {i}" for i, text in enumerate(TEXTS * 2500)]
        paths = write_table(f"a.{suffix}", texts), write_table(f"b.{suffix}", TEXTS)
        score(*paths, "--features", "--threads", 2, "-o", f"out.{suffix}")
        actual = read_table(f"out.{suffix}")
        assert list(actual) == ["id", "text", *en.available]
        assert list(actual["id"]) == [*range(len(texts)), *range(len(TEXTS))]
        for name, expected in en.features(pa.array(texts + TEXTS)).items():
            np.testing.assert_array_equal(actual[name], expected)

    def test_bounds_are_inclusive_and_drop_nulls(self, score, en, suffix):
        path, output = write_table(f"a.{suffix}", TEXTS), f"out.{suffix}"
        score(path, "--features", *WORDS, "--max", 2, "-o", output)
        assert list(read_table(output)["id"]) == [0, 2]
        bound = en.score("rain")
        score(path, "--features", f"--min={bound}", f"--max={bound}", "-o", output)
        assert list(read_table(output)["id"]) == [2]

    @pytest.mark.parametrize("texts", [[], TEXTS], ids=["no input", "no output"])
    def test_empty_table(self, score, suffix, texts):
        score(write_table(f"a.{suffix}", texts), "--min", 1000, "-o", f"out.{suffix}")
        actual = read_table(f"out.{suffix}")
        assert len(actual) == 0
        assert list(actual) == ([] if "json" in suffix else ["id", "text", "popularity"])

    def test_existing_column_needs_prefix(self, score, suffix):
        score(write_table(f"a.{suffix}", TEXTS), "-o", f"b.{suffix}")
        assert "--prefix" in score(f"b.{suffix}", "-o", f"c.{suffix}", status=1)
        score(f"b.{suffix}", "--prefix", 'x,"', "-o", f"c.{suffix}")
        assert list(read_table(f"c.{suffix}"))[2:] == ["popularity", 'x,"popularity']

    def test_missing_column_lists_the_others(self, score, suffix):
        assert "id, text" in score(write_table(f"a.{suffix}", TEXTS), "--field", "x", status=1)

    def test_full_disk_keeps_previous_output(self, cli, score, suffix):
        write_table(f"a.{suffix}", TEXTS * 2000)
        output = write_file(f"out.{suffix}", "previous")

        def limit_file_size():
            resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

        arguments = "score", "-m", "en", f"a.{suffix}", "-o", output
        result = cli(*arguments, status=1, preexec_fn=limit_file_size)
        assert result.stderr == f"popcore: error: cannot write {output}: File too large\n"
        assert Path(output).read_text() == "previous"


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        (
            "a.jsonl",
            '\ufeff{"z": 1.10, "text":"r\\u0061in", "a":[1E999,NaN,"\\ud800\\/"]} \r\n\n'
            '{"text": null}',
            '{"z": 1.10, "text":"r\\u0061in", "a":[1E999,NaN,"\\ud800\\/"],"words":1}\n'
            '{"text": null,"words":null}\n',
        ),
        (
            "a.json",
            '[{"n": 1.0,\n "text": "rain"}]',
            '[\n{"n": 1.0,\n "text": "rain","words":1}\n]\n',
        ),
        (
            "a.csv",
            '\ufeffid;Text\r\n007;"old\r\n\n""house"""\r\n\r\n"1,0";\r\n=1+1;None rain;',
            '\ufeffid;Text;words\r\n007;"old\r\n\n""house""";2\r\n"1,0";;\r\n=1+1;None rain;1\r\n',
        ),
        ("a.csv", "Title,\n\nid,text\n1,rain\n", "Title,\n\nid,text,words\n1,rain,1\n"),
        ("a.csv", "text\nrain\n\nrain\n", "text,words\nrain,1\n,\nrain,1\n"),
        ("a.csv", "", ""),
        (
            "a.tsv",
            'id\ttext\n1\t"rain\n2\train"\n3\t"old" house\n4\t"old\nhouse"\n5\t"rain\n',
            'id\ttext\twords\n1\t"rain\t1\n2\train"\t1\n3\t"old" house\t2\n4\t"old\nhouse"\t2\n'
            '5\t"rain\t1\n',
        ),
    ],
)
def test_source_text_is_preserved(score, name, content, expected):
    assert score(write_file(name, content), *WORDS, "-o", "-") == expected


@pytest.mark.filterwarnings("ignore::popcore.PopcoreWarning")
@settings(max_examples=40)
@given(
    st.lists(st.tuples(*[st.text('a",;\t\r\n \0\u2028밥😀', max_size=6)] * 3), max_size=5),
    st.sampled_from(",;|"),
)
def test_cells_survive_round_trip(en, rows, delimiter):
    content = io.StringIO()
    csv.writer(content, delimiter=delimiter).writerows([("a", "text", "b"), *rows])
    with tempfile.TemporaryDirectory() as directory:
        path, output = (
            write_file(f"{directory}/a.csv", content.getvalue()),
            Path(directory, "b.csv"),
        )
        assert main(["score", "-m", "en", path, "-o", str(output)]) == 0
        with output.open(newline="", encoding="utf-8") as file:
            actual = list(csv.reader(file, delimiter=delimiter))[1:]
    assert actual == [[*row, repr(en.score(row[1])) if row[1].strip() else ""] for row in rows]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.jsonl", '{"text": "a"}\n\n{"text": "a"', "a.jsonl, line 3: expected one JSON object"),
        ("a.jsonl", '{"text": "a"}\n{"text": 1}', "a.jsonl, line 2: the field 'text' must be"),
        ("a.jsonl", '{"text": "a"}\n{"id": 1}', "a.jsonl, line 2: there is no field"),
        ("a.json", '[{"text": "a"},\n"b"]', "a.json, line 2: item 2: only an object"),
        ("a.csv", 'id,text\n1,"a\nb"\n2,a,b\n', "a.csv, line 4: expected 2 cells"),
        ("a.csv", "id,text\n1,a\nb\n", "a.csv, line 3: expected 2 cells"),
        ("a.csv", 'id,text\n1,a\n2,"b\n3,c\n', "a.csv, line 3: its quotes"),
        ("a.csv", "text,text\na,b\n", "a.csv, line 1: 2 columns"),
        ("a.csv", "id,type,body\n1,text,a\n2,text,b\n", "select one of id, type, body"),
        ("a.tsv", 'text\n"a\nb"\n', "a.tsv, line 2: a quote is closed on a later line"),
    ],
)
def test_malformed_record_is_located_and_nothing_is_written(score, name, content, expected):
    output = write_file(f"out.{name}", "previous")
    assert expected in score(write_file(name, content), "-o", output, status=1)
    assert Path(output).read_text() == "previous"
    assert len(list(Path().iterdir())) == 2


@pytest.mark.parametrize("value", [b"\xff", b" " * 4_000_001], ids=["not UTF-8", "too long"])
def test_invalid_parquet_text_is_located(score, value):
    pq.write_table(pa.table({"text": [b"rain"] * 5000 + [value]}), "a.parquet")
    assert "a.parquet, row 5001: " in score("a.parquet", "--threads", 2, status=1)


@pytest.mark.parametrize("text_type", ["string", "string_view", "binary", "dictionary"])
def test_parquet_types_and_metadata_are_preserved(score, text_type):
    texts = pa.array(TEXTS)
    columns = {
        "text": texts.dictionary_encode() if text_type == "dictionary" else texts.cast(text_type),
        "small": pa.array([1, None, 3, 4], pa.uint8()),
        "time": pa.array([1, 2, 3, 4], pa.timestamp("ns", "Asia/Seoul")),
        "price": [decimal.Decimal("1.10")] * 4,
        "nested": [{"a": [i, None]} for i in range(4)],
    }
    pq.write_table(pa.table(columns, metadata={"origin": "x"}), "a.parquet", compression="zstd")
    score("a.parquet", *WORDS, "--max", 2, "-o", "b.parquet")
    expected, actual = pq.read_table("a.parquet"), pq.read_table("b.parquet")
    expected = expected.append_column("words", [[2, None, 1, 4]])
    assert actual.schema.equals(expected.schema, check_metadata=True)
    assert actual.to_pylist() == expected.to_pylist()[::2]
    assert pq.read_metadata("b.parquet").row_group(0).column(0).compression == "ZSTD"


@pytest.mark.parametrize("label", ["text", 0, ("a", "b")])
@pytest.mark.parametrize("index", [None, list("wxyz")])
def test_pandas_reads_filtered_parquet(score, label, index):
    pd.DataFrame({label: TEXTS}, index=index).to_parquet("a.parquet")
    score("a.parquet", "--field", label, *WORDS, "--max", 2, "-o", "b.parquet")
    actual = pd.read_parquet("b.parquet")
    assert actual["words"].to_dict() == ({"w": 2, "y": 1} if index else {0: 2, 1: 1})


def test_spark_schema_and_timestamps(score):
    key = b"org.apache.spark.sql.parquet.row.metadata"
    columns = {"text": ["rain"], "end": [datetime.datetime.max]}
    table = pa.table(columns, metadata={key: '{"fields": []}'})
    pq.write_table(table, "a.parquet", use_deprecated_int96_timestamps=True)
    score("a.parquet", "-o", "b.parquet")
    actual = pq.read_table("b.parquet", coerce_int96_timestamp_unit="us")
    assert actual["end"].to_pylist() == columns["end"]
    assert json.loads(actual.schema.metadata[key])["fields"][0]["name"] == "popularity"


@pytest.mark.parametrize("compression", ["gz", "bz2", "xz", "zst"])
def test_compressed_input_and_output(score, compression):
    with xopen(f"a.csv.{compression}", "w", threads=0) as file:
        file.write("text\nrain\n")
    score(f"a.csv.{compression}", *WORDS, "-o", f"b.csv.{compression}")
    assert Path(f"b.csv.{compression}").read_bytes()[:11] != b"text,words\n"
    with xopen(f"b.csv.{compression}", threads=0) as file:
        assert file.read() == "text,words\nrain,1\n"


def test_plain_text_gives_scores_or_selected_lines(score):
    path = write_file("a.txt", "the old house\r\nrain\nred door")
    assert score(path, *WORDS, "--min", 2, "-o", "-") == "the old house\r\nred door\n"
    score(path, *WORDS, "--feature", "unknown", "-o", "b.tsv")
    assert Path("b.tsv").read_text() == "words\tunknown\n2\t0\n1\t0\n2\t0\n"


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("a.csv -o a.csv", "one of the inputs"),
        ("a.csv -o x.parquet", "ends in .csv"),
        ("a.csv -o x.xlsx", "ends in .csv"),
        ("a.parquet -o x.parquet.gz", "compressed internally"),
        ("a.csv a.parquet -o x.csv", "one format"),
        ("a.csv b.csv -o x.csv", "same columns"),
        ("a.parquet b.parquet -o x.parquet", "same columns"),
        ("a.csv --min 1", "-o -"),
        ("a.csv --min 2 --max 1 -o x.csv", "at most --max"),
        ("a.csv --min nan -o x.csv", "must be a number"),
    ],
)
def test_invalid_options_change_no_file(score, arguments, expected):
    write_table("a.csv", TEXTS)
    write_table("a.parquet", TEXTS)
    write_file("b.csv", "text,id\nrain,1\n")
    pq.write_table(pa.table({"text": TEXTS}), "b.parquet")
    contents = {path: path.read_bytes() for path in Path().iterdir()}
    assert expected in score(*arguments.split(), status=1)
    assert {path: path.read_bytes() for path in Path().iterdir()} == contents


def test_expanded_pattern_does_not_replace_first_input(cli, score):
    paths = write_table("a.csv", TEXTS), write_table("b.csv", TEXTS)
    assert "pattern" in cli("score", "-m", "en", "-o", *paths, status=1).stderr
    cli("score", "-m", "en", "b.csv", "-o", "a.csv")
    assert "popularity" in read_table("a.csv")


def test_output_is_no_more_readable_than_input(score):
    Path(write_table("a.csv", TEXTS)).chmod(0o600)
    score("a.csv", "-o", "b.csv")
    assert Path("b.csv").stat().st_mode & 0o777 == 0o600


def test_standard_input_to_standard_output(cli):
    result = cli("score", "-m", "en", "--format", "csv", *WORDS, "-o", "-", stdin="text\nrain\n")
    assert result.stdout == "text,words\nrain,1\n"


def test_nan_text_in_json_is_null(score):
    write_file("in.jsonl", json.dumps({"text": float("nan")}) + '\n{"text": "rain"}\n')
    assert score("in.jsonl", *WORDS).split() == ["nan", "1"]


def test_wikiextractor_record_is_scored_unchanged(score):
    record = {"revid": "1", "url": "", "title": "Rain", "text": "Rain\nold house"}
    assert score(write_file("in.jsonl", json.dumps(record)), *WORDS) == "3\n"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "UTF32"])
def test_byte_order_mark_is_preserved_with_an_explicit_encoding(score, encoding):
    Path("in.csv").write_bytes("text\r\nrain\r\n".encode(encoding))
    score("in.csv", "--encoding", encoding, *WORDS, "-o", "out.csv")
    assert Path("out.csv").read_bytes() == "text,words\r\nrain,1\r\n".encode("utf-8-sig")


def test_field_is_refused_for_input_detected_as_plain_text(score):
    write_file("in.txt", "id\tsentence\n1\train\n")
    assert "--format tsv" in score("in.txt", "--field", "sentence", status=1)
    assert score("in.txt", "--field", "sentence", "--format", "tsv", *WORDS) == "1\n"


def test_directory_and_workbook_errors_name_the_remedy(score):
    Path("parts.parquet").mkdir()
    assert "parts.parquet/*.parquet" in score("parts.parquet", status=1)
    assert "save it as CSV" in score(write_file("in.xlsx", "PK\x03\x04"), status=1)


def test_parquet_with_compression_in_its_name(score):
    pq.write_table(pa.table({"text": ["old house"]}), "a.parquet.gzip", compression="gzip")
    assert score("a.parquet.gzip", *WORDS) == "2\n"


def test_corrupt_parquet_column_name_is_reported_with_the_file(score):
    pq.write_table(pa.table({"text": ["rain"], "other": [1]}), "a.parquet", store_schema=False)
    Path("a.parquet").write_bytes(Path("a.parquet").read_bytes().replace(b"other", b"\x93ther"))
    assert "cannot read a.parquet as Parquet" in score("a.parquet", status=1)
