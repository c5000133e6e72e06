"""Incremental scoring by subword: a partial word scores as its most frequent completion."""

import unicodedata
from functools import cached_property, lru_cache
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from popcore.analysers.compiled import CompiledAnalyser
from popcore.core.analysis.analyser import MAX_TEXT_LENGTH
from popcore.core.common.hash_table import hash_strings
from popcore.core.incremental.engine import IncrementalEngine, State
from popcore.errors import LimitError
from popcore.scoring._prefix_index import PrefixIndex
from popcore.scoring.model import Model

_WORD_START = "▁".encode()
_MAX_COMPLETION_COUNT = 300_000  # Rarer keys are too unlikely as completions.
# A prefix that is a word scores as itself, unless a completion is this many times as frequent.
_MIN_COMPLETION_RATIO = 20
_COMPLETION_CACHE_SIZE = 1 << 16


def _encode_piece(piece: str | bytes) -> bytes:
    if isinstance(piece, str):
        piece = piece.encode(errors="surrogatepass")
    elif not isinstance(piece, bytes):
        raise TypeError(f"a piece must be a str or bytes, not {type(piece).__name__}")
    return piece.replace(_WORD_START, b" ")


class PrefixCompleter:
    """Finds the most frequent key with a prefix. Prefixes are UTF-8, and may end in a character."""

    def __init__(self, model: Model, analyser: CompiledAnalyser) -> None:
        self._model, self._analyser = model, analyser

    @cached_property
    def _key_index(self) -> tuple[PrefixIndex, NDArray[np.uint32]]:
        """The index of the most frequent keys, and their ids by rank."""
        keys = list(self._model.iter_keys(""))
        key_ids = self._model.keys.find(hash_strings(keys))
        by_count = np.lexsort((key_ids, ~self._model.get_counts(key_ids)[:, 0]))
        by_count = by_count[:_MAX_COMPLETION_COUNT]
        return PrefixIndex([keys[index].encode() for index in by_count.tolist()]), key_ids[by_count]

    def complete_prefixes(self, partial_words: list[bytes]) -> list[str]:
        """Return the word to score instead of each of `partial_words`."""
        prefix_index, key_ids = self._key_index
        results = list(map(prefix_index.find_completion, partial_words))
        words = [word for word, _ in results]
        rivals = {index: rank for index, (_, rank) in enumerate(results) if rank is not None}
        if not rivals:
            return words
        texts = tuple(
            unicodedata.normalize("NFC", partial_words[index].decode(errors="replace"))
            for index in rivals
        )
        is_frequent = self._compare_frequencies(texts, key_ids[list(rivals.values())])
        for index, text in compress(zip(rivals, texts, strict=True), is_frequent):
            words[index] = text
        return words

    def _compare_frequencies(
        self, texts: tuple[str, ...], completion_ids: NDArray[np.uint32]
    ) -> Any:
        """Return whether the last word of each text is a stop word, or rivals its completion."""
        batch = self._analyser.analyse(texts)
        has_words = np.diff(batch.offsets) > 0
        key_hashes = np.zeros(len(texts), np.uint64)
        key_hashes[has_words] = batch.words["key"][batch.offsets[1:][has_words] - 1]
        counts = self._model.get_counts(self._model.keys.find(key_hashes))[:, 0]
        completion_counts = self._model.get_counts(completion_ids)[:, 0]
        return (key_hashes == 0) | (counts * _MIN_COMPLETION_RATIO >= completion_counts)


class SubwordScorer:
    """Buffers subwords in a state, and advances it by each word that a space completes."""

    def __init__(self, engine: IncrementalEngine, completer: PrefixCompleter) -> None:
        self._engine, self.completer = engine, completer
        self._complete_prefix = lru_cache(_COMPLETION_CACHE_SIZE)(
            lambda partial_word: completer.complete_prefixes([partial_word])[0]
        )

    def _consume_words(self, state: State, text: bytes) -> tuple[State, bytes]:
        """Replace the partial word with `text`. Return the state after its words, and the rest."""
        if len(text) > 4 * MAX_TEXT_LENGTH:
            raise LimitError(f"a word is over the limit of {MAX_TEXT_LENGTH:,} characters")
        words, space, partial_word = text.rpartition(b" ")
        state = self._engine.with_partial_word(state, b"", 0)
        if space:
            state = self._engine.advance(state, words.decode(errors="replace"))[1]
        return state, partial_word

    def _score_completions(self, state: State, partial_words: list[bytes]) -> NDArray[np.float64]:
        words = tuple(map(self._complete_prefix, partial_words))
        deltas = self._engine.score_continuations((state,), words, len(words), True)[0]
        scores: NDArray[np.float64] = deltas * list(map(bool, partial_words))
        return scores

    def advance(self, state: State, piece: str | bytes) -> tuple[float, State]:
        base, partial_word = self._consume_words(state, state._partial_word + _encode_piece(piece))
        provisional_score = self._score_completions(base, [partial_word])[0] if partial_word else 0
        next_state = self._engine.with_partial_word(base, partial_word, provisional_score)
        return next_state.score - state.score, next_state

    def score_pieces(self, state: State, pieces: tuple[str | bytes, ...]) -> NDArray[np.float64]:
        """Return each piece's delta. Pieces that complete the same words share one kernel call."""
        groups: dict[bytes, tuple[list[int], list[bytes]]] = {}
        for index, piece in enumerate(pieces):
            completed, space, rest = _encode_piece(piece).rpartition(b" ")
            indices, partial_words = groups.setdefault(completed + space, ([], []))
            indices.append(index)
            partial_words.append(rest if space else state._partial_word + rest)
        deltas = np.empty(len(pieces))
        for completed, (indices, partial_words) in groups.items():
            base, _ = self._consume_words(state, state._partial_word + completed)
            deltas[indices] = (
                base.score + self._score_completions(base, partial_words) - state.score
            )
        return deltas
