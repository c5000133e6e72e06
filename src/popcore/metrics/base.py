"""The methods that all metrics share, implemented on a tokenizer and a kernel."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache, partial
from itertools import pairwise
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from popcore.core.analysis.analyser import check_texts
from popcore.errors import InputError, LimitError
from popcore.metrics._kernels.base import MetricKernel, SentenceEvaluator
from popcore.metrics._kernels.tokens import TokenBatch
from popcore.metrics.consensus import (
    MAX_PAIRWISE_SIZE,
    MergedList,
    compute_pairwise_means,
    merge_duplicates,
)
from popcore.metrics.reference_sets import (
    Offsets,
    ReferenceSets,
    group_references,
    reject_word_lists,
    validate_reference_set,
    validate_segments,
)
from popcore.scoring.batch import to_tuple
from popcore.utils.parallel import map_in_threads, resolve_thread_count
from popcore.utils.signature import Signature

Floats: TypeAlias = NDArray[np.float64]
TokenizeFunction: TypeAlias = Callable[[tuple[str, ...], int], TokenBatch]
"""Takes texts and the index of the first one, for error messages."""

MAX_ALIGNMENT_LENGTH = 20_000
"""The maximum number of tokens in a segment, for metrics that take quadratic time."""

BATCH_SIZE = 1024  # Hypotheses per kernel call, so that their tokens stay in the CPU cache.


@lru_cache
def _get_single_range(length: int) -> Offsets:
    """Return the offsets `[0, length]`. They are cached, so callers must not modify them."""
    return np.array([0, length])


@dataclass(eq=False, slots=True)
class References:
    """Tokenized references, as returned by `Metric.prepare`.

    Pass them as `refs` to any metric with the same signature. `len()` is the number of segments.
    A pickle contains the metric and the texts, which are tokenized again on loading.
    """

    _metric: "Metric"
    _tokens: TokenBatch
    _sets: ReferenceSets
    _ngram_weights: Floats | None

    def __len__(self) -> int:
        return len(self._sets.offsets) - 1

    def __reduce__(self) -> tuple[Any, ...]:
        return self._metric._prepare_sets, (self._sets,)


ReferencesLike: TypeAlias = Iterable[str | Iterable[str | None]] | References


@dataclass(frozen=True, repr=False)
class Metric(ABC):
    """Base class of the reference metrics. Instances are immutable and thread-safe.

    Attributes:
        name: The metric's name in commands, such as "bleu".
        higher_is_better: Whether a higher score means a better hypothesis.
        signature: All settings that affect a score.

    >>> from popcore.metrics import WER
    >>> hyps, refs = ["a b", "c x"], ["a b", ["c d", "e f"]]
    >>> WER().corpus(hyps, refs), WER().sentences(hyps, refs).tolist()
    (0.25, [0.0, 0.5])
    """

    higher_is_better: ClassVar[bool] = True

    @property
    @abstractmethod
    def name(self) -> str:
        """The metric's name in commands."""

    @cached_property
    def signature(self) -> Signature:
        """All settings that affect a score. "/" separates those that the references select."""
        return Signature(metric=self.name, **self._get_settings())

    def get_signature(self, refs: ReferencesLike) -> Signature:
        """Return the signature to report with a score against `refs`.

        Args:
            refs: For each segment, a string or a list of strings; or the result of `prepare`.

        Returns:
            `signature` with the tokenizer or model that `refs` select, and their number as `nrefs`.
        """
        sets = refs._sets if isinstance(refs, References) else group_references(refs)
        signature = self._resolve_for_texts(sets.texts)._resolved_signature
        return signature.extend(nrefs=sets.format_reference_count())

    def match_signature(self, stored_signature: str) -> "Metric | None":
        """Return the form of this metric that a stored file names.

        Args:
            stored_signature: A `signature.without_version`. If it names the default tokenizer
                alone, the result uses that tokenizer for every script.

        Returns:
            A metric with that signature, or `None` if the other settings differ.
        """
        variants = {metric.signature.without_version: metric for metric in self._get_variants()}
        return variants.get(stored_signature)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), **{f.name: getattr(self, f.name) for f in fields(self)}), ()

    def __repr__(self) -> str:
        return f"<popcore.metrics.{type(self).__name__} {self.signature}>"

    def prepare(self, refs: ReferencesLike) -> References:
        """Tokenize references once, to evaluate several systems against them.

        Args:
            refs: For each segment, a string or a list of strings.

        Returns:
            An object to pass as `refs` to the other methods.

        Raises:
            TypeError: An item of `refs` is not a string or a list of strings.
            InputError: An item of `refs` is an empty list.
            LimitError: A reference is too long for this metric.
            ValueError: `refs` was prepared by a metric with another signature.
        """
        if isinstance(refs, References):
            actual = refs._metric._resolved_signature
            expected = self._resolve_for_texts(refs._sets.texts)._resolved_signature
            if actual != expected:
                raise ValueError(f"refs was prepared for {actual}, not for {expected}")
            return refs
        sets = group_references(refs)
        return self._resolve_for_texts(sets.texts)._prepare_sets(sets)

    def corpus(self, hyps: Iterable[str], refs: ReferencesLike, threads: int | None = 1) -> float:
        """Compute the corpus-level score.

        Args:
            hyps: The hypotheses, one per segment.
            refs: For each hypothesis, a string or a list of strings; or the result of `prepare`.
            threads: The number of threads, or `None` for all cores.

        Returns:
            The score of the summed statistics of all hypotheses.

        Raises:
            TypeError: A hypothesis or a reference is not a string.
            InputError: `hyps` is empty or differs in length from `refs`, or an item of `refs` is
                an empty list or a list of words.
            LimitError: A text is too long for this metric.
        """
        rows = self.statistics(hyps, refs, threads)
        if not len(rows):
            raise InputError("hyps is empty: there are no hypotheses to score")
        return float(self.from_statistics(rows.sum(axis=0)))

    def sentence(self, hyp: str, refs: str | Iterable[str]) -> float:
        """Score one hypothesis.

        Args:
            hyp: The hypothesis.
            refs: Its reference, or a list of references.

        Returns:
            The sentence-level score.

        Raises:
            TypeError: `hyp` or a reference is not a string.
            InputError: `refs` is an empty list.
            LimitError: A text is too long for this metric.
        """
        if isinstance(refs, str):
            texts: tuple[str, ...] = (refs,)
        elif len(texts := tuple(validate_reference_set(0, refs))) > 1:
            sets = ReferenceSets(texts, _get_single_range(len(texts)))
            reject_word_lists(sets, (hyp,), _get_single_range(1))
        metric = self._resolve_for_texts(texts)
        if (score := metric._sentence_evaluator.evaluate(hyp, texts)) is not None:
            return score
        references = metric._prepare_sets(ReferenceSets(texts, _get_single_range(len(texts))))
        offsets = _get_single_range(1)
        return float(metric._evaluate_groups((hyp,), 0, references, offsets, offsets, False)[0])

    def sentences(
        self, hyps: Iterable[str], refs: ReferencesLike, threads: int | None = 1
    ) -> Floats:
        """Score each hypothesis against its references.

        Args:
            hyps: The hypotheses, one per segment.
            refs: For each hypothesis, a string or a list of strings; or the result of `prepare`.
            threads: The number of threads, or `None` for all cores.

        Returns:
            A float64 array of sentence-level scores.

        Raises:
            TypeError, InputError, LimitError: As for `corpus`, except that `hyps` may be empty.
        """
        return self._evaluate_segments(hyps, refs, None, threads, return_statistics=False)

    def statistics(
        self,
        hyps: Iterable[str],
        refs: ReferencesLike,
        threads: int | None = 1,
        *,
        sizes: ArrayLike | None = None,
    ) -> Floats:
        """Compute the sufficient statistics of each hypothesis.

        Args:
            hyps: The hypotheses.
            refs: For each segment, a string or a list of strings; or the result of `prepare`.
            threads: The number of threads, or `None` for all cores.
            sizes: The number of consecutive hypotheses for each item of `refs`, as in n-best
                lists. By default each item has one.

        Returns:
            A matrix with one row per hypothesis. `from_statistics` scores any sum of rows.

        Raises:
            TypeError, InputError, LimitError: As for `corpus`, except that `hyps` may be empty.
        """
        return self._evaluate_segments(hyps, refs, sizes, threads, return_statistics=True)

    def from_statistics(self, statistics: ArrayLike, *, sentence: bool = False) -> Floats:
        """Compute scores from sufficient statistics.

        Args:
            statistics: An array whose last axis is a row from `statistics`, or a sum of rows.
            sentence: Whether to use the sentence-level formula. Only BLEU's differs.

        Returns:
            The scores, in the shape of `statistics` without its last axis.

        Raises:
            ValueError: The last axis has the wrong length for this metric.
        """
        rows = np.ascontiguousarray(statistics, np.float64)
        scores = self.create_kernel().score_rows(rows.reshape(-1, rows.shape[-1]), sentence)
        return scores.reshape(rows.shape[:-1])

    def pairwise(
        self, hyps: Iterable[str], refs: ReferencesLike, threads: int | None = 1
    ) -> Floats:
        """Score each hypothesis against each item of `refs`.

        Args:
            hyps: The hypotheses.
            refs: Any number of strings or lists of strings; or the result of `prepare`.
            threads: The number of threads, or `None` for all cores.

        Returns:
            A matrix of sentence-level scores, of shape `(len(hyps), len(refs))`.

        Raises:
            TypeError: A hypothesis or a reference is not a string.
            InputError: An item of `refs` is an empty list.
            LimitError: A text is too long for this metric.
        """
        texts, references = to_tuple(hyps, "hyps"), self.prepare(refs)
        reject_word_lists(references._sets, texts, np.arange(len(texts) + 1))
        threads, set_offsets = resolve_thread_count(threads), _get_single_range(len(references))
        batch_size = max(-(-len(texts) // threads), 1)

        def score_batch(start: int) -> Floats:
            batch = texts[start : start + batch_size]
            return references._metric._evaluate_groups(
                batch, start, references, _get_single_range(len(batch)), set_offsets, False
            )

        batches = map_in_threads(score_batch, range(0, max(len(texts), 1), batch_size), threads)
        return np.concatenate(list(batches)).reshape(len(texts), len(references))

    def compute_consensus(
        self, hyps: Iterable[str], sizes: ArrayLike | None = None, *, aggregate: bool = False
    ) -> Floats:
        """Score each hypothesis against the other non-blank hypotheses of its n-best list.

        Args:
            hyps: The hypotheses of one or more concatenated lists.
            sizes: The length of each list. By default `hyps` is one list.
            aggregate: Whether BLEU and chrF score the mean of the pairs' n-gram counts, in linear
                time. They always do so for a list of over 5,000 distinct hypotheses.

        Returns:
            The mean score of each hypothesis.

        Raises:
            InputError: `sizes` does not sum to the length of `hyps`.
            ValueError: `aggregate` is true for another metric.
            LimitError: A list has over 5,000 distinct hypotheses under another metric, or a text
                is too long for this metric.
        """
        texts = to_tuple(hyps, "hyps")
        list_sizes = np.array([len(texts)] if sizes is None else sizes, np.int64)
        list_offsets = np.append(0, np.cumsum(list_sizes))
        if list_offsets[-1] != len(texts):
            raise InputError(f"hyps has {len(texts)} items, but sizes sums to {list_offsets[-1]}")
        check_texts(texts)
        metric = self._resolve_for_texts(texts)
        means = np.empty(len(texts))
        for start, end in pairwise(list_offsets.tolist()):
            # A repeated reference changes the n-gram weights of a pooled metric.
            merged = merge_duplicates(texts[start:end], keeps_duplicates=metric._is_pooled())
            means[start:end] = metric._compute_list_consensus(merged, aggregate)[merged.indices]
        return means

    def _compute_list_consensus(self, merged: MergedList, aggregate: bool) -> Floats:
        size = len(merged.texts)
        references = self._prepare_sets(ReferenceSets(merged.texts, np.arange(size + 1)))
        kernel = self._create_kernel(references)
        if not aggregate and size <= MAX_PAIRWISE_SIZE:
            return compute_pairwise_means(kernel, references._tokens, merged)
        if (rows := self._compute_mean_statistics(references._tokens, merged)) is not None:
            return kernel.score_rows(np.ascontiguousarray(rows.T), True)
        if aggregate:
            raise ValueError(f"aggregate=True requires BLEU or chrF, got {self.name}")
        raise LimitError(
            f"consensus under {self.name} takes lists of up to {MAX_PAIRWISE_SIZE:,} candidates, "
            f"got {size:,}; bleu and chrf take more"
        )

    def _compute_mean_statistics(self, tokens: TokenBatch, merged: MergedList) -> Floats | None:
        """Return a column of mean statistics for each text, if linear time suffices for that."""
        return None

    def create_kernel(self) -> MetricKernel:
        """Create a kernel for compiled callers, such as the tuner's line search.

        Returns:
            A new kernel, which scores sufficient statistics on one thread.
        """
        return self._create_kernel(None)

    @property
    @abstractmethod
    def _tokenizer(self) -> TokenizeFunction: ...

    @abstractmethod
    def _create_kernel(self, references: References | None) -> MetricKernel:
        """Return a new kernel. If `references` is `None`, it only needs to score statistics."""

    @abstractmethod
    def _get_settings(self) -> dict[str, object]:
        """Return the settings of `signature`."""

    @cached_property
    def _sentence_evaluator(self) -> SentenceEvaluator:
        return SentenceEvaluator(self._tokenizer, self._create_kernel(None))

    def _is_quadratic(self) -> bool:
        """Return whether time is quadratic in segment length, so that the length is limited."""
        return False

    def _is_pooled(self) -> bool:
        """Return whether a segment's score depends on the references of other segments."""
        return False

    def _compute_ngram_weights(
        self, tokens: TokenBatch, set_offsets: Offsets, pool_offsets: Offsets
    ) -> Floats | None:
        """Return weights for the references' n-grams. Both offset arrays index `tokens`."""
        return None

    def _resolve_for_texts(self, texts: tuple[str, ...]) -> "Metric":
        """Return the metric to use for the language of `texts`."""
        return self

    def _get_variants(self) -> list["Metric"]:
        """Return the candidates of `match_signature`."""
        return [self]

    @property
    def _resolved_signature(self) -> Signature:
        """The signature of this metric as a result of `_resolve_for_texts`."""
        return self.signature

    def _tokenize(self, texts: tuple[str, ...], first_index: int, label: str) -> TokenBatch:
        """Tokenize `texts`. Error messages call them `label` and number them from `first_index`."""
        tokens = self._tokenizer(texts, first_index)
        index = tokens.find_overlong_text(MAX_ALIGNMENT_LENGTH) if self._is_quadratic() else None
        if index is not None:
            raise LimitError(
                f"{label} {first_index + index + 1} has over {MAX_ALIGNMENT_LENGTH:,} tokens, the "
                f"limit for {self.name}: score it in smaller segments"
            )
        return tokens

    def _prepare_sets(self, sets: ReferenceSets, first_index: int = 0) -> References:
        tokens = self._tokenize(sets.texts, first_index, "reference")
        pool_offsets = _get_single_range(len(tokens))
        weights = self._compute_ngram_weights(tokens, sets.offsets, pool_offsets)
        return References(self, tokens, sets, weights)

    def _evaluate_groups(
        self,
        hyps: tuple[str, ...],
        first_index: int,
        references: References,
        hypothesis_offsets: Offsets,
        set_offsets: Offsets,
        return_statistics: bool,
    ) -> Floats:
        """Tokenize `hyps` and call a new kernel's `evaluate_groups`."""
        tokens = self._tokenize(hyps, first_index, "hypothesis")
        return self._create_kernel(references).evaluate_groups(
            tokens,
            references._tokens,
            references._sets.offsets,
            hypothesis_offsets,
            set_offsets,
            return_statistics,
        )

    def _evaluate_segments(
        self,
        hyps: Iterable[str],
        refs: ReferencesLike,
        sizes: ArrayLike | None,
        threads: int | None,
        return_statistics: bool,
    ) -> Floats:
        """Compare each segment's hypotheses with its references, in parallel batches."""
        texts = to_tuple(hyps, "hyps")
        source: References | ReferenceSets
        if isinstance(refs, References) or self._is_pooled():
            source = self.prepare(refs)
            metric, segment_count = source._metric, len(source)
        else:  # Each batch tokenizes its references.
            source = group_references(refs)
            metric, segment_count = self._resolve_for_texts(source.texts), len(source.offsets) - 1
        starts = np.arange(segment_count + 1) if sizes is None else np.append(0, np.cumsum(sizes))
        validate_segments(source._sets if isinstance(source, References) else source, texts, starts)
        step = max(BATCH_SIZE * segment_count // max(len(texts), 1), 1)

        def evaluate_batch(start: int) -> Floats:
            end = min(start + step, segment_count)
            first_index, set_offsets = int(starts[start]), np.arange(start, end + 1)
            if isinstance(source, References):
                references = source
            else:
                sets = source.select_range(start, end)
                references = metric._prepare_sets(sets, int(source.offsets[start]))
                set_offsets -= start
            batch, offsets = texts[first_index : starts[end]], starts[start : end + 1] - first_index
            return metric._evaluate_groups(
                batch, first_index, references, offsets, set_offsets, return_statistics
            )

        if segment_count <= step:
            return evaluate_batch(0)
        batches = map_in_threads(
            evaluate_batch, range(0, segment_count, step), resolve_thread_count(threads)
        )
        return np.concatenate(list(batches))
