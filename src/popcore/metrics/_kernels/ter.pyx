"""Translation edit rate (Snover et al. 2006): a greedy search for shifts of phrases.

The limits and tie-breaking rules are sacreBLEU's, since they decide the score. Row i of the
distance matrix is for i hypothesis tokens, and only holds a band of columns around the diagonal.
"""

from libc.math cimport ceil, floor
from libc.stdint cimport int32_t, uint8_t, uint64_t
from libc.string cimport memcpy

from popcore.core.common.buffer cimport ByteBuffer
from popcore.core.common.memory cimport arena_allocate
from popcore.metrics._kernels.base cimport MetricKernel, count_iterations
from popcore.metrics._kernels.tokens cimport TokenSequence


cdef enum:
    MAX_SHIFT_LENGTH = 10
    MAX_SHIFT_DISTANCE = 50
    MAX_CANDIDATES = 1000  # The search of a segment stops after this many trial shifts.
    MIN_BAND_RADIUS = 25
    UNREACHABLE = 1 << 28


cdef struct Row:
    # The distances of the columns in range(start, end).
    int32_t* cells
    int32_t start
    int32_t end


cdef struct Shift:
    int32_t gain  # The decrease of the edit distance.
    int32_t length
    int32_t start
    int32_t target  # The index before which the phrase goes.


cdef inline int32_t get_cell(Row row, int32_t column) noexcept nogil:
    return row.cells[column - row.start] if row.start <= column < row.end else UNREACHABLE


cdef inline void compute_row(
    Row previous, Row row, uint64_t token, const uint64_t* reference
) noexcept nogil:
    """Fill `row`. `reference` is indexed by column."""
    cdef int32_t j, above, left = UNREACHABLE, diagonal = get_cell(previous, row.start - 1)
    for j in range(row.start, row.end):
        above = get_cell(previous, j)
        left = min(min(diagonal + (reference[j] != token), above + 1), left + 1)
        row.cells[j - row.start], diagonal = left, above


cdef inline bint is_better_shift(Shift shift, Shift best) noexcept nogil:
    """Prefer the larger gain, then the longer phrase, the earlier start and the earlier target."""
    if shift.gain != best.gain:
        return shift.gain > best.gain
    if shift.length != best.length:
        return shift.length > best.length
    return shift.start < best.start or (shift.start == best.start and shift.target < best.target)


