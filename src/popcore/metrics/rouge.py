"""ROUGE-1, ROUGE-2 and ROUGE-L (Lin 2004). Options have the same names as in rouge-score."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cache, cached_property, partial
from typing import ClassVar, Literal

from popcore.core.analysis.analyser import check_texts
from popcore.metrics._kernels.rouge import Measure, RougeKernel, RougeTokenizer, extract_words
from popcore.metrics._kernels.stems import StemTokenizer
from popcore.metrics._kernels.tokenizers import (
    CaseFolding,
    RuleTokenizer,
    TokenizerMode,
    normalize_nfc,
)
from popcore.metrics._kernels.tokens import TokenBatch
from popcore.metrics.base import References, TokenizeFunction
from popcore.metrics.stemmers import stem_porter
from popcore.metrics.tokenizers import WordMetric

_NGRAM_LENGTHS = {"1": 1, "2": 2, "L": 0}  # 0 selects the longest common subsequence.
_MIN_STEMMED_LENGTH = 4  # As in rouge-score.

MEASURES = {"f": Measure.F_MEASURE, "precision": Measure.PRECISION, "recall": Measure.RECALL}
"""The kernel constant of each value of `measure`."""


def _tokenize_words(
    tokenizer: TokenizeFunction, splits_unspaced: bool, texts: tuple[str, ...], first_index: int
) -> TokenBatch:
    """Apply `tokenizer` to `texts` in lower case, with spaces for punctuation and symbols."""
    check_texts(texts, first_index)
    return tokenizer(tuple([extract_words(text, splits_unspaced) for text in texts]), first_index)


def _stem_long_word(word: str) -> str:
    return stem_porter(word) if len(word) >= _MIN_STEMMED_LENGTH else word


@cache
def _load_stem_tokenizer() -> StemTokenizer:
    """Return a tokenizer for the result of `extract_words`. All variants share its cache."""
    stem_porter("words")  # Raise for a missing extra at construction instead of at first use.
    return StemTokenizer(RuleTokenizer([TokenizerMode.SPACES]), normalize_nfc, _stem_long_word)


@dataclass(frozen=True, repr=False)
class ROUGE(WordMetric):
    """ROUGE from 0 to 1, equal to rouge-score's on ASCII text. See `Metric` for the methods.

    Case and punctuation are ignored. A segment uses the reference with the best F-measure, and a
    corpus score is the mean of the segments' scores. For ROUGE-L, a segment may have up to 20,000
    tokens.

    Args:
        variant: "1" or "2" to match n-grams of that length, or "L" to match the longest common
            subsequence.
        measure: "f", "precision" or "recall".
        use_stemmer: Whether to compare the Porter stems of words of over three characters. It
            needs the extra `stem`, and the tokenizer "rouge"; "morpheme" is left unchanged.
        tokenize: "rouge" for runs of letters and digits, and for single letters in scripts without
            spaces; or a tokenizer of `BLEU`, which gets the text without punctuation. By default
            it is "morpheme" for Korean references, and otherwise "rouge".
        lowercase: Has no effect, since case is always ignored.

    Raises:
        ValueError: An option is invalid.
        MissingExtraError: The extra that an option needs is not installed.

    >>> [ROUGE(variant).sentence("A b, c d e.", "d e a b c") for variant in ("1", "2", "L")]
    [1.0, 0.75, 0.6]
    >>> ROUGE("1", measure="recall").sentence("今天", "今天很好")
    0.5
    """

    variant: Literal["1", "2", "L"]
    _: KW_ONLY
    measure: Literal["f", "precision", "recall"] = "f"
    use_stemmer: bool = False

    _DEFAULT_TOKENIZER = "rouge"
    _SCRIPT_TOKENIZERS: ClassVar[Mapping[str, str]] = {"hangul": "morpheme"}
    _DEFAULT_CASE_FOLDING = CaseFolding.LOWER

    def __post_init__(self) -> None:
        if self.variant not in _NGRAM_LENGTHS:
            raise ValueError(f"variant must be '1', '2' or 'L', got {self.variant!r}")
        if self.measure not in MEASURES:
            raise ValueError(f"measure must be one of {', '.join(MEASURES)}, got {self.measure!r}")
        if self.use_stemmer and self.tokenize not in (None, self._DEFAULT_TOKENIZER, "morpheme"):
            raise ValueError(
                f"tokenize must be 'rouge' or 'morpheme' with use_stemmer, got {self.tokenize!r}"
            )
        super().__post_init__()

    @property
    def name(self) -> str:
        """The metric's name in commands: "rouge1", "rouge2" or "rougeL"."""
        return f"rouge{self.variant}"

    @cached_property
    def _tokenizer_and_name(self) -> tuple[TokenizeFunction, str]:
        if self.tokenize not in (None, self._DEFAULT_TOKENIZER):
            tokenizer, name = super()._tokenizer_and_name
            return partial(_tokenize_words, tokenizer, False), name
        if self.use_stemmer:
            return partial(_tokenize_words, _load_stem_tokenizer(), True), self._DEFAULT_TOKENIZER
        return RougeTokenizer(), self._DEFAULT_TOKENIZER

    def _is_quadratic(self) -> bool:
        return self.variant == "L"

    def _create_kernel(self, references: References | None) -> RougeKernel:
        return RougeKernel(_NGRAM_LENGTHS[self.variant], MEASURES[self.measure])

    def _get_settings(self) -> dict[str, object]:
        stemmer = "porter" if self.use_stemmer else "none"
        return super()._get_settings() | {"stem": stemmer, "measure": self.measure}
