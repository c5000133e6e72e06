"""The analyser that combines a teacher's words and keys with the compiled parser's heads."""

import numpy as np
from msgspec.structs import replace

from popcore.analysers.compiled import CompiledAnalyser, get_nfc_spans
from popcore.analysers.feature_encoder import encode_spelling, get_surface_suffix
from popcore.analysers.parse import AnalysedBatch
from popcore.analysers.teachers.base import Teacher, format_analyser_name, tokenize_for_teacher
from popcore.core.analysis.analyser import check_texts
from popcore.core.analysis.bindings import WORD_DTYPE, parse_words
from popcore.core.analysis.lexicon import EntryField
from popcore.core.analysis.scanner import LEADING_FLAGS, BoundaryFlag
from popcore.core.common.hash_table import hash_strings
from popcore.core.scoring.symbols import pack_suffix_hashes
from popcore.errors import ModelError
from popcore.languages.characters import normalize_for_scoring


class HybridAnalyser:
    """An `Analyser` that uses `teacher` for morphology, and `compiled` to tokenise and parse.

    Raises:
        ModelError: The two have different key schemes.
    """

    def __init__(self, teacher: Teacher, compiled: CompiledAnalyser) -> None:
        if teacher.language.key_scheme != compiled.identity.key_scheme:
            raise ModelError(
                f"the analyser {teacher.name} has the key scheme {teacher.language.key_scheme}, "
                f"but the model has {compiled.identity.key_scheme}"
            )
        name = f"{format_analyser_name(teacher.name, teacher.version)}+{compiled.identity.name}"
        self.identity = replace(compiled.identity, name=name, teacher=teacher.name)
        self._teacher = teacher
        self._kernel = compiled.kernel
        self._encoder = compiled.feature_encoder

    def analyse(self, texts: tuple[str, ...], first_index: int = 0) -> AnalysedBatch:
        check_texts(texts, first_index)
        tokenized = [
            tokenize_for_teacher(self._kernel, normalize_for_scoring(text)) for text in texts
        ]
        rows, keys, suffixes = [], [], []
        # Word positions are offsets into the concatenated texts, with one separator after each.
        text_starts = [0]
        foreign_count = 0
        for text, annotations in zip(
            tokenized, self._teacher.annotate_texts(tokenized), strict=True
        ):
            for (offset, _, token_flags), token_spans in zip(text.tokens, annotations, strict=True):
                leading_flags = token_flags & LEADING_FLAGS
                trailing_flags = token_flags & ~LEADING_FLAGS
                for number, (length, word) in enumerate(token_spans, 1):
                    flags = leading_flags | (trailing_flags if number == len(token_spans) else 0)
                    entry = EntryField.IS_CLITIC if word.is_clitic else 0
                    feature_bits = self._encoder.encode_word(word)
                    start = text_starts[-1] + offset
                    spelling = encode_spelling(word.key, flags)
                    rows.append(
                        (0, entry, feature_bits, 0, start, start + length, length, spelling, flags)
                    )
                    keys.append(word.key or "")
                    suffixes.append(
                        get_surface_suffix(text.lowercase_text[offset : offset + length], word.key)
                    )
                    offset, leading_flags = offset + length, BoundaryFlag.AFTER_SPACE
                foreign_count += bool((token_flags & BoundaryFlag.FOREIGN_SCRIPT) and keys[-1])
            text_starts.append(text_starts[-1] + len(text.lowercase_text) + 1)

        unparsed = np.array(rows, WORD_DTYPE)
        unparsed["key"] = hash_strings(keys)
        unparsed["boundary_flags"] |= pack_suffix_hashes(hash_strings(suffixes))
        words, heads = parse_words(self._kernel, unparsed)
        # Parsing merges each clitic into its host, so select the keys of the remaining words.
        keys = [keys[i] for i in np.searchsorted(unparsed["start"], words["start"]).tolist()]
        offsets = np.searchsorted(words["start"], text_starts)
        return AnalysedBatch.from_keys(words, heads, offsets, keys, foreign_count)

    def get_spans(self, text: str, batch: AnalysedBatch) -> list[tuple[int, int]]:
        return get_nfc_spans(self._kernel, text, batch)
