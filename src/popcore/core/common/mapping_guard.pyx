"""Detects that mapped memory was overwritten, which would give wrong scores or SIGBUS."""

cimport cython
from libc.stdint cimport int64_t
from posix.stat cimport fstat, struct_stat
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec
from posix.unistd cimport close

import os

from popcore.errors import ModelError


cdef enum:
    SINGLE_CALL_INTERVAL = 1_000_000  # Nanoseconds. One `fstat` takes as long as a decoder's step.


cdef inline int64_t to_nanoseconds(timespec time) noexcept nogil:
    return <int64_t>time.tv_sec * 1_000_000_000 + time.tv_nsec


@cython.final
cdef class MappingGuard:
    """Raises `ModelError(message)` once the open file `descriptor` has been written to.

    It watches the inode, so renaming another file over the path is no change.
    """

    def __cinit__(self, int descriptor, str message not None):
        self.descriptor = -1
        status = os.fstat(descriptor)
        self.size, self.modification_time = status.st_size, status.st_mtime_ns
        self.descriptor, self.message = os.dup(descriptor), message

    def __dealloc__(self):
        if self.descriptor >= 0:
            close(self.descriptor)

    cdef int check_file(self, bint is_single_call) except -1 nogil:
        cdef timespec now
        cdef struct_stat status
        clock_gettime(CLOCK_MONOTONIC, &now)
        if is_single_call and to_nanoseconds(now) < self.next_check_time:
            return 0
        if (
            fstat(self.descriptor, &status)
            or status.st_size != self.size
            or to_nanoseconds(status.st_mtim) != self.modification_time
        ):
            self.next_check_time = 0
            with gil:
                raise ModelError(self.message)
        self.next_check_time = to_nanoseconds(now) + SINGLE_CALL_INTERVAL
        return 0

    def check(self):
        """Raise `ModelError` if the file has changed."""
        self.check_file(False)
