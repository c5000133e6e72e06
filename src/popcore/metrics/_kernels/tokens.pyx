"""The input of the metric kernels: texts as sequences of 64-bit token hashes."""

from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint64_t

from popcore.core.analysis.analyser cimport check_texts, get_item_pointers
from popcore.core.common.buffer cimport ByteBuffer
from popcore.core.common.offsets cimport validate_offsets

import numpy as np


cdef class TokenBatch:
    """Concatenated texts. Each has one token sequence per layer, such as characters and words."""

    def __cinit__(self, size_t layer_count=1):
        cdef int64_t zero = 0
        self.values, self.value_offsets, self.layer_count = ByteBuffer(), ByteBuffer(), layer_count
        self.value_offsets.append(&zero, sizeof(int64_t))

    @staticmethod
    def from_arrays(const uint64_t[::1] values not None, const int64_t[::1] offsets not None):
        """Create a one-layer batch in which text i is `values[offsets[i]:offsets[i + 1]]`."""
        validate_offsets(offsets, len(values), 0)
        cdef TokenBatch batch = TokenBatch()
        batch.values.append(&values[0] if len(values) else NULL, sizeof(uint64_t) * len(values))
        batch.value_offsets.size = 0
        batch.value_offsets.append(&offsets[0], sizeof(int64_t) * len(offsets))
        return batch

    def __len__(self):
        return (self.value_offsets.size // sizeof(int64_t) - 1) // self.layer_count

    def get_offsets(self):
        """Return the CSR offsets of the token sequences."""
        return self.value_offsets.to_array(np.int64)

    def to_arrays(self):
        """Return `(values, offsets)`, the arguments of `from_arrays`."""
        return self.values.to_array(np.uint64), self.get_offsets()

    def find_overlong_text(self, size_t max_length):
        """Return the index of the first text with over `max_length` tokens in a layer, or None."""
        cdef const int64_t* offsets = <int64_t*>self.value_offsets.data
        cdef size_t i
        for i in range(self.value_offsets.size // sizeof(int64_t) - 1):
            if offsets[i + 1] - offsets[i] > max_length:
                return i // self.layer_count
        return None

    cdef uint64_t* begin_sequence(self, size_t max_length) except NULL nogil:
        """Reserve `max_length` tokens, plus one for branch-free writes, and return the address."""
        return <uint64_t*>self.values.reserve(sizeof(uint64_t) * (max_length + 1))

    cdef int end_sequence(self, const uint64_t* end) except -1 nogil:
        """Commit the tokens from the last `begin_sequence` up to `end`."""
        self.values.size = <char*>end - self.values.data
        (<int64_t*>self.value_offsets.append(NULL, sizeof(int64_t)))[0] = get_token_count(self)
        return 0


cdef class MetricTokenizer:
    """Base class of the tokenizers that release the GIL. Instances are thread-safe."""

    def __cinit__(self, *_, **__):
        self.layer_count = 1

    cdef int tokenize_batch(self, TokenBatch batch, PyObject** texts, size_t count) except -1 nogil:
        """Append the tokens of `count` texts to `batch`."""
        with gil:
            raise NotImplementedError

    def __call__(self, tuple texts not None, Py_ssize_t first_index=0):
        """Tokenize `texts`. Error messages number them from `first_index`."""
        check_texts(texts, first_index)
        cdef TokenBatch batch = TokenBatch(self.layer_count)
        cdef PyObject** items = get_item_pointers(texts)
        cdef size_t count = len(texts)
        if count == 1:
            self.tokenize_batch(batch, items, count)
        else:
            with nogil:
                self.tokenize_batch(batch, items, count)
        return batch
