"""Levenshtein distance and alignment of long texts, in linear memory.

The distance matrix has a row per reference token and a column per hypothesis token. It is computed
in stripes of STRIPE_HEIGHT rows, each over the columns of Ukkonen's band. A computed cell is an
upper bound, and is exact if it is on an optimal path, so the band changes no result.

Among alignments of equal cost, the one that RapidFuzz's `editops` returns is selected, so that the
counts of each operation equal jiwer's.
"""

cimport cython
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from popcore.core.common.buffer cimport ByteBuffer
from popcore.core.common.simd cimport (
    SHOULD_USE_AVX2,
    Vector,
    avx2_void,
    vector_add64,
    vector_and,
    vector_broadcast,
    vector_store,
)
from popcore.metrics._kernels.base cimport MetricKernel, count_iterations
from popcore.metrics._kernels.tokens cimport TokenBatch, TokenSequence, get_sequence

import numpy as np


cdef extern from *:
    """
    #define vector_or(a, b) AVX2(or_si256, a, b)
    #define vector_xor(a, b) AVX2(xor_si256, a, b)
    #define vector_and_not(a, b) AVX2(andnot_si256, b, a)
    #define vector_get_sign64(a) AVX2(srli_epi64, a, 63)
    #define vector_create64(a, b, c, d) AVX2(setr_epi64x, a, b, c, d)
    #define vector_get_last64(a) AVX2(extract_epi64, a, 3)
    #define vector_prepend64(x, a) \\
        AVX2(blend_epi32, AVX2(permute4x64_epi64, a, 0x90), AVX2(set1_epi64x, x), 3)
    """
    Vector vector_or(Vector a, Vector b) noexcept nogil
    Vector vector_xor(Vector a, Vector b) noexcept nogil
    Vector vector_and_not(Vector a, Vector b) noexcept nogil  # a & ~b
    Vector vector_get_sign64(Vector a) noexcept nogil
    Vector vector_create64(uint64_t a, uint64_t b, uint64_t c, uint64_t d) noexcept nogil
    uint64_t vector_get_last64(Vector a) noexcept nogil
    Vector vector_prepend64(uint64_t value, Vector a) noexcept nogil  # Drops the last lane.


cdef enum:
    # The ASCII codes of "=", "S", "D" and "I".
    HIT = 61
    SUBSTITUTION = 83
    DELETION = 68
    INSERTION = 73

cdef enum:
    # The sizes from which RapidFuzz bisects a matrix. They determine how ties are broken.
    MIN_BISECTED_CELL_COUNT = 1 << 22
    MIN_BISECTED_ROW_COUNT = 65
    MIN_BISECTED_COLUMN_COUNT = 10
    NARROW_BAND_DIVISOR = 32  # The first pass covers about this fraction of the matrix.


cdef struct Lanes:
    # Every second block of a stripe. The carries are a step's input, and then its output.
    Vector vp, vn, hp_carry, hn_carry


cdef bint uses_avx2 = SHOULD_USE_AVX2


cdef inline uint32_t get_id(TokenSpan span, Py_ssize_t index) noexcept nogil:
    return span.tokens[index * span.stride].id


cdef inline TokenSpan slice_span(TokenSpan span, Py_ssize_t start, Py_ssize_t end) noexcept nogil:
    return TokenSpan(span.tokens + start * span.stride, end - start, span.stride)


cdef inline TokenSpan reverse_span(TokenSpan span) noexcept nogil:
    return TokenSpan(span.tokens + (span.length - 1) * span.stride, span.length, -span.stride)


cdef inline Py_ssize_t remove_common_prefix(TokenSpan* first, TokenSpan* second) noexcept nogil:
    """Advance both spans past their common prefix, and return its length."""
    cdef Py_ssize_t length = 0, max_length = min(first.length, second.length)
    while length < max_length and get_id(first[0], length) == get_id(second[0], length):
        length += 1
    first[0] = slice_span(first[0], length, first.length)
    second[0] = slice_span(second[0], length, second.length)
    return length


cdef inline Py_ssize_t remove_common_suffix(TokenSpan* first, TokenSpan* second) noexcept nogil:
    cdef TokenSpan reversed_first = reverse_span(first[0])
    cdef TokenSpan reversed_second = reverse_span(second[0])
    cdef Py_ssize_t length = remove_common_prefix(&reversed_first, &reversed_second)
    first.length -= length
    second.length -= length
    return length


