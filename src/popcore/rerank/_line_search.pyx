"""The exact line search of minimum error rate training (Och 2003)."""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int64_t

from popcore.metrics._kernels.base cimport MAX_WIDTH, MetricKernel

import numpy as np

cdef double MIN_INTERVAL_WIDTH = 1e-9
cdef double OBJECTIVE_TOLERANCE = 1e-12
cdef double UNBOUNDED_INTERVAL_MARGIN = 0.1  # The minimum distance of a step from the breakpoint.


cdef size_t compute_upper_envelope(
    const double* intercepts,
    const double* slopes,
    size_t start,
    size_t end,
    int64_t* initial_best,
    double* breakpoints,
    int64_t* transitions,
) noexcept nogil:
    """Compute the upper envelope of the lines in [start, end), and return its breakpoint count.

    `initial_best` receives the highest line at step -inf. For each breakpoint, `transitions`
    receives two indices: the highest line before it and the highest line after it.
    """
    cdef size_t i, best = start, next_best, count = 0
    cdef double intersection, next_breakpoint, last_breakpoint = -INFINITY
    for i in range(start + 1, end):
        if slopes[i] < slopes[best] or (
            slopes[i] == slopes[best] and intercepts[i] > intercepts[best]
        ):
            best = i
    initial_best[0] = best
    while True:
        next_breakpoint, next_best = INFINITY, best
        for i in range(start, end):
            if slopes[i] > slopes[best]:
                intersection = (intercepts[best] - intercepts[i]) / (slopes[i] - slopes[best])
                if intersection < next_breakpoint or (
                    intersection == next_breakpoint and slopes[i] > slopes[next_best]
                ):
                    next_breakpoint, next_best = intersection, i
        if next_breakpoint == INFINITY:
            return count
        # max() keeps the breakpoints sorted despite rounding errors.
        breakpoints[count] = last_breakpoint = max(next_breakpoint, last_breakpoint)
        transitions[2 * count], transitions[2 * count + 1] = best, next_best
        best = next_best
        count += 1


def find_best_step(
    MetricKernel measure not None,
    const double[:, ::1] statistics not None,
    const int64_t[::1] offsets not None,
    const double[::1] intercepts not None,
    const double[::1] slopes not None,
):
    """Maximise the objective over candidate totals of `intercepts + step * slopes`.

    The objective is the corpus score, negated if lower scores are better. Return (step, objective),
    where `step` is the midpoint of the best interval. Ties go to the step nearest to 0.
    """
    cdef size_t row_count = len(intercepts), width = measure.width
    if len(slopes) != row_count:
        raise ValueError(f"slopes must have {row_count} elements, got {len(slopes)}")
    if len(statistics) != row_count or statistics.shape[1] != width:
        raise ValueError(
            f"statistics must have shape ({row_count}, {width}), "
            f"got ({len(statistics)}, {statistics.shape[1]})"
        )
    if len(offsets) < 2:
        raise ValueError(f"offsets must have at least 2 elements, got {len(offsets)}")
    cdef size_t list_count = len(offsets) - 1
    if offsets[0] != 0 or offsets[list_count] != row_count or np.any(np.diff(offsets) < 1):
        raise ValueError(f"offsets must increase strictly from 0 to {row_count}")

    cdef double[::1] breakpoints = np.empty(row_count)
    cdef int64_t[:, ::1] transitions = np.empty((row_count, 2), np.int64)
    cdef double[MAX_WIDTH] corpus_statistics
    cdef size_t i, k, breakpoint_count = 0
    cdef int64_t initial_best = 0
    with nogil:
        for k in range(width):
            corpus_statistics[k] = 0
        for i in range(list_count):
            breakpoint_count += compute_upper_envelope(
                &intercepts[0],
                &slopes[0],
                offsets[i],
                offsets[i + 1],
                &initial_best,
                &breakpoints[breakpoint_count],
                &transitions[breakpoint_count, 0],
            )
            for k in range(width):
                corpus_statistics[k] += statistics[initial_best, k]

    # Sweep the intervals between breakpoints from left to right. The objective is constant on each.
    cdef const int64_t[::1] order = np.argsort(breakpoints[:breakpoint_count])
    cdef double objective, step, left = -INFINITY, right, best_objective = -INFINITY, best_step = 0
    cdef int64_t old_row, new_row
    with nogil:
        for i in range(breakpoint_count + 1):
            right = breakpoints[order[i]] if i < breakpoint_count else INFINITY
            if right - left > MIN_INTERVAL_WIDTH:
                objective = measure.sign * measure.compute_score(corpus_statistics, False)
                if i == breakpoint_count:
                    step = max(0, left + UNBOUNDED_INTERVAL_MARGIN)
                elif i == 0:
                    step = min(0, right - UNBOUNDED_INTERVAL_MARGIN)
                else:
                    step = (left + right) / 2
                if objective > best_objective + OBJECTIVE_TOLERANCE or (
                    objective > best_objective - OBJECTIVE_TOLERANCE
                    and fabs(step) < fabs(best_step)
                ):
                    best_objective, best_step = objective, step
            if i < breakpoint_count:
                left = right
                old_row, new_row = transitions[order[i], 0], transitions[order[i], 1]
                for k in range(width):
                    corpus_statistics[k] += statistics[new_row, k] - statistics[old_row, k]
    return best_step, best_objective
