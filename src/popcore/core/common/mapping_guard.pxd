cimport cython
from libc.stdint cimport int64_t


@cython.final
cdef class MappingGuard:
    cdef int descriptor
    cdef int64_t size
    cdef int64_t modification_time
    cdef int64_t next_check_time
    cdef str message

    cdef int check_file(self, bint is_single_call) except -1 nogil
