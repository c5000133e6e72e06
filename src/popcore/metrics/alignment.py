"""The metrics of edit distance: WER, CER and simple string accuracy."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain, pairwise
from typing import ClassVar, Literal, TypeAlias, cast

import numpy as np

from popcore.core.analysis.analyser import check_texts
from popcore.errors import LimitError
from popcore.metrics._kernels.alignment import EditDistanceKernel
from popcore.metrics._kernels.levenshtein import align_batch
from popcore.metrics._kernels.tokenizers import CaseFolding, RuleTokenizer, TokenizerMode
from popcore.metrics._kernels.tokens import TokenBatch
from popcore.metrics.base import BATCH_SIZE, Metric, References, ReferencesLike
from popcore.metrics.edits import Alignment, CorpusAlignment, TokenFormat
from popcore.metrics.reference_sets import (
    Offsets,
    ReferenceSets,
    group_references,
    validate_segments,
)
from popcore.metrics.tokenizers import UNSPACED_SCRIPT_TOKENIZERS, Tokenizer, WordMetric
from popcore.scoring.batch import to_tuple
from popcore.utils.parallel import map_in_threads, resolve_thread_count

LengthSource: TypeAlias = Literal["reference", "candidate"]

MAX_CER_LENGTH = 200_000
"""The maximum number of characters in a segment for CER."""

_PUNCTUATION_END = 0x20000  # The higher planes have no punctuation.


def create_accuracy_kernel(length: str) -> EditDistanceKernel:
    """Return a kernel for 1 minus the edit distance divided by the length of the given text."""
    if length not in ("reference", "candidate"):
        raise ValueError(f"length must be 'reference' or 'candidate', got {length!r}")
    return EditDistanceKernel(True, length == "candidate")


@cache
def _create_punctuation_table() -> dict[int, None]:
    """Return a table for `str.translate` that deletes the Unicode categories P*."""
    return {c: None for c in range(_PUNCTUATION_END) if unicodedata.category(chr(c))[0] == "P"}


class _PunctuationFilter:
    """Deletes punctuation, and then applies `tokenizer`."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer, self._table = tokenizer, _create_punctuation_table()

    def __call__(self, texts: tuple[str, ...], first_index: int = 0) -> TokenBatch:
        check_texts(texts, first_index)
        return self._tokenizer(tuple(text.translate(self._table) for text in texts), first_index)

    def split(self, text: str) -> list[str]:
        return self._tokenizer.split(text.translate(self._table))


@dataclass(frozen=True, repr=False, kw_only=True)
class _EditDistanceMetric(Metric):
    """Base class of WER, CER and SSA."""

    remove_punctuation: bool = False

    def _add_punctuation_filter(self, tokenizer: Tokenizer) -> Tokenizer:
        return _PunctuationFilter(tokenizer) if self.remove_punctuation else tokenizer

    def _get_settings(self) -> dict[str, object]:
        return {"punct": "no"} if self.remove_punctuation else {}

    def _is_quadratic(self) -> bool:
        return True


@dataclass(frozen=True, repr=False, kw_only=True)
class _WordEditDistanceMetric(WordMetric, _EditDistanceMetric):
    """Base class of WER and SSA, whose words are separated by spaces if the text has them."""

    _DEFAULT_TOKENIZER = "none"
    _SCRIPT_TOKENIZERS = UNSPACED_SCRIPT_TOKENIZERS

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        return self._add_punctuation_filter(cast(Tokenizer, self._tokenizer_and_name[0]))

    def _get_settings(self) -> dict[str, object]:
        return super()._get_settings() | _EditDistanceMetric._get_settings(self)

    def _keeps_word_segmentation(self) -> bool:
        return True


