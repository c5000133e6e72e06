"""The search for line ends in bytes, without the GIL."""

from libc.stdint cimport int64_t
from libc.string cimport memchr

from popcore.core.common.buffer cimport ByteBuffer


def find_line_ends(bytes data not None):
    """Return the offset of each LF in `data`."""
    cdef ByteBuffer offsets = ByteBuffer()
    cdef const char* start = data
    cdef const char* end = start + len(data)
    cdef const char* cursor = start
    with nogil:
        while True:
            cursor = <const char*>memchr(cursor, c"\n", end - cursor)
            if cursor == NULL:
                break
            (<int64_t*>offsets.reserve(sizeof(int64_t)))[0] = cursor - start
            offsets.size += sizeof(int64_t)
            cursor += 1
    return offsets.to_array("int64")
