"""Kiwi, the Korean morphological analyser, as a teacher."""

import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice
from typing import Any

from popcore.analysers.teachers.base import TokenizedText
from popcore.errors import require_extra
from popcore.languages import korean
from popcore.languages.base import AnalysedSpan, WordAnalysis
from popcore.languages.korean import Morpheme

_MAX_INFLECTED_PREDICATES = 3000
# Kiwi may normalise a morpheme with one of these tags, or extend it over punctuation, so its form
# is copied from the text.
_VERBATIM_TAG_PREFIXES = ("S", "W", "UN")

# Kiwi's threads do not survive a fork, so the destructor that joins them would hang in the child.
# Each process therefore has its own instance and lock, and never frees an inherited instance.
_locks_by_pid: dict[int, threading.Lock] = {}
_instances_by_pid: dict[int, Any] = {}
# Kiwi reads their polite forms, such as 드세요, as other words.
_HONORIFIC_STEMS = "드시", "주무시", "계시"


@contextmanager
def _acquire_kiwi() -> Iterator[Any]:
    """Lock and yield this process's `Kiwi` instance, which is created on first use."""
    from kiwipiepy import Kiwi

    pid = os.getpid()
    with _locks_by_pid.setdefault(pid, threading.Lock()):
        if pid not in _instances_by_pid:
            # The multi-word dictionary would produce morphemes that contain spaces.
            kiwi = _instances_by_pid[pid] = Kiwi(num_workers=-1, load_multi_dict=False)
            for stem in _HONORIFIC_STEMS:
                size = len(stem)
                morphemes = [(stem, "VV", 0, size), ("어요", "EF", size - 1, size + 1)]
                kiwi.add_pre_analyzed_word(f"{stem[:-1]}세요", morphemes)
        yield _instances_by_pid[pid]


@lru_cache(maxsize=1 << 17)
def _annotate_token(
    token: str, overlapping: tuple[tuple[str, str, int, int], ...]
) -> tuple[AnalysedSpan, ...]:
    """Split `token` into words, given the form, tag, start and end of each overlapping morpheme."""
    length = len(token)
    morphemes = []
    for form, tag, start, end in overlapping:
        crosses_boundary = start < 0 or end > length
        if crosses_boundary or tag.startswith(_VERBATIM_TAG_PREFIXES) or form.lower() != form:
            start, end = max(start, 0), min(end, length)
            form = token[start:end]
        if form:
            morphemes.append(Morpheme(form, tag.partition("-")[0], start, end))
    return tuple(korean.group_morphemes(morphemes or [Morpheme(token, "UN", 0, length)], length))


def _annotate_text(
    text: TokenizedText, kiwi_tokens: Sequence[Any]
) -> list[tuple[AnalysedSpan, ...]]:
    """Align Kiwi's morphemes with the scanner's tokens, and analyse each token."""
    # Plain tuples of form, tag, start and end: this loop runs for every morpheme of a corpus.
    morphemes = [(token.form, token.tag, token.start, token.end) for token in kiwi_tokens]
    annotations = []
    first = 0
    for (offset, length, _), token_start in zip(text.tokens, text.sanitized_starts, strict=True):
        while first < len(morphemes) and morphemes[first][3] <= token_start:
            first += 1
        stop = first
        while stop < len(morphemes) and morphemes[stop][2] < token_start + length:
            stop += 1
        overlapping = [
            (form, tag, start - token_start, end - token_start)
            for form, tag, start, end in morphemes[first:stop]
        ]
        token = text.lowercase_text[offset : offset + length]
        annotations.append(_annotate_token(token, tuple(overlapping)))
    return annotations


class KiwiTeacher:
    """A `Teacher` for Korean that uses all cores. Kiwi's model is loaded on first use."""

    name = "kiwi"
    language = korean.KOREAN

    def __init__(self) -> None:
        with require_extra("kiwi", "kiwipiepy>=0.24.1"):
            import kiwipiepy
        self.version: str = kiwipiepy.__version__

    def annotate_texts(
        self, texts: Sequence[TokenizedText]
    ) -> list[list[tuple[AnalysedSpan, ...]]]:
        # With match_options=0, Kiwi splits URLs and hashtags into words, as the scanner does.
        with _acquire_kiwi() as kiwi:
            results = kiwi.tokenize([text.sanitized_text for text in texts], match_options=0)
            return [
                _annotate_text(text, kiwi_tokens)
                for text, kiwi_tokens in zip(texts, results, strict=True)
            ]

    def generate_inflections(
        self, words: Iterable[WordAnalysis]
    ) -> Iterator[tuple[str, WordAnalysis]]:
        stems = dict.fromkeys(tuple(korean.get_predicate_stem(word)) for word in words)
        suffixes = list(korean.iter_spoken_suffixes())
        for stem in islice(filter(None, stems), _MAX_INFLECTED_PREDICATES):
            inflections = [[*stem, *suffix] for suffix in suffixes]
            with _acquire_kiwi() as kiwi:
                forms = [kiwi.join(inflection) for inflection in inflections]
            for inflection, form in zip(inflections, forms, strict=True):
                morphemes = [Morpheme(*morpheme, 0, len(form)) for morpheme in inflection]
                _, analysis = next(korean.group_morphemes(morphemes, len(form)))
                yield form, analysis
