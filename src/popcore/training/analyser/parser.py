"""Training of the dependency parser, on the lexicon's tokenisation of a treebank's text."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from popcore.analysers.annotated import project_heads
from popcore.analysers.compiled import get_nfc_spans
from popcore.analysers.feature_encoder import FeatureEncoder, get_field_mask
from popcore.analysers.parse import AnalysedBatch
from popcore.core.analysis.analyser import AnalyserKernel
from popcore.core.analysis.bindings import analyse_texts
from popcore.core.analysis.classifier import LinearClassifier
from popcore.core.analysis.parser import PARSER_FIELDS
from popcore.core.analysis.scanner import BoundaryFlag
from popcore.formats.conllu import Tree
from popcore.languages.base import Language
from popcore.storage.container import Arrays
from popcore.storage.schema import AnalyserSections
from popcore.storage.tables import dump_classifier
from popcore.training.analyser._trainer import ClassifierTrainer

_EPOCH_COUNT = 6
_LEARNING_RATE = 0.12


def _get_percolation_masks(language: Language) -> tuple[int, int]:
    return get_field_mask(language.inherited_from_left), get_field_mask(
        language.inherited_from_right
    )


def _build_parser_arrays(language: Language, classifier: LinearClassifier) -> Arrays:
    percolation_masks = np.array(_get_percolation_masks(language), np.uint32)
    return {
        **dump_classifier(AnalyserSections.TRANSITION_CLASSIFIER, classifier),
        AnalyserSections.PERCOLATION_MASKS: percolation_masks,
    }


def _create_untrained_classifier(language: Language) -> LinearClassifier:
    return LinearClassifier.create_zeroed(
        language.parser_features, PARSER_FIELDS, language.parser_bits
    )


def create_untrained_parser(language: Language) -> Arrays:
    """Return the sections of a parser whose weights are all zero."""
    return _build_parser_arrays(language, _create_untrained_classifier(language))


def _extract_sentences(
    kernel: AnalyserKernel, tree: Tree, trailing_tag_bits: list[int]
) -> list[tuple[NDArray[np.uint32], NDArray[np.int32]]]:
    """Return (feature bits, gold heads) for each sentence that `kernel` finds in `tree.text`.

    Heads are indices within the sentence. A word whose head is outside it becomes a root (-1).
    """
    batch = AnalysedBatch(*analyse_texts(kernel, (tree.text,)))
    feature_bits = np.ascontiguousarray(batch.words["feature_bits"])
    is_trailing = np.isin(feature_bits & get_field_mask(["tag"]), trailing_tag_bits).tolist()
    word_starts = [start for start, _ in get_nfc_spans(kernel, tree.text, batch)]
    token_starts = [token.start for token in tree.tokens]
    token_indices = np.searchsorted(token_starts, word_starts, side="right") - 1
    token_heads = [token.head for token in tree.tokens]
    heads = np.array(project_heads(token_heads, token_indices.tolist(), is_trailing), np.int32)
    sentence_ends = (
        np.flatnonzero(batch.words["boundary_flags"] & int(BoundaryFlag.ENDS_SENTENCE)) + 1
    )
    sentences = []
    for start, end in pairwise([0, *sentence_ends.tolist()]):
        sentence_heads = heads[start:end] - start
        sentence_heads[(sentence_heads < 0) | (sentence_heads >= end - start)] = -1
        sentences.append((feature_bits[start:end], sentence_heads))
    return sentences


def train_parser(
    kernel: AnalyserKernel,
    trees: Sequence[Tree],
    language: Language,
    feature_encoder: FeatureEncoder,
) -> Arrays:
    """Return the sections of a parser trained on `trees`. `kernel` has the trained lexicon."""
    trailing_tag_bits = [feature_encoder.encode_tag(name) for name in language.trailing_tags]
    sentences = [
        sentence
        for tree in trees
        for sentence in _extract_sentences(kernel, tree, trailing_tag_bits)
    ]
    trainer = ClassifierTrainer(_create_untrained_classifier(language), _LEARNING_RATE)
    percolation_masks = _get_percolation_masks(language)
    rng = np.random.default_rng(0)
    for epoch in range(_EPOCH_COUNT):
        for index in rng.permutation(len(sentences)).tolist():
            feature_bits, heads = sentences[index]
            trainer.fit_tree(feature_bits, heads, percolation_masks, explore=epoch > 0)
    return _build_parser_arrays(language, trainer.quantize_weights())
