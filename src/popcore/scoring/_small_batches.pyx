"""`score_batch` and `features` for a short list of raw texts, where the fixed cost dominates.

Each function returns None for any other input, which the general path scores or rejects.
"""

from cpython.buffer cimport PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.object cimport PyObject
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from popcore.core.analysis.analyser cimport MAX_TEXT
from popcore.core.analysis.text_view cimport TextView, view_string
from popcore.core.scoring.batch_scorer cimport BatchScorer, BatchWorkspace
from popcore.core.scoring.count_model cimport FeatureOutput
from popcore.core.scoring.feature_set cimport FeatureSet

import numpy as np


cdef enum:
    MAX_TEXT_COUNT = 128

cdef object allocate_array = np.empty
cdef object INT64 = np.dtype(np.int64)


cdef tuple get_small_batch(texts):
    """Return `texts` as a tuple, which keeps them alive without the GIL, or None."""
    if not (type(texts) is list or type(texts) is tuple) or not 0 < len(texts) <= MAX_TEXT_COUNT:
        return None
    cdef tuple batch = tuple(texts)
    for text in batch:
        if not isinstance(text, str) or len(<str>text) > MAX_TEXT:
            return None
    return batch if len(batch) <= MAX_TEXT_COUNT else None


cdef double* fill_array(BatchScorer scorer, tuple batch, FeatureSet features, values) except NULL:
    """Score `batch` into the new array `values`, and return the address of its data."""
    cdef TextView[MAX_TEXT_COUNT] views
    cdef size_t i, count = len(batch)
    cdef Py_buffer buffer
    PyObject_GetBuffer(values, &buffer, PyBUF_WRITABLE)
    cdef double* data = <double*>buffer.buf
    PyBuffer_Release(&buffer)
    cdef FeatureOutput output = FeatureOutput(data, count)
    for i in range(count):
        views[i] = view_string(<PyObject*>batch[i])
    cdef BatchWorkspace workspace = scorer.acquire_workspace(True)
    if count == 1:
        workspace.score_views(views, count, &features.c, &output)
    else:
        with nogil:
            workspace.score_views(views, count, &features.c, &output)
    scorer.release_workspace(workspace)
    return data


def compute_scores(BatchScorer scorer not None, texts, FeatureSet features not None):
    """Return the value of the only feature in `features` for each text."""
    if features.c.count != 1:
        raise ValueError(f"features must have 1 feature, got {features.c.count}")
    cdef tuple batch = get_small_batch(texts)
    if batch is None:
        return None
    values = allocate_array(len(batch))
    fill_array(scorer, batch, features, values)
    return values


def compute_features(
    BatchScorer scorer not None,
    texts,
    FeatureSet features not None,
    tuple names not None,
    frozenset count_names not None,
):
    """Return an array for each of the `names` of `features`: int64 if it is in `count_names`."""
    if len(names) != features.c.count:
        raise ValueError(f"names must have {features.c.count} elements, got {len(names)}")
    cdef tuple batch = get_small_batch(texts)
    if batch is None or not names:
        return None
    cdef Py_ssize_t row, i, count = len(batch)
    cdef int64_t integer
    cdef dict arrays = {}
    values = allocate_array((len(names), count))
    cdef double* data = fill_array(scorer, batch, features, values)
    for row in range(len(names)):
        array = values[row]
        if names[row] in count_names:
            for i in range(row * count, (row + 1) * count):
                integer = <int64_t>data[i]
                memcpy(&data[i], &integer, sizeof(int64_t))
            array = array.view(INT64)
        arrays[names[row]] = array
    return arrays
