"""Reranking of a generator's return value, for engines that have no decoding callback."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from popcore.errors import InputError
from popcore.formats.nbest.symbols import decode_list, is_marked_token
from popcore.rerank.ranking import Ranking
from popcore.rerank.reranker import Reranker
from popcore.scoring.batch import to_tuple
from popcore.scoring.scorer import Scorer
from popcore.storage.container import StrPath

_OUTPUT_FIELDS = tuple(
    f"{task}_{unit}"
    for unit in ("text", "token_ids")
    for task in ("generated", "translation", "summary")
)
_INPUT_PREFIXES = ("input", "prompt", "source", "src", "reference", "target")


def rerank_sequences(
    output: Any,
    reranker: Reranker | Scorer | StrPath,
    tokenizer: Any = None,
    *,
    scores: Any = None,
    size: int | None = None,
    prompt_length: int | Iterable[int] = 0,
) -> list[Ranking]:
    """Rank the sequences that a generator returned for each of its inputs.

    Args:
        output: CTranslate2 results; the return value of Transformers' `generate` or of a pipeline;
            or texts, token lists or token id lists, either flat or grouped by input.
        reranker: A `Reranker`, or the `model` from which to create one with built-in weights.
        tokenizer: A Transformers tokenizer. Required for token ids.
        scores: The decoder's score of each sequence, grouped as `output` is. Default: the scores
            in `output`, if any.
        size: The number of sequences per input in a flat `output`. Default: all of them.
        prompt_length: The number of leading tokens to drop from each sequence, or one such number
            per input.

    Returns:
        One `Ranking` of decoded texts per input.

    Raises:
        InputError: `size` or the number of `scores` does not match the number of sequences.
        TypeError: `tokenizer` is required but None, or `prompt_length` is non-zero for texts.

    >>> tokens = [["▁she", "▁has", "▁write", "▁it"], ["▁she", "▁has", "▁writ", "ten", "▁it"]]
    >>> [ranking] = rerank_sequences(tokens, "en")
    >>> sorted(ranking.texts)
    ['she has write it', 'she has written it']
    """
    if isinstance(prompt_length, Iterator):
        prompt_length = list(prompt_length)
    expects_tokens = tokenizer is not None or bool(np.any(np.asarray(prompt_length)))
    sequence_lists, score_lists = _group_by_input(output, scores, size, expects_tokens)
    prompt_lengths = np.broadcast_to(np.asarray(prompt_length), len(sequence_lists)).tolist()
    text_lists = [
        _decode_sequences(sequences, tokenizer, length)
        for sequences, length in zip(sequence_lists, prompt_lengths, strict=True)
    ]
    reranker = reranker if isinstance(reranker, Reranker) else Reranker(reranker)
    return reranker.rank_many(text_lists, score_lists)


def _group_by_input(
    output: Any, scores: Any, size: int | None, expects_tokens: bool
) -> tuple[list[Any], Any]:
    """Return the sequences of each input, and their scores in the same grouping or None."""
    if isinstance(output, Mapping) and "sequences" not in output:  # One record of a pipeline.
        output = [output]
    elif isinstance(output, Mapping):  # From Transformers' `generate`.
        scores = output.get("sequences_scores") if scores is None else scores
        output = output["sequences"]
    items = (output,) if _is_result_object(output) else to_tuple(output, "output")
    # CTranslate2's asynchronous calls return futures.
    items = tuple(item.result() if hasattr(item, "result") else item for item in items)
    if items and _is_result_object(items[0]):
        if scores is None and items[0].scores:
            scores = [item.scores for item in items]
        return [getattr(item, "hypotheses", None) or item.sequences for item in items], scores
    items = tuple(map(_to_builtin, items))
    scores = None if scores is None else tuple(map(_to_builtin, to_tuple(scores, "scores")))
    if _is_grouped(items, scores, size, expects_tokens):
        return list(items), scores
    return _split_flat_output(items, scores, size or len(items) or 1)


def _split_flat_output(sequences: tuple[Any, ...], scores: Any, size: int) -> tuple[list[Any], Any]:
    """Split `sequences` and `scores` into consecutive groups of `size`."""
    count = len(sequences)
    if size < 0 or count % size:
        raise InputError(f"size must be a positive divisor of {count} sequences, got size={size}")
    slices = [slice(start, start + size) for start in range(0, count, size)]
    sequence_lists = [sequences[group] for group in slices]
    if scores is None:
        return sequence_lists, None
    if len(scores) != count:
        raise InputError(f"scores must have {count} values for the sequences, got {len(scores)}")
    return sequence_lists, [scores[group] for group in slices]


def _is_result_object(item: Any) -> bool:
    """Return whether `item` holds sequences in an attribute, as a CTranslate2 result does."""
    return hasattr(item, "hypotheses") or hasattr(item, "sequences")


def _to_builtin(value: Any) -> Any:
    """Convert an array or a tensor to lists and numbers."""
    return value.tolist() if hasattr(value, "tolist") else value


def _is_grouped(
    items: tuple[Any, ...], scores: Any, size: int | None, expects_tokens: bool
) -> bool:
    """Return whether each of `items` is the list of sequences of one input, not one sequence."""
    elements = [
        _to_builtin(element) for item in items if isinstance(item, list | tuple) for element in item
    ]
    if any(isinstance(element, list | tuple | Mapping) for element in elements):
        return True
    if not elements or not all(isinstance(element, str) for element in elements):
        return False
    if any(" " in element.strip() for element in elements):  # No token has an inner space.
        return True
    if scores:
        return isinstance(scores[0], list | tuple | Mapping)
    if any(map(is_marked_token, elements)):
        return False
    if size:
        return len(items) % size != 0 and all(len(item) == size for item in items)
    return not expects_tokens


def _get_generated_sequence(record: Mapping[str, Any]) -> Any:
    """Return the text or the token ids in a record from a Transformers pipeline."""
    other_fields = [
        name for name in record if name.endswith("_text") and not name.startswith(_INPUT_PREFIXES)
    ]
    for name in *_OUTPUT_FIELDS, *other_fields, "text", "content":
        if name in record:
            sequence = record[name]
            if isinstance(sequence, list) and sequence and isinstance(sequence[-1], Mapping):
                return _get_generated_sequence(sequence[-1])  # The last message of a chat.
            return sequence
    raise InputError(
        f"a record of output must have generated_text or text, got the fields {list(record)!r:.200}"
    )


def _decode_sequences(sequences: Iterable[Any], tokenizer: Any, prompt_length: int) -> list[str]:
    """Return the text of each of `sequences` without its first `prompt_length` tokens."""
    texts, has_pieces = [], False
    for item in sequences:
        sequence = _get_generated_sequence(item) if isinstance(item, Mapping) else item
        if isinstance(sequence, str):
            if prompt_length:
                raise TypeError(
                    f"prompt_length counts tokens, so it must be 0 for texts, got {prompt_length}"
                )
            texts.append(sequence)
            continue
        tokens = list(to_tuple(_to_builtin(sequence), "a sequence"))[prompt_length:]
        has_string_tokens = all(isinstance(token, str) for token in tokens)
        if tokenizer is not None:
            ids = tokenizer.convert_tokens_to_ids(tokens) if has_string_tokens else tokens
            ids = [token_id for token_id in ids if token_id >= 0]  # Trainers pad with -100.
            texts.append(str(tokenizer.decode(ids, skip_special_tokens=True)).strip())
        elif has_string_tokens:
            texts.append(" ".join(tokens))
            has_pieces = True
        else:
            raise TypeError("tokenizer is required to decode token ids, got None")
    return decode_list(texts, is_prose=False) if has_pieces else texts
