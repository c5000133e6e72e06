"""A language model for flashlight-text's lexicon decoder."""

import re
from typing import Any

from popcore.core.incremental.engine import State
from popcore.scoring.batch import to_tuple
from popcore.scoring.scorer import Scorer, to_scorer
from popcore.storage.container import StrPath

try:
    from flashlight.lib.text.decoder import LM, LMState
except ImportError:
    LM = LMState = object

# The scorer reads `<unk>` or `<s>` as a space, at no cost. An unknown word of average length
# replaces it.
_MARKER = re.compile(r"<[^<>]*>")
_UNKNOWN_WORD = "qzxvkj"


class FlashlightLM(LM):  # type: ignore[misc]
    """The `lm` of flashlight-text's `LexiconDecoder`. Use one instance for each decoder.

    Scores are unweighted `order` deltas, in nats: the decoder's options hold the weights. Letter
    case is ignored. Only the states of the current utterance are retained. Keep a reference to
    the instance while the decoder is in use, since flashlight holds none.

    Args:
        scorer: A `Scorer`, or the name or path of a model, with the feature "order".
        words: The decoder's words in index order, or its flashlight `Dictionary`.

    Raises:
        ImportError: flashlight-text is not installed.
        TypeError: `words` is a single `str`.
        ModelError: The model has no n-gram counts, or no compiled analyser.
    """

    def __init__(self, scorer: Scorer | StrPath, words: Any) -> None:
        if LM is object:
            raise ImportError("FlashlightLM needs flashlight-text: pip install flashlight-text")
        super().__init__()
        if hasattr(words, "get_entry"):
            words = map(words.get_entry, range(words.index_size()))
        scorer = to_scorer(scorer)
        self._scorer, self._start_state = scorer, scorer.start("order")
        self._words = [
            _MARKER.sub(_UNKNOWN_WORD, word.lower()) for word in to_tuple(words, "words")
        ]
        # Most hypotheses are pruned, so a scorer state is stored only once it is extended.
        self._transitions: dict[LMState, tuple[State, str, float]] = {}
        self._states: dict[LMState, State] = {}

    def start(self, start_with_nothing: bool) -> LMState:
        """Start an utterance, and invalidate the states of the previous one.

        Args:
            start_with_nothing: Ignored: an utterance always starts a sentence.

        Returns:
            The state of an empty transcript.
        """
        root = LMState()
        self._transitions, self._states = {}, {root: self._start_state}
        return root

    def _get_scorer_state(self, state: LMState) -> State:
        if (scorer_state := self._states.get(state)) is None:
            if state not in self._transitions:
                raise ValueError("state does not belong to the utterance of the last start() call")
            parent, word, _ = self._transitions[state]
            scorer_state = self._states[state] = self._scorer.advance(parent, word)[1]
        return scorer_state

    def score(self, state: LMState, index: int) -> tuple[LMState, float]:
        """Append a word.

        Args:
            state: A state from `start` or `score`.
            index: The word's index in `words`.

        Returns:
            The new state, and the word's log probability.

        Raises:
            IndexError: `index` is out of range.
            ValueError: `state` belongs to another utterance.
        """
        child = state.child(index)
        if (transition := self._transitions.get(child)) is None:
            if not 0 <= index < len(self._words):
                raise IndexError(f"index {index} is out of range for {len(self._words)} words")
            parent, word = self._get_scorer_state(state), self._words[index]
            transition = parent, word, self._scorer.advance(parent, word)[0]
            self._transitions[child] = transition
        return child, transition[2]

    def finish(self, state: LMState) -> tuple[LMState, float]:
        """End an utterance.

        Args:
            state: The state after its last word.

        Returns:
            The final state, and the log probability of the sentence end.

        Raises:
            ValueError: `state` belongs to another utterance.
        """
        return state.child(-1), self._scorer.finish(self._get_scorer_state(state))