class ErrorRate(_EditDistanceMetric):
    """Base class of WER and CER, which also report the errors that they count."""

    higher_is_better = False
    _TOKEN_SEPARATOR: ClassVar[str] = " "

    def align(self, hypothesis: str, reference: str | Iterable[str]) -> Alignment:
        """Align one hypothesis with its reference.

        Args:
            hypothesis: The hypothesis.
            reference: Its reference, or a list of references, of which the best is used.

        Returns:
            The counts of substitutions, deletions, insertions and hits. `str()` draws them.

        Raises:
            TypeError, InputError, LimitError: As for `sentence`.
        """
        if not isinstance(reference, str):
            return self.align_corpus((hypothesis,), (reference,))[0]
        metric = cast(ErrorRate, self._resolve_for_texts((reference,)))
        operations, _ = align_batch(
            metric._tokenize((hypothesis,), 0, "hypothesis"),
            metric._tokenize((reference,), 0, "reference"),
        )
        return Alignment(hypothesis, reference, operations.decode(), metric._token_format)

    def align_corpus(
        self, hyps: Iterable[str], refs: ReferencesLike, threads: int | None = 1
    ) -> CorpusAlignment:
        """Align each hypothesis with its best reference.

        Args:
            hyps: The hypotheses, one per segment.
            refs: For each hypothesis, a string or a list of strings; or the result of `prepare`.
            threads: The number of threads, or `None` for all cores.

        Returns:
            The total counts, the confusions, and the `Alignment` of each segment.

        Raises:
            TypeError, InputError, LimitError: As for `corpus`, except that `hyps` may be empty.
        """
        texts = to_tuple(hyps, "hyps")
        sets = self.prepare(refs)._sets if isinstance(refs, References) else group_references(refs)
        validate_segments(sets, texts, np.arange(len(sets.offsets)))
        metric = cast(ErrorRate, self._resolve_for_texts(sets.texts))

        def align_range(start: int) -> tuple[tuple[str, ...], bytes, Offsets]:
            end = min(start + BATCH_SIZE, len(texts))
            tokens = metric._tokenize(texts[start:end], start, "hypothesis")
            references, reference_tokens = metric._select_references(
                tokens, sets.select_range(start, end), int(sets.offsets[start])
            )
            operations, offsets = align_batch(tokens, reference_tokens)
            return references, operations, np.diff(offsets)

        starts = range(0, max(len(texts), 1), BATCH_SIZE)
        batches = map_in_threads(align_range, starts, resolve_thread_count(threads))
        references, operations, lengths = zip(*batches, strict=True)
        return CorpusAlignment(
            texts,
            tuple(chain.from_iterable(references)),
            b"".join(operations).decode(),
            np.concatenate([[0], *lengths]).cumsum(),
            metric._token_format,
        )

    def _select_references(
        self, hypothesis_tokens: TokenBatch, sets: ReferenceSets, first_index: int
    ) -> tuple[tuple[str, ...], TokenBatch]:
        """Return the first reference with the lowest error rate in each set, and their tokens."""
        tokens = self._tokenize(sets.texts, first_index, "reference")
        if len(sets.texts) == len(hypothesis_tokens):
            return sets.texts, tokens
        rates = self._create_kernel(None).evaluate_groups(
            hypothesis_tokens,
            tokens,
            np.arange(len(sets.texts) + 1),
            np.arange(len(sets.offsets)),
            sets.offsets,
            False,
        )
        ranges = pairwise(sets.offsets.tolist())
        texts = tuple(sets.texts[start + rates[start:end].argmin()] for start, end in ranges)
        return texts, self._tokenizer(texts, 0)

    @cached_property
    def _token_format(self) -> TokenFormat:
        return TokenFormat(self._split_text, self._TOKEN_SEPARATOR)

    def _split_text(self, text: str) -> list[str]:
        return cast(Tokenizer, self._tokenizer).split(text)

    def _create_kernel(self, references: References | None) -> EditDistanceKernel:
        return EditDistanceKernel(False, False)


@dataclass(frozen=True, repr=False, kw_only=True)
class WER(_WordEditDistanceMetric, ErrorRate):
    """Word error rate: the edit distance divided by the reference length. Lower is better.

    A segment may have up to 20,000 tokens. See `Metric` for the other methods.

    Args:
        tokenize: The name of a tokenizer, as for `BLEU`. By default it is "none", unless the
            references have no spaces between words, as in Chinese.
        lowercase: Whether to ignore case.
        remove_punctuation: Whether to delete Unicode punctuation first, so that "it's" is "its".

    Raises:
        ValueError: `tokenize` is unknown.
        MissingExtraError: `tokenize` needs an extra that is not installed.

    >>> WER().sentence("a x c d", "a b c d")
    0.25
    >>> print(WER().align("cat sat on a mat today", "the cat sat on the mat"))
    REF: the cat sat on the mat *****
    HYP: *** cat sat on a   mat today
         D              S       I
    """

    name = "wer"


@dataclass(frozen=True, repr=False, kw_only=True)
class CER(ErrorRate):
    """Character error rate, as jiwer computes it. Lower is better.

    Whitespace counts, except at the ends of a text. A segment may have up to 200,000 characters.
    See `Metric` for the other methods.

    Args:
        lowercase: Whether to ignore case.
        remove_punctuation: Whether to delete Unicode punctuation first.

    >>> CER().sentence("abcd", "ab cd"), CER().align("abcd", "ab cd").deletions
    (0.2, 1)
    """

    lowercase: bool = False

    name = "cer"
    _TOKEN_SEPARATOR = ""

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        case_folding = CaseFolding.LOWER if self.lowercase else CaseFolding.KEEP_CASE
        tokenizer = RuleTokenizer([TokenizerMode.STRIPPED_CHARACTERS], case_folding)
        return self._add_punctuation_filter(tokenizer)

    def _tokenize(self, texts: tuple[str, ...], first_index: int, label: str) -> TokenBatch:
        tokens = self._tokenizer(texts, first_index)
        if (index := tokens.find_overlong_text(MAX_CER_LENGTH)) is not None:
            raise LimitError(
                f"{label} {first_index + index + 1} has over {MAX_CER_LENGTH:,} characters, the "
                "limit for cer: score it in smaller segments"
            )
        return tokens

    def _get_settings(self) -> dict[str, object]:
        return {"case": "lc" if self.lowercase else "mixed"} | super()._get_settings()


@dataclass(frozen=True, repr=False, kw_only=True)
class SSA(_WordEditDistanceMetric):
    """Simple string accuracy: 1 minus the normalised edit distance. It can be negative.

    A segment may have up to 20,000 tokens. See `Metric` for the methods.

    Args:
        tokenize, lowercase, remove_punctuation: As for `WER`.
        length: The text whose length divides the edit distance: "reference" or "candidate".

    Raises:
        ValueError: An option is invalid.
        MissingExtraError: `tokenize` needs an extra that is not installed.

    >>> SSA().sentence("a b", "a b c d"), SSA(length="candidate").sentence("a b", "a b c d")
    (0.5, 0.0)
    """

    length: LengthSource = "reference"

    name = "ssa"

    def _create_kernel(self, references: References | None) -> EditDistanceKernel:
        return create_accuracy_kernel(self.length)

    def _get_settings(self) -> dict[str, object]:
        return super()._get_settings() | {"length": self.length}
