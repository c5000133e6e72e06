"""Frequency lists, and the delimiter and quoting rules that they share with other readers."""

import csv

import pytest

import popcore
from popcore.formats.corpus.frequencies import is_frequency_list, read_frequencies
from popcore.formats.lines import LineReader
from popcore.formats.synonyms import read_synonyms
from popcore.formats.tables import read_table


@pytest.fixture
def write_file(tmp_path):
    def write_file(content):
        (path := tmp_path / "list.txt").write_text(content, "utf-8")
        return path

    return write_file


def read_counts(path):
    source = LineReader(path)
    assert is_frequency_list(source)
    rows = read_frequencies(source)
    return list(zip(rows.words, rows.occurrences, strict=True))


@pytest.mark.parametrize(
    "content",
    [
        "N,Word,Freq.\n1,dog,30\n2,New York,7\n",
        "type,word,count\nnoun,dog,30\nname,New York,7\n",
        "Freq. %;Type;Freq.\n81;dog;30\n19;New York;7\n",
        "\tword\tcount\n0\tdog\t30\n1\tNew York\t7\n",
        '"word" "count"\n"1" "dog" 30\n"2" "New York" 7\n',
        "word count\ndog 30\nNew York 7\n",
        "dog\t30\nNew York\t7\n",
        "dog,30\nNew York,7\n",
        "dog 30\nNew York 7\n",
        "     30 dog\n      7 New York\n",
    ],
)
def test_layouts_give_equal_counts(write_file, content):
    assert read_counts(write_file(content)) == [("dog", 30), ("New York", 7)]


@pytest.mark.parametrize(
    "content",
    [
        "1\tThe dog ran home\n2\tIt slept\n3\tYes\n",
        "a fine film\t1\nvery dull\t0\n",
        "It was good.\t5\nI left early.\t2\n",
        "He was born in 1950\nShe left in 1972\n",
    ],
)
def test_numbered_or_labelled_text_is_not_a_list(write_file, content):
    assert not is_frequency_list(LineReader(write_file(content)))


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        ("코로나19 학교 갤럭시10", "코로나19 학교 갤럭시10"),
        ("가01 가02 가다01 사기25 가82 코로나19", "가 가 가다 사기 가 코로나19"),
        ("조사01 조사02 조사하다11", "조사 조사 조사하다"),
        ("학교 " * 99 + "요원07", "학교 " * 99 + "요원07"),
        ("AT&amp;T caf&#233; R&D don", "AT&T café R&D don"),
    ],
)
def test_entries_are_normalized(write_file, entries, expected):
    path = write_file("".join(f"{entry}\t5\n" for entry in entries.split()))
    assert [word for word, _ in read_counts(path)] == expected.split()


def test_clitics_and_symbols_have_no_keys(write_file, tmp_path):
    entries = [
        "'s",
        "'t",
        "&apos;s",
        "’ll",
        "'RE",
        "didn",
        "&quot;",
        "-LRB-",
        "<unk>",
        "dog &apos;s",
    ]
    path = write_file("".join(f"{entry}\t9\n" for entry in [*entries, *["dog"] * 2]))
    scorer = popcore.load(popcore.build(path, tmp_path / "m.pop", lang="en"))
    assert {key: scorer.counts(key)[0] for key in scorer.keys("")} == {"dog": 27}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        *((f"dog 9\n{piece} 5\n", "subword pieces") for piece in ("car@@", "▁car", "##s", "Ġcar")),
        ("dog 9\ncat 1 200\n", "line 2: '1 200' may be one count"),
        ("dog\t9\na" + "\u0301\u0316" * 50_000 + "\t5\n", "combining marks"),
        ("N,Word,Hits\n" + "".join(f"{i},dog,50\n" for i in range(1, 13)), "row numbers"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_invalid_list_error_names_cause(write_file, content, message):
    with pytest.raises(popcore.InputError, match=message):
        read_counts(write_file(content))


@pytest.mark.parametrize("delimiter", "\t;,|")
@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ('"a,b"', "a,b"),
        (' "a,b"', "a,b"),
        ('"a""b"', 'a"b'),
        ('5"', '5"'),
        ('"' + "a" * 2**18 + '"', "a" * 2**18),
    ],
    ids=["quoted", "space", "doubled", "bare", "long"],
)
def test_readers_split_cells_identically(write_file, delimiter, cell, expected):
    field_size_limit = csv.field_size_limit()
    path = write_file(f"count{delimiter}word\n3{delimiter}{cell}\n")
    assert read_table(path, "word").get_texts(1) == [expected]
    assert read_counts(path) == [(expected, 3)]
    assert read_synonyms(path)[1] == ["3", expected]
    assert csv.field_size_limit() == field_size_limit < 2**18


def test_one_comma_does_not_change_synonym_delimiter(write_file):
    path = write_file("big large\nthousand 1,000\ncar auto\n")
    assert read_synonyms(path) == [["big", "large"], ["thousand", "1,000"], ["car", "auto"]]


@pytest.mark.parametrize(
    "content",
    [
        "#Word Types: 2\n#Word Tokens: 27\n#Search Hits: 0\n1\t20\tdog\t\n2\t7\tcat\t\n",
        "1\tdog\t20\n2\tcat\t7\n",
    ],
)
def test_headerless_ranked_list_is_detected(tmp_path, content):
    (tmp_path / "list.txt").write_text(content)
    scorer = popcore.load(popcore.build(tmp_path / "list.txt", tmp_path / "list.pop", lang="en"))
    assert (scorer.counts("dog")[0], scorer.counts("cat")[0], scorer.total) == (20, 7, 27)
