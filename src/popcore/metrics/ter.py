"""Translation edit rate, and the optional text normalisation of its reference tool, Tercom."""

import re
from dataclasses import dataclass
from functools import cached_property

from popcore.core.analysis.analyser import check_texts
from popcore.metrics._kernels.ter import TerKernel
from popcore.metrics._kernels.tokenizers import normalize_nfc
from popcore.metrics._kernels.tokens import TokenBatch
from popcore.metrics.base import Metric, References, TokenizeFunction
from popcore.metrics.tokenizers import UNSPACED_SCRIPT_TOKENIZERS, WordMetric

_SYMBOLS = re.escape('!"#$%&()*+/:;<=>?@[\\]^_`{|}~')
_IDEOGRAPHS = "\u2e80-\u2eff\u31c0-\u31ef\u3200-\u4dbf\u4e00-\u9fff\uf900-\ufaff\ufe30-\ufe4f"
_ASIAN_PUNCTUATION = "、。\u3008-\u3011\u3014-\u301f・\uff61-\uff65！＂（），．：；？"
# Patterns and their replacements, in the order in which they apply.
_WESTERN_RULES = [
    ("\n-", ""),
    ("\n", " "),
    *(("&quot;", '"'), ("&amp;", "&"), ("&lt;", "<"), ("&gt;", ">")),
    (rf"\A|\Z|[ {_SYMBOLS}]", r" \g<0> "),
    ("'s ", " 's "),
    ("([^0-9])([.,])", r"\1 \2 "),
    ("([.,])([^0-9])", r" \1 \2"),
    ("(?<=[0-9])-", " - "),
]


@dataclass(frozen=True, repr=False, kw_only=True)
class TER(WordMetric):
    """Translation edit rate, equal to sacreBLEU's: edits per 100 reference words. Lower is better.

    Moving a phrase is one edit. With several references, the fewest edits are divided by the mean
    length. A segment may have up to 20,000 tokens. See `Metric` for the methods.

    Args:
        tokenize: One of `TOKENIZER_NAMES`. By default it is "none", unless the references have no
            spaces between words, as in Chinese, and `asian_support` is false.
        lowercase: Whether to ignore case, as TER does by default.
        normalized: Whether to split off punctuation and possessives, as Tercom does.
        no_punct: Whether to delete Tercom's punctuation marks.
        asian_support: Whether `normalized` also splits ideographs, and whether it and `no_punct`
            apply to Asian punctuation.

    Raises:
        ValueError: `tokenize` is unknown.
        MissingExtraError: `tokenize` needs MeCab, which is not installed.

    >>> TER().sentence("c d a b", "A b c d")
    25.0
    """

    lowercase: bool = True
    normalized: bool = False
    no_punct: bool = False
    asian_support: bool = False

    name = "ter"
    higher_is_better = False
    _DEFAULT_TOKENIZER = "none"
    _SCRIPT_TOKENIZERS = UNSPACED_SCRIPT_TOKENIZERS

    def _list_rules(self) -> list[tuple[str, str]]:
        rules = list(_WESTERN_RULES) if self.normalized else []
        if self.normalized and self.asian_support:
            rules.append((f"[{_IDEOGRAPHS}{_ASIAN_PUNCTUATION}]", r" \g<0> "))
        if self.no_punct:
            rules.append((f'[!"(),.:;?{_ASIAN_PUNCTUATION * self.asian_support}]', ""))
        return rules

    @cached_property
    def _tokenizer(self) -> TokenizeFunction:
        tokenize = self._tokenizer_and_name[0]
        rules = [(re.compile(pattern), replacement) for pattern, replacement in self._list_rules()]

        def normalize_text(text: str) -> str:
            text = normalize_nfc(text).rstrip()
            text = text.lower() if self.lowercase else text
            for pattern, replacement in rules:
                text = pattern.sub(replacement, text)
            return text

        def tokenize_normalized(texts: tuple[str, ...], first_index: int) -> TokenBatch:
            check_texts(texts, first_index)
            return tokenize(tuple(map(normalize_text, texts)), first_index)

        return tokenize_normalized if rules else tokenize

    def _resolve_for_texts(self, texts: tuple[str, ...]) -> Metric:
        return self if self.asian_support else super()._resolve_for_texts(texts)

    def _get_settings(self) -> dict[str, object]:
        flags = {"norm": self.normalized, "punct": not self.no_punct, "asian": self.asian_support}
        return super()._get_settings() | {
            name: "yes" if value else "no" for name, value in flags.items()
        }

    def _is_quadratic(self) -> bool:
        return True

    def _keeps_word_segmentation(self) -> bool:
        return True

    def _create_kernel(self, references: References | None) -> TerKernel:
        return TerKernel()
