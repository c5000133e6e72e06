"""Batches of texts: the caller's input, its slices, and its encoded form."""

from collections.abc import Iterable, Iterator, Sequence, Sized
from dataclasses import dataclass
from itertools import count, islice
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from popcore.scoring.arrow import convert_column_to_list, import_string_column

if TYPE_CHECKING:
    from popcore.scoring._arrow import StringChunk

SLICE_SIZE = 8192  # Texts that a thread takes at once: a few milliseconds of sentences.
_MIN_SLICE_SIZE = 256  # Fewer texts are scored in less time than a thread takes to start.
_ENCODED_SLICE_FACTOR = 8  # Encoded texts score about this many times as fast.


class TokenArrays(NamedTuple):
    """All the words of some texts, stop words included, which the n-gram features need."""

    morph_features: NDArray[np.uint32]
    heads: NDArray[np.int32]
    offsets: NDArray[np.int64]
    spellings: NDArray[np.uint8]


@dataclass(frozen=True, eq=False)
class Batch:
    """The concatenated keyed words of some texts, as `Scorer.encode` returns them.

    Attributes:
        ids: Each word's key id, from 1; 0 if the key is unknown. Unless the model is adapted, an
            id is the key's rank by count.
        heads: The distance from each word to its governor; 0 if it has none.
        offsets: Text i has the words from `offsets[i]` up to `offsets[i + 1]`.
        model: The digest of the model that `ids` belong to.
        words: The arrays that `order` and `fluency` need in addition.
    """

    ids: NDArray[np.uint32]
    heads: NDArray[np.int32]
    offsets: NDArray[np.int64]
    model: str
    words: TokenArrays | None = None

    def __len__(self) -> int:
        return len(self.offsets) - 1


@dataclass(frozen=True, eq=False)
class Utf8Texts:
    """Raw texts in a borrowed buffer: text i is the UTF-8 bytes `data[starts[i]:ends[i]]`."""

    data: Any
    starts: NDArray[np.int64]
    ends: NDArray[np.int64]

    def decode_texts(self) -> tuple[str, ...]:
        view = memoryview(self.data)
        ranges = zip(self.starts.tolist(), self.ends.tolist(), strict=True)
        return tuple(str(view[start:end], "utf-8") for start, end in ranges)


class BatchSlice(NamedTuple):
    """Consecutive texts of the caller's input."""

    texts: tuple[Any, ...] | Utf8Texts | Batch
    first_index: int = 0
    """The caller's index of the first text, for error messages."""
    null_mask: NDArray[np.bool_] | None = None
    """Whether each text is a placeholder for a null, whose features are NaN; `None` if none is."""


_CsrArrays = tuple[NDArray[Any], ...]
"""Arrays with an element for each word, except that the third holds the texts' offsets."""
_OFFSETS = 2


def _concatenate_arrays(parts: Sequence[_CsrArrays]) -> list[Any]:
    columns = list(zip(*parts, strict=True))
    arrays = list(map(np.concatenate, columns))
    arrays[_OFFSETS] = np.cumsum(np.concatenate([[0], *map(np.diff, columns[_OFFSETS])]))
    return arrays


def concatenate_batches(batches: Sequence[Batch]) -> Batch:
    ids, heads, offsets = _concatenate_arrays([(b.ids, b.heads, b.offsets) for b in batches])
    tokens = [batch.words for batch in batches if batch.words]
    words = TokenArrays(*_concatenate_arrays(tokens)) if tokens else None
    return Batch(ids, heads, offsets, batches[0].model, words)


def _slice_batch(batch: Batch, start: int, size: int) -> Batch:
    def slice_arrays(arrays: _CsrArrays) -> list[Any]:
        offsets = arrays[_OFFSETS][start : start + size + 1]
        slices = [array[offsets[0] : offsets[-1]] for array in arrays]
        slices[_OFFSETS] = offsets - offsets[0]
        return slices

    ids, heads, offsets = slice_arrays((batch.ids, batch.heads, batch.offsets))
    words = TokenArrays(*slice_arrays(batch.words)) if batch.words else None
    return Batch(ids, heads, offsets, batch.model, words)


def _slice_iterable(texts: Iterable[Any], size: int) -> Iterator[BatchSlice]:
    iterator = iter(texts)
    for first_index in count(0, size):
        items = tuple(islice(iterator, size))
        if items or not first_index:
            yield BatchSlice(items, first_index)
        if len(items) < size:
            return


