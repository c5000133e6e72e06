"""Selects the weights of an adapted model's components, by EM on held-out sentences."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from popcore.core.scoring import bindings
from popcore.core.scoring.symbols import LAYOUT
from popcore.scoring.model import create_user_ngram_model
from popcore.training.model.adapt_ngrams import UserEstimator
from popcore.training.model.counts import remap_symbols

_BOUNDARY, _COMMA, _FIRST_KEY = LAYOUT["boundary"], LAYOUT["comma"], LAYOUT["first_key"]
# Running text has about 0.4 or more. Korean names that end like a suffix give a list about 0.25.
_MIN_FUNCTION_SYMBOL_RATIO = 0.3
_FOLD_COUNT = 5  # One block of sentences in this many is held out.
_BLOCK_COUNT = 20  # Long blocks keep a document's repeated words on one side of the split.
_MAX_HELD_OUT_SYMBOLS = 50_000
_PRIOR_COUNTS = np.array([45, 2.5, 2.5])  # Pseudo-counts of the base, n-gram and key components.
_ITERATION_COUNT = 60
_MAX_TUNED_WEIGHT = 0.95  # Repeated text would otherwise leave nothing for unseen words.


class MixtureWeights(NamedTuple):
    """The weights of the user's n-gram model and of the user's keys. The base has the rest."""

    ngrams: float
    keys: float

    @property
    def total(self) -> float:
        return self.ngrams + self.keys

    def rescale(self, total: float) -> "MixtureWeights":
        return MixtureWeights(*(total * (weight / self.total) for weight in self))


LIST_WEIGHTS = MixtureWeights(0.002, 0.018)
"""For a list of names. Held-out items would say nothing about how often text contains them."""


def is_list(stream: NDArray[np.uint32]) -> bool:
    """Return whether the symbols `stream` has too few stop words and suffixes for running text."""
    words = stream[(stream != _BOUNDARY) & (stream != _COMMA)]
    return bool(np.count_nonzero(words < _FIRST_KEY) <= _MIN_FUNCTION_SYMBOL_RATIO * len(words))


def _get_key_ids(symbols: NDArray[np.uint32]) -> NDArray[np.int64]:
    """Return the key id of each symbol: 0 if its key is unknown, or if it has none."""
    return np.maximum(symbols.astype(np.int64) - _FIRST_KEY, 0) >> LAYOUT["key_shift"]


def _split_stream(stream: NDArray[np.uint32]) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """Return the training sentences, and the held-out ones."""
    is_boundary = stream == _BOUNDARY
    sentences = np.cumsum(is_boundary) - is_boundary
    blocks = sentences // max(int(sentences[-1]) // _BLOCK_COUNT, 1)
    is_held_out = blocks % _FOLD_COUNT == _FOLD_COUNT - 1
    stride = np.count_nonzero(is_held_out) // _MAX_HELD_OUT_SYMBOLS + 1
    return stream[~is_held_out], stream[is_held_out & (sentences % stride == 0)]


def _compute_likelihoods(
    estimator: UserEstimator, training: NDArray[np.uint32], held_out: NDArray[np.uint32]
) -> NDArray[np.float64]:
    """Return the probabilities of the held-out symbols, with a row for each component."""
    base = estimator.base
    key_counts = np.bincount(_get_key_ids(training), minlength=estimator.key_count + 1)
    key_counts[0] = 0
    key_shares = key_counts / max(key_counts.sum(), 1)
    if base.ngram_model is None or base.ngram_metadata is None:
        key_ids = _get_key_ids(held_out[held_out >= _FIRST_KEY]).astype(np.uint32)
        counts = base.get_counts(key_ids)[:, 0] * (key_ids <= base.corpus.kept_key_count)
        return np.array([(counts + 0.5) / base.total, np.zeros(len(key_ids)), key_shares[key_ids]])

    all_ids = np.arange(len(key_counts), dtype=np.uint32)
    known_ids = np.where(
        key_counts, all_ids, bindings.get_symbol_key_ids(base.ngram_model, all_ids)
    )
    held_out = remap_symbols(held_out.astype(np.uint64), known_ids).astype(np.uint32)
    shard = estimator.count_stream(training)
    sections, _ = estimator.estimate_ngrams([lambda: shard], estimator.writer.pruning)
    user_model = create_user_ngram_model(sections, base.ngram_metadata, base.corpus, 0)
    base_p, _, class_p = bindings.compute_symbol_probabilities(base.ngram_model, held_out)
    user_p = bindings.compute_symbol_probabilities(user_model, held_out)[0]
    symbols_per_key = 1 if base.ngram_metadata.separate_suffixes else 2
    key_p = class_p * key_shares[_get_key_ids(held_out)] / symbols_per_key
    return np.array([base_p, user_p, np.where(held_out >= _FIRST_KEY, key_p, base_p)])


def tune_weights(estimator: UserEstimator, stream: NDArray[np.uint32]) -> MixtureWeights:
    """Return the weights of highest posterior probability for the running text `stream`."""
    likelihoods = _compute_likelihoods(estimator, *_split_stream(stream))
    weights = np.full(len(likelihoods), 1 / len(likelihoods))
    for _ in range(_ITERATION_COUNT):
        counts = weights * (likelihoods @ (1 / (weights @ likelihoods))) + _PRIOR_COUNTS
        weights = counts / counts.sum()
    # Rounding hides the differences between platforms' sums.
    tuned = MixtureWeights(*(max(round(weight, 3), 0.001) for weight in weights[1:].tolist()))
    return tuned.rescale(min(tuned.total, _MAX_TUNED_WEIGHT))
