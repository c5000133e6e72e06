from libc.stdint cimport int64_t

from popcore.core.common.buffer cimport ByteBuffer


cdef struct SortEntry:
    double value
    int64_t index


cdef void sort_descending(SortEntry* entries, size_t count) noexcept nogil
cdef tuple to_sequence(items)
cdef bint append_scores(scores, size_t count, ByteBuffer output) except -1
