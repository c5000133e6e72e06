"""The n-gram overlap metrics: BLEU, NIST and chrF. Options have the same names as in sacreBLEU."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from popcore.errors import InputError
from popcore.metrics._kernels.base import SentenceEvaluator
from popcore.metrics._kernels.overlap import (
    MAX_ORDER,
    BleuKernel,
    ChrfKernel,
    NistKernel,
    Smoothing,
    compute_nist_weights,
)
from popcore.metrics._kernels.tokenizers import CaseFolding, RuleTokenizer, TokenizerMode
from popcore.metrics._kernels.tokens import TokenBatch
from popcore.metrics.base import Floats, Metric, References, ReferencesLike, TokenizeFunction
from popcore.metrics.consensus import MergedList, compute_mean_ngram_counts
from popcore.metrics.reference_sets import Offsets
from popcore.metrics.tokenizers import WordMetric

SMOOTHING_METHODS = {
    "exp": (Smoothing.EXP, 0.0),
    "floor": (Smoothing.FLOOR, 0.1),
    "add-k": (Smoothing.ADD_K, 1.0),
    "none": (Smoothing.NONE, 0.0),
}
"""Each method's kernel constant and default `smooth_value`, which is 0 if it takes no value."""


def _validate_order(name: str, order: int, minimum: int) -> None:
    if not minimum <= order <= MAX_ORDER:
        raise ValueError(f"{name} must be from {minimum} to {MAX_ORDER}, got {order}")


class BLEUDetails(NamedTuple):
    """A corpus-level BLEU score and its factors. `str()` formats the factors as sacreBLEU does.

    Attributes:
        score: The score, from 0 to 100.
        precisions: The smoothed n-gram precision of each order, from 0 to 100.
        brevity_penalty: The factor for hypotheses shorter than the references, from 0 to 1.
        length_ratio: `hypothesis_length` divided by `reference_length`, or 0 if that is 0.
        hypothesis_length: The number of tokens in the hypotheses.
        reference_length: The total length of the references closest in length to the hypotheses.
    """

    score: float
    precisions: tuple[float, ...]
    brevity_penalty: float
    length_ratio: float
    hypothesis_length: int
    reference_length: int

    def __str__(self) -> str:
        return (
            "/".join(f"{precision:.1f}" for precision in self.precisions)
            + f" (BP = {self.brevity_penalty:.3f} ratio = {self.length_ratio:.3f}"
            + f" hyp_len = {self.hypothesis_length} ref_len = {self.reference_length})"
        )


