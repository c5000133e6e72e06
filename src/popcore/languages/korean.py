"""Korean: the conversion of Sejong-tagged morphemes to words, keys and word classes."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from popcore.core.analysis.word_features import ChunkRole
from popcore.errors import InputError
from popcore.languages.base import (
    AnalysedSpan,
    Language,
    TokenAnalysis,
    WordAnalysis,
    normalize_form,
    remove_thousands_separators,
)


class Morpheme(NamedTuple):
    """A morpheme that covers characters `start` to `end` of a scanner token."""

    form: str
    tag: str
    start: int
    end: int


# Fitted by tools/fit_fluency.py.
_FLUENCY_WEIGHTS = {
    "ngram_log_prob": 1.0,
    "unigram_log_prob": -1.0,
    "class_log_prob": 1.08,
    "repeat_count": -19.11,
    "pairing": 0.17,
    "arc_log_ratio": 0.66,
    "sentence_count": -3.83,
    "token_count": -1.15,
    "unknown_count": -2.0,
    "spelling_log_prob": 0.1,
    "foreign_count": -0.3,
    "oov_excess": -25.0,
}

_PREDICATE_CLASSES = {"VV": "verb", "VA": "adjective", "VX": "auxiliary", "VCN": "negative"}
PREDICATE_TAGS = frozenset(_PREDICATE_CLASSES.values())
MODIFIER_TAGS = frozenset({"determiner", "adverb", "interjection"})
_CONTENT_CLASSES = {
    "NNG": "noun",
    "XPN": "noun",
    "XR": "noun",
    "NNP": "name",
    "NNB": "bound noun",
    "NP": "pronoun",
    "NR": "number",
    "SN": "number",
    "MM": "determiner",
    "MAG": "adverb",
    "MAJ": "conjunction",
    "IC": "interjection",
    "SL": "foreign",
    "SH": "foreign",
}
_DERIVED_CLASSES = {"XSV": "noun verb", "XSA": "noun adjective", "VCP": "copula", "XSM": "adverb"}
_NOMINAL_CLASSES = frozenset(
    {
        "noun",
        "name",
        "bound noun",
        "pronoun",
        "number",
        "quantity",
        "foreign",
        "relational",
        "copula",
    }
)
_CONJUNCTIONS = frozenset({"및", "또는", "혹은", "또한", "즉"})
_INFLECTING_SUFFIXES = frozenset({"들", "님", "씩", "쯤"})

_SUFFIX_CLASS_BY_TAG = {
    "JKS": "subject",
    "JKC": "subject",
    "JKO": "object",
    "JKG": "genitive",
    "JKB": "oblique",
    "JKQ": "quotation",
    "JKV": "focus",
    "JX": "focus",
    "JC": "and",
    "ETM": "adnominal",
    "ETN": "nominal",
    "EC": "connective",
    "EF": "final",
}
# Taggers are inconsistent on these forms, so the tag's first letter and the form set the class.
_SUFFIX_CLASS_BY_FORM = {
    ("J", "는"): "topic",
    ("J", "와"): "and",
    ("E", "어"): "serial",
    ("E", "게"): "serial",
    ("E", "지"): "serial",
    ("E", "고"): "coordinate",
    ("E", "며"): "coordinate",
    ("E", "다"): "final",
}
_ALLOMORPHS = {
    "은": "는",
    "ᆫ": "는",
    "을": "를",
    "ᆯ": "를",
    "이": "가",
    "과": "와",
    "아": "어",
    "아서": "어서",
    "이나": "나",
    "ᆫ다": "다",
    "는다": "다",
    "ᆫ다고": "다고",
    "는다고": "다고",
    "ᆫ다는": "다는",
    "는다는": "다는",
    "ᆸ니다": "습니다",
    "ᆷ": "음",
}
_MODERN_JAMO = [
    *map(chr, range(0x1100, 0x1113)),  # Initial consonants.
    *map(chr, range(0x1161, 0x1176)),  # Vowels.
    *map(chr, range(0x11A8, 0x11C3)),  # Final consonants.
]
_MORPHEME_SEPARATOR = re.compile(r"(?<=.)\+(?=.)")
_SEJONG_TAG = re.compile(r"[EIJMNSUVWXZ][A-Z_]{1,9}")
_KAIST_TO_SEJONG = {
    kaist: sejong
    for sejong, tags in {
        "NNG": "ncn ncpa ncps ncr",
        "NNP": "nq",
        "NNB": "nbn nbs nbu",
        "NP": "npd npp",
        "NR": "nnc nno",
        "VV": "pvd pvg",
        "VA": "paa pad",
        "VX": "px",
        "VCP": "jp",
        "MM": "mma mmd",
        "MAG": "mad mag",
        "MAJ": "maj",
        "IC": "ii",
        "SL": "f",
        "SW": "sd se sf sl sp sr su sy",
        "XPN": "xp",
        "XSN": "xsn",
        "XSV": "xsv",
        "XSA": "xsm",
        "XSM": "xsa",
        "JX": "jca jcc jcj jcm jco jcr jcs jct jcv jxc jxf jxt",
        "EC": "ecc ecs ecx ef ep etm etn",
    }.items()
    for kaist in tags.split()
}
# Parts of speech as frequency lists write them. An uninflected word is its own key, and a
# functional word has no key.
_UNINFLECTED_TAGS = frozenset(
    tag
    for tags in (
        "명 의 대 수 관 부 감 고",
        "명사 의존명사 대명사 수사 관형사 부사 감탄사 고유명사",
    )
    for tag in tags.split()
) | {tag for tag in _CONTENT_CLASSES if tag != "MAJ"}
_FUNCTIONAL_TAGS = frozenset(
    {"접", "지", "조", "접속사", "조사", "어미", "MAJ", "VCP", *_SUFFIX_CLASS_BY_TAG}
)
_SPOKEN_FINAL_SUFFIXES = (
    "다 어요 습니다 네요 죠 지요 어 습니까 나요 거든요 는데요 구요 고요 더라구요 더라고요 잖아요"
)
_SPOKEN_CONNECTIVE_SUFFIXES = "고 는데 어서 지만 으니까 으면 으니 더라도"
_SPOKEN_UNTENSED_SUFFIXES = "으세요 십시오 을게요 을까요 을까 을래요 자 어라 읍시다 어야지 을게"
_HONORIFIC_SUFFIXES = {
    "ETM": "는 은 을 던",
    "ETN": "기",
    "EC": "게 지 는다면 다면 으면서",
    "EF": "는다",
}


def _build_jamo_tables() -> tuple[dict[int, str], dict[int, str]]:
    """Return `str.translate` tables to conjoining jamo, and to compatibility jamo.

    The conjoining form of a consonant is its final form, if it has one.
    """
    to_conjoining: dict[int, str] = {}
    to_compatibility: dict[int, str] = {}
    for compatibility in map(chr, range(ord("ㄱ"), ord("ㅣ") + 1)):
        letter_name = unicodedata.name(compatibility).split()[-1]
        forms = [jamo for jamo in _MODERN_JAMO if unicodedata.name(jamo).split()[-1] == letter_name]
        to_conjoining |= dict.fromkeys(map(ord, [compatibility, *forms]), forms[-1])
        to_compatibility |= dict.fromkeys(map(ord, forms), compatibility)
    return to_conjoining, to_compatibility


_TO_CONJOINING_JAMO, _TO_COMPATIBILITY_JAMO = _build_jamo_tables()


def _is_functional(morpheme: Morpheme) -> bool:
    if morpheme.tag == "XSN":
        return morpheme.form in _INFLECTING_SUFFIXES
    return morpheme.tag.startswith(("J", "E", "Z")) or morpheme.tag in _DERIVED_CLASSES


def _is_key_morpheme(morpheme: Morpheme) -> bool:
    return not _is_functional(morpheme) and morpheme.tag not in _PREDICATE_CLASSES


def _is_word_start(word: Sequence[Morpheme], morpheme: Morpheme) -> bool:
    if _is_functional(morpheme) or morpheme.tag == "XSN":
        return False
    if morpheme.start < word[-1].end:  # Contracted into the previous syllable.
        return False
    return (
        morpheme.tag in _PREDICATE_CLASSES
        or word[0].tag == "MAJ"
        or not all(map(_is_key_morpheme, word))
    )


def _get_key_and_tag(word: Sequence[Morpheme]) -> tuple[str | None, str]:
    first = word[0]
    if first.tag in _PREDICATE_CLASSES:
        is_derived = len(first.form) >= 3 and first.form.endswith("하")
        return (first.form[:-1] if is_derived else first.form + "다"), _PREDICATE_CLASSES[first.tag]
    content = []
    for morpheme in word:
        if not _is_key_morpheme(morpheme):
            break
        content.append(morpheme)
    key = "".join(morpheme.form for morpheme in content)
    if first.tag == "MAJ" or key in _CONJUNCTIONS:
        return None, "conjunction"
    last = content[-1]
    if len(content) == 1:
        return key, _CONTENT_CLASSES.get(last.tag, "foreign")
    if last.tag == "XSN" and last.form == "적":
        return key, "relational"
    if any(morpheme.tag in ("SN", "NR") for morpheme in content):
        return key, "number" if last.tag in ("SN", "NR") else "quantity"
    if first.tag == "NNP":
        return key, "name"
    return key, "foreign" if last.tag == "SL" else "noun"


def _analyse_word(word: Sequence[Morpheme]) -> WordAnalysis:
    is_clitic = _is_functional(word[0]) or word[0].tag == "XSN"
    key, tag = (None, "") if is_clitic else _get_key_and_tag(word)
    suffix_class = ""
    suffix = []
    for morpheme in word:
        if morpheme.tag in _DERIVED_CLASSES:
            tag = _DERIVED_CLASSES[morpheme.tag]
        elif morpheme.tag in _SUFFIX_CLASS_BY_TAG:
            form = morpheme.form.removeprefix("으")
            if morpheme.tag != "ETM":  # As ETM, 은, 는 and 을 are distinct tenses.
                form = _ALLOMORPHS.get(form, form)
            suffix_class = _SUFFIX_CLASS_BY_FORM.get(
                (morpheme.tag[0], form), _SUFFIX_CLASS_BY_TAG[morpheme.tag]
            )
            suffix.append(f"{form}/{suffix_class}")
    return WordAnalysis(key, tag, suffix_class, tuple(suffix[-2:]), is_clitic)


def group_morphemes(morphemes: Sequence[Morpheme], length: int) -> Iterator[AnalysedSpan]:
    """Split a scanner token of `length` characters into words, given its `morphemes` in order."""
    word: list[Morpheme] = []
    start = 0
    for morpheme in morphemes:
        if word and start < morpheme.start < length and _is_word_start(word, morpheme):
            yield AnalysedSpan(morpheme.start - start, _analyse_word(word))
            word, start = [], morpheme.start
        word.append(morpheme)
    yield AnalysedSpan(length - start, _analyse_word(word))


def _normalize_jamo(morpheme: Morpheme) -> Morpheme:
    """Use conjoining jamo in a suffix, as Kiwi does, and compatibility jamo in a key."""
    table = _TO_CONJOINING_JAMO if _is_functional(morpheme) else _TO_COMPATIBILITY_JAMO
    return morpheme._replace(form=unicodedata.normalize("NFC", morpheme.form.translate(table)))


def _parse_tagged_morphemes(lemma: str, xpos: str) -> list[WordAnalysis] | None:
    """Return the words of a treebank token whose `lemma` and `xpos` are lists joined by "+".

    The result omits clitics. It is `None` if `xpos` has neither Sejong nor Kaist tags.
    """
    forms = _MORPHEME_SEPARATOR.split(lemma)
    tags = [_KAIST_TO_SEJONG.get(tag, tag.partition("-")[0]) for tag in xpos.split("+")]
    if not all(_SEJONG_TAG.fullmatch(tag) for tag in tags):
        return None
    if len(forms) != len(tags):  # A contraction, or a + that is part of the word.
        forms, tags = forms[:1], tags[:1]
    morphemes = [
        Morpheme(
            remove_thousands_separators(form.lower()),
            tag[:2] if tag[:2] == "MM" else tag,
            index,
            index + 1,
        )
        for index, (form, tag) in enumerate(zip(forms, tags, strict=True))
        if any(map(str.isalnum, form))
    ]
    morphemes = list(map(_normalize_jamo, morphemes))
    spans = group_morphemes(morphemes, len(forms)) if morphemes else ()
    return [word for _, word in spans if not word.is_clitic]


def _analyse_token(form: str, lemma: str, upos: str, xpos: str, features: str) -> TokenAnalysis:
    words = _parse_tagged_morphemes(lemma, xpos)
    if words is None:
        raise InputError(
            f"the token {form!r} has lemma {lemma!r} and XPOS {xpos!r}, not morphemes joined by + "
            "with their Sejong or Kaist tags. To analyse the text instead, pass --analyser "
            "compiled to `build` or `score`; in Python, pass analyser='compiled' to `build`, "
            "or score the text as a str"
        )
    surface_form = "".join(filter(str.isalnum, normalize_form(form))) if len(words) == 1 else ""
    return TokenAnalysis(words, surface_form)


def _get_dictionary_key(word: str, tag: str) -> str | None:
    """Return the key of the dictionary form `word`: "" if it has none, `None` if undetermined."""
    if word in _CONJUNCTIONS or (tag in _FUNCTIONAL_TAGS and word != "아니다"):
        return ""
    return word.lower() if tag in _UNINFLECTED_TAGS and word.isalnum() else None


def _get_chunk_roles(tag: str, suffix_class: str) -> int:
    """Return a word's possible roles in a noun phrase, which includes its postpositions."""
    if tag in _NOMINAL_CLASSES:
        return ChunkRole.HEAD | (ChunkRole.MODIFIER if suffix_class in ("", "genitive") else 0)
    is_attributive = suffix_class == "adnominal" and tag in ("adjective", "noun adjective")
    return ChunkRole.MODIFIER if is_attributive or tag == "determiner" else 0


