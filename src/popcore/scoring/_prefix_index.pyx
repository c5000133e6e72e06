"""A search for the most frequent key that completes a partial word."""

cimport cython
from cpython.unicode cimport PyUnicode_DecodeUTF8Stateful
from libc.stdint cimport int32_t, uint8_t, uint64_t

from bisect import bisect_left
from unicodedata import normalize

import numpy as np


cdef enum:
    MAX_PREFIX_BYTES = 100


cdef inline uint64_t pack_head(bytes text, uint8_t padding):
    """Return the first 8 bytes of `text` as a big-endian integer, which preserves their order."""
    cdef uint64_t head = 0
    cdef Py_ssize_t i
    for i in range(8):
        head = (head << 8) | (<uint8_t>text[i] if i < len(text) else padding)
    return head


@cython.final
cdef class PrefixIndex:
    """Indexes UTF-8 `keys`, which are in descending order of frequency, by prefix."""

    cdef list keys_by_rank
    cdef list keys  # In byte order, like the arrays.
    cdef const int32_t[::1] ranks
    cdef const uint64_t[::1] heads

    def __cinit__(self, list keys not None):
        ranks = sorted(range(len(keys)), key=keys.__getitem__)
        self.keys, self.ranks = [keys[rank] for rank in ranks], np.array(ranks, np.int32)
        self.keys_by_rank = keys
        self.heads = np.array([pack_head(key, 0) for key in self.keys], np.uint64)

    def __reduce__(self):
        return PrefixIndex, (self.keys_by_rank,)

    cdef Py_ssize_t find_lower_bound(self, uint64_t head) noexcept:
        cdef Py_ssize_t middle, low = 0, high = self.heads.shape[0]
        while low < high:
            middle = (low + high) // 2
            if self.heads[middle] < head:
                low = middle + 1
            else:
                high = middle
        return low

    cpdef Py_ssize_t find_best(self, bytes prefix) except -2:
        """Return the rank of the most frequent key that starts with `prefix`, or -1."""
        cdef Py_ssize_t i, low = self.find_lower_bound(pack_head(prefix, 0))
        cdef Py_ssize_t high = self.find_lower_bound(pack_head(prefix, 255) + 1)
        if len(prefix) > 8 and low < high:
            low = bisect_left(self.keys, prefix, low, high)
            high = bisect_left(self.keys, prefix + b"\xff", low, high)
        if low == high:
            return -1
        cdef const int32_t* ranks = &self.ranks[0]
        cdef int32_t best = ranks[low]
        for i in range(low, high):
            best = min(best, ranks[i])
        return best

    def find_completion(self, bytes partial_word not None):
        """Return the completion, and its key's rank if `partial_word` may be a rival word."""
        cdef Py_ssize_t decoded_size, size = len(partial_word)
        if size > MAX_PREFIX_BYTES:
            return "", None
        cdef str text = PyUnicode_DecodeUTF8Stateful(partial_word, size, "replace", &decoded_size)
        if len(text) != size:
            text = normalize("NFC", text)
        cdef bint is_complete_utf8 = decoded_size == size
        cdef Py_ssize_t start = len(text)
        if is_complete_utf8 and not (start and text[start - 1].isalpha()):
            return text, None
        while start and text[start - 1].isalnum():
            start -= 1
        cdef bytes prefix = text[start:].lower().encode() + partial_word[decoded_size:]
        cdef Py_ssize_t best = self.find_best(prefix)
        if best < 0:
            return text if is_complete_utf8 else f"{text}\ufffd", None
        cdef bytes key = self.keys_by_rank[best]
        if is_complete_utf8 and key == prefix:
            return text, None
        return text[:start] + key.decode(), best if is_complete_utf8 else None
