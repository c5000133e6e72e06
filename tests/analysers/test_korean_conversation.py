"""The Korean starter on conversational and unspaced text."""

import pytest


def get_keys(scorer, text):
    return [word.key for word in scorer.explain(text).words]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("네", ["네"]),
        ("네, 알겠습니다.", ["네", "알다"]),
        ("네 맞아요", ["네", "맞다"]),
        ("그럼요.", ["그럼요"]),
        ("무엇을 도와드릴까요?", ["무엇", "돕다", "드리다"]),
        ("도와드리다", ["돕다", "드리다"]),
        ("내일 보내드릴게요", ["내일", "보내다", "드리다"]),
        ("진짜 재밌더라구요", ["진짜", "재밌다"]),
        ("어제 먹었거든요", ["어제", "먹다"]),
        ("맛있게 드세요", ["맛있다", "드시다"]),
        ("안녕히 주무세요", ["안녕히", "주무시다"]),
    ],
)
def test_extracts_keys_of_conversational_forms(ko, text, expected):
    assert get_keys(ko, text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "밥을 안 먹었다",
        "나는 학교에 간다",
        "영화가 정말 재미가 없어서 중간에 나왔어요",
        " ".join(["학생들이 도서관에서 책을 읽고 집에 갔다"] * 12),
    ],
)
def test_unspaced_text_has_keys_of_spaced_text(ko, text):
    assert get_keys(ko, text.replace(" ", "")) == get_keys(ko, text)


@pytest.mark.parametrize(
    "name", ["도스토옙스키", "하나자와", "김하늘", "블라고베셴스크", "한국해양수산개발원"]
)
def test_rare_name_is_not_split(ko, name):
    assert get_keys(ko, f"{name}에서") == [name]


@pytest.mark.parametrize("feature", ["order", "fluency"])
def test_missing_spaces_lower_the_score(ko, feature):
    spaced, unspaced = ko.score_batch(["밥을 안 먹었다", "밥을안먹었다"], feature=feature)
    assert spaced > unspaced
