"""The analyser that takes tokens, lemmas and heads from a spaCy pipeline."""

import unicodedata

from popcore.analysers.annotated import convert_to_tree, convert_trees
from popcore.analysers.feature_encoder import FeatureEncoder
from popcore.analysers.parse import AnalysedBatch
from popcore.analysers.teachers.base import SPACY_PREFIX, format_analyser_name
from popcore.analysers.teachers.spacy import SpacyTeacher
from popcore.core.analysis.analyser import check_texts
from popcore.languages.characters import (
    TEACHER_TRANSLATION_TABLE,
    is_invisible,
    normalize_for_scoring,
)
from popcore.storage.schema import SourceAnalyser


def _sanitize_text(text: str) -> tuple[str, list[int]]:
    """Normalise the whitespace and quotes of `text`, and remove its invisible characters.

    Returns:
        The sanitised text, and the offset of each of its characters in the NFC form of `text`.
    """
    characters: list[str] = []
    nfc_offsets = []
    translated = unicodedata.normalize("NFC", text).translate(TEACHER_TRANSLATION_TABLE)
    for offset, character in enumerate(translated):
        if character.isspace():
            if not characters or characters[-1] == " ":
                continue
            character = " "
        if character.isascii() or not is_invisible(character):
            characters.append(character)
            nfc_offsets.append(offset)
    return "".join(characters).rstrip(), nfc_offsets


class SpacyAnalyser:
    """An `Analyser` that runs the pipeline of `teacher` on every text."""

    def __init__(self, teacher: SpacyTeacher, encoder: FeatureEncoder | None) -> None:
        self._teacher, self._encoder = teacher, encoder
        self.identity = SourceAnalyser(
            format_analyser_name(teacher.name, teacher.version),
            teacher.language.code,
            teacher.language.key_scheme,
            SPACY_PREFIX + teacher.pipeline,
            has_arcs=teacher.has_parser,
        )

    def analyse(self, texts: tuple[str, ...], first_index: int = 0) -> AnalysedBatch:
        check_texts(texts, first_index)
        docs = self._teacher.run_pipeline(
            [_sanitize_text(normalize_for_scoring(text))[0] for text in texts]
        )
        return convert_trees(map(convert_to_tree, docs), self.identity.language, self._encoder)

    def get_spans(self, text: str, batch: AnalysedBatch) -> list[tuple[int, int]]:
        nfc_offsets = _sanitize_text(text)[1]
        return [(nfc_offsets[start], nfc_offsets[end - 1] + 1) for start, end in batch.get_spans()]
