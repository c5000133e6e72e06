# cython: language_level=3, boundscheck=False, wraparound=False
"""Loops over popcore's C interface, as a decoder would write them."""

from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport uint32_t
from popcore_api cimport POPCORE_CAPSULE, popcore_api

import numpy as np


def run_single_steps(capsule, const uint32_t[::1] words, const Py_ssize_t[::1] ends):
    """Return the score of each sentence. Every step writes a new state."""
    cdef const popcore_api* api = <popcore_api*>PyCapsule_GetPointer(capsule, POPCORE_CAPSULE)
    cdef double[:, ::1] states = np.empty((2, api.state_size // 8))
    cdef double[::1] totals = np.zeros(len(ends))
    cdef Py_ssize_t text, i = 0
    for text in range(len(ends)):
        api.start(api, &states[i & 1, 0])
        while i < ends[text]:
            totals[text] += api.advance(api, &states[i & 1, 0], words[i], &states[~i & 1, 0])
            i += 1
        totals[text] += api.finish(api, &states[i & 1, 0])
    return np.asarray(totals)


def run_beam_steps(capsule, const uint32_t[:, :, ::1] words):
    """At each step, score a row of words for each state, then advance by the row's first word."""
    cdef const popcore_api* api = <popcore_api*>PyCapsule_GetPointer(capsule, POPCORE_CAPSULE)
    cdef Py_ssize_t step, i, count = words.shape[1], width = words.shape[2]
    cdef double[:, ::1] states = np.empty((count, api.state_size // 8))
    cdef double[:, ::1] deltas = np.empty((count, width))
    for i in range(count):
        api.start(api, &states[i, 0])
    for step in range(words.shape[0]):
        api.advance_beam(api, &states[0, 0], count, &words[step, 0, 0], width, &deltas[0, 0])
        for i in range(count):
            api.advance(api, &states[i, 0], words[step, i, 0], &states[i, 0])
