"""Spearman's rho and Kendall's tau-b under the weights of bootstrap resamples.

Sorting every resample would dominate the run time of a study. The items are therefore sorted once,
and each step updates LANES resamples in loops that the compiler vectorises.
"""

from libc.math cimport sqrt
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from popcore.core.common.hashing cimport prefetch

import numpy as np


cpdef enum:
    LANES = 32


cdef struct RankSums:
    # Running sums for one variable, over the tie groups (runs of equal values) seen so far.
    double cumulative_weight[<int>LANES]
    double ties[<int>LANES]  # Sum of the squared weight of each tie group.
    double variance[<int>LANES]


cdef inline void rank_tie_group(
    RankSums* sums, const int32_t* weights, const double* mean_rank, float* ranks
) noexcept nogil:
    """Write a tie group's midrank minus `mean_rank` to `ranks`, and add the group to `sums`."""
    cdef double weight, rank
    cdef int k
    for k in range(<int>LANES):
        weight = weights[k]
        rank = sums.cumulative_weight[k] + weight / 2 - mean_rank[k]
        sums.cumulative_weight[k] += weight
        sums.ties[k] += weight * weight
        sums.variance[k] += weight * rank * rank
        ranks[k] = rank


cdef inline void add_lanes(int32_t* sums, const int32_t* addends) noexcept nogil:
    cdef int k
    for k in range(<int>LANES):
        sums[k] += addends[k]


cdef inline void load_weights(int32_t* target, const uint8_t* source) noexcept nogil:
    cdef int k
    for k in range(<int>LANES):
        target[k] = source[k]


cdef inline void prefetch_row(const void* row) noexcept nogil:
    cdef int line
    for line in range(3):  # An unaligned row of 128 bytes spans up to three cache lines.
        prefetch(<const char*>row + 64 * line - (line == 2))


def compute_rank_correlations(
    const uint8_t[:, ::1] weights not None,
    const int32_t[::1] item_indices not None,
    const int32_t[::1] x not None,
    const int32_t[::1] y not None,
):
    """Return rho (row 0) and tau-b (row 1) for each of the LANES columns of `weights`.

    `item_indices` selects rows of `weights`. `x` and `y` are the dense ranks of those rows, which
    must be sorted by `x` and then by `y`.
    """
    cdef Py_ssize_t i, prefetch_index, node, item_count = len(item_indices)
    cdef Py_ssize_t level_count = np.max(y) + 1
    if weights.shape[1] != LANES:
        raise ValueError(f"weights must have {LANES} columns, got {weights.shape[1]}")
    if len(x) != item_count:
        raise ValueError(f"x must have {item_count} elements, got {len(x)}")
    if len(y) != item_count:
        raise ValueError(f"y must have {item_count} elements, got {len(y)}")
    if np.min(y) < 0:
        raise ValueError(f"y must not be negative, got {np.min(y)}")
    if np.min(item_indices) < 0 or np.max(item_indices) >= len(weights):
        raise ValueError(f"item_indices must be from 0 to {len(weights) - 1}")
    cdef int32_t[:, ::1] tree = np.zeros((level_count + 1, LANES), np.int32)
    cdef float[:, ::1] y_ranks = np.empty((level_count, LANES), np.float32)
    cdef double[:, ::1] results = np.empty((2, LANES))
    # A group is a run of equal x; a cell is a run of equal (x, y).
    cdef int32_t[<int>LANES] item_weight, group_weight, cell_weight, weight_sum
    cdef float[<int>LANES] x_rank
    cdef double[<int>LANES] mean_rank, group_rank_sum, covariance, discordant, joint_ties
    cdef RankSums x_sums, y_sums
    cdef double pair_count
    cdef int k
    with nogil:
        memset(&x_sums, 0, sizeof(RankSums))
        y_sums = x_sums
        for k in range(<int>LANES):
            group_weight[k] = cell_weight[k] = weight_sum[k] = 0
            group_rank_sum[k] = covariance[k] = discordant[k] = joint_ties[k] = 0
        for i in range(item_count):
            prefetch_index = min(i + 8, item_count - 1)
            prefetch(&weights[item_indices[prefetch_index], 0])
            prefetch_row(&tree[y[prefetch_index], 0])
            load_weights(item_weight, &weights[item_indices[i], 0])
            add_lanes(&tree[y[i], 0], item_weight)
            add_lanes(weight_sum, item_weight)
        for k in range(<int>LANES):
            mean_rank[k] = weight_sum[k] / 2.0
        for i in range(level_count):
            rank_tie_group(&y_sums, &tree[i, 0], mean_rank, &y_ranks[i, 0])
        memset(&tree[0, 0], 0, 4 * LANES * (level_count + 1))

        for i in range(item_count):
            prefetch_index = min(i + 4, item_count - 1)
            prefetch(&weights[item_indices[prefetch_index], 0])
            prefetch_row(&y_ranks[y[prefetch_index], 0])
            for k in range(4):  # The first nodes of the query and update paths.
                node = ((level_count - y[prefetch_index] - 1) >> k) << k
                prefetch_row(&tree[node, 0])
                prefetch_row(&tree[min(node + (1 << k), level_count), 0])
            load_weights(item_weight, &weights[item_indices[i], 0])
            # A Fenwick tree sums the weights of earlier items with a higher y.
            memset(weight_sum, 0, sizeof(weight_sum))
            node = level_count - y[i] - 1
            while node:
                add_lanes(weight_sum, &tree[node, 0])
                node &= node - 1
            node = level_count - y[i]
            while node <= level_count:
                add_lanes(&tree[node, 0], item_weight)
                node += node & -node
            add_lanes(cell_weight, item_weight)
            for k in range(<int>LANES):
                discordant[k] += <double>item_weight[k] * weight_sum[k]
            if i + 1 < item_count and x[i + 1] == x[i] and y[i + 1] == y[i]:
                continue
            add_lanes(group_weight, cell_weight)
            for k in range(<int>LANES):
                joint_ties[k] += <double>cell_weight[k] * cell_weight[k]
                group_rank_sum[k] += <double>cell_weight[k] * y_ranks[y[i], k]
                cell_weight[k] = 0
            if i + 1 < item_count and x[i + 1] == x[i]:
                continue
            rank_tie_group(&x_sums, group_weight, mean_rank, x_rank)
            for k in range(<int>LANES):
                covariance[k] += x_rank[k] * group_rank_sum[k]
                group_weight[k] = 0
                group_rank_sum[k] = 0

        for k in range(<int>LANES):
            # Ordered pairs, including each item paired with itself.
            pair_count = 4 * mean_rank[k] * mean_rank[k]
            results[0, k] = covariance[k] / sqrt(x_sums.variance[k] * y_sums.variance[k])
            results[1, k] = (
                pair_count - x_sums.ties[k] - y_sums.ties[k] + joint_ties[k] - 4 * discordant[k]
            ) / sqrt((pair_count - x_sums.ties[k]) * (pair_count - y_sums.ties[k]))
    return np.asarray(results)
