"""The warning about texts that a model knows too little of."""

import warnings

from popcore.errors import PopcoreWarning

_MIN_OOV_BALANCE = 2
_MAX_IN_VOCABULARY_BALANCE = 50_000  # Earlier known words offset at most this many unknown ones.


class OovMonitor:
    """Warns once, when most of the recent keyed words were unknown or in a foreign script."""

    def __init__(self, model_name: str, language: str) -> None:
        self._message = (
            f"most words are unknown to this model ({model_name}) or foreign to its language "
            f"({language}), so their scores are unreliable"
        )
        self._oov_balance = 0

    def update_counts(self, keyed_count: int, unknown_count: int, foreign_count: int) -> None:
        oov_count = unknown_count if unknown_count > foreign_count else foreign_count
        self._oov_balance = balance = self._oov_balance + 2 * oov_count - keyed_count
        if balance < -_MAX_IN_VOCABULARY_BALANCE:
            self._oov_balance = -_MAX_IN_VOCABULARY_BALANCE
        elif balance >= _MIN_OOV_BALANCE and self._message:
            message, self._message = self._message, ""
            warnings.warn(message, PopcoreWarning, stacklevel=3)
