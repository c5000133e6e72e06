"""The n-best readers, directly and through `popcore rerank`."""

import json
import random
import re
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

import popcore
from popcore.formats.lines import LineReader
from popcore.formats.nbest import NBestReader

GRAMMATICAL, UNGRAMMATICAL = "she has written a book", "she has write book a"


def collect_candidates(batches):
    candidates = []
    for batch in batches:
        columns = batch.get_decoder_features()
        for list_id, (start, end) in zip(batch.ids, pairwise(batch.bounds), strict=True):
            for index in range(start, end):
                features = {name: column[index] for name, column in columns.items()}
                candidates.append((list_id, batch.texts[index], features))
    return candidates


@pytest.fixture(scope="module")
def read_candidates(tmp_path_factory):
    path = tmp_path_factory.mktemp("lists") / "lists"

    def write_and_read(*lines, **options):
        """Return (id, text, decoder features) per candidate. Both read methods must agree."""
        path.write_text("".join(f"{line}\n" for line in lines), "utf-8", newline="")
        reader = NBestReader(**options)
        candidates = reader.read_with_sort_fallback(path, collect_candidates)
        assert candidates == collect_candidates(reader.read(path))
        return candidates

    return write_and_read


@pytest.mark.parametrize(
    ("line", "text", "features"),
    [
        ("0||| a b  ||| tm= 1 2 lm= 3 ||| -9", "a b", {"tm_0": 1, "tm_1": 2, "lm": 3}),
        ("0 ||| a ||| d: 1 lm: 2 ||| -9 ||| 0-1=0 2=1-2", "a", {"d": 1, "lm": 2}),
        ("0 ||| a ||| 0-0 1-1 ||| WordScores= -1 -2 ||| F0=-3 ||| -9", "a", {"F0": -3}),
        ("0 ||| a ||| 0.5,0.5 0.1,0.9 ||| F0= -9", "a", {"F0": -9}),
        ("0 ||| a ||| 1 2 ||| -9", "a", {"f_0": 1, "f_1": 2}),
        ("\ufeff0 ||| it &apos;s &#124; &amp;lt; ||| -9\r", "it 's | &lt;", {}),
        ("0 ||| ▁un believ able ▁! ||| F0= 1 ||| -9", "unbelievable !", {"F0": 1}),
        ("0 |||  |||  ||| -9", "", {}),
        ("a log\nS-0\tx\nH-0\t-9\tun@@ it\nD-0\t-9\tunit@@ s &quot;\nP-0\t-1", 'units "', {}),
        (
            '{"id": 0, "text": "a &amp; b", "score": -9, "features": {"x": 1}}',
            "a &amp; b",
            {"x": 1},
        ),
    ],
)
def test_record_variants_are_parsed(read_candidates, line, text, features):
    assert read_candidates(line, "", line) == [("0", text, {"score": -9, **features})] * 2


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("0 ||| a ||| F0= 1 ||| 1", "0 ||| a ||| b ||| F0= 1 ||| 1", "must be escaped"),
        ("0 ||| a ||| F0= 1 ||| 1", "0 ||| a ||| b ||| 1", "must be escaped"),
        ("0 ||| a ||| F0= 1 ||| 1", "0 ||| a ||| F0= 1 ||| nan", "finite"),
        ("0 ||| a ||| F0= 1 ||| 1", "0 ||| a", "others have none"),
        ("0 ||| a", "a", "expected an id"),
        ('{"id": 0, "text": "a"}', '{"id": 0, "hyp": "a"}', "fields id, hyp"),
        ('{"id": 0, "text": "a"}', '{"id": 0, "text"', "one JSON object"),
        ('{"id": 0, "text": "a"}', "[" * 10**5, "nested"),
        ("H-0\t-1\ta", "H-0\tx\ta", "finite"),
    ],
    ids=range(9),
)
def test_invalid_record_error_has_line_number(read_candidates, first, second, message):
    with pytest.raises(popcore.InputError, match=f"line 2: .*{message}"):
        read_candidates(first, second)


def test_flat_format_groups_lines_by_size(read_candidates):
    assert read_candidates("a", "", "c@@ d", "e", size=2) == [
        ("0", "a", {}),
        ("0", "", {}),
        ("1", "cd", {}),
        ("1", "e", {}),
    ]
    assert read_candidates("c@@ d", size=1, keep_pieces=True)[0][1] == "c@@ d"
    with pytest.raises(popcore.InputError, match="3 lines, which is not a multiple of --size 2"):
        read_candidates(*"abc", size=2)
    with pytest.raises(popcore.InputError, match="--size"):
        read_candidates(*"abc")


