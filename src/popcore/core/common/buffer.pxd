cimport cython


@cython.final
cdef class ByteBuffer:
    cdef char* data
    cdef size_t size
    cdef size_t capacity

    cdef int grow(self, size_t size) except -1 nogil
    cdef void* reserve_zeroed(self, size_t size) except NULL nogil
    cdef void* append(self, const void* source, size_t size) except NULL nogil
    cdef to_array(self, dtype)
    cdef str to_text(self)

    cdef inline void* reserve(self, size_t size) except NULL nogil:
        """Return `size` bytes of scratch memory after the content. Growth preserves its start."""
        if self.size + size >= self.capacity:
            self.grow(size)
        return self.data + self.size
