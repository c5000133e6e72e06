cimport cython
from libc.stdint cimport int8_t, int32_t, uint32_t, uint64_t

from popcore.core.common.buffer cimport ByteBuffer
from popcore.metrics._kernels.base cimport MetricKernel
from popcore.metrics._kernels.ngrams cimport NgramIndex, NgramOccurrence, get_occurrences


cdef enum:
    STRIPE_BLOCK_COUNT = 8
    STRIPE_HEIGHT = 64 * STRIPE_BLOCK_COUNT


cdef struct TokenSpan:
    const NgramOccurrence* tokens
    Py_ssize_t length
    Py_ssize_t stride  # 1, or -1 to read backwards from `tokens`.


cdef struct Band:
    # The inclusive range of (hypothesis index - reference index).
    Py_ssize_t low
    Py_ssize_t high


@cython.final
cdef class BandedAligner:
    cdef ByteBuffer index_buffer, mask_buffer, offset_buffer, delta_buffer, score_buffer
    cdef ByteBuffer columns, stripe_buffer
    cdef uint32_t* mask_indices  # Indexed by unigram id. All 0 between stripes.
    cdef uint64_t* masks
    cdef uint32_t* mask_offsets  # The offset in `masks` for each column of the current stripe.
    cdef int8_t* deltas  # The horizontal deltas along the last row of the previous stripe.
    cdef int32_t* scores  # Two columns of the distance matrix.
    cdef Py_ssize_t* stripe_offsets  # Where column 0 of each stripe would be in `columns`.

    cdef int allocate(self, size_t position_count) except -1 nogil
    cdef Py_ssize_t compute_distance(
        self, MetricKernel kernel, TokenSpan reference, TokenSpan hypothesis
    ) except -1 nogil


cdef inline TokenSpan get_span(NgramIndex index, size_t text) noexcept nogil:
    return TokenSpan(get_occurrences(index, text, 0), index.sequences[text].length, 1)


cdef inline void initialize_column(uint64_t* column, size_t block_count) noexcept nogil:
    """Set each vertical delta to +1. A column has a pair of masks, `vp` and `vn`, per block."""
    cdef size_t k
    for k in range(block_count):
        column[2 * k], column[2 * k + 1] = ~0ULL, 0


cdef inline int advance_column(
    const uint64_t* previous,
    uint64_t* column,
    const uint64_t* match_mask,
    size_t block_count,
    int top_delta,
) noexcept nogil:
    """Take a step of Myers' bit-vector algorithm (1999), and return the last horizontal delta.

    `vp` and `vn` mark the vertical deltas of +1 and -1 in a column of the distance matrix, `hp` and
    `hn` the horizontal deltas, and `d0` the diagonal deltas of 0. `column` may equal `previous`.
    """
    cdef uint64_t vp, vn, matches, d0, hp, hn, hp_carry = top_delta > 0, hn_carry = top_delta < 0
    cdef size_t k
    for k in range(block_count):
        vp, vn, matches = previous[2 * k], previous[2 * k + 1], match_mask[k] | hn_carry
        d0 = (((matches & vp) + vp) ^ vp) | matches | vn
        hp, hn = vn | ~(d0 | vp), d0 & vp
        hp, hp_carry = (hp << 1) | hp_carry, hp >> 63
        hn, hn_carry = (hn << 1) | hn_carry, hn >> 63
        column[2 * k], column[2 * k + 1] = hn | ~(d0 | hp), hp & d0
    return <int>hp_carry - <int>hn_carry


cdef inline int get_vertical_delta(const uint64_t* column, size_t row) noexcept nogil:
    cdef const uint64_t* block = column + 2 * (row // 64)
    return <int>((block[0] >> (row % 64)) & 1) - <int>((block[1] >> (row % 64)) & 1)
