"""Computes the corpus means of features from the merged counts alone, so that `merge` can too."""

import numpy as np
from numpy.typing import NDArray

from popcore.core.analysis.lexicon import SpellingField
from popcore.core.scoring import bindings
from popcore.core.scoring.feature_set import FeatureSet, Statistic
from popcore.core.scoring.ngram_model import NgramModel, hash_trigrams
from popcore.core.scoring.symbols import LAYOUT, get_symbol_classes
from popcore.languages.registry import get_language
from popcore.scoring.batch import Batch
from popcore.scoring.features import FeatureWeights, compile_features, get_feature
from popcore.scoring.model import create_count_model
from popcore.storage.container import Arrays
from popcore.storage.schema import FeatureMeans
from popcore.training.model.aggregation import LOW_32_MASK, GroupBy, pack_pairs
from popcore.training.model.combine import MergedCounts
from popcore.training.model.ngrams import NgramSamples
from popcore.training.model.sampling import Sample, sample_counts
from popcore.training.model.sequences import SequenceCounts

_CLASS_BITS, _CLASS_ORDER = LAYOUT["class_bits"], LAYOUT["class_order"]
_CONTEXT_BITS = (_CLASS_ORDER - 1) * _CLASS_BITS
_DECIMALS = 4  # Rounding hides the differences between platforms' logarithms.


def _compile_features(*names: str) -> FeatureSet:
    return compile_features(map(get_feature, names), FeatureWeights(0, 0, None))


def compute_feature_means(
    merged: MergedCounts, count_sections: Arrays
) -> tuple[FeatureMeans, float]:
    """Return the means, and the sum of `pairing` over the corpus.

    Each key is scored as a one-word text, and each sampled pair as a two-word text.
    """
    count_model = create_count_model(count_sections, merged.word_count)
    key_count = len(merged.key_hashes)
    ids = np.arange(1, key_count + 1, dtype=np.uint32)
    words = Batch(ids, np.zeros(key_count, np.int32), np.arange(key_count + 1), "")
    word_scores = count_model.score(words, _compile_features("cmc", "cmc_df"))
    cmc, cmc_df = (word_scores * merged.occurrences).sum(axis=1) / merged.word_count

    pairs, weights = merged.pair_sample
    ids = np.column_stack([pairs & LOW_32_MASK, pairs >> 32]).ravel()
    ids = np.where(ids <= key_count, ids, 0).astype(np.uint32)
    heads = np.tile(np.array([1, 0], np.int32), len(pairs))
    arcs = Batch(ids, heads, np.arange(0, len(ids) + 1, 2), "")
    arc_scores = count_model.score(arcs, _compile_features("dlm", "pairing"))
    dlm_sum, pairing_sum = (arc_scores * weights).sum(axis=1)
    dlm = dlm_sum / max(int(weights.sum()), 1)
    means = FeatureMeans(*(round(float(mean), _DECIMALS) for mean in (cmc, cmc_df, dlm)))
    return means, float(pairing_sum)


def _prepend_classes(trigrams: NDArray[np.uint32], sequences: SequenceCounts) -> NDArray[np.uint32]:
    """Prepend to each trigram a symbol of a class that precedes its classes in the corpus.

    The class is drawn by hash, in proportion to the counts of the class n-grams.
    """
    classes = get_symbol_classes(trigrams.ravel()).astype(np.uint64).reshape(-1, 3)
    suffixes = (((classes[:, 0] << _CLASS_BITS) | classes[:, 1]) << _CLASS_BITS) | classes[:, 2]
    ngrams = sequences.class_ngrams
    rotated = pack_pairs(ngrams % (1 << _CONTEXT_BITS), ngrams >> _CONTEXT_BITS)
    order = np.argsort(rotated)
    rotated = rotated[order]
    offsets = np.append(
        np.uint64(0), np.cumsum(sequences.codec.get_raw(sequences.class_ngram_counts[order]))
    )
    groups = GroupBy(suffixes)  # Searching for sorted values has fewer cache misses.
    group_indices = groups.get_group_indices()
    starts, ends = (
        offsets[np.searchsorted(rotated, keys << 32)][group_indices]
        for keys in (groups.keys, groups.keys + 1)
    )
    hashes = hash_trigrams(pack_pairs(trigrams[:, 0], trigrams[:, 1]), trigrams[:, 2].copy())
    indices = np.searchsorted(offsets, starts + (hashes >> 16) % (ends - starts), "right") - 1
    return np.column_stack([bindings.get_class_symbols(rotated[indices] & LOW_32_MASK), trigrams])


