"""The best-path search, over a small segment table and an otherwise untrained analyser."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from popcore.analysers.compiled import create_kernel
from popcore.analysers.parse import AnalysedBatch
from popcore.core.analysis.bindings import analyse_texts, scan_text
from popcore.core.analysis.lexicon import MAX_FORM_LENGTH, SegmentPosition
from popcore.core.analysis.segmenter import SUFFIX_MARKER, SegmentField, SegmentState
from popcore.core.common.hash_table import HashTable, hash_strings
from popcore.languages.korean import KOREAN
from popcore.storage.schema import AnalyserSections
from popcore.storage.tables import dump_hash_table
from popcore.training.analyser.learn import create_untrained_analyser

PHRASES = ["밥을", "먹고", "학교에서", "갔다", "도서관에서는"]


def pack_value(fields, state=0, flags=0):
    packed = sum(field << (SegmentField.COST_BITS * i) for i, field in enumerate(fields))
    return packed | state << SegmentField.STATE_SHIFT | flags | SegmentField.HAS_COSTS


def create_segmenter(table):
    hash_table = HashTable.build(hash_strings(table), [int(value) for value in table.values()])
    sections = dump_hash_table(AnalyserSections.COMMON_FORM_TABLE, hash_table)
    return create_kernel(create_untrained_analyser(KOREAN) | sections)


def get_spans(kernel, text):
    return AnalysedBatch(*analyse_texts(kernel, (text,), 0, False)).get_spans()


def segment_text(kernel, text):
    return [text[start:end] for start, end in get_spans(kernel, text)]


@pytest.fixture(scope="module")
def kernel():
    end, predicate = SegmentState.PHRASE_END, SegmentField.IS_PREDICATE
    return create_segmenter(
        {
            SUFFIX_MARKER: pack_value([5, 10, 2, 7, 15]),
            **dict.fromkeys(PHRASES, pack_value([8] * 5, end)),
            **dict.fromkeys(["한국", "해양", "개발", "연구"], pack_value([8] * 5)),
            "안": pack_value([8] * 5, SegmentState.MODIFIER),
            "먹었다": pack_value([8] * 5, end, predicate),
            "먹고갔": pack_value([14] * 5, end, predicate),
            "다": pack_value([14] * 5, SegmentState.MODIFIER),
            "에게" + SUFFIX_MARKER: pack_value([3] * 5, end),
        }
    )


@pytest.mark.parametrize(
    "text",
    [
        "밥을 안 먹었다",
        "밥을 먹고 갔다",  # Cheaper than the longest match, 먹고갔.
        "밥을 뷁뛣에게 갔다",
        "밥을 abc123 먹었다",
        "한국해양개발연구에게",
        "한국 해양 개발에게 밥을 먹고 갔다",
    ],
)
def test_search_finds_expected_words(kernel, text):
    assert segment_text(kernel, text.replace(" ", "")) == text.split()


@given(st.lists(st.sampled_from(PHRASES), min_size=2, max_size=80))
def test_search_recovers_words_across_span_limit(kernel, words):
    assert segment_text(kernel, "".join(words)) == words


@given(st.lists(st.sampled_from([*PHRASES, *"안다뷁ㅋa1é😀 .", "에게", "뷁" * 61]), max_size=60))
def test_words_partition_scanned_letters(kernel, pieces):
    text = "".join(pieces)
    spans = get_spans(kernel, text)
    tokens = scan_text(kernel, text)[1]
    expected = [i for start, length, _ in tokens for i in range(start, start + length)]
    assert [i for start, end in spans for i in range(start, end)] == expected
    assert all(0 < end - start <= MAX_FORM_LENGTH for start, end in spans)


def test_table_without_costs_splits_only_spans_that_it_covers():
    kernel = create_segmenter(dict.fromkeys([*PHRASES, "안"], SegmentPosition.ANYWHERE))
    assert segment_text(kernel, "밥을먹고갔다") == ["밥을", "먹고", "갔다"]
    assert segment_text(kernel, "밥을안먹고") == ["밥을안먹고"]


def test_one_boundary_does_not_split_unknown_name(kernel):
    assert segment_text(kernel, "밥을뷁뛣에게") == ["밥을뷁뛣에게"]
