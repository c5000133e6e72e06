"""The arena: many scratch arrays in one allocation, which `ByteBuffer.reserve` provides."""

from libc.stdint cimport int32_t, uint8_t, uint32_t


ctypedef fused element:
    uint8_t
    int32_t
    uint32_t


cdef inline void* arena_allocate(char** cursor, size_t size) noexcept nogil:
    """Return the next `size` bytes at `cursor`. Allocate the most strictly aligned arrays first."""
    cursor[0] += size
    return cursor[0] - size


cdef inline const element* get_data_pointer(const element[::1] view) noexcept nogil:
    """Return `&view[0]`, or NULL for an empty view, where that would fail a bounds check."""
    return &view[0] if view.shape[0] else NULL
