"""The n-best layouts, scores and symbols that particular decoders write."""

import json
import lzma
from itertools import pairwise

import pytest

import popcore
from popcore.core.analysis.analyser import MAX_TEXT_LENGTH
from popcore.formats.nbest import NBestReader

FIRST, SECOND = "the red door", "the read door"
SCORED = [("0", [FIRST, SECOND], [-1.5, -2.5])]


@pytest.fixture
def read_lists(tmp_path):
    def write_and_read(content, **options):
        """Return (id, texts, scores) for each list. A list as `content` is saved as JSON Lines."""
        if isinstance(content, list):
            content = "".join(f"{json.dumps(record)}\n" for record in content)
        (tmp_path / "lists").write_text(content, "utf-8")
        return [
            (list_id, batch.texts[i:j], None if batch.scores is None else list(batch.scores[i:j]))
            for batch in NBestReader(**options).read(tmp_path / "lists")
            for list_id, (i, j) in zip(batch.ids, pairwise(batch.bounds), strict=True)
        ]

    return write_and_read


@pytest.mark.parametrize(
    ("template", "size"),
    [
        ("{text}\t-{cost}", 2),
        ("{cost}\t{text}", 2),
        ("-{cost} ||| {text}", 2),
        ("{text} ||| -{cost}", 2),
        ("0\t{text}\t-{cost}", None),
        ("0\t-{cost}\t{text}", 2),
        ("0 ||| {text} ||| WordScores= -1 -2 F0= -{cost}", None),
        ("0 ||| {text} ||| F0= -{cost} WordScores= -1 -2 popcore_total= 9", None),
        ('{{"id": 0, "text": "{text}", "logprob": -{cost}}}', None),
        ('{{"utt_id": 0, "hyp": "{text}", "nll": {cost}}}', None),
        ('{{"id": 0, "text": "{text}", "token_logprobs": [0, -{cost}]}}', None),
    ],
)
def test_scored_lines_are_parsed(read_lists, template, size):
    lines = [template.format(text=FIRST, cost=1.5), template.format(text=SECOND, cost=2.5)]
    assert read_lists("\n".join(lines), size=size) == SCORED


@pytest.mark.parametrize(
    "record",
    [
        {"text": "die Tür", "score": 1.5, "translations": [FIRST, SECOND], "scores": [1.5, 2.5]},
        {"sentence_id": 0, "translations": [FIRST, SECOND], "scores": [[1.5, 9], [2.5, 1]]},
        {"input": [FIRST, SECOND], "output": "a door", "am_score": [-1.5, -2.5]},
        {"responses": [{"text": FIRST, "logprob": -1.5}, {"text": SECOND, "logprob": -2.5}]},
    ],
)
def test_list_records_are_parsed(read_lists, record):
    for content in [record], json.dumps([record]), json.dumps([record], indent=2):
        assert read_lists(content) == SCORED


def test_list_records_keep_file_order_and_stay_separate(read_lists):
    records = [{"id": 7, "responses": ["a"]}, {"id": 7, "responses": []}, {"responses": ["c"]}]
    assert read_lists(records) == [("7", ["a"], None), ("7", [""], None), ("2", ["c"], None)]


def test_options_name_json_fields(read_lists):
    options = {"id_field": "k", "text_field": "t", "score_field": "s", "score_type": "cost"}
    assert read_lists([{"k": 0, "t": [FIRST, SECOND], "s": [1.5, 2.5]}], **options) == SCORED
    records = [{"k": 0, "t": FIRST, "s": 1.5}, {"k": 0, "t": SECOND, "s": 2.5}]
    assert read_lists(records, **options) == SCORED


def test_blank_lines_between_scored_lists_are_ignored(read_lists):
    lists = read_lists("\na b\t-1\n\t-2\n\nc d\t-3\ne f\t-4\n\n", size=2)
    assert lists == [("0", ["a b", ""], [-1, -2]), ("1", ["c d", "e f"], [-3, -4])]


def test_kaldi_lists_are_sorted_by_rank(read_lists):
    lists = read_lists("a-b-1 x\na-b-10 z\na-b-2 y\nu2-1\n")
    assert lists == [("a-b", ["x", "y", "z"], None), ("u2", [""], None)]


