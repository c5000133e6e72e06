"""A logits processor for Hugging Face Transformers and llama-cpp-python."""

import math
import threading
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from popcore.decode._batch import BatchScorer, select_top_k
from popcore.decode.tokens import decode_vocabulary, get_eos_ids
from popcore.scoring.contrast import Contrast
from popcore.scoring.scorer import Scorer, to_scorer
from popcore.storage.container import StrPath

DEFAULT_WEIGHT = 0.03
MAX_CONTEXT_TOKENS = 128

# Models round their output size up to a multiple of a power of two, past the tokenizer's size.
_MAX_PADDING_COLUMNS = 1024
_MIN_PADDING_ALIGNMENT = 8
_MAX_BATCH_CANDIDATES = 1 << 16  # Bounds the words that one kernel call adds to its cache.


def _create_batch_scorer(
    scorer: Scorer, feature: str, additive: bool, token_bytes: list[bytes], eos_ids: list[int]
) -> BatchScorer:
    incremental = scorer._incremental
    feature_scorer = incremental.engine.get_scorer(scorer.start(feature, additive)._key)
    complete_prefixes = incremental._subword_scorer.completer.complete_prefixes
    return BatchScorer(feature_scorer, complete_prefixes, token_bytes, frozenset(eos_ids))


def _compute_neutral_bonuses(
    logits: NDArray[Any], bonuses: NDArray[Any], default: NDArray[Any]
) -> NDArray[Any]:
    """Return the log of the factor by which `bonuses` scale each row's total probability.

    A row with no finite logit gets its value in `default`.
    """

    def compute_log_sum(values: NDArray[Any]) -> Any:
        maximum = values.max(1, keepdims=True)
        return maximum + np.log(np.exp(values - maximum).sum(1, keepdims=True))

    with np.errstate(invalid="ignore"):
        neutral_bonuses = compute_log_sum(logits + bonuses) - compute_log_sum(logits)
    return np.where(np.isfinite(neutral_bonuses), neutral_bonuses, default)


