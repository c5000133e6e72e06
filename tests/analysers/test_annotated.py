"""Trees and spaCy documents classify characters as raw text does."""

import unicodedata

import pytest
import spacy

import popcore
from popcore.analysers import load_analyser
from popcore.analysers.annotated import convert_trees
from popcore.analysers.teachers import get_teacher
from popcore.core.scoring.symbols import LAYOUT, compute_symbols, get_morph_features
from popcore.formats.conllu import Token, Tree, read_trees
from popcore.formats.lines import LineReader

WORDS = {"en": ("dogs", "cats"), "ko": ("사과", "바다")}
# The final consonants, in the order of their code points from U+11A8.
FINALS = "ㄱㄲㄳㄴㄵㄶㄷㄹㄺㄻㄼㄽㄾㄿㅀㅁㅂㅄㅅㅆㅇㅈㅊㅋㅌㅍㅎ"
TO_CONJOINING = {ord(jamo): 0x11A8 + index for index, jamo in enumerate(FINALS)}
OTHER_TAGS = "1\t밥을\t밥\tNOUN\tn\t_\t2\tobj\t_\t_\n2\t먹었다\t먹다\tVERB\tv\t_\t0\troot\t_\t_\n\n"


def make_tree(first, separator, second):
    text = first + separator + second
    return Tree(
        text,
        [
            Token(0, len(first), first, "NOUN", "NNG", "_", 1),
            Token(len(text) - len(second), len(text), second, "NOUN", "NNG", "_", -1),
        ],
    )


def get_punctuation_symbols(parse):
    key_ids = parse.words["length"].astype("u4")
    symbols = compute_symbols(get_morph_features(parse.words), parse.heads, key_ids, False)[0]
    return [symbol for symbol in symbols if symbol in (LAYOUT["comma"], LAYOUT["boundary"])]


@pytest.mark.parametrize("lang", WORDS)
@pytest.mark.parametrize("template", ["{}", "{} ", " {} ", " ({}) ", "\u200b{}”"])
def test_separators_match_raw_text(lang, template):
    analyser = load_analyser("compiled", lang)
    for mark in ",;:—–…。、，；：！？!?-/·":
        tree = make_tree(WORDS[lang][0], template.format(mark), WORDS[lang][1])
        expected = get_punctuation_symbols(analyser.analyse((tree.text,)))
        assert get_punctuation_symbols(convert_trees([tree], lang, None)) == expected, tree.text


def test_numeric_infix_is_not_a_comma():
    parse = convert_trees([make_tree("10", ":", "30")], "en", None)
    assert get_punctuation_symbols(parse) == [LAYOUT["boundary"]]


@pytest.mark.parametrize("character", "\u00ad\u200b\ufe0f\u034f")
def test_invisible_characters_are_not_part_of_a_key(character):
    assert (
        convert_trees([make_tree(f"do{character}g", " ", "cat")], "en", None).key_text == "dogcat"
    )


@pytest.mark.parametrize("jamo", FINALS)
@pytest.mark.parametrize(
    ("lemma", "xpos"), [("가+{}", "VV+ETM"), ("가+{}다", "VV+EF"), ("나+{}", "NP+JX"), ("{}", "IC")]
)
def test_jamo_forms_are_equivalent(jamo, lemma, xpos):
    compatibility, conjoining = (
        convert_trees(
            [Tree("간", [Token(0, 1, lemma.format(form), "X", xpos, "_", -1)])], "ko", None
        )
        for form in (jamo, jamo.translate(TO_CONJOINING))
    )
    assert compatibility.words.tolist() == conjoining.words.tolist()


@pytest.mark.filterwarnings("ignore::popcore.PopcoreWarning")
def test_jamo_forms_score_equally_in_a_treebank(ko, data):
    trees = list(read_trees(LineReader(data / "treebanks" / "ko-gsd-dev.conllu.xz")))

    def convert_token(token):
        lemma = unicodedata.normalize("NFC", token.lemma.translate(TO_CONJOINING))
        return token._replace(lemma=lemma)

    converted = [Tree(tree.text, list(map(convert_token, tree.tokens))) for tree in trees]
    assert sum(a.tokens != b.tokens for a, b in zip(trees, converted, strict=True)) > 400
    assert ko.features(trees)["order"].tolist() == ko.features(converted)["order"].tolist()


def test_korean_pipeline_has_one_key_scheme(tmp_path):
    nlp = spacy.blank("ko", config={"nlp": {"tokenizer": {"@tokenizers": "spacy.Tokenizer.v1"}}})
    nlp.to_disk(tmp_path)
    teacher = get_teacher(f"spacy:{tmp_path}")
    analyser = load_analyser(f"spacy:{tmp_path}", "ko")
    assert teacher.language.key_scheme == analyser.identity.key_scheme == "ko-1"
    with pytest.raises(popcore.ModelError, match="cannot be the teacher for 'ko'"):
        teacher.annotate_texts([])


def test_advice_for_other_korean_tags_works(cli, tmp_path):
    treebank = tmp_path / "other.conllu"
    treebank.write_text(OTHER_TAGS, encoding="utf-8")
    for command in (["build", treebank, "-o", tmp_path / "m"], ["score", "-m", "ko", treebank]):
        assert "--analyser compiled" in cli(*command, status=1).stderr
        result = cli(*command, "--analyser", "compiled")
    assert result.stdout == cli("score", "-m", "ko", stdin="밥을 먹었다\n").stdout
    assert popcore.load(tmp_path / "m").counts("먹다")[0] == 1
