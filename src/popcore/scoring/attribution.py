"""Authorship attribution: which of several corpora a text's style is closest to."""

import warnings
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike

import numpy as np
from numpy.typing import NDArray

from popcore.analysers.feature_encoder import get_surface_suffix
from popcore.analysers.parse import AnalysedBatch
from popcore.core.scoring.bindings import get_symbol_key_ids
from popcore.core.scoring.symbols import LAYOUT, compute_symbols, get_morph_features
from popcore.errors import InputError, ModelError, PopcoreWarning
from popcore.scoring.contrast import check_comparable
from popcore.scoring.model import Model
from popcore.scoring.scorer import Scorer, Text, get_pipeline, to_scorer
from popcore.storage.container import StrPath

_SYMBOLS_PER_KEY = 2  # Approximate, in either language. Only the smoothing depends on it.
_FIRST_KEY_SYMBOL = LAYOUT["first_key"]
_PUNCTUATION_BY_SYMBOL = {LAYOUT["boundary"]: ".", LAYOUT["comma"]: ","}


@dataclass(frozen=True)
class Attribution:
    """The result of `attribute`.

    Attributes:
        ranking: The indices of the models, the best first.
        scores: For each of those, its weighted log-likelihood minus that of the best.
        words: What each word, suffix and punctuation mark adds to the margin between the first two
            models, in descending order.
    """

    ranking: list[int]
    scores: list[float]
    words: list[tuple[str, float]]


def _compute_model_symbols(
    model: Model, analysed: AnalysedBatch
) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """Return the text's symbols under `model`, and the index of each word's first symbol."""
    if (metadata := model.ngram_metadata) is None or model.ngram_model is None:
        raise ModelError(f"{model.file.path} has no stop words or suffixes: build it from text")
    key_ids = get_symbol_key_ids(model.ngram_model, model.keys.find(analysed.words["key"].copy()))
    symbols, _, _, word_starts = compute_symbols(
        get_morph_features(analysed.words), analysed.heads, key_ids, metadata.separate_suffixes
    )
    return symbols, word_starts


def _estimate_counts(model: Model, symbols: NDArray[np.uint32]) -> NDArray[np.float64]:
    """Return the count of each symbol, with each component's discount of about 1 added back."""
    is_unknown = (symbols >> LAYOUT["key_shift"]) == (_FIRST_KEY_SYMBOL >> LAYOUT["key_shift"])
    counts = np.zeros(len(symbols))
    for weight, word_count, probabilities in model.get_unigram_components(symbols):
        component_counts = probabilities * float(_SYMBOLS_PER_KEY * word_count) + 1
        component_counts[is_unknown | (probabilities < 1e-15)] = 0
        counts += weight * model.total / word_count * component_counts
    return counts


def _compute_log_likelihoods(
    models: list[Model], symbols: NDArray[np.uint32], occurrences: NDArray[np.intp]
) -> NDArray[np.float64]:
    """Return the weighted log-likelihood of each distinct symbol, with a row for each model."""
    corpus_sizes = np.array([[_SYMBOLS_PER_KEY * model.total] for model in models], np.float64)
    counts = np.array(
        [_estimate_counts(model, row) for model, row in zip(models, symbols, strict=True)]
    )
    # A symbol's weight falls to 0 with its expected count in the smallest corpus.
    expected = (counts / corpus_sizes).mean(axis=0) * corpus_sizes.min()
    # Content words are bursty for any author, so their repetitions count logarithmically.
    weights = np.where(symbols[0] >= _FIRST_KEY_SYMBOL, np.log2(1 + occurrences), occurrences)
    weights = weights * expected / (expected + 1)
    log_likelihoods: NDArray[np.float64] = weights * np.log((counts + 0.5) / corpus_sizes)
    return log_likelihoods


def attribute(text: Text, models: Iterable[StrPath | Scorer]) -> Attribution:
    """Rank models by how well each explains the style of a text.

    Args:
        text: A raw or analysed text.
        models: Two or more names, paths or scorers. Their corpora may differ greatly in size.

    Returns:
        The ranking, its scores, and the words that decide it.

    Raises:
        ValueError: There are fewer than two models.
        ModelError: Different analysers counted the models, or one was not built from text.
        InputError: No model knows any word of the text.
    """
    scorers = [] if isinstance(models, str | PathLike) else list(map(to_scorer, models))
    if len(scorers) < 2:
        raise ValueError(f"attribution needs at least two models, got {len(scorers)}")
    check_comparable(scorers)
    nfc_text, analysed, spans = get_pipeline(scorers[0]).input.analyse_with_spans(text)
    count_models = [get_pipeline(scorer).model for scorer in scorers]
    sequences, (word_starts, *_) = zip(
        *(_compute_model_symbols(model, analysed) for model in count_models), strict=True
    )
    symbols, positions, occurrences = np.unique(
        sequences, axis=1, return_index=True, return_counts=True
    )
    log_likelihoods = _compute_log_likelihoods(count_models, symbols, occurrences)
    if not log_likelihoods[:, ~np.isin(symbols[0], list(_PUNCTUATION_BY_SYMBOL))].any():
        raise InputError("the text has no word that any of the models knows")
    if 2 * analysed.foreign_word_count > len(analysed.get_content_word_indices()):
        message = f"most words are foreign to the models' language ({scorers[0].language})"
        warnings.warn(message, PopcoreWarning, stacklevel=2)
    totals = log_likelihoods.sum(axis=1)
    ranking = np.argsort(-totals, kind="stable")

    word_indices = np.searchsorted(word_starts, positions, "right") - 1
    margins = log_likelihoods[ranking[0]] - log_likelihoods[ranking[1]]
    word_margins: dict[str, float] = defaultdict(float)
    for position, word_index, key, margin in zip(
        positions, word_indices, analysed.get_key_strings(word_indices), margins, strict=True
    ):
        word = nfc_text[slice(*spans[word_index])].lower()
        if position == word_starts[word_index]:
            label = key or word
        else:
            suffix = f"-{get_surface_suffix(word, key) or word[-1]}"
            label = _PUNCTUATION_BY_SYMBOL.get(sequences[0][position], suffix)
        word_margins[label] += float(margin)
    words = sorted((item for item in word_margins.items() if item[1]), key=lambda item: -item[1])
    return Attribution(ranking.tolist(), (totals[ranking] - totals.max()).tolist(), words)
