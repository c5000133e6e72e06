"""Melamed's General Text Matcher."""

import math
from dataclasses import dataclass

from popcore.metrics._kernels.gtm import GtmKernel
from popcore.metrics.base import References
from popcore.metrics.synonyms import SynonymMetric


@dataclass(frozen=True, repr=False, kw_only=True)
class GTM(SynonymMetric):
    """The F-measure of Melamed's General Text Matcher, from 0 to 1.

    With `synonyms` or an `exponent` above 1, a segment may have up to 20,000 tokens. See `Metric`
    for the methods.

    Args:
        tokenize: "13a", "none", "char", "zh", "morpheme" or "ko-mecab". By default the script of
            the references selects it.
        lowercase: Whether to ignore case.
        exponent: At least 1. Higher values reward runs of consecutive matching words.
        synonyms: A WordNet directory, or a file with one set of synonyms per line.
        encoding: The encoding of the `synonyms` file.

    Raises:
        ValueError: An option is invalid.
        InputError: `synonyms` is malformed or contains no synonyms.
        MissingExtraError: `tokenize` is "ko-mecab" and the extra `mecab` is not installed.

    >>> [round(GTM(exponent=e).sentence("a b c d", "c d a b"), 4) for e in (1, 2)]
    [1.0, 0.7071]
    """

    exponent: float = 1

    name = "gtm"

    def __post_init__(self) -> None:
        if not 1 <= self.exponent < math.inf:
            raise ValueError(f"exponent must be finite and at least 1, got {self.exponent}")
        super().__post_init__()

    def _is_quadratic(self) -> bool:
        return self.exponent != 1 or self.synonyms is not None

    def _create_kernel(self, references: References | None) -> GtmKernel:
        return GtmKernel(self.exponent, self._synonyms_and_digest[0])

    def _get_settings(self) -> dict[str, object]:
        digest = self._synonyms_and_digest[1]
        return super()._get_settings() | {"exp": f"{self.exponent:g}", "syn": digest}
