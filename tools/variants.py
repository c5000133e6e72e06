"""Corrupt sentences, given one per line, and print TSV rows of type, original and variant.

`synonym` is the baseline of Stent et al., which replaces a word regardless of its context.
"""

import argparse
import random
import re
import string
from collections import Counter, defaultdict
from pathlib import Path

import popcore
from popcore.formats.lines import LineReader
from popcore.formats.synonyms import read_synonyms
from popcore.languages.registry import get_language
from popcore.metrics import ChunkSSA

DEFAULT_SYNONYM_PATHS = {
    "ko": Path(__file__).with_name("ko-synonyms.txt"),
    "en": Path("/usr/share/wordnet"),
}
EQUAL_LENGTH_TYPES = ("synonym", "move word", "move chunk", "swap ending")
JUNK_TYPES = ("typo", "untranslated word", "missing spaces", "gibberish")
VARIANT_TYPES = (*EQUAL_LENGTH_TYPES, "drop word", "repeat word", "agreement", *JUNK_TYPES)
FOREIGN_ALPHABETS = ("абвгдежзиклмнопрстуфхя", "αβγδεζηθικλμνξοπρστυω", string.ascii_lowercase)

# Allomorphs of Korean particles: (after a consonant, after a vowel).
PARTICLES = [("은", "는"), ("을", "를"), ("과", "와"), ("으로", "로"), ("이", "가")]
ALLOMORPH_SWAPS = {a: b for pair in PARTICLES for a, b in (pair, pair[::-1])}
# English function words: (singular, plural).
NUMBER_PAIRS = [
    ("is", "are"),
    ("was", "were"),
    ("has", "have"),
    ("does", "do"),
    ("this", "these"),
    ("himself", "themselves"),
]
NUMBER_SWAPS = {a: b for pair in NUMBER_PAIRS for a, b in (pair, pair[::-1])}
TRAILING_PUNCTUATION = re.compile(r"\W*$")


def attach_particles(noun, particles):
    """Append `particles` to `noun`, in the allomorph that its final sound requires."""
    final_consonant = (ord(noun[-1]) - ord("가")) % 28
    for consonant_form, vowel_form in PARTICLES:
        for old_form in (consonant_form, vowel_form):
            if particles == old_form or (
                particles.startswith(old_form) and consonant_form in ("과", "으로")
            ):
                is_rieul_exception = final_consonant == 8 and consonant_form == "으로"  # 길로.
                form = vowel_form if not final_consonant or is_rieul_exception else consonant_form
                return noun + form + particles[len(old_form) :]
    return noun + particles


def swap_allomorph(word):
    """Replace the final particle of `word` by its other allomorph, if it has one."""
    particle = max(filter(word.endswith, ALLOMORPH_SWAPS), key=len, default="")
    return word.removesuffix(particle) + ALLOMORPH_SWAPS.get(particle, "")


