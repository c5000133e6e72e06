"""Concatenation of n-best lists, and selection and sorting within each list."""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int64_t
from libc.stdlib cimport qsort

from popcore.core.analysis.analyser cimport MAX_TEXT
from popcore.core.common.buffer cimport ByteBuffer
from popcore.core.common.offsets cimport validate_offsets

import numpy as np

from popcore.formats.nbest.base import MAX_MAGNITUDE


cdef enum:
    MAX_INSERTION_SORT_COUNT = 32

cdef double max_magnitude = MAX_MAGNITUDE
cdef object ndarray = np.ndarray


cdef int compare_descending(const void* first, const void* second) noexcept nogil:
    """Order by descending value, then by ascending index, which makes qsort stable."""
    cdef const SortEntry* a = <const SortEntry*>first
    cdef const SortEntry* b = <const SortEntry*>second
    cdef int value_order = (a.value < b.value) - (a.value > b.value)
    return value_order or ((a.index > b.index) - (a.index < b.index))


cdef void sort_descending(SortEntry* entries, size_t count) noexcept nogil:
    """Sort `entries`, whose indices ascend, stably by descending value."""
    cdef size_t i, j
    cdef SortEntry entry
    if count > MAX_INSERTION_SORT_COUNT:
        qsort(entries, count, sizeof(SortEntry), compare_descending)
        return
    for i in range(1, count):
        entry, j = entries[i], i
        while j and entries[j - 1].value < entry.value:
            entries[j] = entries[j - 1]
            j -= 1
        entries[j] = entry


cdef tuple to_sequence(items):
    """Return the elements of a list, a tuple or an array, or None for any other object."""
    if type(items) is ndarray:
        items = items.tolist() if items.ndim == 1 else list(items) if items.ndim else None
    return tuple(items) if type(items) is list or type(items) is tuple else None


cdef bint append_scores(scores, size_t count, ByteBuffer output) except -1:
    """Append `scores` as doubles, and return whether they are `count` valid numbers."""
    cdef tuple items = to_sequence(scores)
    cdef double value
    if items is None or len(items) != count:
        return False
    for item in items:
        if not (isinstance(item, float) or (type(item) is int and item.bit_length() < 64)):
            return False
        value = item
        if not (fabs(value) < max_magnitude or value == -INFINITY):
            return False
        output.append(&value, sizeof(double))
    return True


def concatenate_lists(tuple lists not None, tuple score_lists):
    """Return the texts, offsets and scores of `lists`, or None unless all are plain and valid."""
    cdef ByteBuffer offsets = ByteBuffer(), scores = ByteBuffer()
    cdef list texts = []
    cdef tuple items
    cdef int64_t i, offset = 0
    if score_lists is not None and len(score_lists) != len(lists):
        return None
    offsets.append(&offset, sizeof(int64_t))
    for i in range(len(lists)):
        items = to_sequence(lists[i])
        if not items:
            return None
        for text in items:
            if not isinstance(text, str) or len(<str>text) > MAX_TEXT:
                return None
            texts.append(text)
        if score_lists is not None and not append_scores(score_lists[i], len(items), scores):
            return None
        offset = len(texts)
        offsets.append(&offset, sizeof(int64_t))
    return texts, offsets.to_array(np.int64), scores.to_array(np.float64) if score_lists else None


cdef class SegmentedArray:
    """A partition of an array into the non-empty segments [offsets[i], offsets[i + 1])."""

    cdef readonly object offsets, starts, sizes
    cdef const int64_t[::1] offset_view
    cdef Py_ssize_t segment_count, element_count

    def __cinit__(self, offsets not None):
        self.offset_view = self.offsets = offsets
        validate_offsets(self.offset_view, offsets[len(offsets) - 1], 1)
        if self.offset_view[0]:
            raise ValueError(f"offsets[0] must be 0, got {self.offset_view[0]}")
        self.starts = offsets[:len(offsets) - 1]
        self.sizes = offsets[1:] - self.starts
        self.segment_count = self.offset_view.shape[0] - 1
        self.element_count = self.offset_view[self.segment_count]

    cdef int validate_length(self, str name, Py_ssize_t length) except -1:
        if length != self.element_count:
            raise ValueError(f"{name} must have {self.element_count} elements, got {length}")
        return 0

    def broadcast(self, values):
        """Repeat `values[i]` for every element of segment i."""
        return values.repeat(self.sizes)

    def argmax(self, const double[::1] values not None):
        """Return the index in `values` of each segment's first maximum."""
        self.validate_length("values", len(values))
        cdef int64_t[::1] out = (indices := np.empty(self.segment_count, np.int64))
        cdef Py_ssize_t i, j
        for i in range(self.segment_count):
            out[i] = self.offset_view[i]
            for j in range(self.offset_view[i] + 1, self.offset_view[i + 1]):
                out[i] = j if values[j] > values[out[i]] else out[i]
        return indices

    def argsort_descending(self, const double[::1] values not None):
        """Return the indices that stably sort each segment in descending order."""
        self.validate_length("values", len(values))
        cdef int64_t[::1] out = (indices := np.empty(self.element_count, np.int64))
        cdef ByteBuffer scratch = ByteBuffer()
        cdef size_t byte_count = self.element_count * sizeof(SortEntry)
        cdef SortEntry* entries = <SortEntry*>scratch.reserve(byte_count)
        cdef Py_ssize_t i, start, end
        for i in range(self.element_count):
            entries[i] = SortEntry(values[i], i)
        for i in range(self.segment_count):
            start, end = self.offset_view[i], self.offset_view[i + 1]
            sort_descending(entries + start, end - start)
        for i in range(self.element_count):
            out[i] = entries[i].index
        return indices
