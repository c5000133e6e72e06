cimport cython


@cython.final
cdef class WorkspacePool:
    cdef object create_workspace
    cdef list idle

    cdef object acquire(self)
    cdef int release(self, workspace, size_t text_capacity) except -1
