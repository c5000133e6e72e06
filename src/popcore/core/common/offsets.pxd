"""Validation of CSR offsets that come from Python."""

from libc.stdint cimport int64_t


cdef inline int validate_offsets(
    const int64_t[::1] offsets, size_t item_count, int64_t min_length
) except -1:
    """Each segment must lie within `item_count` items, and have at least `min_length` of them."""
    cdef Py_ssize_t i
    cdef int64_t minimum
    if offsets is None or not offsets.shape[0]:
        raise ValueError("offsets must have at least 1 element, got 0")
    for i in range(offsets.shape[0]):
        minimum = offsets[i - 1] + min_length if i else 0
        if not minimum <= offsets[i] <= <int64_t>item_count:
            raise ValueError(
                f"offsets[{i}] must be between {minimum} and {item_count}, got {offsets[i]}"
            )
    return 0
