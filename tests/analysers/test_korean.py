"""Korean word segmentation, keys and parsing, with the compiled and the Kiwi analyser."""

import unicodedata

import pytest
from hypothesis import given
from samples import SENTENCES, texts

import popcore
from popcore.core.analysis.analyser import STATE_BYTES


@pytest.fixture(scope="module", params=["compiled", "kiwi"])
def scorer(request):
    return popcore.load("ko", analyser=request.param)


def get_keys(scorer, text):
    return [word.key for word in scorer.explain(text).words]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("뉴욕에 위치한다", ["뉴욕", "위치"]),
        ("학생들이 학교에 갔다", ["학생", "학교", "가다"]),
        ("깨끗한 물", ["깨끗", "물"]),
        ("시민권을 얻었다", ["시민권", "얻다"]),
        ("스타매거진에 실렸다", ["스타매거진", "실리다"]),
        ("음악을 좋아한다", ["음악", "좋아"]),
        ("그리고 사과 및 포도", [None, "사과", None, "포도"]),
        ("사과·포도/딸기,수박", ["사과", "포도", "딸기", "수박"]),
        ("1,000명이 3.5배 1/2", ["1000명", "3.5배", "1/2"]),
        ("서울(Seoul)은 크다", ["서울", "seoul", "크다"]),
        ("ㅁㄴㅇㄹ Москва", ["ㅁㄴㅇㄹ", "москва"]),
        ("숙소가 역에서 가까워요ㅋㅋ", ["숙소", "역", "가깝다", "ㅋㅋ"]),
        ("카르보나리뷔에서는", ["카르보나리뷔"]),
        ("에서", [None]),
        ("https://example.com/news", ["https", "example", "com", "news"]),
        ("!!! 😀", []),
    ],
)
def test_extracts_expected_keys(scorer, text, expected):
    assert get_keys(scorer, text) == expected


@pytest.mark.parametrize(
    ("text", "index", "expected"),
    [
        ("나는 학교에 갔다", 0, "나"),
        ("냄새가 나는 음식", 1, "나다"),
        ("한 사람이 왔다", 0, "한"),
        ("일을 한 사람이 왔다", 1, "하다"),
        ("높은 산 위에", 1, "산"),
        ("집을 산 뒤", 1, "사다"),
    ],
)
def test_context_disambiguates_forms(scorer, text, index, expected):
    assert get_keys(scorer, text)[index] == expected


@pytest.mark.parametrize(
    ("variant", "canonical"),
    [
        ("밥을 먹어보았다", "밥을 먹어 보았다"),
        ("밥을 안먹었다", "밥을 안 먹었다"),
        ("학교에서밥을먹었다", "학교에서 밥을 먹었다"),
        ("밥 을 먹었다", "밥을 먹었다"),
        ("뉴욕 의 중앙 에 위치한다 .", "뉴욕의 중앙에 위치한다."),
        ("서울 ( 수도 ) 은 크다", "서울(수도)은 크다"),
        ("사과,포도를 샀다.집에 갔다", "사과, 포도를 샀다. 집에 갔다"),
        ("1000명이 왔다", "1,000명이 왔다"),
        ("\ufeff밥을 먹\u200b었다\r", "밥을 먹었다"),
        (unicodedata.normalize("NFD", "밥을 먹었다"), "밥을 먹었다"),
        ("  나는\xa0밥을\u3000 \t먹었다 ", "나는 밥을 먹었다"),
        ("그는 “간다”고 ‘말’을 했다", "그는 \"간다\"고 '말'을 했다"),
        ("밥을\x00먹었다", "밥을 먹었다"),
        ("밥을\ud800 먹었다", "밥을\ufffd 먹었다"),
    ],
)
def test_score_is_invariant_to_spacing_and_typography(scorer, variant, canonical):
    assert scorer.score(variant) == scorer.score(canonical)
    assert scorer.score_batch([variant])[0] == scorer.score(canonical)


def test_previous_word_distinguishes_particle_from_determiner(ko):
    assert get_keys(ko, "학생 이 책 을 읽었다") == ["학생", "책", "읽다"]
    assert get_keys(ko, "학생은 이 책을 읽었다") == ["학생", "이", "책", "읽다"]


def test_word_offsets_refer_to_nfc_text(scorer):
    text = unicodedata.normalize("NFD", "\ufeff😀 1,000명이 서울(Seoul)은\u200b 밥 을")
    words = scorer.explain(text).words
    assert [(word.text, word.start, word.end) for word in words] == [
        ("1,000명이", 3, 10),
        ("서울", 11, 13),
        ("Seoul)은", 14, 21),
        ("밥 을", 23, 26),
    ]


@pytest.mark.parametrize(
    ("text", "sentence_count"),
    [
        ("밥을 먹었다. 책을 읽었다! 왜?", 3),
        ("제목\n밥을 먹었다", 2),
        ("J. K. 롤링이 3.5배 example.com에 썼다", 1),
        ('그는 "간다."고 말했다.', 1),
    ],
)
def test_each_sentence_has_one_root(scorer, text, sentence_count):
    assert [word.head for word in scorer.explain(text).words].count(None) == sentence_count


def assert_projective_forest(words):
    arcs = [(i, word.head) for i, word in enumerate(words) if word.head is not None]
    for dependent, head in arcs:
        for index in range(min(dependent, head) + 1, max(dependent, head)):
            assert min(dependent, head) <= words[index].head <= max(dependent, head)
    for word in words:
        for _ in words:
            word = word if word.head is None else words[word.head]
        assert word.head is None


@given(texts)
def test_arbitrary_text_parses_to_projective_forest(scorer, text):
    words = scorer.explain(text).words
    assert_projective_forest(words)
    assert [word.start for word in words] == sorted({word.start for word in words})


@pytest.mark.parametrize("repeated_word", ["나는 ", "밥을 ", "그리고 ", "있다 "])
def test_sentence_exceeding_stack_depth_has_one_root(ko, repeated_word):
    words = ko.explain(repeated_word * 200 + "먹었다").words
    assert_projective_forest(words)
    assert [word.head for word in words].count(None) == 1


def test_analyser_state_fits_in_512_bytes():
    assert STATE_BYTES <= 512


def test_arcs_are_final_after_two_words_of_lookahead(ko):
    """The parser creates an arc to a later head when it consumes that head."""
    for sentence in SENTENCES:
        words = ko.explain(sentence).words
        for last_index in range(3, len(words)):
            prefix_words = ko.explain(sentence[: words[last_index].end] + " 뷁 뷁").words
            early_arcs = {
                (i, word.head)
                for i, word in enumerate(words)
                if word.head and i < word.head <= last_index - 2
            }
            assert early_arcs <= {(i, word.head) for i, word in enumerate(prefix_words)}
