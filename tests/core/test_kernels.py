"""Tests of the small kernels against plain Python."""

import re
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import texts

from popcore.analysers.compiled import CompiledAnalyser
from popcore.cli._float_format import format_table
from popcore.core.analysis.bindings import filter_content_words, scan_text
from popcore.core.common.hash_table import HashTable, hash_strings
from popcore.storage import container

hashes = st.integers(0, 2**64 - 1)


@pytest.fixture(scope="module")
def kernel():
    return CompiledAnalyser(container.read(container.resolve_model_path("ko"))).kernel


@given(st.dictionaries(hashes, st.integers(1, 2**32 - 1)), st.lists(hashes))
def test_hash_table_matches_dict(entries, other_hashes):
    table = HashTable.build(list(entries), list(entries.values()))
    queries = [*entries, *other_hashes]
    assert table.find(np.array(queries, np.uint64)).tolist() == [entries.get(q, 0) for q in queries]


def test_hash_table_has_no_false_positives_for_packed_ids():
    high, low = np.mgrid[0:2000, 0:2000].astype(np.uint64).reshape(2, -1)
    pairs = high << 32 | low
    is_inserted = np.random.default_rng(0).random(len(pairs)) < 0.1
    table = HashTable.build(pairs[is_inserted], np.ones(is_inserted.sum()))
    assert np.array_equal(table.find(pairs), is_inserted)


def test_hash_table_rejects_duplicate_hashes():
    with pytest.raises(ValueError, match="distinct"):
        HashTable.build([7, 7], [1, 2])


@given(st.sets(st.text(st.characters(min_codepoint=1), min_size=1)))
def test_distinct_strings_have_distinct_hashes(strings):
    assert len(set(hash_strings(strings).tolist()) - {0}) == len(strings)


def tokenize_with_regex(text):
    """Tokenise as in docs/scores.md. `text` must have no combining or invisible character."""
    text = re.sub(r"(?<=\d),(?=\d{3}(?!\d))", "", text)
    letters = "".join(sorted({c for c in text if unicodedata.category(c) in LETTER_CATEGORIES}))
    letter_pattern = f"(?![ㄱ-ㅣ])[a{re.escape(letters)}]"
    tokens = re.findall(rf"[ㄱ-ㅣ]+|(?:{letter_pattern}|(?<=\d)[.,/:·](?=\d))+", text)
    lowercased = ["".join(c.lower()[0] for c in token) for token in tokens]
    return [token[i : i + 64] for token in lowercased for i in range(0, len(token), 64)]


LETTER_CATEGORIES = {"Lu", "Ll", "Lt", "Lm", "Lo", "Nd", "Nl"}


@given(texts | st.text("01,.: 가ㅋ"))
def test_scanner_matches_regex_tokenizer(kernel, text):
    # The starter model uses Unicode 14, so keep only characters whose category is stable.
    text = "".join(
        c
        for c in text
        if (c.isascii() or "가" <= c <= "힣" or "ㄱ" <= c <= "ㅣ" or c in "·😀𠀀İé\ud800")
        or unicodedata.ucd_3_2_0.category(c) == unicodedata.category(c) in ("Lu", "Ll", "So", "Zs")
    )
    text = unicodedata.normalize("NFC", text)
    lowercased, tokens, _ = scan_text(kernel, text)
    assert [
        lowercased[start : start + length] for start, length, _ in tokens
    ] == tokenize_with_regex(text)


@given(texts)
def test_scanner_normalizes_to_nfc(kernel, text):
    composed, decomposed = (unicodedata.normalize(form, text) for form in ("NFC", "NFD"))
    assert scan_text(kernel, text) == scan_text(kernel, composed) == scan_text(kernel, decomposed)


def test_governors_skip_long_chain_of_stop_words():
    keys = np.array([5, 0] * 200_000 + [9], np.uint64)
    heads = np.array([1, 2] * 199_999 + [1, 1, 0], np.int32)
    content_keys, governors, _ = filter_content_words(keys, heads)
    assert content_keys.tolist() == [5] * 200_000 + [9]
    assert governors.tolist() == list(range(200_000, -1, -1))


@given(st.lists(st.floats(allow_nan=False) | st.integers(-(10**9), 10**9).map(lambda n: n / 2e6)))
def test_format_table_matches_python_formatting(values):
    expected = "".join(f"{value:.6f}\t{value:.0f}\n" for value in values)
    assert format_table(np.array([values, values]), bytes([False, True])) == expected
