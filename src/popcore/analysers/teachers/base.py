"""The interface of a teacher, and the tokenised text that is its input."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from popcore.core.analysis.analyser import AnalyserKernel
from popcore.core.analysis.bindings import scan_text
from popcore.languages.base import AnalysedSpan, Language, WordAnalysis
from popcore.languages.characters import TEACHER_TRANSLATION_TABLE

SPACY_PREFIX = "spacy:"

_HORIZONTAL_WHITESPACE = re.compile(r"[^\S\n]+")


def format_spacy_name(meta: Mapping[str, Any]) -> str:
    """Return the teacher name of the spaCy pipeline whose `nlp.meta` is `meta`."""
    return f"{SPACY_PREFIX}{meta['lang']}_{meta['name']}"


def format_analyser_name(teacher_name: str, version: str) -> str:
    """Return the name under which models and signatures record a teacher."""
    return f"{teacher_name}-{version}"


class TokenizedText(NamedTuple):
    """A text tokenised by the scanner, so that a teacher and its student share token boundaries."""

    lowercase_text: str
    """The characters that the scanner keeps, in lower case."""
    tokens: list[tuple[int, int, int]]
    """Each token's start in `lowercase_text`, its length and its boundary flags."""
    sanitized_text: str
    """The teacher's input: in the original case, with ASCII spaces and quotes."""
    sanitized_starts: list[int]
    """Each token's start in `sanitized_text`."""


def tokenize_for_teacher(kernel: AnalyserKernel, text: str) -> TokenizedText:
    """Tokenise `text` with the scanner of `kernel`, and sanitise it for a teacher."""
    lowercase, tokens, dropped_positions = scan_text(kernel, text)
    text = unicodedata.normalize("NFC", text)
    if dropped_positions:
        dropped_indices = {position + count for count, position in enumerate(dropped_positions)}
        text = "".join([character for i, character in enumerate(text) if i not in dropped_indices])
    parts, token_starts = [], []
    output_length = previous_end = 0
    # The empty last token emits the final separator.
    for start, length, _ in [*tokens, (len(text), 0, 0)]:
        separator = text[previous_end:start]
        if separator != " ":
            separator = separator.translate(TEACHER_TRANSLATION_TABLE)
            separator = _HORIZONTAL_WHITESPACE.sub(" ", separator).replace(" \n", "\n")
        if not output_length:
            separator = separator.lstrip()
        previous_end = start + length
        parts += [separator, text[start:previous_end]]
        token_starts.append(output_length + len(separator))
        output_length = token_starts[-1] + length
    return TokenizedText(lowercase, tokens, "".join(parts).rstrip(), token_starts[:-1])


class Teacher(Protocol):
    """A third-party morphological analyser that disambiguates words in context."""

    name: str
    version: str
    language: Language

    def annotate_texts(
        self, texts: Sequence[TokenizedText]
    ) -> list[list[tuple[AnalysedSpan, ...]]]:
        """Return, for each token of each text, the analysed spans that partition it."""

    def generate_inflections(
        self, words: Iterable[WordAnalysis]
    ) -> Iterator[tuple[str, WordAnalysis]]:
        """Yield inflected forms that a corpus may lack, given its `words` by falling frequency."""