def get_predicate_stem(word: WordAnalysis) -> list[tuple[str, str]]:
    """Return the (form, tag) morphemes that a predicate's suffixes follow; [] for other words."""
    key = word.key
    if key is None:
        return []
    if word.tag == "noun verb":
        return [(key, "NNG"), ("하", "XSV")]
    if word.tag == "noun adjective":
        return [(key, "NNG"), ("하", "XSA")]
    if word.tag == "copula":
        return [(key, "NNG"), ("이", "VCP")]
    stem = key[:-1] if key.endswith("다") else key + "하"
    return [(stem, tag) for tag, word_class in _PREDICATE_CLASSES.items() if word_class == word.tag]


def iter_spoken_suffixes() -> Iterator[list[tuple[str, str]]]:
    """Yield the (form, tag) morphemes of conversational suffixes, which are rare in formal text."""
    past, honorific = ("었", "EP"), ("으시", "EP")
    for prefinals in ([], [past], [("겠", "EP")], [honorific], [honorific, past]):
        yield from ([*prefinals, (form, "EF")] for form in _SPOKEN_FINAL_SUFFIXES.split())
        yield from ([*prefinals, (form, "EC")] for form in _SPOKEN_CONNECTIVE_SUFFIXES.split())
    yield from ([(form, "EF")] for form in _SPOKEN_UNTENSED_SUFFIXES.split())
    for tag, forms in _HONORIFIC_SUFFIXES.items():
        yield from ([honorific, (form, tag)] for form in forms.split())
    yield [("기", "ETN"), ("ᆫ", "JX")]