@dataclass(frozen=True, repr=False, kw_only=True)
class BLEU(WordMetric):
    """BLEU as sacreBLEU computes it, from 0 to 100. See `Metric` for the methods.

    Args:
        tokenize: "13a", "intl", "none", "char", "zh", "morpheme", "ko-mecab" or "ja-mecab". By
            default the script of the references selects it.
        lowercase: Whether to ignore case.
        smooth_method: "exp", "floor", "add-k" or "none".
        smooth_value: The parameter of "floor" (default 0.1) or "add-k" (default 1).
        max_ngram_order: The length of the longest n-grams, from 1 to 16.
        effective_order: Whether to skip the orders for which the hypothesis has no n-gram. By
            default, sentence scores skip them and corpus scores do not.

    Raises:
        ValueError: An option is invalid.
        MissingExtraError: `tokenize` needs an extra that is not installed.

    >>> round(BLEU().sentence("a x c", "a b c"), 4)
    34.6681
    """

    smooth_method: str = "exp"
    smooth_value: float | None = None
    max_ngram_order: int = 4
    effective_order: bool | None = None

    name = "bleu"

    def __post_init__(self) -> None:
        if self.smooth_method not in SMOOTHING_METHODS:
            choices = ", ".join(SMOOTHING_METHODS)
            raise ValueError(f"smooth_method must be one of {choices}, got {self.smooth_method!r}")
        if not 0 <= (self.smooth_value or 0) < math.inf:
            raise ValueError(f"smooth_value must be finite and at least 0, got {self.smooth_value}")
        _validate_order("max_ngram_order", self.max_ngram_order, 1)
        super().__post_init__()

    def compute_details(
        self, hyps: Iterable[str], refs: ReferencesLike, threads: int | None = 1
    ) -> BLEUDetails:
        """Compute the corpus-level score with its precisions, brevity penalty and lengths.

        Args:
            hyps, refs, threads: As for `corpus`.

        Returns:
            The score and its factors.

        Raises:
            TypeError, InputError: As for `corpus`.

        >>> print(BLEU().compute_details(["a b c x"], ["a b c d e"]))
        75.0/66.7/50.0/50.0 (BP = 0.779 ratio = 0.800 hyp_len = 4 ref_len = 5)
        """
        rows = self.statistics(hyps, refs, threads)
        if not len(rows):
            raise InputError("hyps is empty: there are no hypotheses to score")
        return self.details_from_statistics(rows.sum(axis=0))

    def details_from_statistics(self, statistics: ArrayLike) -> BLEUDetails:
        """Compute the result of `compute_details` from sufficient statistics.

        Args:
            statistics: A row from `statistics`, or a sum of rows.

        Returns:
            The corpus-level score and its factors.

        Raises:
            ValueError: `statistics` is not one row of this metric.
        """
        row = np.ascontiguousarray(statistics, np.float64)
        precisions, brevity_penalty = self._create_kernel(None).compute_factors(row)
        hypothesis_length, reference_length = int(row[0]), int(row[1])
        return BLEUDetails(
            float(self.from_statistics(row)),
            tuple(100 * precision for precision in precisions),
            brevity_penalty,
            hypothesis_length / reference_length if reference_length else 0.0,
            hypothesis_length,
            reference_length,
        )

    @cached_property
    def _smoothing(self) -> tuple[Smoothing, float]:
        method, default = SMOOTHING_METHODS[self.smooth_method]
        return method, default if self.smooth_value is None or not default else self.smooth_value

    def _create_kernel(self, references: References | None) -> BleuKernel:
        use_effective_order = bool(self.effective_order), self.effective_order is not False
        return BleuKernel(self.max_ngram_order, *self._smoothing, use_effective_order)

    def _compute_mean_statistics(self, tokens: TokenBatch, merged: MergedList) -> Floats:
        counts, reference_counts, matches = compute_mean_ngram_counts(
            tokens, 0, self.max_ngram_order, merged
        )
        return np.vstack([counts[0], reference_counts[0], matches, counts])

    def _get_settings(self) -> dict[str, object]:
        suffix = f"[{self._smoothing[1]:g}]" if SMOOTHING_METHODS[self.smooth_method][1] else ""
        return super()._get_settings() | {
            "order": self.max_ngram_order,
            "smooth": self.smooth_method + suffix,
            "eff": {None: "sentences", True: "yes", False: "no"}[self.effective_order],
        }


