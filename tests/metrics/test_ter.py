"""TER against sacreBLEU."""

import random
from unicodedata import normalize

import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st

from popcore.errors import LimitError
from popcore.metrics import TER

FRAGMENTS = [
    *'aAb1.,-!(&"\n\t İΣß中文。，ひカ한😀\0\u3000\u3f23\u0301',
    *["'s", "'S", "&amp;", "&QUOT;", "&lt;", "\n-", " a ", " b "],
]
TEXTS = st.lists(st.sampled_from(FRAGMENTS), max_size=20).map(
    lambda parts: normalize("NFC", "".join(parts))
)


def assert_same_statistics(hypothesis, references):
    expected = sacrebleu.TER().sentence_score(hypothesis, references)
    actual = TER().statistics([hypothesis], [references])[0].tolist()
    assert actual == [expected.num_edits, expected.ref_length]


@given(TEXTS, TEXTS, st.booleans(), st.booleans(), st.booleans(), st.booleans())
def test_options_equal_sacrebleu(hypothesis, reference, lowercase, normalized, no_punct, asian):
    options = {"normalized": normalized, "no_punct": no_punct, "asian_support": asian}
    peer = sacrebleu.TER(case_sensitive=not lowercase, **options)
    actual = TER(tokenize="none", lowercase=lowercase, **options).sentence(hypothesis, reference)
    assert actual == pytest.approx(peer.sentence_score(hypothesis, [reference]).score, abs=1e-9)


@pytest.mark.parametrize(
    ("length", "reference_length", "vocabulary_size", "count"),
    [
        (8, 8, 3, 300),
        (16, 16, 9, 100),
        (40, 40, 2, 2),  # These reach the limit of trial shifts.
        (80, 70, 60, 2),  # These exceed the band and the distance of a shift.
        (1, 130, 20, 5),
        (3, 170, 20, 5),
        (120, 2, 20, 5),
        (12, 90, 40, 5),
    ],
)
def test_edit_counts_equal_sacrebleu(length, reference_length, vocabulary_size, count):
    generator = random.Random(length)

    def draw_text(size):
        size = generator.randint(3 * size // 4, size)
        return " ".join(f"w{generator.randrange(vocabulary_size)}" for _ in range(size))

    for index in range(count):
        references = [draw_text(reference_length) for _ in range(1 + (index % 3 == 2))]
        assert_same_statistics(draw_text(length), references)


def test_corpus_equals_sacrebleu(data):
    directory = data / "translations" / "wmt22"
    hypotheses, *references = (
        (directory / f"{name}.txt").read_text(encoding="utf-8").splitlines()[:200]
        for name in ("LT22", "ref-A", "ref-B")
    )
    expected = sacrebleu.TER().corpus_score(hypotheses, references).score
    actual = TER().corpus(hypotheses, zip(*references, strict=True))
    assert actual == pytest.approx(expected, abs=1e-9)


def test_unspaced_script_is_split_by_default():
    assert TER().sentence("我喜欢猫", "我喜欢狗") == 25
    assert TER(asian_support=True).sentence("我喜欢猫", "我喜欢狗") == 100


def test_long_segment_is_rejected():
    with pytest.raises(LimitError, match="hypothesis 1 has over 20,000 tokens"):
        TER().sentence("a " * 20_001, "a")