KOREAN = Language(
    code="ko",
    key_scheme="ko-1",
    tags=tuple(
        dict.fromkeys(
            [
                *_CONTENT_CLASSES.values(),
                *_PREDICATE_CLASSES.values(),
                *_DERIVED_CLASSES.values(),
                "relational",
                "quantity",
            ]
        )
    ),
    suffix_classes=tuple(
        dict.fromkeys([*_SUFFIX_CLASS_BY_TAG.values(), *_SUFFIX_CLASS_BY_FORM.values()])
    ),
    trailing_tags=frozenset({"auxiliary"}),
    analyse_token=_analyse_token,
    get_dictionary_key=_get_dictionary_key,
    get_chunk_roles=_get_chunk_roles,
    head_final=True,
    separate_suffixes=True,
    fluency_weights=_FLUENCY_WEIGHTS,
    spelling_entropy=5.0,
    scripts=("HANGUL",),
    detection_pattern=re.compile("[가-힣\u1100-\u1112]"),
    standalone_characters="".join(map(chr, range(ord("ㄱ"), ord("ㅣ") + 1))),
    character_map={"ㆍ": "·"},
    word_infixes="",
    comma_characters=",、",
    has_variable_spacing=True,
    min_ambiguity_ratio=0.12,
    get_gold_analysis=None,
    inherited_from_left=(),
    inherited_from_right=("role", "ending", "marks"),
    disambiguation_bits=16,
    parser_bits=18,
    # Selected by hill climbing, validated on a fifth of the Kaist training split.
    parser_features=(
        "top.tag top.role top.marks current.tag current.role current.marks",
        "top.ending current.stem",
        "top.role current.stem current.ending",
        "top.stem top.role current.tag",
        "top.ending current.tag current.marks distance",
        "top.role current.ending next.tag",
        "top.role next.tag next.role",
        "top.tag below.tag below.ending",
        "current.role current.ending current.marks next.stem",
    ),
)
