"""`read_ratings` on every supported layout and file format."""

import json

import pandas as pd
import pytest

import popcore
from popcore.study import read_ratings

TEXTS = ['He said "no", twice', "None", "null", "=1+1; 한글"]
VALUES = [1.5, 2, None, 4]
TABLE = pd.DataFrame({"id": [1, 2, 3, 4], "text": TEXTS, "rating": VALUES})
FILE_CONTENTS = {
    "clean.csv": TABLE.to_csv(index=False),
    "quoted.tsv": TABLE.to_csv(sep="\t"),
    "bare.tsv": "text\trating\n"
    + "".join(f"{t}\t{v or ''}\n" for t, v in zip(TEXTS, VALUES, strict=True)),
    "sheet.csv": "\ufeffRatings, 2nd round;;\r\n;;\r\n"
    + TABLE.rename(columns=str.upper).to_csv(
        sep=";", decimal=",", index=False, lineterminator="\r\n"
    )
    + ";;\r\n",
    "words.csv": TABLE.to_csv(na_rep="N/A"),
    "rows.jsonl": "\n".join(
        json.dumps({"text": t, "rating": v}) for t, v in zip(TEXTS, VALUES, strict=True)
    ),
}


@pytest.fixture
def read_files(tmp_path):
    def read_files(files, **columns):
        for name, content in files.items():
            (tmp_path / name).write_bytes(content.encode())
        columns = {"text": "text", "rating": "rating"} | columns
        return read_ratings([tmp_path / name for name in files], **columns)

    return read_files


def assert_matches_table(ratings):
    assert ratings.sentences.text.tolist() == TEXTS
    assert ratings.compute_means().rating.equals(TABLE.rating)


@pytest.mark.parametrize("name", FILE_CONTENTS)
def test_file_formats_give_equal_ratings(read_files, name):
    assert_matches_table(read_files({name: FILE_CONTENTS[name]}))


def test_workbook_is_read_and_truncated_workbook_raises(tmp_path):
    with pd.ExcelWriter(file := tmp_path / "t.xlsx") as workbook:
        pd.DataFrame({"read me": []}).to_excel(workbook, sheet_name="notes")
        TABLE.to_excel(workbook, startrow=2)
        for cell in workbook.sheets["Sheet1"]["C"]:
            cell.data_type = "s"
    assert_matches_table(read_ratings(file, text="text", rating="rating"))
    file.write_bytes(file.read_bytes()[:-99])
    with pytest.raises(popcore.InputError, match="as a workbook"):
        read_ratings(file, text="text", rating="rating")


def test_unbalanced_tsv_quotes_preserve_rows(read_files):
    texts = ['"An opening', 'and a closing"', '"both" of them']
    lines = "text\trating\n" + "".join(f"{text}\t1\n" for text in texts)
    assert read_files({"t.tsv": lines}).sentences.text.tolist() == texts


def test_wide_long_and_file_per_judge_layouts_are_equivalent(read_files):
    wide = read_files({"w.csv": "id,text,p,q\n1,a,1,2\n2,b,3,\n"}, rating="rating=p,q")
    long = read_files({"l.csv": "text,who,rating\na,p,1\nb,p,3\na,q,2\n"}, judge="who")
    files = {"p.csv": "id,text,rating\n1,a,1\n2,b,3\n", "q.csv": "No,text,rating\n2,b,\n1,a,2\n"}
    for other in long, read_files(files, id="id"), read_files(files):
        assert other.judgments.equals(wide.judgments)


def test_references_join_on_id(read_files, tmp_path):
    (refs := tmp_path / "refs.csv").write_text("id,a,b\n2,two,\n1,one,uno\n")
    columns = {"id": "id", "references": refs, "reference": ["a", "b"]}
    ratings = read_files({"t.csv": "id,text,rating\n1,x,1\n2,y,2\n"}, **columns)
    assert ratings.sentences.references.tolist() == [("one", "uno"), ("two",)]
    with pytest.raises(popcore.InputError, match="such as '3'"):
        read_files({"t.csv": "id,text,rating\n3,x,1\n"}, **columns)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no column 'text'"),
        ("text,score\na,1\n", "no column 'rating'; it has text, score"),
        ("text,rating,Rating\na,1,2\n", "2 columns"),
        ("text,rating\na,1\nb,good\n", "line 3, column 'rating': 'good' is not a number"),
        ("text,rating\na,inf\n", "not a number"),
        ('text,rating\na,"1,234"\n', "decimal comma or thousands"),
        ("text,rating\na, b,1\n", "line 2: 3 cells"),
        ('text,rating\n"a,1\nb,2\n', "line 2: its quotes"),
        ("text,rating\na,\n", "no sentence has a value"),
        ("text,rating\n", "no sentence has a value"),
    ],
)
def test_invalid_table_error_names_cause(read_files, content, message):
    with pytest.raises(popcore.InputError, match=message):
        read_files({"t.csv": content})


def test_public_rating_datasets_are_read(data):
    directory = data / "ratings"
    words = read_ratings(directory / "en-word-complexity.tsv.xz", text="token", rating="complexity")
    assert len(words.sentences) == 7662
    assert "null" in set(words.sentences.text)
    translations = read_ratings(
        directory / "ko-translation",
        text="MT Target Segment",
        rating="Fluency Score",
        id="Segment ID",
    )
    assert (len(translations.sentences), len(translations.judgments)) == (253, 6 * 253)


def test_repeated_judgments_are_averaged(read_files):
    for columns in {"id": "id"}, {"judge": "who"}:
        ratings = read_files(
            {"t.csv": "id,text,who,rating\n1,a,p,1\n1,a,p,2\n2,b,p,3\n"}, **columns
        )
        assert ratings.compute_means().rating.tolist() == [1.5, 3]
    with pytest.warns(popcore.PopcoreWarning, match="--judge"):
        read_files({"t.csv": "text,rating\n" + "a,1\n" * 3})


def test_json_list_gives_multiple_references(read_files):
    ratings = read_files(
        {"t.jsonl": '{"text": "a", "rating": 1, "refs": ["a", "b c"]}'}, reference="refs"
    )
    assert ratings.sentences.references.tolist() == [("a", "b c")]
