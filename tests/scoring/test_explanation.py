"""Tests of the words' shares, the weakest word, and the rendering of an explanation."""

from xml.etree import ElementTree

import pytest
from hypothesis import example, given
from samples import texts

import popcore
from popcore.scoring.rendering import format_html, format_text


@given(text=texts)
@example(text="qzxv wvkq Москва the the cat cat goed, home. Yes!")
@example(text="뷁뛣 ㅁㄴㅇㄹ hello 밥을 먹었다. 네, 그럼요")
@example(text="Yes, it is.")
@pytest.mark.parametrize("language", ["ko", "en"])
def test_shares_add_up_to_batch_scores(ko, en, language, text):
    scorer = ko if language == "ko" else en
    words = scorer.explain(text).words
    if words:
        order, fluency = (scorer.score(text, name) for name in ("order", "fluency"))
        assert sum(word.log_probability for word in words) == pytest.approx(order)
        assert sum(word.fluency_share for word in words) == pytest.approx(fluency, abs=1e-9)


def test_log_probability_depends_only_on_preceding_words(en):
    first, second = (en.explain(f"He lives in the {end}").words for end in ("city", "qzxv"))
    assert [w.log_probability for w in first[:3]] == [w.log_probability for w in second[:3]]
    assert first[-1].log_probability > second[-1].log_probability


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("en", "He didn't went to school", "went"),
        ("en", "The archaeologist has wrote a long report.", "wrote"),
        ("en", "The saxophone was make in Belgium.", "make"),
        ("ko", "나는 어제 학교을 갔다.", "학교을"),
        ("ko", "고고학자가 유물를 발견했다.", "유물를"),
    ],
)
def test_weakest_word_is_the_error(ko, en, language, text, expected):
    explanation = (ko if language == "ko" else en).explain(text)
    assert explanation.weakest.text == expected
    [marked_row] = [row for row in str(explanation).splitlines() if row.endswith("<- weakest")]
    assert marked_row.split()[1] == expected
    spans = ElementTree.fromstring(explanation._repr_html_()).iter("span")
    assert [span.text for span in spans if "underline" in span.get("style")] == [expected]


@pytest.mark.parametrize("text", ["", "!!!"])
def test_text_without_words_has_no_weakest_word(en, text):
    explanation = en.explain(text)
    assert explanation.weakest is None
    assert "weakest" not in (str(explanation) + explanation._repr_html_()).lower()


def test_words_without_shares_are_rendered_plainly():
    words, features = [popcore.Word("cat", 0, 3, None, "cat")], {"popularity": 1.0}
    assert popcore.Explanation("cat", words, features).weakest is None
    assert "fluency" not in format_text(words, features, None)
    assert "<span" not in format_html("cat", words, features, None)


def test_html_preserves_markup_as_text(en):
    text = "<script>alert(\"x\")</script> AT&T &amp; <b onclick='y'>it</b>\n</pre> costs $5"
    root = ElementTree.fromstring(en.explain(text)._repr_html_())
    assert "".join(root[0].itertext()) == text
    assert {child.tag for child in root[0]} == {"span"}
    assert " ".join(root.find("details").itertext()).split()[1:] == str(en.explain(text)).split()