@pytest.mark.parametrize(
    "content",
    [
        "0 ||| a ||| F0= -1 ||| -1\n0 ||| b ||| F0= -inf ||| -inf",
        "H-0\t-1\ta\nH-0\t-inf\tb",
        [{"id": 0, "text": "a", "score": -1}, {"id": 0, "text": "b", "score": float("-inf")}],
        [{"translations": ["a", "b"], "scores": [1, float("inf")]}],
    ],
)
def test_impossible_candidate_has_minimum_score(read_lists, content):
    assert read_lists(content) == [("0", ["a", "b"], [-1, -1e9])]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("-1.5 ||| a b\n-2.5 ||| a c", {}, "--size"),
        ("a b\t-1.5\na c\t-2.5", {}, "--size"),
        ("a b\t-1,5\na c\t-2,5", {"size": 2}, "line 1: .*'-1,5'"),
        ("2.0\ta\n1.0\tb\n3.0\tc", {"size": 3}, "--score-type"),
        ("a b\t-1\na c\t-2\na d\tx", {"size": 3}, "line 3"),
        ([{"id": 0, "text": "a", "am_score": -1, "lm_score": -2}], {}, "--score-field"),
        ([{"id": 0, "text": "a"}], {"score_field": "s"}, "no --score-field 's'"),
        ([{"hyps": ["a", "b"], "scores": [-1]}], {}, "1 values for 2 candidates"),
        ([{"id": 0, "t": "a"}], {}, "--text-field"),
    ],
)
def test_ambiguous_input_error_names_cause(read_lists, content, options, message):
    with pytest.raises(popcore.InputError, match=message):
        read_lists(content, **options)


def test_unused_number_is_reported(read_lists):
    with pytest.warns(popcore.PopcoreWarning, match="'lp'.*--score-field"):
        read_lists([{"id": 0, "text": "a", "lp": -1.5}])


def test_concatenated_shards_are_reported(read_lists):
    with pytest.warns(popcore.PopcoreWarning, match="line 3: the id '0' returns"):
        read_lists("0 ||| a\n1 ||| b\n" * 2)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("▁ <0xEB> <0xA8> <0xB9> 다 ▁x </s>", "먹다 x"),
        ("</s> eng_Latn ▁un able </s> <pad>", "unable"),
        ("__en__ a door", "a door"),
        ("the red |0-1| door |2-2|", "the red door"),
        ("the|DT door|NN |0-1|", "the door"),
        ("[CLS] un ##able to [SEP]", "unable to"),
        ("The Ġcaf Ã© Ġis Ġopen <|endoftext|>", "The café is open"),
    ],
)
def test_decoder_symbols_are_decoded(read_lists, text, expected):
    assert read_lists(f"0 ||| {text} ||| -1") == [("0", [expected], [-1])]
    assert read_lists(f"0 ||| {text} ||| -1", keep_pieces=True) == [("0", [text], [-1])]


@pytest.mark.parametrize(
    "text",
    [
        "@@ -1,2 +1,2 @@ def f",
        "Write un@@ able, not unable.",
        "The marker ▁ starts a word, as in ▁the",
        "▁▂▃ is a sparkline",
        "## A heading",
        "Ġanni huwa tajjeb",
        "<s>old</s> and new",
        "it was <s>old</s>",
        "en_US is a locale",
        "COVID-19 is a|b",
    ],
)
def test_text_that_resembles_symbols_is_unchanged(read_lists, text):
    assert read_lists([{"id": 0, "text": text}]) == [("0", [text], None)]


@pytest.mark.parametrize("texts", [["COVID-19 is over", "COVID-19 was"], ["a b\tc", "a b\td"]])
def test_flat_text_that_resembles_columns_is_unchanged(read_lists, texts):
    assert read_lists("\n".join(texts), size=2) == [("0", texts, None)]


def test_output_options_handle_control_characters(cli):
    best = '{"text": "a\\tgood\\r\\nbook",  "id": 0, "score": -1.50}'
    stdin = f'{{"id": 0, "text": "zxq", "score": -90}}\n{best}\n'
    assert cli("rerank", "-m", "en", "--records", stdin=stdin).stdout == f"{best}\n"
    row = cli("rerank", "-m", "en", "--top", 1, stdin=stdin).stdout
    assert row.split("\t")[2:] == ["a good book\n"]


@pytest.mark.parametrize("template", ["{}", "u1-{1} {0}", "{0}\t-{1}.5"])
def test_annotated_plain_text_gives_the_same_winner(cli, template):
    command = "rerank", "-m", "en", "-n", 2
    stdin = f"{template.format(FIRST, 1)}\n{template.format(SECOND, 2)}\n"
    annotated = cli(*command, "--annotate", stdin=stdin).stdout
    assert (
        cli(*command, stdin=annotated).stdout == cli(*command, stdin=stdin).stdout == FIRST + "\n"
    )


