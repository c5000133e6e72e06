# cython: language_level=3
"""Beam search over a word lattice, through popcore's C interface."""

from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport uint32_t, uint64_t
from popcore_api cimport POPCORE_API_VERSION, POPCORE_CAPSULE, popcore_api

import numpy as np


cdef const popcore_api* get_api(capsule) except NULL:
    cdef const popcore_api* api = <popcore_api*>PyCapsule_GetPointer(capsule, POPCORE_CAPSULE)
    if api.version < POPCORE_API_VERSION:
        raise ImportError(
            f"this module requires popcore C API version {POPCORE_API_VERSION}, got {api.version}"
        )
    return api


def search(scorer, edges, feature="order", Py_ssize_t width=8):
    """Find the highest-scoring path from node 0 to the last node.

    Args:
        scorer: A `popcore.Scorer`.
        edges: A sequence of (start node, end node, word), with start node < end node.
        feature: The feature to maximise.
        width: The maximum number of hypotheses to keep at each node.

    Returns:
        The score and the list of words of the best path.

    Raises:
        ValueError: If the last node is unreachable from node 0.
    """
    # A word id is an index into `edges`.
    capsule = scorer.capsule([word for _, _, word in edges], feature, additive=True)
    cdef const popcore_api* api = get_api(capsule)
    cdef Py_ssize_t i, state_length = api.state_size // sizeof(double)
    cdef double[:, ::1] states = np.empty((1, state_length)), deltas
    cdef double[::1] parent_state
    cdef uint32_t[:, ::1] word_ids
    cdef uint64_t context_hash
    api.start(api, &states[0, 0])
    node_count = max([end for _, end, _ in edges], default=0) + 1
    # For each node, a list of (score, path, state before the last edge of the path).
    candidates = [[] for _ in range(node_count)]
    outgoing_edges = [[] for _ in range(node_count)]
    for i, (start, _, _) in enumerate(edges):
        outgoing_edges[start].append(i)

    beam = [(0.0, ())]  # The (score, path) of each row of `states`.
    for node in range(node_count):
        if node:
            # Compute states only for the best candidates, and recombine equal contexts.
            states, beam, seen_hashes = np.empty((width, state_length)), [], set()
            for score, path, parent_state in sorted(candidates[node], key=lambda item: -item[0]):
                api.advance(api, &parent_state[0], path[-1], &states[len(beam), 0])
                context_hash = api.hash_context(api, &states[len(beam), 0])
                if context_hash not in seen_hashes:
                    seen_hashes.add(context_hash)
                    beam.append((score, path))
                if len(beam) == width:
                    break
        if beam and outgoing_edges[node]:
            word_ids = np.tile(np.array(outgoing_edges[node], np.uint32), (len(beam), 1))
            deltas = np.empty((word_ids.shape[0], word_ids.shape[1]))
            with nogil:
                api.advance_beam(
                    api,
                    &states[0, 0],
                    word_ids.shape[0],
                    &word_ids[0, 0],
                    word_ids.shape[1],
                    &deltas[0, 0],
                )
            for i, (score, path) in enumerate(beam):
                for edge, delta in zip(outgoing_edges[node], deltas[i]):
                    candidates[edges[edge][1]].append((score + delta, (*path, edge), states[i]))

    if not beam:
        raise ValueError(f"edges contain no path from node 0 to node {node_count - 1}")
    results = []
    for i, (score, path) in enumerate(beam):
        words = [edges[edge][2] for edge in path]
        results.append((score + api.finish(api, &states[i, 0]), words))
    return max(results)