def _estimate_ngram_statistics(
    model: NgramModel, sequences: SequenceCounts, trigrams: Sample
) -> NDArray[np.float64]:
    """Return the corpus's sums of the log probabilities and REPEAT_COUNT, by `Statistic`."""
    total = sequences.total

    def estimate_sums(ngrams: NDArray[np.uint32], sample: Sample) -> NDArray[np.float64]:
        scale = total / max(int(sample.weights.sum()), 1)
        return bindings.sum_ngram_statistics(model, ngrams, sample.weights) * scale

    sums = estimate_sums(_prepend_classes(trigrams.items, sequences), trigrams)
    # The class n-grams determine this term, which the drawn classes only approximate.
    counts = sequences.codec.get_rounded(sequences.class_ngram_counts)
    sample = sample_counts(sequences.class_ngrams, counts, total)
    shifts = np.arange(_CONTEXT_BITS, -1, -_CLASS_BITS).astype(np.uint64)
    classes = (sample.items[:, np.newaxis] >> shifts) % (1 << _CLASS_BITS)
    class_sums = estimate_sums(bindings.get_class_symbols(classes), sample)
    sums[Statistic.CLASS_LOG_PROB] = class_sums[Statistic.CLASS_LOG_PROB]
    return sums


def _sum_spelling_log_probs(model: NgramModel, merged: MergedCounts, scale: float) -> float:
    unattested = bindings.get_spelling_log_prob(model, SpellingField.IS_UNATTESTED, is_known=True)
    return unattested * merged.spelling_counts.unattested_count + scale * sum(
        int(count) * bindings.get_spelling_log_prob(model, length, is_known=False)
        for length, count in enumerate(merged.pruned_length_counts)
    )


def compute_fluency_mean(
    merged: MergedCounts,
    sequences: SequenceCounts,
    samples: NgramSamples,
    model: NgramModel,
    pairing_sum: float,
) -> float:
    """Estimate the mean of `fluency` over the tokens of the corpus that `model` was built from."""
    symbols, occurrences = sequences.symbols, sequences.occurrences
    sums = _estimate_ngram_statistics(model, sequences, samples.trigrams)
    arc_log_ratios = bindings.compute_arc_log_ratios(model, samples.arcs.items)
    sums[Statistic.ARC_LOG_RATIO] = (arc_log_ratios * samples.arcs.weights).sum()
    # Keys and n-grams may have different weights.
    scale = int(occurrences[symbols >= LAYOUT["first_key"]].sum()) / merged.word_count
    sums[Statistic.PAIRING] = scale * pairing_sum
    sums[Statistic.SENTENCE_COUNT] = occurrences[symbols == LAYOUT["boundary"]].sum()
    sums[Statistic.TOKEN_COUNT] = occurrences[bindings.mark_token_symbols(model, symbols)].sum()
    sums[Statistic.UNKNOWN_COUNT] = scale * merged.pruned_length_counts.sum()
    sums[Statistic.SPELLING_LOG_PROB] = _sum_spelling_log_probs(model, merged, scale)
    sums[Statistic.FOREIGN_COUNT] = merged.spelling_counts.foreign_count
    # Pruned keys are too sparse to add to this term.
    sums[Statistic.OOV_EXCESS] = merged.spelling_counts.foreign_balance / bindings.OOV_WORD_RATIO
    weights = FeatureWeights(0, 0, get_language(merged.source_analyser.language).fluency_weights)
    coefficients = get_feature("fluency").get_coefficients(weights)
    total = sum(weight * sums[statistic] for statistic, weight in coefficients.items())
    return round(float(total / sums[Statistic.TOKEN_COUNT]), _DECIMALS)
