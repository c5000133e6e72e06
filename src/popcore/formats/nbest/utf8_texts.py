"""A sequence of texts that stay in UTF-8 until they are accessed."""

from collections.abc import Iterator, Sequence
from typing import overload

import numpy as np
from numpy.typing import NDArray


class Utf8Texts(Sequence[str]):
    """The texts `data[starts[i] : ends[i]]`, which must be valid UTF-8."""

    def __init__(self, data: bytes, starts: NDArray[np.int64], ends: NDArray[np.int64]) -> None:
        self.data = data
        self.starts, self.ends = np.ascontiguousarray(starts), np.ascontiguousarray(ends)

    def __len__(self) -> int:
        return len(self.starts)

    @overload
    def __getitem__(self, index: int) -> str: ...

    @overload
    def __getitem__(self, index: slice) -> "Utf8Texts": ...

    def __getitem__(self, index: int | slice) -> "str | Utf8Texts":
        if isinstance(index, slice):
            return Utf8Texts(self.data, self.starts[index], self.ends[index])
        return self.data[self.starts[index] : self.ends[index]].decode()

    def __iter__(self) -> Iterator[str]:
        spans = map(slice, self.starts.tolist(), self.ends.tolist())
        return map(bytes.decode, map(self.data.__getitem__, spans))


def select_texts(texts: Sequence[str], indices: NDArray[np.int64]) -> list[str]:
    """Return the elements of `texts` at `indices`."""
    if isinstance(texts, Utf8Texts):
        return list(Utf8Texts(texts.data, texts.starts[indices], texts.ends[indices]))
    return [texts[i] for i in indices.tolist()]
