"""Reuse of scratch memory between calls."""

cimport cython


cdef enum:
    MAX_POOLED_CAPACITY = 1 << 18  # Characters.


@cython.final
cdef class WorkspacePool:
    """Idle workspaces. A call acquires one while it holds the GIL, so threads never share one."""

    def __cinit__(self, create_workspace):
        self.create_workspace, self.idle = create_workspace, []

    cdef object acquire(self):
        return self.idle.pop() if self.idle else self.create_workspace()

    cdef int release(self, workspace, size_t text_capacity) except -1:
        """Return `workspace` to the pool, unless a long input has grown it to `text_capacity`."""
        if text_capacity <= MAX_POOLED_CAPACITY:
            self.idle.append(workspace)
        return 0
