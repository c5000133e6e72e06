"""METEOR, as nltk computes it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import ClassVar, cast

import numpy as np
from numpy.typing import NDArray

from popcore.analysers import load_compiled_analyser
from popcore.metrics._kernels.analyser_tokenizers import WordKeyTokenizer
from popcore.metrics._kernels.meteor import MeteorKernel
from popcore.metrics._kernels.stems import StemTokenizer
from popcore.metrics._kernels.tokenizers import CaseFolding, RuleTokenizer
from popcore.metrics.base import References, TokenizeFunction
from popcore.metrics.stemmers import load_snowball_stemmer, stem_porter
from popcore.metrics.synonyms import SynonymMetric
from popcore.metrics.tokenizers import UNSPACED_SCRIPT_TOKENIZERS, load_tokenizer
from popcore.utils.signature import Signature


@cache
def _load_key_tokenizer() -> tuple[TokenizeFunction, str]:
    """Return the tokenizer of Korean words and keys, and its versioned name for a signature."""
    analyser = load_compiled_analyser("ko")
    return WordKeyTokenizer(analyser.kernel), f"key-{analyser.identity.name}"


@cache
def _load_stem_tokenizer(name: str, stemmer: str) -> StemTokenizer:
    """Return a tokenizer of words and stems. Metrics share it, and so share its stem cache."""
    tokenizer = cast(RuleTokenizer, load_tokenizer(name, CaseFolding.KEEP_CASE)[0])
    stem_word = stem_porter if stemmer == "porter" else load_snowball_stemmer(stemmer)
    return StemTokenizer(tokenizer, tokenizer.normalize_text, stem_word, keeps_words=True)


@dataclass(frozen=True, repr=False, kw_only=True)
class METEOR(SynonymMetric):
    """METEOR, from 0 to 1, equal to nltk's `meteor_score` for the same tokens and synonyms.

    It ignores case, and matches words, then stems, then synonyms. As in nltk, it looks up the stems
    of a text's words in `synonyms`. A corpus's score is the mean of its sentences' scores. See
    `Metric` for the methods.

    Args:
        tokenize: A tokenizer's name as for `BLEU`, or "key" for Korean words with their keys as
            stems. By default the script of the references selects it. The tokens of "morpheme"
            and MeCab are not stemmed.
        lowercase: Has no effect.
        synonyms: A WordNet directory, or a file with one set of synonyms per line.
        encoding: The encoding of the `synonyms` file.
        stemmer: "porter" for nltk's default, a Snowball language such as "german", or "none".
        alpha: The weight of recall against precision, from 0 to 1.
        beta: The exponent of the fragmentation penalty, at least 0.
        gamma: The maximum fragmentation penalty, from 0 to 1.

    Raises:
        ValueError: An option is invalid.
        InputError: `synonyms` is malformed or contains no synonyms.
        MissingExtraError: The extra `stem`, or that of the tokenizer, is not installed. For
            "porter" this is raised at the first word that needs stemming.

    >>> round(METEOR().sentence("The cats sleep", "the cat sleeps"), 4)
    0.9815
    >>> round(METEOR().sentence("밥을 먹었다", "밥이 먹는다"), 4)
    0.9375
    """

    stemmer: str = "porter"
    alpha: float = 0.9
    beta: float = 3
    gamma: float = 0.5

    name = "meteor"

    _SCRIPT_TOKENIZERS: ClassVar[Mapping[str, str]] = UNSPACED_SCRIPT_TOKENIZERS | {"hangul": "key"}
    _DEFAULT_CASE_FOLDING: ClassVar[CaseFolding] = CaseFolding.LOWER

    def __post_init__(self) -> None:
        for name, value in (("alpha", self.alpha), ("gamma", self.gamma)):
            if not 0 <= value <= 1:
                raise ValueError(f"{name} must be from 0 to 1, got {value}")
        if not 0 <= self.beta < math.inf:
            raise ValueError(f"beta must be finite and at least 0, got {self.beta}")
        if self.stemmer not in ("porter", "none"):
            load_snowball_stemmer(self.stemmer)  # Validates the name, whatever the tokenizer.
        super().__post_init__()

    @cached_property
    def _tokenizer_and_name(self) -> tuple[TokenizeFunction, str]:
        return _load_key_tokenizer() if self.tokenize == "key" else super()._tokenizer_and_name

    @cached_property
    def _tokenizer(self) -> TokenizeFunction:
        tokenizer, name = self._tokenizer_and_name
        needs_stems = self.stemmer != "none" and name != "char"
        if needs_stems and isinstance(tokenizer, RuleTokenizer):
            return _load_stem_tokenizer(name, self.stemmer)
        return tokenizer

    @cached_property
    def _resolved_signature(self) -> Signature:
        is_stemmed = isinstance(self._tokenizer, StemTokenizer)
        return super()._resolved_signature.extend(stem=self.stemmer if is_stemmed else "none")

    def _tokenize_synonyms(
        self, words: tuple[str, ...]
    ) -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
        values, offsets = super()._tokenize_synonyms(words)
        if self.tokenize != "key":
            return values, offsets
        # Keep the second of each entry's two layers: its keys.
        is_key = np.repeat(np.arange(len(offsets) - 1) % 2 == 1, np.diff(offsets))
        return values[is_key], offsets[::2] // 2

    def _create_kernel(self, references: References | None) -> MeteorKernel:
        has_stems = isinstance(self._tokenizer, StemTokenizer | WordKeyTokenizer)
        synonyms = self._synonyms_and_digest[0]
        return MeteorKernel(self.alpha, self.beta, self.gamma, has_stems, synonyms)

    def _get_settings(self) -> dict[str, object]:
        return super()._get_settings() | {
            "stem": self.stemmer,
            "syn": self._synonyms_and_digest[1],
            "alpha": f"{self.alpha:g}",
            "beta": f"{self.beta:g}",
            "gamma": f"{self.gamma:g}",
        }
