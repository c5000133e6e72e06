"""The compiled analyser: a scanner, a lexicon and a parser distilled from a teacher."""

from bisect import bisect_left, bisect_right
from functools import cached_property

from popcore.analysers.feature_encoder import FeatureEncoder
from popcore.analysers.parse import AnalysedBatch
from popcore.core.analysis.analyser import AnalyserKernel
from popcore.core.analysis.bindings import analyse_texts, scan_text
from popcore.core.analysis.lexicon import Lexicon
from popcore.core.analysis.parser import TransitionModel
from popcore.core.analysis.scanner import CharClassTable
from popcore.core.common.mapping_guard import MappingGuard
from popcore.errors import ModelError
from popcore.languages.characters import SCORING_NORMALIZED_CHARACTERS, normalize_for_scoring
from popcore.storage.container import Arrays, MappedFile, translate_format_errors
from popcore.storage.schema import AnalyserSections, SourceAnalyser
from popcore.storage.tables import load_classifier, load_hash_table, select_prefix

ANALYSER_HINT = "give --analyser spacy:NAME, or a file from `popcore learn`"


def create_kernel(arrays: Arrays, guard: MappingGuard | None = None) -> AnalyserKernel:
    """Create the analysis kernel over an analyser's `arrays`, without copying them."""
    lexicon = Lexicon(
        forms=load_hash_table(arrays, AnalyserSections.FORM_TABLE),
        suffixes=load_hash_table(arrays, AnalyserSections.SUFFIX_TABLE),
        keys=load_hash_table(arrays, AnalyserSections.KEY_TABLE),
        frequent_forms=load_hash_table(arrays, AnalyserSections.COMMON_FORM_TABLE),
        rules=arrays[AnalyserSections.LEMMA_RULES],
        append_characters=arrays[AnalyserSections.RULE_SUFFIXES],
        candidate_sets=arrays[AnalyserSections.CANDIDATE_SETS],
        classifiers=tuple(
            load_classifier(arrays, name) for name in AnalyserSections.LEXICON_CLASSIFIERS
        ),
    )
    return AnalyserKernel(
        CharClassTable(
            arrays[AnalyserSections.CHAR_RANGES],
            arrays[AnalyserSections.CHAR_CLASSES],
            SCORING_NORMALIZED_CHARACTERS,
        ),
        lexicon,
        TransitionModel(
            load_classifier(arrays, AnalyserSections.TRANSITION_CLASSIFIER),
            *arrays[AnalyserSections.PERCOLATION_MASKS].tolist(),
        ),
        normalize_for_scoring,
        guard,
    )


def get_nfc_spans(kernel: AnalyserKernel, text: str, batch: AnalysedBatch) -> list[tuple[int, int]]:
    """Return the start and end of each word of `batch` in the NFC form of its only `text`.

    The positions in `batch` do not count the characters that the scanner drops.
    """
    if not (dropped_positions := scan_text(kernel, text)[2]):
        return batch.get_spans()
    return [
        (start + bisect_right(dropped_positions, start), end + bisect_left(dropped_positions, end))
        for start, end in batch.get_spans()
    ]


class CompiledAnalyser:
    """The `Analyser` stored in an analyser file or a model file.

    Raises:
        ModelError: `file` contains no compiled analyser, or a corrupt one.
    """

    def __init__(self, file: MappedFile) -> None:
        if (metadata := file.metadata.analyser) is None:
            raise ModelError(f"{file.path} contains no compiled analyser: {ANALYSER_HINT}")
        self.metadata = metadata
        self.identity = SourceAnalyser(metadata.name, metadata.language, metadata.key_scheme)
        self.arrays = select_prefix(AnalyserSections.PREFIX, file.arrays)
        with translate_format_errors(file.path):
            self.kernel = create_kernel(self.arrays, file.guard)

    @cached_property
    def feature_encoder(self) -> FeatureEncoder:
        """The encoder of the word features that the kernel was trained with."""
        return FeatureEncoder.from_inventory(self.metadata.inventory)

    def analyse(
        self, texts: tuple[str, ...], first_index: int = 0, for_scoring: bool = True
    ) -> AnalysedBatch:
        """Analyse `texts`, after `normalize_for_scoring` if `for_scoring`, else after NFC."""
        return AnalysedBatch(*analyse_texts(self.kernel, texts, first_index, for_scoring))

    def get_spans(self, text: str, batch: AnalysedBatch) -> list[tuple[int, int]]:
        return get_nfc_spans(self.kernel, text, batch)
