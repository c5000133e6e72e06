"""Access to Arrow string columns through the Arrow PyCapsule interface, which needs no library."""

cimport cython
from cpython.buffer cimport PyBuffer_FillInfo
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport int32_t, int64_t, uint8_t, uintptr_t

import numpy as np


# The layouts of these three structs are the stable ABI of Arrow's C data and stream interfaces.
cdef struct ArrowSchema:
    const char* format
    const char* name
    const char* metadata
    int64_t flags
    int64_t n_children
    void* children
    void* dictionary
    void (*release)(ArrowSchema*) noexcept
    void* private_data


cdef struct ArrowArray:
    int64_t length
    int64_t null_count  # -1 if unknown.
    int64_t offset
    int64_t n_buffers
    int64_t n_children
    const void** buffers
    void* children
    void* dictionary
    void (*release)(ArrowArray*) noexcept
    void* private_data


cdef struct ArrowArrayStream:
    int (*get_schema)(ArrowArrayStream*, ArrowSchema*) noexcept
    int (*get_next)(ArrowArrayStream*, ArrowArray*) noexcept
    const char* (*get_last_error)(ArrowArrayStream*) noexcept
    void (*release)(ArrowArrayStream*) noexcept
    void* private_data


cdef struct StringView:
    int32_t size
    char[4] prefix  # A text of at most MAX_INLINE_SIZE bytes is stored from here.
    int32_t buffer_index
    int32_t offset


cdef enum:
    MAX_INLINE_SIZE = 12
    FIRST_DATA_BUFFER = 2  # After the validity bitmap, and the offsets or views.


cdef enum Layout:
    UNSUPPORTED
    STRING
    LARGE_STRING
    STRING_VIEW


cdef Layout get_layout(const ArrowSchema* schema) except *:
    return {b"u": STRING, b"U": LARGE_STRING, b"vu": STRING_VIEW}.get(schema.format, UNSUPPORTED)


