from libc.stdint cimport uint32_t, uint64_t

from popcore.core.common.buffer cimport ByteBuffer
from popcore.metrics._kernels.base cimport MetricKernel


cdef class AlignmentKernel(MetricKernel):
    cdef ByteBuffer index_buffer, mask_buffer, scratch
    cdef uint32_t* mask_indices  # Indexed by unigram id. Mask 0 has no bit set.
    cdef uint64_t* masks
    cdef size_t reference_index, reference_length, block_count


cdef extern from *:
    int count_trailing_zeros "__builtin_ctzll"(uint64_t value) noexcept nogil


cdef inline uint64_t get_bit(const uint64_t* mask, size_t index) noexcept nogil:
    return (mask[index // 64] >> (index % 64)) & 1


cdef inline void merge_bit(uint64_t* mask, size_t index, uint64_t bit) noexcept nogil:
    """OR `bit`, which is 0 or 1, into bit `index` of `mask`."""
    mask[index // 64] |= bit << (index % 64)


cdef inline void toggle_bit(uint64_t* mask, size_t index) noexcept nogil:
    mask[index // 64] ^= 1ULL << (index % 64)
