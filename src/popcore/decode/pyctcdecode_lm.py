"""A language model for pyctcdecode's beam search. It does not import pyctcdecode."""

import math
from collections.abc import Iterable

from popcore.core.incremental.engine import State
from popcore.decode.word_list import list_words, score_unigrams, sort_by_score
from popcore.scoring._prefix_index import PrefixIndex
from popcore.scoring.batch import to_tuple
from popcore.scoring.scorer import Scorer, to_scorer
from popcore.storage.container import StrPath

# Context usually raises a word's probability, so a prefix gets a fraction of the unigram score.
_LOOKAHEAD_WEIGHT = 0.6


class PyCTCDecodeLM:
    """The `language_model` of pyctcdecode's `BeamSearchDecoderCTC`.

    A word scores `alpha` times its `order` delta, plus `beta`. Letter case is ignored.

    Args:
        scorer: A `Scorer`, or the name or path of a model, with the feature "order".
        words: The words that `unk_score_offset` does not apply to. By default `list_words(scorer)`,
            or any word in Korean, where only the model prices unknown words.
        alpha: The weight of the log probability.
        beta: The bonus for each word.
        unk_score_offset: Nats added to the log probability of a word that is not in `words`.
        score_boundary: Whether the last word includes the score of the sentence end.

    Raises:
        TypeError: `words` is a single `str`.
        ValueError: A weight is not finite.
        ModelError: The model has no n-gram counts, or no compiled analyser.
    """

    order = 4
    """The n-gram order, which pyctcdecode uses to merge hypotheses under `prune_history`."""

    def __init__(
        self,
        scorer: Scorer | StrPath,
        words: Iterable[str] | None = None,
        *,
        alpha: float = 0.5,
        beta: float = 0.0,
        unk_score_offset: float = -4.0,
        score_boundary: bool = True,
    ) -> None:
        self.alpha, self.beta, self.unk_score_offset = alpha, beta, unk_score_offset
        self.score_boundary = score_boundary
        self.reset_params(alpha=alpha, beta=beta, unk_score_offset=unk_score_offset)
        scorer = to_scorer(scorer)
        self._scorer, self._start_state = scorer, scorer.start("order")
        self._unigram_state = scorer.start("unigram")
        # Korean keys are morphemes, so no list covers the words.
        self._is_open_vocabulary = words is None and scorer.language == "ko"
        words = list_words(scorer) if words is None else to_tuple(words, "words")
        self._word_set = frozenset(word.lower() for word in words)
        scores = score_unigrams(scorer, list(self._word_set))
        ranked_words = sort_by_score(scores)
        self._unigram_scores = [scores[word] for word in ranked_words]
        self._prefix_index = PrefixIndex(
            [word.encode(errors="surrogatepass") for word in ranked_words]
        )

    def reset_params(self, **params: float) -> None:
        """Change weights, as `BeamSearchDecoderCTC.reset_params` does.

        Args:
            **params: Any of `alpha`, `beta`, `unk_score_offset` and `score_boundary`.

        Raises:
            ValueError: A name is none of these, or a value is not finite.
        """
        for name, value in params.items():
            if name not in ("alpha", "beta", "unk_score_offset", "score_boundary"):
                raise ValueError(f"unknown parameter {name!r}")
            if not math.isfinite(value):
                raise ValueError(f"{name} must be finite, got {value}")
        vars(self).update(params)

    def get_start_state(self) -> State:
        """Start a transcript.

        Returns:
            The state before its first word.
        """
        return self._start_state

    def score_partial_token(self, partial_token: str) -> float:
        """Score an unfinished word, so that omitting a space does not defer its cost.

        Args:
            partial_token: The characters after the last space.

        Returns:
            A weighted estimate from its most probable completion in `words`. Without a completion
            it is scored as an unknown word, whose cost grows with its length.
        """
        prefix = partial_token.lower()
        if (rank := self._prefix_index.find_best(prefix.encode(errors="surrogatepass"))) >= 0:
            return self.alpha * _LOOKAHEAD_WEIGHT * self._unigram_scores[rank]
        log_probability = self._scorer.advance(self._unigram_state, prefix)[0]
        return self.alpha * (
            log_probability + self.unk_score_offset * (not self._is_open_vocabulary)
        )

    def score(
        self, prev_state: State, word: str, is_last_word: bool = False
    ) -> tuple[float, State]:
        """Score a complete word.

        Args:
            prev_state: The state before `word`.
            word: The word. It is empty if a transcript ends with a space.
            is_last_word: Whether the transcript ends after `word`.

        Returns:
            The weighted score, and the state after `word`.
        """
        delta, state, bonus = 0.0, prev_state, 0.0
        if word:
            word, bonus = word.lower(), self.beta
            delta, state = self._scorer.advance(prev_state, word)
            # The scorer skips a word without letters, which would otherwise gain `beta`.
            if word not in self._word_set and not (self._is_open_vocabulary and delta):
                delta += self.unk_score_offset
        if is_last_word and self.score_boundary:
            delta += self._scorer.finish(state)
        return self.alpha * delta + bonus, state