@dataclass(frozen=True, repr=False, kw_only=True)
class NIST(WordMetric):
    """The NIST score as mteval-v13a computes it, from 0 up. See `Metric` for the methods.

    Args:
        tokenize: "13a", "intl", "none", "char", "zh", "morpheme", "ko-mecab" or "ja-mecab". By
            default the script of the references selects it.
        lowercase: Whether to ignore the case of all letters. That of ASCII letters always is.
        weights: "pooled" estimates the n-grams' information weights from all the references of a
            call, and "pair" from each segment's references alone.

    Raises:
        ValueError: An option is invalid.
        MissingExtraError: `tokenize` needs an extra that is not installed.

    >>> round(NIST().sentence("a b", "a b c"), 4)
    0.7925
    """

    weights: Literal["pooled", "pair"] = "pooled"

    name = "nist"
    _DEFAULT_CASE_FOLDING = CaseFolding.LOWER_ASCII

    def __post_init__(self) -> None:
        if self.weights not in ("pooled", "pair"):
            raise ValueError(f"weights must be 'pooled' or 'pair', got {self.weights!r}")
        super().__post_init__()

    def _is_pooled(self) -> bool:
        return self.weights == "pooled"

    def _compute_ngram_weights(
        self, tokens: TokenBatch, set_offsets: Offsets, pool_offsets: Offsets
    ) -> Floats:
        return compute_nist_weights(tokens, pool_offsets if self._is_pooled() else set_offsets)

    def _create_kernel(self, references: References | None) -> NistKernel:
        if references is None:
            return NistKernel()
        return NistKernel(references._tokens, references._ngram_weights)

    @cached_property
    def _sentence_evaluator(self) -> SentenceEvaluator:
        def create_kernel(tokens: TokenBatch) -> NistKernel:
            return NistKernel(tokens, compute_nist_weights(tokens, np.array((0, len(tokens)))))

        return SentenceEvaluator(self._tokenizer, create_kernel)

    def _get_settings(self) -> dict[str, object]:
        return super()._get_settings() | {"weights": self.weights}


@dataclass(frozen=True, repr=False, kw_only=True)
class ChrF(Metric):
    """chrF as sacreBLEU computes it, from 0 to 100. See `Metric` for the methods.

    Args:
        char_order: The length of the longest character n-grams, from 1 to 16.
        word_order: The length of the longest word n-grams, from 0 to 16. 2 gives chrF++.
        beta: The weight of recall relative to precision.
        lowercase: Whether to ignore case.
        whitespace: Whether character n-grams include whitespace.
        eps_smoothing: Whether to average the F-scores of all orders, with 1e-16 for undefined
            values, instead of skipping the orders that have no n-gram.

    Raises:
        ValueError: An option is out of range.

    >>> ChrF().sentence("the cat", "thecat"), ChrF(word_order=2).name
    (100.0, 'chrf++')
    """

    char_order: int = 6
    word_order: int = 0
    beta: float = 2
    lowercase: bool = False
    whitespace: bool = False
    eps_smoothing: bool = False

    def __post_init__(self) -> None:
        _validate_order("char_order", self.char_order, 1)
        _validate_order("word_order", self.word_order, 0)
        if not 0 <= self.beta < 1e100:
            raise ValueError(f"beta must be at least 0 and below 1e100, got {self.beta}")

    @property
    def name(self) -> str:
        """The name "chrf", followed by one "+" per word order."""
        return "chrf" + "+" * self.word_order

    @cached_property
    def _tokenizer(self) -> TokenizeFunction:
        modes = [TokenizerMode.ALL_CHARACTERS if self.whitespace else TokenizerMode.CHARACTERS]
        if self.word_order:
            modes.append(TokenizerMode.CHRF_WORDS)
        return RuleTokenizer(modes, CaseFolding.LOWER if self.lowercase else CaseFolding.KEEP_CASE)

    def _create_kernel(self, references: References | None) -> ChrfKernel:
        return ChrfKernel(self.char_order, self.word_order, self.beta, self.eps_smoothing)

    def _compute_mean_statistics(self, tokens: TokenBatch, merged: MergedList) -> Floats:
        layers = [
            compute_mean_ngram_counts(tokens, layer, order_count, merged)
            for layer, order_count in enumerate([self.char_order, self.word_order])
            if order_count
        ]
        return np.vstack([rows for counts in layers for rows in counts.swapaxes(0, 1)])

    def _get_settings(self) -> dict[str, object]:
        return {
            "case": "lc" if self.lowercase else "mixed",
            "nc": self.char_order,
            "nw": self.word_order,
            "beta": f"{self.beta:g}",
            "space": "yes" if self.whitespace else "no",
            "eff": "no" if self.eps_smoothing else "yes",
        }
