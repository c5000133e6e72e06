"""Hypothesis and reference files are joined on utterance ids, and ordinary text is unchanged."""

from pathlib import Path

import pytest

from popcore import InputError
from popcore.formats.segments import (
    SegmentFile,
    align_segments,
    join_references,
    merge_references,
    read_segment_file,
)
from popcore.formats.utterance_ids import parse_utterances

TEXTS = ["the red door", "a cold day", ""]


def create_file(lines, name="ref", layout="auto"):
    return SegmentFile(Path(name), lines, parse_utterances(lines, layout))


def align_lines(hyps, refs, layout="auto"):
    return align_segments([create_file(hyps, "hyp", layout), create_file(refs, "ref", layout)])


@pytest.mark.parametrize(
    "ids",
    [
        ["u1", "u2", "u3"],
        ["1272-128104-0000", "1272-128104-0001", "84-121123-0002"],
        ["sw02001-A_000098-001156", "sw02001-B_1", "en_4156-A_2"],
        ["BAC009S0764W0121", "BAC009S0764W0122", "BAC009S0765W0121"],
        ["0001", "0002", "0003"],
        ["spk1-a", "spk1-b", "spk2-a"],
    ],
)
@pytest.mark.parametrize(
    "template", ["{0} {1}", "{0}\t{1}", "{1} ({0})", "<s> {1} </s> ({0})", "{1} ({0} -4312) "]
)
@pytest.mark.parametrize("step", [1, -1])
def test_files_are_joined_on_ids(ids, template, step):
    hyps = list(map(template.format, ids, TEXTS))
    refs = [*map("{} {}".format, ids, TEXTS), ""][::step]
    assert align_lines(hyps, refs) == [TEXTS, TEXTS]


def test_sphinx_markup_and_comments_are_removed():
    lines = [";; comment", "<s> I READ(2) <sil> ++UM++ IT </s> (first)"]
    assert align_lines(lines, ["I READ IT (first -12)"]) == [["I READ IT"]] * 2


@pytest.mark.parametrize(
    "lines",
    [
        ["1 cup of flour", "2 eggs", "3 apples"],
        [f"{year} was a good year" for year in range(1990, 2020)],
        [f"Film {year} ({year})" for year in range(1990, 2020)],
        [f"2020-01-{day} it rained" for day in range(10, 30)],
        [f"{number}. Stir well" for number in range(1, 30)],
        [f"{month}월에 비가 왔다" for month in range(1, 13)],
        ["Q1 profits rose", "Q2 profits fell"],
        ["mp3 players are small"],
        ["COVID-19 spread", "B52 bombers flew", "H2O is water"],
        ["Thank you (applause)", "Well (laughter)"],
        ["file_1", "file_2"],
    ],
)
def test_ordinary_text_is_unchanged(lines):
    assert align_lines(lines, lines) == [lines, lines]


def test_plain_numbers_are_ids_if_their_order_differs():
    assert align_lines(["7 a", "12 b"], ["12 y", "7 x"]) == [["a", "b"], ["x", "y"]]


def test_layout_overrides_detection():
    assert align_lines(["b y", "a x"], ["a x", "b y"], "kaldi") == [["y", "x"]] * 2
    assert align_lines(["u1 x"], ["u2 x"], "none") == [["u1 x"], ["u2 x"]]


@pytest.mark.parametrize(
    ("hyps", "message"),
    [
        (["u1 a", "u3 c"], "hyp lacks 1 of the utterance ids of ref: 'u2'"),
        (["u1 a", "u2 b", "u3 c", "u4 d"], "ref lacks 1 of the utterance ids of hyp: 'u4'"),
        (["u1 a", "u2 b", "u3 c", "u2 d"], "hyp has the utterance id 'u2' 2 times"),
        (["u1 a", "u2 b", "more words", "u3 c"], "hyp, line 3: no utterance id"),
        (["a", "b", "c"], "ref have utterance ids.*--ids none"),
        (["u1 { a / b }", "u2 b", "u3 c"], "'u1': sclite alternations"),
    ],
)
def test_mismatched_ids_raise(hyps, message):
    with pytest.raises(InputError, match=message):
        align_lines(hyps, ["u1 a", "u2 b", "u3 c"])


def test_references_are_joined_on_list_ids():
    labelled, plain = create_file(["u2 b", "u1 a"]), create_file(["b", "a"])
    assert join_references([labelled], ["u1", "u2"], "lists") == ["a", "b"]
    assert join_references([labelled], [0, 1], "lists") == ["b", "a"]
    assert join_references([plain], ["u1", "u2"], "lists") == ["b", "a"]
    with pytest.raises(InputError, match="ref lacks 1 of the utterance ids of lists: 'u3'"):
        join_references([labelled], ["u1", "u2", "u3"], "lists")
    with pytest.raises(InputError, match="lists has 3 lists, but ref has 2 lines"):
        join_references([plain], range(3), "lists")


def test_invisible_references_are_omitted():
    assert merge_references([["a", "\u200b"], ["\u3164\ufe0f", " "]]) == [["a"], [""]]


@pytest.mark.parametrize(
    ("line", "format_name"),
    [
        ('{"audio_filepath": "a.wav", "text": "a cold day"}', "JSON Lines"),
        ("f1 A 0.10 0.25 cold 0.9", "CTM"),
        ("f1 1 spk1 0.10 2.25 <o,f0,male> a cold day", "STM"),
    ],
)
def test_record_formats_are_refused_by_name(tmp_path, line, format_name):
    path = tmp_path / "hyp"
    path.write_text(f"{line}\n")
    with pytest.raises(InputError, match=format_name):
        read_segment_file(path, "utf-8")
    assert read_segment_file(path, "utf-8", "none").lines == [line]
