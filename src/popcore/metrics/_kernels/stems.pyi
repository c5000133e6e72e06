from collections.abc import Callable
from typing import final

from popcore.metrics._kernels.tokens import MetricTokenizer

@final
class PorterStemmer:
    def __init__(
        self,
        load_stemmers: Callable[
            [], tuple[Callable[[str], str], Callable[[str], str], frozenset[str]]
        ],
    ) -> None: ...
    def __call__(self, word: str) -> str: ...

@final
class StemCache: ...

@final
class StemTokenizer(MetricTokenizer):
    def __init__(
        self,
        tokenizer: MetricTokenizer,
        normalize_text: Callable[[str], str],
        stem_word: Callable[[str], str],
        keeps_words: bool = ...,
    ) -> None: ...
    @property
    def cache_size(self) -> int: ...
    def clear_cache(self) -> None: ...