def decode_slice(batch_slice: BatchSlice) -> BatchSlice:
    """Return `batch_slice` with a `str` for each text that it holds as UTF-8."""
    if isinstance(batch_slice.texts, Utf8Texts):
        return batch_slice._replace(texts=batch_slice.texts.decode_texts())
    return batch_slice


def create_nullable_slice(items: Sequence[Any], first_index: int = 0) -> BatchSlice:
    """Return a slice of `items`, in which `None` is a null."""
    is_null = [item is None for item in items]
    if not any(is_null):
        return BatchSlice(tuple(items), first_index)
    # Raw and analysed texts cannot be mixed, so the placeholder is of the same kind as the others.
    first_text = next((item for item in items if item is not None), "")
    placeholder = "" if isinstance(first_text, str) else first_text
    texts = tuple(placeholder if item is None else item for item in items)
    return BatchSlice(texts, first_index, np.array(is_null))


def _slice_chunks(chunks: "list[StringChunk]", size: int) -> Iterator[BatchSlice]:
    first_index = 0
    for chunk in chunks:
        for start in range(0, len(chunk), size):
            texts = Utf8Texts(chunk, *chunk.locate_texts(start, size))
            yield BatchSlice(texts, first_index + start, chunk.get_null_mask(start, size))
        first_index += len(chunk)
    if not first_index:
        yield BatchSlice(())


def _limit_slice_size(size: int, text_count: int, thread_count: int) -> int:
    """Return a slice size of at most `size` that gives each of several threads some slices."""
    if thread_count == 1:
        return size
    return max(_MIN_SLICE_SIZE, min(size, text_count // (4 * thread_count)))


def _validate_texts(texts: Iterable[Any], name: str) -> Iterable[Any]:
    if hasattr(texts, "tolist"):  # Much faster than iterating over an array or a Series.
        texts = texts.tolist()
    if isinstance(texts, str | bytes) or hasattr(texts, "columns") or hasattr(texts, "text"):
        raise TypeError(
            f"{name} must be an iterable of str, not one {type(texts).__name__}: {texts!r:.40}"
        )
    return texts


def to_tuple(texts: Iterable[Any], name: str) -> tuple[Any, ...]:
    """Return the items of the argument called `name`. Raise `TypeError` if it is a single text."""
    return tuple(texts if isinstance(texts, list | tuple) else _validate_texts(texts, name))


def split_into_slices(
    texts: Iterable[Any] | Batch, thread_count: int, size: int = SLICE_SIZE
) -> Iterable[BatchSlice]:
    """Return one or more slices of at most `size` raw texts: a list if there is only one.

    The slices of an Arrow string column borrow its memory, so they cannot be pickled. A `size`
    above `SLICE_SIZE` is for a cluster, and gives slices of `str` instead.
    """
    if not isinstance(texts, list | tuple | Batch):
        if (chunks := import_string_column(texts)) is not None:
            is_local = size <= SLICE_SIZE
            text_count = sum(map(len, chunks))
            size = _limit_slice_size(size, text_count, thread_count)
            slices = _slice_chunks(chunks, size)
            if not is_local:
                return map(decode_slice, slices)
            return list(slices) if len(chunks) == 1 and text_count <= size else slices
        if items := convert_column_to_list(texts):
            size = _limit_slice_size(size, len(items), thread_count)
            starts = range(0, len(items), size)
            slices = (create_nullable_slice(items[i : i + size], i) for i in starts)
            return list(slices) if len(starts) == 1 else slices
        texts = _validate_texts(texts, "texts")
    if thread_count > 1 and isinstance(texts, Sized):
        size = _limit_slice_size(size, len(texts), thread_count)
    if isinstance(texts, Batch):
        size *= _ENCODED_SLICE_FACTOR
        if len(texts) <= size:
            return [BatchSlice(texts)]
        return (BatchSlice(_slice_batch(texts, i, size), i) for i in range(0, len(texts), size))
    if not isinstance(texts, list | tuple):
        return _slice_iterable(texts, size)
    if len(texts) <= size:
        return [BatchSlice(tuple(texts))]
    return (BatchSlice(tuple(texts[i : i + size]), i) for i in range(0, len(texts), size))
