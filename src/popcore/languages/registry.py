"""Lookup of a language's rules by its code.

To add a language with specific rules, define a `Language` in a module of this package and add it
to `LANGUAGES`. Every other code gets the rules of Universal Dependencies.
"""

from collections.abc import Sequence
from functools import cache

from popcore.languages import korean, universal
from popcore.languages.base import Language

LANGUAGES: dict[str, Language] = {
    "ko": korean.KOREAN,
}

DEFAULT_LANGUAGE = "ko"
"""The language of a build that specifies neither a language nor an analyser."""

FALLBACK_LANGUAGE = "en"
"""The result of `detect_language` when no registered language matches."""

_DETECTION_SAMPLE_SIZE = 9


@cache
def _get_universal_language(code: str) -> Language:
    return universal.create_language(code)


def get_language(code: str) -> Language:
    """Return the registered rules for `code`, or else those of Universal Dependencies.

    >>> get_language("ko").head_final, get_language("de").head_final
    (True, False)
    """
    return LANGUAGES.get(code) or _get_universal_language(code)


def detect_language(texts: Sequence[object]) -> str:
    """Return the code of the language whose `detection_pattern` occurs in most of `texts`.

    Only an evenly spaced sample is tested. Empty strings and other types are ignored. If no
    registered language matches, the result is `FALLBACK_LANGUAGE`.

    >>> detect_language(["밥을 먹었다"]), detect_language(["Die Hunde bellten"])
    ('ko', 'en')
    """
    sample = texts[:: len(texts) // _DETECTION_SAMPLE_SIZE + 1]
    for code, language in LANGUAGES.items():
        if (pattern := language.detection_pattern) is None:
            continue
        margin = 0
        for text in sample:
            if isinstance(text, str) and text:
                margin += -1 if text.isascii() or not pattern.search(text) else 1
        if margin > 0:
            return code
    return FALLBACK_LANGUAGE


def matches_language(texts: Sequence[object], code: str) -> bool:
    """Return whether the letters of `texts` are consistent with the language `code`."""
    is_detectable = get_language(code).detection_pattern is not None
    return detect_language(texts) == (code if is_detectable else FALLBACK_LANGUAGE)
