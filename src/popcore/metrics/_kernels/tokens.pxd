from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint64_t

from popcore.core.common.bits cimport select_bits64
from popcore.core.common.buffer cimport ByteBuffer
from popcore.core.common.hashing cimport BASE


cdef struct TokenSequence:
    const uint64_t* tokens
    size_t length


cdef class TokenBatch:
    cdef ByteBuffer values
    cdef ByteBuffer value_offsets  # CSR offsets into `values`, indexed by text and then by layer.
    cdef readonly size_t layer_count

    cdef uint64_t* begin_sequence(self, size_t max_length) except NULL nogil
    cdef int end_sequence(self, const uint64_t* end) except -1 nogil


cdef class MetricTokenizer:
    cdef size_t layer_count

    cdef int tokenize_batch(self, TokenBatch batch, PyObject** texts, size_t count) except -1 nogil


cdef inline TokenSequence get_sequence(TokenBatch batch, size_t text, size_t layer) noexcept nogil:
    """Return one layer of the text with index `text`, without copying it."""
    cdef const int64_t* offsets = (
        <int64_t*>batch.value_offsets.data + text * batch.layer_count + layer
    )
    return TokenSequence(<uint64_t*>batch.values.data + offsets[0], offsets[1] - offsets[0])


cdef inline size_t get_token_count(TokenBatch batch) noexcept nogil:
    """Return the number of tokens in all texts and layers."""
    return batch.values.size // sizeof(uint64_t)


cdef inline uint64_t continue_hash(uint64_t mask, uint64_t token) noexcept nogil:
    """Return `token` if `mask` is all ones, and the empty token's hash if it is 0."""
    return select_bits64(mask, token, BASE)
