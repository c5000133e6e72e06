"""Delta and varint coding of sorted triples with counts, at about four bytes a row.

A row is a sequence of LEB128 integers. The first is `4 * count + prefix_length`, where
`prefix_length` is the number of leading items equal to those of the previous row. The remaining
items follow; if `prefix_length` is not 0, the first of them is a delta from the previous row.
Encodings that have no first item in common can therefore be concatenated.
"""

from libc.stdint cimport uint8_t, uint32_t, uint64_t

import numpy as np


cdef enum:
    MAX_ROW_BYTES = 25  # One 64-bit and three 32-bit integers.
    MIN_ROW_BYTES = 2


cdef inline uint8_t* write_varint(uint8_t* cursor, uint64_t value) noexcept nogil:
    """Write `value` at `cursor`, and return the address after it."""
    while value > 127:
        cursor[0] = value | 128
        cursor += 1
        value >>= 7
    cursor[0] = value
    return cursor + 1


cdef inline uint64_t read_varint(const uint8_t* data, size_t size, size_t* offset) noexcept nogil:
    """Read a value at `offset[0]`, and advance the offset, at most to `size`."""
    cdef uint64_t value = 0, byte = 128
    cdef int shift = 0
    while byte > 127 and offset[0] < size and shift < 64:
        byte = data[offset[0]]
        value |= (byte & 127) << shift
        offset[0] += 1
        shift += 7
    return value


def encode(
    const uint32_t[::1] first not None,
    const uint32_t[::1] second not None,
    const uint32_t[::1] third not None,
    const uint64_t[::1] counts not None,
):
    """Return the encoding of the sorted rows (`first`, `second`, `third`) and their `counts`."""
    if not len(first) == len(second) == len(third) == len(counts):
        raise ValueError(
            "first, second, third and counts must have equal lengths, "
            f"got {len(first)}, {len(second)}, {len(third)} and {len(counts)}"
        )
    cdef uint8_t[::1] data = np.empty(<Py_ssize_t>MAX_ROW_BYTES * len(first) + 1, np.uint8)
    cdef uint8_t* cursor = &data[0]
    cdef Py_ssize_t i
    with nogil:
        for i in range(first.shape[0]):
            if i == 0 or first[i] != first[i - 1]:
                cursor = write_varint(cursor, 4 * counts[i])
                cursor = write_varint(cursor, first[i])
                cursor = write_varint(cursor, second[i])
                cursor = write_varint(cursor, third[i])
            elif second[i] != second[i - 1]:
                cursor = write_varint(cursor, 4 * counts[i] + 1)
                cursor = write_varint(cursor, second[i] - second[i - 1])
                cursor = write_varint(cursor, third[i])
            else:
                cursor = write_varint(cursor, 4 * counts[i] + 2)
                cursor = write_varint(cursor, third[i] - third[i - 1])
    return np.array(data[:cursor - &data[0]])


def decode(const uint8_t[::1] data not None):
    """Return the triples in `data` as an array of rows, and their counts."""
    cdef size_t offset = 0, row_count = 0, size = len(data)
    cdef uint32_t[:, ::1] rows = np.empty((size // <size_t>MIN_ROW_BYTES + 1, 3), np.uint32)
    cdef uint64_t[::1] counts = np.empty(len(rows), np.uint64)
    cdef uint32_t[3] row = [0, 0, 0]
    cdef uint64_t header, prefix_length, column
    cdef bint is_delta
    with nogil:
        while offset < size:
            header = read_varint(&data[0], size, &offset)
            prefix_length = header & 3
            for column in range(min(prefix_length, 2u), 3):
                is_delta = (column != 0) & (column == prefix_length)
                row[column] = row[column] * is_delta + read_varint(&data[0], size, &offset)
            rows[row_count, 0], rows[row_count, 1], rows[row_count, 2] = row[0], row[1], row[2]
            counts[row_count] = header >> 2
            row_count += 1
    return np.asarray(rows)[:row_count], np.asarray(counts)[:row_count]
