"""Stem functions from PyStemmer and nltk, for the metrics that match stems."""

from collections.abc import Callable
from functools import cache
from typing import TypeAlias

from popcore.errors import require_extra
from popcore.metrics._kernels.stems import PorterStemmer

StemFunction: TypeAlias = Callable[[str], str]

_REQUIREMENTS = ("PyStemmer>=2.2", "nltk>=3.9.1")


def _create_snowball_stemmer(algorithm: str) -> StemFunction:
    """Return PyStemmer's stem function. It holds the GIL, which protects its buffer."""
    with require_extra("stem", *_REQUIREMENTS):
        import Stemmer
    if algorithm not in (names := Stemmer.algorithms()):
        raise ValueError(f"stemmer must be one of none, {', '.join(names)}, got {algorithm!r}")
    stem_word: StemFunction = Stemmer.Stemmer(algorithm, 0).stemWord  # 0 disables its cache.
    return stem_word


@cache
def load_snowball_stemmer(algorithm: str) -> StemFunction:
    """Return a thread-safe stem function for a Snowball algorithm.

    Args:
        algorithm: A name such as "german".

    Returns:
        A function from a lower-case word to its stem.

    Raises:
        MissingExtraError: The extra `stem` is not installed.
        ValueError: Snowball has no such algorithm.
    """
    stem_encodable_word = _create_snowball_stemmer(algorithm)

    def stem_word(word: str) -> str:
        try:
            return stem_encodable_word(word)
        except UnicodeEncodeError:  # A lone surrogate.
            return word

    return stem_word


def _load_porter_stemmers() -> tuple[StemFunction, StemFunction, frozenset[str]]:
    """Return Snowball's Porter stemmer, nltk's, and the irregular forms of nltk's."""
    with require_extra("stem", *_REQUIREMENTS):
        from nltk.stem import porter
    stemmer = porter.PorterStemmer()
    return _create_snowball_stemmer("porter"), stemmer.stem, frozenset(stemmer.pool)


stem_porter: StemFunction = PorterStemmer(_load_porter_stemmers)
"""nltk's default stemmer, for lower-case words. It needs the extra `stem` at the first suffix."""
