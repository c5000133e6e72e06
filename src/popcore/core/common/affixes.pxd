"""Common prefixes and suffixes of two byte ranges, compared 8 little-endian bytes at a time."""

from libc.stdint cimport uint64_t

from popcore.core.common.bits cimport count_leading_zeros, count_trailing_zeros, load_word


cdef inline size_t count_common_prefix(const void* a, const void* b, size_t limit) noexcept nogil:
    """Return how many of the first `limit` bytes are equal before the first difference."""
    cdef size_t size = 0
    cdef uint64_t difference
    while size + 8 <= limit:
        difference = load_word(<const char*>a + size) ^ load_word(<const char*>b + size)
        if difference:
            return size + (count_trailing_zeros(difference) >> 3)
        size += 8
    while size < limit and (<const char*>a)[size] == (<const char*>b)[size]:
        size += 1
    return size


cdef inline size_t count_common_suffix(
    const void* a_end, const void* b_end, size_t limit
) noexcept nogil:
    """Return how many of the `limit` bytes before the two ends are equal, counted backwards."""
    cdef const char* a = <const char*>a_end
    cdef const char* b = <const char*>b_end
    cdef size_t size = 0
    cdef uint64_t difference
    while size + 8 <= limit:
        difference = load_word(a - size - 8) ^ load_word(b - size - 8)
        if difference:
            return size + (count_leading_zeros(difference) >> 3)
        size += 8
    while size < limit and (a - size - 1)[0] == (b - size - 1)[0]:
        size += 1
    return size
