"""The match masks of the bit-parallel kernels, and Levenshtein distance.

The match mask of a token has bit i set if it matches token i of the reference. A mask is stored in
`block_count` 64-bit blocks.
"""

from libc.stdint cimport uint32_t, uint64_t

from popcore.core.common.buffer cimport ByteBuffer
from popcore.metrics._kernels.base cimport MetricKernel, count_iterations
from popcore.metrics._kernels.levenshtein cimport (
    STRIPE_BLOCK_COUNT,
    STRIPE_HEIGHT,
    BandedAligner,
    TokenSpan,
    advance_column,
    get_span,
    get_vertical_delta,
    initialize_column,
)
from popcore.metrics._kernels.ngrams cimport NgramOccurrence, get_occurrences
from popcore.metrics._kernels.tokens cimport TokenSequence


cdef class AlignmentKernel(MetricKernel):
    """Base class that builds the match masks of one reference."""

    def __cinit__(self, *_):
        self.index_buffer, self.mask_buffer, self.scratch = ByteBuffer(), ByteBuffer(), ByteBuffer()

    cdef int index_group(self, const TokenSequence* sequences, size_t text_count) except -1 nogil:
        self.ngram_index.assign_ids(sequences, text_count, 1)
        self.mask_indices = <uint32_t*>self.index_buffer.reserve_zeroed(
            sizeof(uint32_t) * self.ngram_index.position_count
        )
        self.reference_index = self.reference_length = 0
        return 0

    cdef int set_references(self, size_t start, size_t end) except -1 nogil:
        cdef const NgramOccurrence* unigrams = get_occurrences(
            self.ngram_index, self.reference_index, 0
        )
        cdef size_t i, is_first, type_count = 0
        for i in range(self.reference_length):
            self.mask_indices[unigrams[i].id] = 0
        self.reference_index = start
        self.reference_length = self.ngram_index.sequences[start].length
        self.block_count = self.reference_length // 64 + 1
        unigrams = get_occurrences(self.ngram_index, start, 0)
        for i in range(self.reference_length):
            is_first = unigrams[i].rank == 0
            type_count += is_first
            self.mask_indices[unigrams[i].id] |= type_count * is_first
        self.masks = <uint64_t*>self.mask_buffer.reserve_zeroed(
            sizeof(uint64_t) * (type_count + 1) * self.block_count
        )
        for i in range(self.reference_length):
            merge_bit(self.masks + self.mask_indices[unigrams[i].id] * self.block_count, i, 1)
        return 0


cdef class EditDistanceKernel(AlignmentKernel):
    """A row of statistics is (edit count, reference length, hypothesis length).

    The error rate is the edit count divided by the reference length, or by the hypothesis length
    if `divide_by_hypothesis`. The score is that rate, or 1 minus it if `is_accuracy`.
    """

    cdef bint divide_by_hypothesis
    cdef TokenSpan reference
    cdef BandedAligner aligner  # For references of STRIPE_HEIGHT tokens or more.

    def __cinit__(self, bint is_accuracy, bint divide_by_hypothesis):
        self.width, self.divide_by_hypothesis = 3, divide_by_hypothesis
        self.sign, self.aligner = 1 if is_accuracy else -1, BandedAligner()

    cdef int set_references(self, size_t start, size_t end) except -1 nogil:
        self.reference = get_span(self.ngram_index, start)
        if self.reference.length < STRIPE_HEIGHT:
            return AlignmentKernel.set_references(self, start, end)
        return self.aligner.allocate(self.ngram_index.position_count)

    cdef int compute_statistics(self, size_t text, double* row) except -1 nogil:
        cdef TokenSpan hypothesis = get_span(self.ngram_index, text)
        row[1], row[2] = self.reference.length, hypothesis.length
        if self.reference.length >= STRIPE_HEIGHT:
            row[0] = self.aligner.compute_distance(self, self.reference, hypothesis)
            return 0
        cdef uint64_t[2 * STRIPE_BLOCK_COUNT] column
        cdef const uint64_t* match_mask
        cdef size_t block_count = self.block_count
        cdef Py_ssize_t i, edit_count = hypothesis.length
        count_iterations(self, hypothesis.length * block_count)
        initialize_column(column, block_count)
        for i in range(hypothesis.length):
            match_mask = self.masks + self.mask_indices[hypothesis.tokens[i].id] * block_count
            advance_column(column, column, match_mask, block_count, 1)
        for i in range(self.reference.length):
            edit_count += get_vertical_delta(column, i)
        row[0] = edit_count
        return 0

    cdef double compute_score(self, const double* row, bint is_sentence) noexcept nogil:
        cdef double length = row[1 + self.divide_by_hypothesis]
        cdef double error_rate = row[0] / max(length, 1)
        return error_rate if self.sign < 0 else 1 - error_rate