class VariantGenerator:
    """Generates variants of sentences.

    Each corruption method takes a text without trailing punctuation, and returns a variant, or
    None if the corruption does not apply.
    """

    def __init__(self, model, sentences, synonyms=None, seed=0):
        self.scorer = popcore.load(model)
        self.chunker = ChunkSSA(self.scorer)
        self.rng = random.Random(seed)
        self.junk_rng = random.Random(seed)  # Separate, so that junk changes no other variant.
        self.agreement_rng = random.Random(seed)
        letters = Counter(c for sentence in sentences for c in sentence.lower() if c.isalpha())
        threshold = letters.total() / 10_000
        self.letters = sorted(letter for letter, count in letters.items() if count > threshold)
        most_common = letters.most_common(1)[0][0] if letters else ""
        self.foreign_alphabets = [a for a in FOREIGN_ALPHABETS if most_common not in a]
        self.synonyms = defaultdict(set)
        for words in read_synonyms(synonyms or DEFAULT_SYNONYM_PATHS[self.scorer.language]):
            known = {word for word in words if word.isalpha() and self.scorer.counts(word)[0]}
            for word in known:
                self.synonyms[word] |= known - {word}
        self.forms = defaultdict(set)  # The surface forms of each key in `sentences`.
        for sentence in sentences:
            for word in self.get_content_words(sentence):
                self.forms[word.key].add(word.text.lower())

    def get_content_words(self, text):
        return [w for w in self.scorer.explain(text).words if w.key and w.text.isalpha()]

    def replace_word(self, text, get_replacements):
        options = [
            (word, sorted(c))
            for word in self.get_content_words(text)
            if (c := get_replacements(word))
        ]
        if not options:
            return None
        word, choices = self.rng.choice(options)
        replacement = self.rng.choice(choices)
        replacement = replacement.capitalize() if word.text.istitle() else replacement
        return text[: word.start] + replacement + text[word.end :]

    def substitute_synonym(self, text):
        def get_replacements(word):
            synonyms, form = self.synonyms.get(word.key, ()), word.text.lower()
            if get_language(self.scorer.language).separate_suffixes and form.startswith(word.key):
                return [attach_particles(synonym, form[len(word.key) :]) for synonym in synonyms]
            return synonyms if form == word.key and len(form) > 2 else ()

        return self.replace_word(text, get_replacements)

    def swap_suffix(self, text):
        return self.replace_word(text, lambda word: self.forms[word.key] - {word.text.lower()})

    def move_span(self, spans, movable_indices):
        if not movable_indices or len(spans) < 2:
            return None
        i = self.rng.choice(movable_indices)
        span = spans.pop(i)
        spans.insert(self.rng.choice([j for j in range(len(spans) + 1) if j != i]), span)
        return " ".join(spans)

    def move_word(self, text):
        words = text.split()
        return self.move_span(words, [i for i, word in enumerate(words) if word.isalnum()])

    def move_chunk(self, text):
        starts = [c.start for c in self.chunker.chunks(text)[1:] if text[c.start - 1] == " "]
        spans = [text[a:b].strip() for a, b in zip([0, *starts], [*starts, None], strict=True)]
        return self.move_span(spans, [i for i, span in enumerate(spans) if " " in span])

    def drop_word(self, text):
        words = text.split()
        del words[self.rng.randrange(len(words))]
        return " ".join(words)

    def repeat_word(self, text):
        words = text.split()
        i = self.rng.randrange(len(words))
        return " ".join([*words[:i], TRAILING_PUNCTUATION.sub("", words[i]), *words[i:]])

    def break_agreement(self, text):
        """Change the number of an English function word, or the allomorph of a Korean particle."""
        edits = []
        for word in self.scorer.explain(text).words:
            has_particle = word.key and word.text.removeprefix(word.key) in ALLOMORPH_SWAPS
            if has_particle or word.text in NUMBER_SWAPS:
                edits.append((word, NUMBER_SWAPS.get(word.text) or swap_allomorph(word.text)))
        if not edits:
            return None
        word, replacement = self.agreement_rng.choice(edits)
        return text[: word.start] + replacement + text[word.end :]

    def replace_random_word(self, text, transform):
        if not (words := self.get_content_words(text)):
            return None
        word = self.junk_rng.choice(words)
        return text[: word.start] + transform(word.text) + text[word.end :]

    def add_typo(self, text):
        def replace_letter(word):
            i = self.junk_rng.randrange(len(word))
            return word[:i] + self.junk_rng.choice(self.letters) + word[i + 1 :]

        return self.replace_random_word(text, replace_letter)

    def insert_foreign_word(self, text):
        alphabet = self.junk_rng.choice(self.foreign_alphabets)
        word = "".join(self.junk_rng.choices(alphabet, k=self.junk_rng.randint(3, 9)))
        return self.replace_random_word(text, lambda _: word)

    def remove_spaces(self, text):
        words = text.split()
        i = self.junk_rng.randrange(len(words))
        return " ".join([*words[:i], "".join(words[i : i + 4]), *words[i + 4 :]])

    def randomize_letters(self, text):
        return "".join(self.junk_rng.choice(self.letters) if c.isalnum() else c for c in text)

    def iter_variants(self, sentence):
        """Yield (type, original, variant) for each variant type that applies to `sentence`."""
        sentence = " ".join(self.scorer.explain(sentence).text.split())
        end = TRAILING_PUNCTUATION.search(sentence).start()
        methods = (
            self.substitute_synonym,
            self.move_word,
            self.move_chunk,
            self.swap_suffix,
            self.drop_word,
            self.repeat_word,
            self.break_agreement,
            self.add_typo,
            self.insert_foreign_word,
            self.remove_spaces,
            self.randomize_letters,
        )
        for variant_type, corrupt in zip(VARIANT_TYPES, methods, strict=True) if end else ():
            variant = corrupt(sentence[:end])
            if variant and variant.lower().split() != sentence[:end].lower().split():
                yield variant_type, sentence, variant + sentence[end:]


def generate_variants(model, sentences, synonyms=None, seed=0):
    generator = VariantGenerator(model, sentences, synonyms, seed)
    return [row for sentence in sentences for row in generator.iter_variants(sentence)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", type=Path)
    parser.add_argument("-m", "--model", required=True)
    parser.add_argument("--synonyms", type=Path, help="default: Debian's WordNet, or a Korean list")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    try:
        sentences = [line for _, line in LineReader(arguments.sentences)]
        for row in generate_variants(
            arguments.model, sentences, arguments.synonyms, arguments.seed
        ):
            print(*row, sep="\t")
    except popcore.PopcoreError as error:
        parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
