"""Sample texts, Hypothesis strategies for text, and writers of corpus formats."""

from hypothesis import strategies as st

DOCUMENTS = [
    "나는 아침에 밥을 먹었다. 동생은 빵을 먹었다.\n우리는 함께 학교에 갔다.",
    "학생들이 도서관에서 책을 읽었다. 그리고 식당에서 밥을 먹었다.",
    "뉴욕의 중앙에 큰 공원이 위치한다. 공원에는 1,000명이 모였다.",
    "아버지는 배를 탔다. 어머니는 기차를 탔다. 나는 책을 읽었다.",
    "서울(Seoul)은 한국의 수도이다. 서울에는 학교 및 도서관이 많다.",
    "깨끗한 물을 마셨다. 날씨가 좋아서 공원에 갔다. 밥을 먹어 보았다.",
]

SENTENCES = [
    "정부는 내년부터 청년들의 주거 비용을 지원하기로 결정했다.",
    "어제 친구와 함께 영화를 보고 저녁을 먹었다.",
    "이 도시는 강을 따라 발달한 항구로 유명하다.",
    "연구팀은 새로운 방법으로 문제를 해결했다고 밝혔다.",
    "비가 많이 와서 경기가 다음 주로 연기되었다.",
    "그는 대학을 졸업한 뒤 고향으로 돌아가 교사가 되었다.",
    "도서관에서 빌린 책을 아직 다 읽지 못했다.",
    "많은 사람들이 광장에 모여 새해를 기다렸다.",
    "회사는 올해 세 가지 제품을 시장에 내놓을 계획이다.",
    "조선 시대의 왕들은 이 궁궐에서 나라를 다스렸다.",
    "아이들은 운동장에서 공을 차며 시간을 보냈다.",
    "두 나라는 오랜 전쟁을 끝내고 평화 조약을 맺었다.",
]

WORDS = sorted({word for text in DOCUMENTS + SENTENCES for word in text.split()})
EDGE_CASE_STRINGS = [
    *" \t\r\n\x00\x0c\x85\xa0\u2028\u3000\ufeff\u200b\u0301\ufe0f\ud800\udfff\ufffd",
    *".,!?·/:()[]\"'“”《》%~-…",
    *["\u1112\u1161\u11ab", "ㅋㅋ", "😀", "𠀀", "漢字", "Москва", "İ", "A", "é", "e\u0301"],
    *["1", "1,000", "3.5", "은", "이", "를", "에서", "이다", "및", "그리고", "뷁뛣", "하" * 70],
]

texts = st.lists(
    st.one_of(
        st.sampled_from(WORDS).map(lambda word: word + " "),
        st.sampled_from(WORDS),
        st.sampled_from(EDGE_CASE_STRINGS),
        st.characters(),
    ),
    max_size=30,
).map("".join)


def format_wikiextractor(documents):
    return "".join(
        f'<doc id="{i}" url="?curid={i}" title="제목 {i}">\n제목 {i}\n\n{text}\n\n</doc>\n'
        for i, text in enumerate(documents)
    )


def format_conllu(*tokens):
    """Format a CoNLL-U sentence from tokens written as "form lemma upos xpos head"."""
    rows = [
        "\t".join([str(i), *fields[:4], "_", fields[4], "_", "_", "_"])
        for i, fields in enumerate(map(str.split, tokens), 1)
    ]
    return "\n".join(rows) + "\n\n"


ENGLISH = [
    "The children bought a powerful computer. They don't use it for games.",
    "A dog chased the cats across the garden, and the cats climbed a tree.",
    "Mr. Smith's company has sold 1,000 computers in the U.S. since last year.",
    "She said that the children were reading books in the garden.",
]
