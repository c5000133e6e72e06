"""A byte buffer that grows without the GIL."""

cimport cython
from cpython.mem cimport PyMem_RawFree, PyMem_RawRealloc
from cpython.unicode cimport PyUnicode_4BYTE_KIND, PyUnicode_FromKindAndData
from libc.string cimport memcpy, memset

import numpy as np


@cython.final
cdef class ByteBuffer:
    """`size` bytes of content, followed by scratch memory. Growth invalidates pointers to both."""

    def __dealloc__(self):
        PyMem_RawFree(self.data)

    cdef int grow(self, size_t size) except -1 nogil:
        cdef size_t capacity = max(self.size + size + 1, 2 * self.capacity)
        cdef char* data = <char*>PyMem_RawRealloc(self.data, capacity)
        if not data:
            with gil:
                raise MemoryError
        self.data, self.capacity = data, capacity
        return 0

    cdef void* reserve_zeroed(self, size_t size) except NULL nogil:
        return memset(self.reserve(size), 0, size)

    cdef void* append(self, const void* source, size_t size) except NULL nogil:
        """Add `size` bytes, uninitialised if `source` is NULL, and return their address."""
        cdef void* start = self.reserve(size)
        if source:
            memcpy(start, source, size)
        self.size += size
        return start

    cdef to_array(self, dtype):
        return np.frombuffer(self.data[:self.size] if self.size else b"", dtype)

    cdef str to_text(self):
        """Read the content as 32-bit code points."""
        return PyUnicode_FromKindAndData(PyUnicode_4BYTE_KIND, self.data, self.size // 4)
