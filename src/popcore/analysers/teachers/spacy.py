"""Any spaCy pipeline, as a teacher."""

import threading
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any

from popcore.analysers.teachers.base import TokenizedText, format_spacy_name
from popcore.errors import LimitError, ModelError, require_extra
from popcore.languages import universal
from popcore.languages.base import AnalysedSpan, WordAnalysis
from popcore.languages.registry import LANGUAGES

_BATCH_SIZE = 64
# A script is the language's if it has more than one in this many characters of the stop words.
_SCRIPT_RARITY_LIMIT = 50

_pipeline_lock = threading.Lock()  # A pipeline mutates its vocabulary while it processes text.


@cache
def _load_pipeline(name: str) -> Any:
    with require_extra("spacy", "spacy>=3.8.2"):
        import spacy
    try:
        return spacy.load(name, exclude=["ner", "popcore"])
    except (OSError, ValueError, AttributeError) as error:
        raise ModelError(
            f"spaCy cannot load the pipeline {name!r}: give its directory, "
            f"or run `python -m spacy download {name}`"
        ) from error


def _detect_scripts(stop_words: Iterable[str]) -> tuple[str, ...]:
    """Return the scripts of `stop_words` as prefixes of Unicode names; Latin if there are none."""
    characters = "".join(stop_words) or "a"
    counts = Counter(unicodedata.name(c, "?").split()[0] for c in characters if c.isalpha())
    threshold = len(characters) / _SCRIPT_RARITY_LIMIT
    return tuple(script for script, count in counts.items() if count > threshold)


@lru_cache(maxsize=1 << 16)
def _annotate_span(
    form: str, token_text: str, lemma: str, upos: str, features: str
) -> AnalysedSpan:
    """Analyse `form`, a part of a scanner token, given the spaCy token that covers its start."""
    is_abbreviation = token_text.lower() == form + "."
    if len(token_text) > len(form) and not is_abbreviation:
        lemma = form  # The lemma belongs to a longer spaCy token.
    analysis = universal.analyse_word(form, lemma, upos, features)
    return AnalysedSpan(len(form), analysis._replace(is_abbreviation=is_abbreviation))


def _annotate_text(text: TokenizedText, doc: Any) -> list[tuple[AnalysedSpan, ...]]:
    """Align the tokens of `doc` with the scanner's tokens, and analyse each of the latter."""
    # Plain tuples of start, text, lemma, UPOS and features: this runs for every token of a corpus.
    spacy_tokens = [(t.idx, t.text, t.lemma_, t.pos_, str(t.morph)) for t in doc]
    annotations = []
    index = 0
    for (offset, length, _), token_start in zip(text.tokens, text.sanitized_starts, strict=True):
        while index + 1 < len(spacy_tokens) and spacy_tokens[index + 1][0] <= token_start:
            index += 1
        overlapping = [spacy_tokens[index]]
        while index + 1 < len(spacy_tokens) and spacy_tokens[index + 1][0] < token_start + length:
            index += 1
            if spacy_tokens[index][3] != "PUNCT":
                overlapping.append(spacy_tokens[index])
        token = text.lowercase_text[offset : offset + length]
        bounds = pairwise([0, *(fields[0] - token_start for fields in overlapping[1:]), length])
        token_spans = [
            _annotate_span(token[start:end], *fields[1:])
            for (start, end), fields in zip(bounds, overlapping, strict=True)
        ]
        annotations.append(tuple(token_spans))
    return annotations


class SpacyTeacher:
    """A `Teacher` that runs a spaCy pipeline.

    Attributes:
        pipeline: The pipeline's package name or absolute directory.
        has_parser: Whether the pipeline assigns dependency heads.
    """

    def __init__(self, pipeline: str) -> None:
        is_directory = "/" in pipeline or Path(pipeline, "meta.json").is_file()
        self.pipeline = str(Path(pipeline).resolve()) if is_directory else pipeline
        self._nlp = nlp = _load_pipeline(self.pipeline)
        self.name = format_spacy_name(nlp.meta)
        self.version: str = nlp.meta["version"]
        self.has_parser = any(
            "token.head" in nlp.get_pipe_meta(name).assigns for name in nlp.pipe_names
        )
        scripts = _detect_scripts(nlp.Defaults.stop_words)
        self.language = LANGUAGES.get(nlp.lang) or universal.create_language(nlp.lang, scripts)

    def run_pipeline(self, texts: Sequence[str]) -> list[Any]:
        """Return the pipeline's `Doc` for each of `texts`.

        Raises:
            LimitError: A text is longer than the pipeline's `max_length`.
            ModelError: The pipeline assigns no parts of speech.
        """
        if (max_length := max(map(len, texts), default=0)) > self._nlp.max_length:
            raise LimitError(
                f"a text has {max_length:,} characters; spaCy's limit is {self._nlp.max_length:,}"
            )
        with _pipeline_lock:
            docs = list(self._nlp.pipe(texts, batch_size=_BATCH_SIZE))
        if any(doc.text.strip() and not doc.has_annotation("POS") for doc in docs):
            raise ModelError(
                f"the pipeline {self.name} assigns no parts of speech, which keys require"
            )
        return docs

    def annotate_texts(
        self, texts: Sequence[TokenizedText]
    ) -> list[list[tuple[AnalysedSpan, ...]]]:
        if (code := self.language.code) in LANGUAGES:
            raise ModelError(
                f"{self.name} cannot be the teacher for {code!r}: a spaCy teacher yields lemmas, "
                f"but the key scheme {self.language.key_scheme} has morphemes. "
                "Use the default teacher, or pass the pipeline to `build` as the analyser"
            )
        # The parser stays enabled: attribute rules identify auxiliaries by their arcs.
        docs = self.run_pipeline([text.sanitized_text for text in texts])
        return [_annotate_text(text, doc) for text, doc in zip(texts, docs, strict=True)]

    def generate_inflections(
        self, words: Iterable[WordAnalysis]
    ) -> Iterator[tuple[str, WordAnalysis]]:
        """Yield nothing, because spaCy has no morphological generator."""
        return iter(())