cdef inline Band get_band(
    TokenSpan reference, TokenSpan hypothesis, Py_ssize_t max_distance
) noexcept nogil:
    """Return the diagonals that a path of cost up to `max_distance` can visit."""
    cdef Py_ssize_t difference = hypothesis.length - reference.length
    cdef Py_ssize_t margin = (max_distance - max(difference, -difference)) // 2
    return Band(min(difference, 0) - margin, max(difference, 0) + margin)


cdef inline Py_ssize_t get_block_count(TokenSpan reference, Py_ssize_t top) noexcept nogil:
    """Return the number of 64-row blocks in the stripe that starts at row `top`."""
    return min((reference.length - top + 63) // 64, <Py_ssize_t>STRIPE_BLOCK_COUNT)


cdef inline Py_ssize_t sum_deltas(
    const int8_t* deltas, Py_ssize_t start, Py_ssize_t end
) noexcept nogil:
    cdef int32_t total = 0
    cdef Py_ssize_t j
    for j in range(start, end):
        total += deltas[j]
    return total


@cython.final
cdef class BandedAligner:
    """The scratch memory for comparing texts of one `NgramIndex`. It is not thread-safe."""

    def __cinit__(self):
        self.index_buffer, self.mask_buffer = ByteBuffer(), ByteBuffer()
        self.delta_buffer, self.score_buffer = ByteBuffer(), ByteBuffer()
        self.columns, self.stripe_buffer = ByteBuffer(), ByteBuffer()
        self.offset_buffer = ByteBuffer()

    cdef int allocate(self, size_t position_count) except -1 nogil:
        """Prepare for an index with `position_count` positions."""
        self.mask_indices = <uint32_t*>self.index_buffer.reserve_zeroed(
            sizeof(uint32_t) * position_count
        )
        self.mask_offsets = <uint32_t*>self.offset_buffer.reserve(sizeof(uint32_t) * position_count)
        self.deltas = <int8_t*>self.delta_buffer.reserve(position_count)
        self.scores = <int32_t*>self.score_buffer.reserve(2 * sizeof(int32_t) * position_count)
        self.stripe_offsets = <Py_ssize_t*>self.stripe_buffer.reserve(
            sizeof(Py_ssize_t) * (position_count // STRIPE_HEIGHT + 1)
        )
        return 0

    cdef Py_ssize_t compute_distance(
        self, MetricKernel kernel, TokenSpan reference, TokenSpan hypothesis
    ) except -1 nogil:
        """Return the Levenshtein distance. `kernel` checks for interrupts."""
        remove_common_prefix(&reference, &hypothesis)
        remove_common_suffix(&reference, &hypothesis)
        cdef Py_ssize_t bound = estimate_distance(self, kernel, reference, hypothesis)
        if reference.length > STRIPE_HEIGHT and bound <= get_narrow_bound(reference, hypothesis):
            return bound
        cdef Band band = get_band(reference, hypothesis, bound)
        return fill_band(self, kernel, reference, hypothesis, band, self.scores, False)


cdef int set_stripe_masks(
    BandedAligner aligner, TokenSpan rows, TokenSpan columns, size_t block_count
) except -1 nogil:
    """Give each token of `columns` its match mask against `rows`. Mask 0 has no bit set."""
    cdef uint32_t* mask_index
    cdef Py_ssize_t i
    aligner.masks = <uint64_t*>aligner.mask_buffer.reserve_zeroed(
        sizeof(uint64_t) * block_count * (rows.length + 1)
    )
    for i in range(rows.length):
        mask_index = &aligner.mask_indices[get_id(rows, i)]
        mask_index[0] = mask_index[0] if mask_index[0] else i + 1
        aligner.masks[mask_index[0] * block_count + i // 64] |= 1ULL << (i % 64)
    for i in range(columns.length):
        aligner.mask_offsets[i] = aligner.mask_indices[get_id(columns, i)] * block_count
    for i in range(rows.length):
        aligner.mask_indices[get_id(rows, i)] = 0
    return 0


cdef inline uint64_t* fill_stripe(
    BandedAligner aligner,
    int8_t* deltas,
    Py_ssize_t column_count,
    uint64_t* column,
    size_t block_count,
    size_t column_step,
) noexcept nogil:
    """Compute each column `column_step` after the previous one, and return the last."""
    cdef const uint64_t* match_mask
    cdef Py_ssize_t j
    initialize_column(column, block_count)
    if uses_avx2 and not column_step and column_count >= block_count == STRIPE_BLOCK_COUNT:
        fill_stripe_avx2(aligner.masks, aligner.mask_offsets, deltas, column_count, column)
        return column
    for j in range(column_count):
        match_mask = aligner.masks + aligner.mask_offsets[j]
        deltas[j] = advance_column(column, column + column_step, match_mask, block_count, deltas[j])
        column += column_step
    return column


cdef avx2_void advance_lanes(
    Lanes* lanes, const uint64_t* masks, const uint32_t* mask_offsets
) noexcept nogil:
    """Apply the step of `advance_column` to four blocks, each two columns behind the previous."""
    cdef Vector vp = lanes.vp, vn = lanes.vn, ones = vector_broadcast(0xFFFFFFFFU)
    cdef Vector matches = vector_create64(
        masks[mask_offsets[0]],
        (masks + 2)[(mask_offsets - 2)[0]],
        (masks + 4)[(mask_offsets - 4)[0]],
        (masks + 6)[(mask_offsets - 6)[0]],
    )
    matches = vector_or(matches, lanes.hn_carry)
    cdef Vector d0 = vector_or(
        vector_xor(vector_add64(vector_and(matches, vp), vp), vp), vector_or(matches, vn)
    )
    cdef Vector hp = vector_or(vn, vector_and_not(vector_xor(vp, ones), d0))
    cdef Vector hn = vector_and(d0, vp)
    hp, lanes.hp_carry = vector_or(vector_add64(hp, hp), lanes.hp_carry), vector_get_sign64(hp)
    hn, lanes.hn_carry = vector_or(vector_add64(hn, hn), lanes.hn_carry), vector_get_sign64(hn)
    lanes.vp = vector_or(hn, vector_and_not(vector_xor(d0, ones), hp))
    lanes.vn = vector_and(hp, d0)


cdef avx2_void load_lanes(Lanes* lanes, const uint64_t* column, const int8_t* d) noexcept nogil:
    """Read every second block from `column`, and their carries from `d[6]` down to `d[0]`."""
    lanes.vp = vector_create64(column[0], column[4], column[8], column[12])
    lanes.vn = vector_create64(column[1], column[5], column[9], column[13])
    lanes.hp_carry = vector_create64(d[6] > 0, d[4] > 0, d[2] > 0, d[0] > 0)
    lanes.hn_carry = vector_create64(d[6] < 0, d[4] < 0, d[2] < 0, d[0] < 0)


cdef avx2_void store_lanes(const Lanes* lanes, uint64_t* column, int8_t* deltas) noexcept nogil:
    """Invert `load_lanes`."""
    cdef uint64_t[4] vp, vn, hp_carry, hn_carry
    cdef size_t k
    vector_store(vp, lanes.vp)
    vector_store(vn, lanes.vn)
    vector_store(hp_carry, lanes.hp_carry)
    vector_store(hn_carry, lanes.hn_carry)
    for k in range(4):
        column[4 * k], column[4 * k + 1] = vp[k], vn[k]
        deltas[6 - 2 * k] = <int>hp_carry[k] - <int>hn_carry[k]


cdef avx2_void fill_stripe_avx2(
    const uint64_t* masks,
    const uint32_t* mask_offsets,
    int8_t* deltas,
    Py_ssize_t column_count,
    uint64_t* column,
) noexcept nogil:
    """Compute a full stripe in place, by antidiagonals: step j takes block k to column j - k.

    The blocks of a step are independent. The two triangles at the ends are computed by columns.
    """
    cdef Lanes even, odd
    cdef Py_ssize_t j, k, last = STRIPE_BLOCK_COUNT - 1
    for j in range(last):
        deltas[j] = advance_column(column, column, masks + mask_offsets[j], last - j, deltas[j])
    load_lanes(&even, column, deltas + 1)
    load_lanes(&odd, column + 2, deltas)
    for j in range(last, column_count):
        advance_lanes(&even, masks, mask_offsets + j)
        advance_lanes(&odd, masks + 1, mask_offsets + j - 1)
        if j + 1 == column_count:
            break
        deltas[j - last] = vector_get_last64(odd.hp_carry) - vector_get_last64(odd.hn_carry)
        even.hp_carry, odd.hp_carry = (
            vector_prepend64(deltas[j + 1] > 0, odd.hp_carry), even.hp_carry
        )
        even.hn_carry, odd.hn_carry = (
            vector_prepend64(deltas[j + 1] < 0, odd.hn_carry), even.hn_carry
        )
    store_lanes(&even, column, deltas + column_count - last)
    store_lanes(&odd, column + 2, deltas + column_count - last - 1)
    for j in range(column_count - last, column_count):
        k = column_count - j
        deltas[j] = advance_column(
            column + 2 * k, column + 2 * k, masks + mask_offsets[j] + k, last + 1 - k, deltas[j]
        )


cdef Py_ssize_t fill_band(
    BandedAligner aligner,
    MetricKernel kernel,
    TokenSpan reference,
    TokenSpan hypothesis,
    Band band,
    int32_t* scores,
    bint stores_columns,
) except -1 nogil:
    """Write the last column of the matrix to `scores`, and return its last cell.

    If `stores_columns`, all columns stay in `aligner.columns` for `trace_back`.
    """
    cdef uint64_t[2 * STRIPE_BLOCK_COUNT] scratch_column
    cdef uint64_t* column
    cdef TokenSpan rows, tokens
    cdef int8_t* deltas = aligner.deltas
    cdef Py_ssize_t i, stripe, top, start, end, block_count, step, score, previous_start = 0
    cdef Py_ssize_t corner_score = 0  # The cell in row `top` and column `start`.
    memset(deltas, 1, hypothesis.length)
    scores[0], aligner.columns.size = hypothesis.length, 0
    for stripe in range((reference.length + STRIPE_HEIGHT - 1) // STRIPE_HEIGHT):
        top = stripe * STRIPE_HEIGHT
        rows = slice_span(reference, top, min(top + STRIPE_HEIGHT, reference.length))
        start = min(max(top + band.low, 0), hypothesis.length)
        end = min(top + rows.length + band.high, hypothesis.length)
        tokens, block_count = slice_span(hypothesis, start, end), get_block_count(reference, top)
        count_iterations(kernel, rows.length + tokens.length * block_count)
        corner_score += sum_deltas(deltas, previous_start, start)
        score = corner_score + sum_deltas(deltas, start, end) + hypothesis.length - end
        set_stripe_masks(aligner, rows, tokens, block_count)
        column, step = scratch_column, 0
        if stores_columns:
            step = 2 * block_count
            aligner.stripe_offsets[stripe] = (
                <Py_ssize_t>(aligner.columns.size // sizeof(uint64_t)) - start * step
            )
            column = <uint64_t*>aligner.columns.append(
                NULL, sizeof(uint64_t) * step * (tokens.length + 1)
            )
        column = fill_stripe(aligner, deltas + start, tokens.length, column, block_count, step)
        for i in range(rows.length):
            score += get_vertical_delta(column, i)
            scores[top + i + 1] = score
        corner_score += rows.length
        previous_start = start
    return scores[reference.length]


cdef inline Py_ssize_t get_narrow_bound(TokenSpan reference, TokenSpan hypothesis) noexcept nogil:
    """Return the greatest distance for which `estimate_distance` is exact on a long reference."""
    cdef Py_ssize_t shorter = min(reference.length, hypothesis.length)
    return max(reference.length, hypothesis.length) - shorter + shorter // NARROW_BAND_DIVISOR


cdef Py_ssize_t estimate_distance(
    BandedAligner aligner, MetricKernel kernel, TokenSpan reference, TokenSpan hypothesis
) except -1 nogil:
    """Return an upper bound of the distance: the cost of the best path in a narrow band."""
    if reference.length <= STRIPE_HEIGHT:
        return max(reference.length, hypothesis.length)
    cdef Band band = get_band(reference, hypothesis, get_narrow_bound(reference, hypothesis))
    return fill_band(aligner, kernel, reference, hypothesis, band, aligner.scores, False)


cdef uint8_t* trace_back(
    BandedAligner aligner, TokenSpan reference, TokenSpan hypothesis, uint8_t* out
) noexcept nogil:
    """Write the operations of the stored columns before `out`, and return their start."""
    cdef Py_ssize_t i = reference.length, j = hypothesis.length, row, step
    cdef const uint64_t* column
    while i and j:
        row = (i - 1) % STRIPE_HEIGHT
        step = 2 * get_block_count(reference, i - 1 - row)
        column = <uint64_t*>aligner.columns.data + (
            aligner.stripe_offsets[(i - 1) // STRIPE_HEIGHT] + j * step
        )
        out -= 1
        if get_vertical_delta(column, row) > 0:
            out[0], i = DELETION, i - 1
        elif get_vertical_delta(column - step, row) < 0:
            out[0], j = INSERTION, j - 1
        else:
            i, j = i - 1, j - 1
            out[0] = HIT if get_id(reference, i) == get_id(hypothesis, j) else SUBSTITUTION
    return prepend_operations(out, DELETION if i else INSERTION, i + j)


cdef inline uint8_t* prepend_operations(uint8_t* out, int operation, size_t count) noexcept nogil:
    return <uint8_t*>memset(out - count, operation, count)


cdef uint8_t* align_spans(
    BandedAligner aligner,
    MetricKernel kernel,
    TokenSpan reference,
    TokenSpan hypothesis,
    Py_ssize_t distance,
    uint8_t* out,
) except NULL nogil:
    """Write the operations before `out` by Hirschberg's algorithm, and return their start.

    `distance` is the Levenshtein distance, or -1 if it is unknown.
    """
    cdef Py_ssize_t prefix_length = remove_common_prefix(&reference, &hypothesis)
    out = prepend_operations(out, HIT, remove_common_suffix(&reference, &hypothesis))
    cdef Py_ssize_t row_count = reference.length, column_count = hypothesis.length
    cdef Py_ssize_t band_height = row_count if distance < 0 else min(row_count, 2 * distance + 1)
    if distance < 0:
        distance = estimate_distance(aligner, kernel, reference, hypothesis)
    cdef Band band = get_band(reference, hypothesis, distance)
    if (
        band_height * column_count < MIN_BISECTED_CELL_COUNT
        or row_count < MIN_BISECTED_ROW_COUNT
        or column_count < MIN_BISECTED_COLUMN_COUNT
    ):
        fill_band(aligner, kernel, reference, hypothesis, band, aligner.scores, True)
        out = trace_back(aligner, reference, hypothesis, out)
        return prepend_operations(out, HIT, prefix_length)

    cdef TokenSpan left = slice_span(hypothesis, 0, column_count // 2)
    cdef TokenSpan right = slice_span(hypothesis, left.length, column_count)
    cdef int32_t* left_scores = aligner.scores
    cdef int32_t* right_scores = left_scores + row_count + 1
    fill_band(aligner, kernel, reference, left, band, left_scores, False)
    fill_band(
        aligner, kernel, reverse_span(reference), reverse_span(right), band, right_scores, False
    )
    cdef Py_ssize_t i, middle = 0, left_distance = left_scores[0]
    cdef Py_ssize_t right_distance = right_scores[row_count]
    for i in range(1, row_count + 1):
        if left_scores[i] + right_scores[row_count - i] < left_distance + right_distance:
            middle, left_distance, right_distance = i, left_scores[i], right_scores[row_count - i]
    out = align_spans(
        aligner, kernel, slice_span(reference, middle, row_count), right, right_distance, out
    )
    out = align_spans(aligner, kernel, slice_span(reference, 0, middle), left, left_distance, out)
    return prepend_operations(out, HIT, prefix_length)


def align_batch(TokenBatch hypotheses not None, TokenBatch references not None):
    """Align each of `hypotheses` with the text of `references` that has the same index.

    Returns:
        The concatenated operations, as the bytes "=", "S", "D" and "I", and their CSR offsets.
    """
    cdef Py_ssize_t i, count = len(hypotheses)
    if len(references) != count:
        raise ValueError(f"references must have {count} texts, got {len(references)}")
    offsets = np.zeros(count + 1, np.int64)
    cdef int64_t[::1] offset_view = offsets
    cdef MetricKernel kernel = MetricKernel()
    cdef BandedAligner aligner = BandedAligner()
    cdef ByteBuffer operations = ByteBuffer(), scratch = ByteBuffer()
    cdef TokenSequence[2] pair
    cdef TokenSpan reference, hypothesis
    cdef uint8_t* start
    cdef uint8_t* end
    cdef size_t max_length
    with nogil:
        for i in range(count):
            pair[0], pair[1] = get_sequence(references, i, 0), get_sequence(hypotheses, i, 0)
            kernel.index_group(pair, 2)
            aligner.allocate(kernel.ngram_index.position_count)
            reference, hypothesis = get_span(kernel.ngram_index, 0), get_span(kernel.ngram_index, 1)
            max_length = reference.length + hypothesis.length
            end = <uint8_t*>scratch.reserve(max_length) + max_length
            start = align_spans(aligner, kernel, reference, hypothesis, -1, end)
            operations.append(start, end - start)
            offset_view[i + 1] = operations.size
    return operations.data[: operations.size] if operations.size else b"", offsets