@pytest.mark.parametrize("name", ["atis", "cv", "lrs2", "ls_clean", "td3"])
def test_hyporadise_is_read_as_published(data, name):
    path = data / "nbest" / "hyporadise" / f"{name}.json.xz"
    expected = [
        text for item in json.loads(lzma.decompress(path.read_bytes())) for text in item["input"]
    ]
    assert [text for batch in NBestReader().read(path) for text in batch.texts] == expected


def test_consensus_without_model_selects_the_central_candidate(cli):
    stdin = "a cat\nthe red dog\nthe red door\nthat red door\n"
    assert cli("rerank", "--consensus", "chrf", "-n", 4, stdin=stdin).stdout == "the red door\n"


def test_array_on_one_line_can_exceed_the_line_limit(read_lists):
    records = [{"input": ["a"], "output": "b" * (MAX_TEXT_LENGTH // 2)}] * 3
    assert [texts for _, texts, _ in read_lists(json.dumps(records))] == [["a"]] * 3


@pytest.mark.parametrize(
    ("template", "size"),
    [
        ("{text},-{cost}", 2),
        ('"{text}";-{cost}', 2),
        ("{cost},{text}", 2),
        ('0,"{text}",-{cost}', None),
        ("0;-{cost};{text}", None),
    ],
)
def test_csv_scores_are_parsed(read_lists, template, size):
    lines = [template.format(text=FIRST, cost=1.5), template.format(text=SECOND, cost=2.5)]
    assert read_lists("\n".join(lines), size=size) == SCORED


def test_csv_quotes_are_removed(read_lists):
    [(_, texts, _)] = read_lists('"yes, ""he"" said",-1.5\nno,-2\n', size=2)
    assert texts == ['yes, "he" said', "no"]


@pytest.mark.parametrize(
    "texts", [["it is 1,200.50", "it is 1,300.50"], ["in May, 1999", "in May, 1990"]]
)
def test_numbers_in_prose_are_not_scores(read_lists, texts):
    assert read_lists("\n".join(texts), size=2) == [("0", texts, None)]


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("a door -{n}.5", "--format flat"),
        ("-{n}.5 a door", "--format flat"),
        ("utt1_{n} a door", "--format flat"),
        ("a door (u1 -{n}345)", "--format flat"),
        ("a door\t-{n}.5\t-3.2", "several numeric columns"),
        ("u1\t{n}\ta door\t-1.5", "several numeric columns"),
        ("a door;-{n},5", "finite number"),
    ],
)
def test_ambiguous_columns_are_refused(read_lists, template, message):
    with pytest.raises(popcore.InputError, match=message):
        read_lists(f"{template.format(n=1)}\n{template.format(n=2)}", size=2)


@pytest.mark.parametrize("texts", [["foo@@ bar", "a foo@@ bar"], ["▁ is a bar"]])
def test_isolated_marker_in_json_is_text(read_lists, texts):
    assert read_lists([{"responses": texts}]) == [("0", texts, None)]


def test_recurring_bpe_markers_in_json_are_joined(read_lists):
    lists = read_lists([{"hyps": [text, "a"]} for text in ("un@@ able", "do@@ or", "re@@ d")])
    assert [texts[0] for _, texts, _ in lists] == ["unable", "door", "red"]


def test_openai_logprobs_are_scores(read_lists):
    choices = [
        {"message": {"content": text}, "logprobs": {"content": [{"logprob": -1}, {"logprob": x}]}}
        for text, x in [(FIRST, -0.5), (SECOND, -1.5)]
    ]
    assert read_lists([{"choices": choices}]) == SCORED


def test_records_option_prints_parent_record(cli):
    common = {"sentence_id": 7, "text": "die Tür", "tags": ["a", "b"]}
    record = {"translations": ["!!!", FIRST], "scores": [3.5, 3.6], "translation": "!!!"}
    stdin = json.dumps(common | record)
    output = cli("rerank", "-m", "en", "--records", stdin=stdin).stdout
    expected = {"translations": [FIRST], "scores": [3.6], "translation": FIRST}
    assert json.loads(output) == common | expected
    assert "tags" not in cli("rerank", "-m", "en", "--annotate", stdin=stdin).stdout