cdef class TerKernel(MetricKernel):
    """A row of statistics is (fewest edits to any reference, mean reference length)."""

    cdef const TokenSequence* sequences
    cdef size_t reference_start, reference_end
    cdef ByteBuffer scratch
    # The search for one pair of texts.
    cdef int32_t hypothesis_length, reference_length, row_capacity, candidate_count
    cdef uint64_t* hypothesis  # After the accepted shifts.
    cdef uint64_t* shifted  # After one more shift.
    cdef uint64_t* reference  # Indexed from 1.
    cdef Row* rows
    cdef int32_t* trial_cells  # Two rows.
    cdef int32_t* aligned_counts  # By column, the number of hypothesis tokens aligned up to it.
    cdef uint8_t* hypothesis_errors
    cdef uint8_t* reference_errors

    def __cinit__(self):
        self.width, self.sign, self.is_multi_reference, self.scratch = 2, -1, True, ByteBuffer()

    cdef int index_group(self, const TokenSequence* sequences, size_t text_count) except -1 nogil:
        self.sequences = sequences
        return 0

    cdef int set_references(self, size_t start, size_t end) except -1 nogil:
        self.reference_start, self.reference_end = start, end
        return 0

    cdef int start_search(self, TokenSequence hypothesis, TokenSequence reference) except -1 nogil:
        """Copy two non-empty texts, and lay out the bands of the matrix."""
        cdef int32_t i, diagonal, n = hypothesis.length, m = reference.length
        cdef double slope = <double>m / n
        cdef int32_t radius = MIN_BAND_RADIUS
        if slope > 2 * MIN_BAND_RADIUS:  # Consecutive bands must overlap.
            radius = <int32_t>ceil(slope / 2 + MIN_BAND_RADIUS)
        cdef size_t capacity = min(m + 1, radius + max(radius, <int32_t>slope + 2))
        cdef char* cursor = <char*>self.scratch.reserve(
            sizeof(uint64_t) * (2 * n + m + 1)
            + sizeof(Row) * (n + 1)
            + sizeof(int32_t) * ((n + 3) * capacity + m + 1)
            + n + m
        )
        self.hypothesis = <uint64_t*>arena_allocate(&cursor, sizeof(uint64_t) * n)
        self.shifted = <uint64_t*>arena_allocate(&cursor, sizeof(uint64_t) * n)
        self.reference = <uint64_t*>arena_allocate(&cursor, sizeof(uint64_t) * (m + 1))
        self.rows = <Row*>arena_allocate(&cursor, sizeof(Row) * (n + 1))
        self.trial_cells = <int32_t*>arena_allocate(&cursor, sizeof(int32_t) * 2 * capacity)
        self.aligned_counts = <int32_t*>arena_allocate(&cursor, sizeof(int32_t) * (m + 1))
        for i in range(n + 1):
            diagonal = <int32_t>floor(i * slope)
            self.rows[i] = Row(
                <int32_t*>arena_allocate(&cursor, sizeof(int32_t) * capacity),
                max(diagonal - radius, 0),
                min(diagonal + radius, m + 1),
            )
        self.hypothesis_errors, self.reference_errors = <uint8_t*>cursor, <uint8_t*>cursor + n
        self.rows[0].end = capacity  # All that row 1 reads.
        for i in range(self.rows[0].end):
            self.rows[0].cells[i] = i
        memcpy(self.hypothesis, hypothesis.tokens, sizeof(uint64_t) * n)
        memcpy(self.reference + 1, reference.tokens, sizeof(uint64_t) * m)
        self.reference[0] = self.aligned_counts[0] = self.candidate_count = 0
        self.hypothesis_length, self.reference_length, self.row_capacity = n, m, capacity
        return 0

    cdef int32_t align_hypothesis(self, int32_t first_change) except -1 nogil:
        """Update the matrix from token `first_change` on, trace it, and return the distance."""
        cdef int32_t i, j = self.reference_length, cell
        cdef bint is_error
        count_iterations(self, <size_t>self.hypothesis_length * self.row_capacity)
        for i in range(first_change, self.hypothesis_length):
            compute_row(self.rows[i], self.rows[i + 1], self.hypothesis[i], self.reference)
        i = self.hypothesis_length
        while i or j:
            cell = get_cell(self.rows[i], j)
            is_error = i and self.hypothesis[i - 1] != self.reference[j]
            if i and get_cell(self.rows[i - 1], j - 1) + is_error == cell:
                self.aligned_counts[j] = i
                i, j = i - 1, j - 1
                self.hypothesis_errors[i] = self.reference_errors[j] = is_error
            elif i and get_cell(self.rows[i - 1], j) + 1 == cell:
                i -= 1
                self.hypothesis_errors[i] = True
            else:
                self.aligned_counts[j] = i
                j -= 1
                self.reference_errors[j] = True
        return get_cell(self.rows[self.hypothesis_length], self.reference_length)

    cdef int32_t apply_shift(self, Shift shift) noexcept nogil:
        """Write `shifted`, and return the index of the first token that may have changed."""
        cdef int32_t low = shift.start, middle = shift.start + shift.length, high = shift.target
        if shift.target < shift.start:
            low, middle, high = shift.target, shift.start, middle
        elif shift.target <= middle:  # Such a target counts the tokens without the phrase.
            high = min(shift.target + shift.length, self.hypothesis_length)
        memcpy(self.shifted, self.hypothesis, sizeof(uint64_t) * self.hypothesis_length)
        memcpy(self.shifted + low, self.hypothesis + middle, sizeof(uint64_t) * (high - middle))
        memcpy(
            self.shifted + low + (high - middle),
            self.hypothesis + low,
            sizeof(uint64_t) * (middle - low),
        )
        return low

    cdef int32_t compute_shifted_distance(self, Shift shift) except -1 nogil:
        cdef int32_t i, first_change = self.apply_shift(shift)
        cdef Row row, previous = self.rows[first_change]
        count_iterations(self, <size_t>self.hypothesis_length * self.row_capacity)
        for i in range(first_change, self.hypothesis_length):
            row = self.rows[i + 1]
            row.cells = self.trial_cells + (i & 1) * self.row_capacity
            compute_row(previous, row, self.shifted[i], self.reference)
            previous = row
        return get_cell(previous, self.reference_length)

    cdef int try_phrases(
        self, int32_t start, int32_t column, int32_t distance, Shift* best
    ) except -1 nogil:
        """Try to move each phrase at `start` that equals the reference's after `column`."""
        cdef int32_t length, j, max_length = min(
            <int32_t>MAX_SHIFT_LENGTH,
            self.hypothesis_length - start,
            self.reference_length - column,
        )
        cdef bint has_hypothesis_error = False, has_reference_error = False
        cdef Shift shift
        for length in range(1, max_length + 1):
            if self.hypothesis[start + length - 1] != self.reference[column + length]:
                break
            has_hypothesis_error |= self.hypothesis_errors[start + length - 1]
            has_reference_error |= self.reference_errors[column + length - 1]
            if not (has_hypothesis_error and has_reference_error):
                continue
            if start < self.aligned_counts[column + 1] <= start + length:
                continue
            shift = Shift(0, length, start, -1)
            for j in range(column, column + length + 1):
                if shift.target != self.aligned_counts[j] and self.candidate_count < MAX_CANDIDATES:
                    self.candidate_count += 1
                    shift.target = self.aligned_counts[j]
                    shift.gain = distance - self.compute_shifted_distance(shift)
                    if is_better_shift(shift, best[0]):
                        best[0] = shift
        return 0

    cdef int32_t count_edits(
        self, TokenSequence hypothesis, TokenSequence reference
    ) except -1 nogil:
        """Return the number of shifts plus the edit distance that remains after them."""
        if not hypothesis.length or not reference.length:
            return hypothesis.length + reference.length
        self.start_search(hypothesis, reference)
        cdef int32_t start, column, shift_count = 0, distance = self.align_hypothesis(0)
        cdef Shift best
        while True:
            best = Shift(0, 0, 0, 0)
            for start in range(self.hypothesis_length):
                for column in range(
                    max(start - MAX_SHIFT_DISTANCE, 0),
                    min(start + MAX_SHIFT_DISTANCE + 1, self.reference_length),
                ):
                    if self.hypothesis[start] == self.reference[column + 1]:
                        self.try_phrases(start, column, distance, &best)
            if best.gain <= 0 or self.candidate_count >= MAX_CANDIDATES:
                return shift_count + distance
            start = self.apply_shift(best)
            self.hypothesis, self.shifted = self.shifted, self.hypothesis
            shift_count, distance = shift_count + 1, self.align_hypothesis(start)

    cdef int compute_statistics(self, size_t text, double* row) except -1 nogil:
        cdef size_t i, total_length = 0
        cdef int32_t edit_count = UNREACHABLE
        for i in range(self.reference_start, self.reference_end):
            edit_count = min(edit_count, self.count_edits(self.sequences[text], self.sequences[i]))
            total_length += self.sequences[i].length
        row[0] = edit_count
        row[1] = <double>total_length / (self.reference_end - self.reference_start)
        return 0

    cdef double compute_score(self, const double* row, bint is_sentence) noexcept nogil:
        return 100 * (row[0] / row[1] if row[1] > 0 else min(row[0], 1.0))