@cython.final
cdef class StringChunk:
    """One Arrow array of strings, which this object keeps alive.

    Its buffer is the address range that contains all texts. The texts of a string_view lie in
    several allocations, so only the ranges that `locate_texts` returns may be read.
    """

    cdef ArrowArray array
    cdef Layout layout
    cdef uintptr_t start_address, end_address

    def __dealloc__(self):
        if self.array.release != NULL:
            self.array.release(&self.array)

    def __len__(self):
        return self.array.length

    def __getbuffer__(self, Py_buffer* view, int flags):
        cdef Py_ssize_t size = self.end_address - self.start_address
        cdef const char* data = <const char*>self.start_address if size else <const char*>b""
        PyBuffer_FillInfo(view, self, <void*>data, size, True, flags)

    cdef int64_t get_offset(self, int64_t index) noexcept nogil:
        if self.layout == STRING:
            return (<const int32_t*>self.array.buffers[1])[self.array.offset + index]
        return (<const int64_t*>self.array.buffers[1])[self.array.offset + index]

    cdef const int64_t* get_buffer_sizes(self) noexcept nogil:
        """Return the size of each data buffer of a string_view."""
        return <const int64_t*>self.array.buffers[self.array.n_buffers - 1]

    cdef void set_layout(self, Layout layout) noexcept:
        """Set the layout of the imported array, and compute the address range of its texts."""
        cdef int64_t i
        cdef uintptr_t address
        self.layout = layout
        if not self.array.length:
            return
        if layout != STRING_VIEW:
            self.start_address = <uintptr_t>self.array.buffers[FIRST_DATA_BUFFER]
            self.end_address = self.start_address + max(self.get_offset(self.array.length), 0)
            return
        self.start_address = <uintptr_t>self.array.buffers[1]
        self.end_address = (
            self.start_address + (self.array.offset + self.array.length) * sizeof(StringView)
        )
        for i in range(self.array.n_buffers - FIRST_DATA_BUFFER - 1):
            if self.get_buffer_sizes()[i] > 0:
                address = <uintptr_t>self.array.buffers[FIRST_DATA_BUFFER + i]
                self.start_address = min(self.start_address, address)
                self.end_address = max(self.end_address, address + self.get_buffer_sizes()[i])

    cdef const char* locate_view(self, const StringView* view) noexcept nogil:
        """Return the address of the text of `view`, or NULL if it is outside its buffer."""
        if 0 <= view.size <= MAX_INLINE_SIZE:
            return view.prefix
        if (
            view.size < 0
            or view.offset < 0
            or not 0 <= view.buffer_index < self.array.n_buffers - FIRST_DATA_BUFFER - 1
            or <int64_t>view.offset + view.size > self.get_buffer_sizes()[view.buffer_index]
        ):
            return NULL
        return <const char*>self.array.buffers[FIRST_DATA_BUFFER + view.buffer_index] + view.offset

    cdef bint has_validity_bitmap(self) noexcept nogil:
        return self.array.null_count != 0 and self.array.buffers[0] != NULL

    cdef bint is_null(self, int64_t index) noexcept nogil:
        if not self.has_validity_bitmap():
            return False
        index += self.array.offset
        return not ((<const uint8_t*>self.array.buffers[0])[index >> 3] >> (index & 7)) & 1

    cdef int64_t clamp_count(self, int64_t first, int64_t max_count) except -1:
        if not 0 <= first <= self.array.length:
            raise IndexError(f"first must be from 0 to {self.array.length}, got {first}")
        return max(0, min(max_count, self.array.length - first))

    def get_null_mask(self, int64_t first, int64_t max_count):
        """Return whether each of `max_count` texts from `first` is null, or None if none is."""
        cdef int64_t i, count = self.clamp_count(first, max_count)
        if not self.has_validity_bitmap():
            return None
        mask = np.empty(count, np.uint8)
        cdef uint8_t[::1] mask_view = mask
        for i in range(count):
            mask_view[i] = self.is_null(first + i)
        return mask.view(bool) if mask.any() else None

    def locate_texts(self, int64_t first, int64_t max_count):
        """Return the start and end offsets in the buffer of `max_count` texts from `first`.

        A null has an empty range, since Arrow leaves the contents of its slot undefined.
        """
        cdef int64_t i, count = self.clamp_count(first, max_count)
        cdef const StringView* view
        cdef const char* text
        starts, ends = np.empty((2, count), np.int64)
        cdef int64_t[::1] start_view = starts, end_view = ends
        for i in range(count):
            if self.is_null(first + i):
                start_view[i] = end_view[i] = 0
                continue
            if self.layout != STRING_VIEW:
                start_view[i] = self.get_offset(first + i)
                end_view[i] = self.get_offset(first + i + 1)
                continue
            view = <const StringView*>self.array.buffers[1] + self.array.offset + first + i
            text = self.locate_view(view)
            if text == NULL:
                raise ValueError(f"view {first + i} of an Arrow array lies outside its buffers")
            start_view[i] = <uintptr_t>text - self.start_address
            end_view[i] = start_view[i] + view.size
        return starts, ends


cdef int check_stream_status(ArrowArrayStream* stream, int status) except -1:
    cdef const char* message
    if status:
        message = stream.get_last_error(stream)
        reason = message.decode("utf-8", "replace") if message != NULL else "no description"
        raise OSError(status, f"cannot read the Arrow stream: {reason}")
    return 0


def import_array(schema_capsule, array_capsule):
    """Return the result of `__arrow_c_array__` as a list of one chunk; None unless strings."""
    cdef Layout layout = get_layout(
        <ArrowSchema*>PyCapsule_GetPointer(schema_capsule, "arrow_schema")
    )
    cdef ArrowArray* array = <ArrowArray*>PyCapsule_GetPointer(array_capsule, "arrow_array")
    if layout == UNSUPPORTED:
        return None
    cdef StringChunk chunk = StringChunk()
    chunk.array = array[0]
    array.release = NULL  # Ownership has moved to the chunk.
    chunk.set_layout(layout)
    return [chunk]


def import_stream(capsule):
    """Return the chunks of the result of `__arrow_c_stream__`; None unless they are strings."""
    cdef ArrowArrayStream* stream = <ArrowArrayStream*>PyCapsule_GetPointer(
        capsule, "arrow_array_stream"
    )
    cdef ArrowSchema schema
    cdef StringChunk chunk
    check_stream_status(stream, stream.get_schema(stream, &schema))
    cdef Layout layout = get_layout(&schema)
    schema.release(&schema)
    if layout == UNSUPPORTED:
        return None
    chunks = []
    while True:
        chunk = StringChunk()
        check_stream_status(stream, stream.get_next(stream, &chunk.array))
        if chunk.array.release == NULL:
            return chunks
        chunk.set_layout(layout)
        chunks.append(chunk)