class PopularityLogitsProcessor:
    """Adds `weight` times each token's incremental score (its delta) to the token's logit.

    Pass it to `generate` in `logits_processor`. It supports greedy search, sampling and beam
    search, in decoder-only and encoder-decoder models. Batches must be padded on the left.

    A row's bonuses depend only on its last sentence, up to `MAX_CONTEXT_TOKENS` tokens, so one
    processor serves any number of prompts and threads. Control tokens are not text: their bonus
    preserves their odds against the scored text tokens.

    Args:
        scorer: A `Scorer`, a `Contrast`, or the name or path of a model.
        tokenizer: The generator's Hugging Face tokenizer, or a `llama_cpp.Llama`.
        weight: The multiplier of each delta. A negative value favours rarer wording. The default
            is tuned for `"popularity"`.
        feature: The feature to score, as for `Scorer.start`. `None` selects `"popularity"`, or
            the feature of a `Contrast`.
        additive: As for `Scorer.start`: whether to score sums over words instead of means.
        prompt_length: The number of leading tokens of each row that are never context.
            With `None`, the prompt's last sentence is context.
        top_k: The number of highest-logit tokens to score in each row, or `None` for all.
            End-of-sequence tokens are always scored. Other text gets the row's minimum bonus.
        eos_token_id: The id or ids of the tokens that get the delta of `Scorer.finish`. `None`
            selects `tokenizer.eos_token_id`.
        generation_config: The generator's `generation_config`. All its end-of-sequence ids are
            added to `eos_token_id`.

    Raises:
        ValueError: If `weight` is not finite, `prompt_length` is negative, `top_k` is less than
            1, or `feature` is unknown.
        ModelError: If `scorer` is a name or path that cannot be loaded.

    Examples:
        >>> from transformers import pipeline  # doctest: +SKIP
        >>> generator = pipeline("text-generation", "distilbert/distilgpt2")  # doctest: +SKIP
        >>> processor = PopularityLogitsProcessor("en", generator.tokenizer)  # doctest: +SKIP
        >>> outputs = generator("The committee", logits_processor=[processor])  # doctest: +SKIP
    """

    supports_continuous_batching = False  # Read by Transformers.

    def __init__(
        self,
        scorer: Scorer | Contrast | StrPath,
        tokenizer: Any,
        weight: float = DEFAULT_WEIGHT,
        feature: str | None = None,
        *,
        additive: bool = True,
        prompt_length: int | None = None,
        top_k: int | None = 50,
        eos_token_id: int | Iterable[int] | None = None,
        generation_config: Any = None,
    ) -> None:
        if not math.isfinite(weight):
            raise ValueError(f"weight must be finite, got {weight}")
        if prompt_length is not None and prompt_length < 0:
            raise ValueError(f"prompt_length must be at least 0 or None, got {prompt_length}")
        if top_k is not None and top_k < 1:
            raise ValueError(f"top_k must be at least 1 or None, got {top_k}")
        self.weight, self.prompt_length, self.top_k = weight, prompt_length, top_k
        if isinstance(scorer, Contrast):
            scorers, feature = [scorer.a, scorer.b], feature or scorer.feature
        else:
            scorers, feature = [to_scorer(scorer)], feature or "popularity"
        token_bytes = decode_vocabulary(tokenizer)
        eos_ids = get_eos_ids(tokenizer, eos_token_id, generation_config)
        self._batch_arguments = [
            (item, feature, additive, token_bytes, eos_ids) for item in scorers
        ]
        self._eos_ids = np.array(eos_ids, np.int64)
        self._token_count = len(token_bytes)
        self._is_text = np.zeros(self._token_count + _MAX_PADDING_COLUMNS, bool)
        self._is_text[: self._token_count] = list(map(bool, token_bytes))
        self._is_eos = np.isin(np.arange(len(self._is_text)), self._eos_ids)
        self._is_text &= ~self._is_eos
        self._control_ids = np.setdiff1d(np.flatnonzero(~self._is_text), self._eos_ids)
        # A model may have no logits for the tokens that were added to its tokenizer.
        base_size = getattr(tokenizer, "vocab_size", self._token_count)
        self._min_width = max(1, int(self._is_text[:base_size].sum()))
        self._create_batch_scorers()

    def _create_batch_scorers(self) -> None:
        self._batch_scorers = [_create_batch_scorer(*items) for items in self._batch_arguments]
        self._lock = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_batch_scorers": None, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._create_batch_scorers()

    def _is_tokenizer_width(self, width: int) -> bool:
        """Return whether a model with this tokenizer can have `width` logits."""
        if width <= self._token_count:
            return width >= self._min_width
        return width <= len(self._is_text) and width % _MIN_PADDING_ALIGNMENT == 0

    def reset(self) -> None:
        """Release the cache of analysed words. No result depends on it."""
        with self._lock:
            for batch_scorer in self._batch_scorers:
                batch_scorer.clear_cache()

    def _score_candidates(
        self, token_ids: NDArray[np.int64], candidate_ids: NDArray[np.int64]
    ) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """Return `BatchScorer.score_tokens` of the first model, minus a second model's deltas."""
        row_count, count = candidate_ids.shape
        deltas, has_symbol = np.zeros((row_count, count + 1)), np.zeros((row_count, count), bool)
        batch_size = max(1, _MAX_BATCH_CANDIDATES // count)
        with self._lock:
            for start in range(0, row_count, batch_size):
                rows = slice(start, start + batch_size)
                for sign, scorer in zip((1, -1), self._batch_scorers, strict=False):
                    result = scorer.score_tokens(token_ids[rows], candidate_ids[rows])
                    deltas[rows] += sign * result[0]
                    has_symbol[rows] |= result[1]
        return deltas, has_symbol

    def _compute_bonuses(
        self,
        token_ids: NDArray[np.int64],
        candidate_ids: NDArray[np.int64],
        logits: NDArray[Any],
        width: int,
    ) -> tuple[NDArray[Any], NDArray[np.int64], NDArray[Any]]:
        """Return each row's default bonus, the token ids that have their own, and those bonuses.

        `logits` are those of `candidate_ids`. An id that repeats in a row has equal bonuses.
        """
        deltas, has_symbol = self._score_candidates(token_ids, candidate_ids)
        bonuses, eos_bonuses = self.weight * deltas[:, :-1], self.weight * deltas[:, -1:]
        is_text = self._is_text[candidate_ids]
        # A symbol's penalty becomes a reward under a negative weight, and cancels in a contrast.
        is_clamped = has_symbol & (self.weight < 0 or len(self._batch_scorers) > 1)
        minimum = bonuses.min(1, keepdims=True, where=is_text & ~is_clamped, initial=np.inf)
        minimum = np.minimum(minimum, eos_bonuses)
        bonuses = np.where(is_clamped, minimum, bonuses)
        text_logits = np.where(is_text, logits.astype(np.float64), -np.inf)
        neutral_bonuses = _compute_neutral_bonuses(text_logits, bonuses, minimum)
        bonuses = np.where(is_text, bonuses, neutral_bonuses)
        bonuses = np.where(self._is_eos[candidate_ids], eos_bonuses, bonuses)
        id_columns, bonus_columns = [candidate_ids], [bonuses]
        for ids, values in (self._control_ids, neutral_bonuses), (self._eos_ids, eos_bonuses):
            shape = len(values), int(np.searchsorted(ids, width))
            id_columns.append(np.broadcast_to(ids[: shape[1]], shape))
            bonus_columns.append(np.broadcast_to(values, shape))
        return minimum, np.hstack(id_columns), np.hstack(bonus_columns)

    def _process_array(
        self, token_ids: NDArray[np.int64], scores: NDArray[Any], count: int
    ) -> NDArray[Any]:
        candidate_ids = select_top_k(np.ascontiguousarray(scores, np.float32), count)
        rows = np.arange(len(scores))[:, None]
        default, ids, bonuses = self._compute_bonuses(
            token_ids, candidate_ids, scores[rows, candidate_ids], scores.shape[1]
        )
        new_scores: NDArray[Any] = scores + default.astype(scores.dtype)
        new_scores[rows, ids] = scores[rows, ids] + bonuses.astype(scores.dtype)
        return new_scores

    def _process_tensor(self, token_ids: NDArray[np.int64], scores: Any, count: int) -> Any:
        if scores.is_cpu:
            import torch

            array = scores.detach().float().contiguous().numpy()
            candidate_ids = torch.from_numpy(select_top_k(array, count))
            logits = scores.detach().gather(1, candidate_ids)
        else:  # Only the candidates leave the device.
            logits, candidate_ids = scores.detach().topk(count, sorted=False)
        default, ids, bonuses = self._compute_bonuses(
            token_ids, candidate_ids.cpu().numpy(), logits.float().cpu().numpy(), scores.shape[1]
        )
        indices = candidate_ids.new_tensor(ids)
        values = scores.gather(1, indices) + scores.new_tensor(bonuses)
        return (scores + scores.new_tensor(default)).scatter_(1, indices, values)

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        """Add the weighted deltas to the logits of one decoding step.

        Args:
            input_ids: A tensor or numpy array of token ids, of shape (batch size, sequence length)
                or (sequence length,).
            scores: A tensor or numpy array of logits, of shape (batch size, vocabulary size) or
                (vocabulary size,). It is not modified.

        Returns:
            New logits with the type, shape, dtype and device of `scores`. If the vocabulary size
            is not the tokenizer's, as with some assistant models, `scores` itself, with a warning.

        Raises:
            ValueError: If the shapes of `input_ids` and `scores` do not match.
        """
        if not hasattr(input_ids, "shape"):
            input_ids = np.asarray(input_ids)
        if not 1 <= input_ids.ndim == scores.ndim <= 2 or input_ids.shape[:-1] != scores.shape[:-1]:
            raise ValueError(
                "input_ids and scores must be single rows or have the same number of rows, "
                f"got shapes {tuple(input_ids.shape)} and {tuple(scores.shape)}"
            )
        width = scores.shape[-1]
        if not self._is_tokenizer_width(width):
            warnings.warn(
                f"scores has {width} columns, but tokenizer has {self._token_count} tokens: "
                "the logits of a model with another tokenizer are left unchanged",
                stacklevel=2,
            )
            return scores
        start = max(self.prompt_length or 0, input_ids.shape[-1] - MAX_CONTEXT_TOKENS)
        context = input_ids[..., start:]
        if not isinstance(context, np.ndarray):
            context = context.cpu().numpy()
        token_ids = np.ascontiguousarray(np.atleast_2d(context), np.int64)
        process = self._process_array if isinstance(scores, np.ndarray) else self._process_tensor
        count = min(self.top_k or width, width)
        return process(token_ids, scores.reshape(-1, width), count).reshape(scores.shape)
