"""Print minimal pairs as TSV rows of phenomenon, grammatical sentence and ungrammatical sentence.

The templates and word lists are model-written. The splits "fit" and "test" share the templates but
no entry of a word list; give them different treebanks too. Templates combine words at random, so
that their grammar decides a pair and their meaning does not.
"""

import argparse
import random
import re
from collections import Counter, defaultdict
from pathlib import Path

from minimal_pair_templates import TEMPLATES, WORD_LISTS
from variants import attach_particles, swap_allomorph

import popcore

SPLITS = ("fit", "test")
PAIRS_PER_PHENOMENON = 300

_SLOT = re.compile(r"<([a-z]+)(\d?)(?:\.(\d))?>")
_ALTERNATIVES = re.compile(r"\[([^|\]]*)\|([^\]]*)\]")
_PARTICLE = re.compile(r"(\w)([+!])(은|을|과|으로|이)")

# By Penn Treebank tag: the phenomenon, and the tag of the form that replaces the word.
_ENGLISH_TAG_SWAPS = {
    "VBZ": ("subject and verb", "VBP"),
    "VBP": ("subject and verb", "VBZ"),
    "VB": ("verb form", "VBD"),
    "VBN": ("verb form", "VB"),
    "VBG": ("verb form", "VBZ"),
}
_NUMBER_SWAPS = {"NN": "NNS", "NNS": "NN"}
_NUMBERED_DETERMINERS = frozenset({"a", "this", "that", "each", "every", "another", "many"})
# By the last Kaist tag: the particles to remove, and the particle that replaces them.
_KOREAN_CASE_SWAPS = {"jco": ("을를", "이"), "jcs": ("이가", "을"), "jcm": ("의", "을")}


def _expand_particle(match):
    """Expand `noun+particle` to the right allomorph, and `noun!particle` to the wrong one."""
    syllable, operator, particle = match.groups()
    word = attach_particles(syllable, particle)
    return word if operator == "+" else swap_allomorph(word)


def _fill_template(template, word_lists, rng):
    """Return the grammatical and the ungrammatical sentence of `template`, with random words."""
    entries = {name: rng.sample(words, 3) for name, words in word_lists.items()}

    def get_form(match):
        name, entry_index, form_index = match.groups()
        return entries[name][int(entry_index or 0)].split("/")[int(form_index or 0)]

    text = _SLOT.sub(get_form, template).replace("_", " ")
    for side in r"\1", r"\2":
        sentence = _PARTICLE.sub(_expand_particle, " ".join(_ALTERNATIVES.sub(side, text).split()))
        yield sentence[0].upper() + sentence[1:]


def generate_template_pairs(language, split):
    """Return (phenomenon, grammatical, ungrammatical) rows; none if `language` has no templates."""
    rng = random.Random(split)
    word_lists = {
        name: words.split()[SPLITS.index(split) :: len(SPLITS)]
        for name, words in WORD_LISTS.get(language, {}).items()
    }
    return [
        (phenomenon, *_fill_template(templates[index % len(templates)], word_lists, rng))
        for phenomenon, templates in TEMPLATES.get(language, {}).items()
        for index in range(PAIRS_PER_PHENOMENON)
    ]


def _iter_english_edits(trees):
    """Yield (phenomenon, text, token, replacement), with another attested form of the lemma."""
    forms = defaultdict(Counter)
    for text, tokens, _ in trees:
        for token in tokens:
            if (form := text[token.start : token.end]).isalpha() and "Typo" not in token.features:
                forms[token.lemma, token.xpos][form.lower()] += 1
    for text, tokens, _ in trees:
        numbered_heads = {
            t.head for t in tokens if t.upos in ("DET", "ADJ") and t.lemma in _NUMBERED_DETERMINERS
        }
        for index, token in enumerate(tokens):
            phenomenon, tag = _ENGLISH_TAG_SWAPS.get(token.xpos, (None, None))
            if index in numbered_heads and token.xpos in _NUMBER_SWAPS:
                phenomenon, tag = "determiner and noun", _NUMBER_SWAPS[token.xpos]
            is_whole_word = text[token.start - 1] == " " == text[token.end : token.end + 1]
            if is_whole_word and "Mood=Imp" not in token.features and forms[token.lemma, tag]:
                yield phenomenon, text, token, forms[token.lemma, tag].most_common(1)[0][0]


def _iter_korean_edits(trees):
    """Yield (phenomenon, text, token, replacement), with another case particle or allomorph."""
    for text, tokens, _ in trees:
        for token in tokens:
            form = text[token.start : token.end]
            particles, replacement = _KOREAN_CASE_SWAPS.get(token.xpos.split("+")[-1], ("", ""))
            if re.fullmatch("[가-힣]{2,}", form) and form[-1] in particles:
                yield "case", text, token, attach_particles(form[:-1], replacement)
                yield "allomorph", text, token, swap_allomorph(form)


def generate_treebank_pairs(language, treebank):
    """Return rows that each change one word of a sentence in the CoNLL-U file `treebank`."""
    iter_edits = _iter_korean_edits if language == "ko" else _iter_english_edits
    trees = [tree for tree in popcore.read_conllu(treebank) if 4 <= len(tree.tokens) <= 25]
    rows = defaultdict(list)
    for phenomenon, text, token, replacement in iter_edits(trees):
        variant = text[: token.start] + replacement + text[token.end :]
        if variant.lower() != text.lower():
            rows[phenomenon].append((f"treebank: {phenomenon}", text, variant))
    rng = random.Random(0)
    return [
        row
        for group in rows.values()
        for row in rng.sample(group, min(len(group), PAIRS_PER_PHENOMENON))
    ]


def generate_pairs(language, split, treebank=None):
    """Return the rows of the templates, and those of `treebank` if it is given."""
    rows = generate_template_pairs(language, split)
    return rows + generate_treebank_pairs(language, treebank) if treebank else rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("language", choices=TEMPLATES)
    parser.add_argument("split", choices=SPLITS)
    parser.add_argument("--treebank", type=Path, help="CoNLL-U, with Penn or Kaist tags as XPOS")
    arguments = parser.parse_args()
    for row in generate_pairs(arguments.language, arguments.split, arguments.treebank):
        print(*row, sep="\t")


if __name__ == "__main__":
    main()