@given(ids=st.lists(st.integers(-2, 11)) | st.lists(st.sampled_from([10, 9, "b", "a", "\ud800"])))
def test_lists_are_ordered_by_integer_id_or_first_occurrence(read_candidates, ids):
    has_integer_ids = all(isinstance(list_id, int) for list_id in ids)
    expected = sorted(
        enumerate(ids), key=lambda row: row[1] if has_integer_ids else ids.index(row[1])
    )
    actual = read_candidates(
        *(json.dumps({"id": list_id, "text": str(i)}) for i, list_id in enumerate(ids))
    )
    assert actual == [(str(list_id), str(i), {}) for i, list_id in expected]


def test_missing_ids_are_reported(read_candidates):
    with pytest.warns(popcore.PopcoreWarning, match=r"3 of its ids \(0, 2, 3\)"):
        read_candidates("H-4\t-1\ta", "2027 | INFO | a log", "H-1\t-1\tb", "H-1\t-2\tc")


def test_late_unsorted_ids_on_stdin_are_sorted(cli):
    lines = [f"{i} ||| {UNGRAMMATICAL} {i} ||| -1" for i in range(20_000)]
    lines += [
        f"{i} ||| {GRAMMATICAL} {i} ||| -0.9"
        for i in random.Random(0).sample(range(20_000), 20_000)
    ]
    result = cli("rerank", "-m", "en", stdin="\n".join(lines))
    assert result.stdout.splitlines() == [f"{GRAMMATICAL} {i}" for i in range(20_000)]


def test_top_option_prints_best_candidates_in_order(cli):
    rows = cli(
        "rerank", "-m", "en", "-n", 3, "--top", 2, stdin=f"\n{UNGRAMMATICAL}\n{GRAMMATICAL}\n"
    ).stdout
    assert [row.split("\t")[::2] for row in rows.splitlines()] == [
        ["0", GRAMMATICAL],
        ["0", UNGRAMMATICAL],
    ]


def test_annotated_json_keeps_its_fields(cli, en):
    line = '{"text": "a dog", "id": "x", "score": -1.50, "more": [1]}'
    result = cli("rerank", "-m", "en", "--annotate", stdin=line).stdout
    assert result.startswith(line[:-1])
    assert json.loads(result)["popcore"]["popularity"] == pytest.approx(en.score("a dog"), abs=1e-6)


def test_tokenised_text_scores_as_plain(cli):
    lines = "0 ||| it &apos;s a dog , is n&apos;t it ?\n0 ||| it's a dog, isn't it?\n"
    result = cli("rerank", "-m", "en", "--annotate", stdin=lines).stdout
    first, second = re.findall(r"popcore_popularity.*popcore_length=", result)
    assert first == second


@pytest.mark.parametrize(
    "name", ["moses.nbest.gz", "marian.nbest", "marian-aligned.nbest", "fairseq-generate.txt.xz"]
)
def test_real_decoder_output_is_reranked_and_annotated(cli, data, name):
    path = data / "nbest" / name
    lines = [line for _, line in LineReader(path)]
    best = cli("rerank", "-m", "en", path).stdout
    assert best.count("\n") == len({re.match(r"(H-)?\d+|", line)[0] for line in lines} - {""})
    assert "@@" not in best
    annotated = cli("rerank", "-m", "en", "--annotate", path).stdout
    unannotated = re.sub(r" popcore_\w+= \S+", "", re.sub(r"(?m)^F-.*\n", "", annotated))
    assert sorted(unannotated.splitlines()) == sorted(
        line for line in lines if not line.startswith("Generate")
    )


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["[", '{"id": 0, "text": "a"}'], "truncated"),
        (["[laughter] a"], "--size"),
        (["S-0\tx\rH-0\t-1\ta\rH-0\t-2\tb"], "CR alone"),
    ],
)
def test_unknown_format_error_names_cause(read_candidates, lines, message):
    with pytest.raises(popcore.InputError, match=message):
        read_candidates(*lines)


def test_integral_float_id_equals_integer_id(read_candidates):
    candidates = read_candidates('{"id": 1.0, "text": "a"}', '{"id": 1, "text": "b"}')
    assert [list_id for list_id, _, _ in candidates] == ["1", "1"]
