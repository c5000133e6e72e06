"""Kernels that count shared n-grams: BLEU, chrF and NIST."""

from libc.math cimport exp, log, log2, pow
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memset

from popcore.core.common.buffer cimport ByteBuffer
from popcore.core.common.hashing cimport combine_hash, prefetch
from popcore.core.common.memory cimport arena_allocate
from popcore.metrics._kernels.base cimport MAX_WIDTH, MetricKernel
from popcore.metrics._kernels.ngrams cimport (
    NgramIndex,
    NgramOccurrence,
    PositionTable,
    compute_slot_count,
    count_matches,
    count_ngrams,
    create_position_table,
    get_occurrences,
    insert_position,
)
from popcore.metrics._kernels.tokens cimport (
    TokenBatch,
    TokenSequence,
    get_sequence,
    get_token_count,
)

import numpy as np


cpdef enum Smoothing:
    NONE
    FLOOR
    ADD_K
    EXP


cdef enum:
    NIST_ORDER_COUNT = 5
    MAX_NIST_TOKENS = (1 << 30) - 1

# chrF has three statistics per order, for both characters and words.
MAX_ORDER = MAX_WIDTH // 6


cdef size_t validate_order(size_t order) except? 0:
    if order > MAX_ORDER:
        raise ValueError(f"order must be at most {MAX_ORDER}, got {order}")
    return order


cdef class BleuKernel(MetricKernel):
    """A row is (hypothesis length, closest reference length, matches by order, n-grams by order).

    `use_effective_order` is a pair of flags, for a corpus and for a sentence. If the flag is set,
    the orders for which the hypothesis has no n-gram are skipped.
    """

    cdef Smoothing smoothing
    cdef double smoothing_value
    cdef bint[2] use_effective_order

    def __cinit__(
        self,
        size_t order_count,
        Smoothing smoothing,
        double smoothing_value,
        tuple use_effective_order not None,
    ):
        self.order_count, self.width = validate_order(order_count), 2 + 2 * order_count
        self.smoothing, self.smoothing_value = smoothing, smoothing_value
        self.use_effective_order, self.is_multi_reference = use_effective_order, True

    cdef int compute_statistics(self, size_t text, double* row) except -1 nogil:
        cdef int64_t length = self.ngram_index.sequences[text].length
        cdef int64_t reference_length, distance, min_distance = -1
        cdef size_t i
        for i in range(self.ngram_index.reference_start, self.ngram_index.reference_end):
            reference_length = self.ngram_index.sequences[i].length
            distance = 2 * max(reference_length - length, length - reference_length)
            distance += reference_length > length  # Break ties in favour of the shorter reference.
            if min_distance < 0 or distance < min_distance:
                min_distance, row[1] = distance, reference_length
        row[0] = length
        for i in range(self.order_count):
            row[2 + i] = count_matches(self.ngram_index, text, i)
            row[2 + self.order_count + i] = count_ngrams(self.ngram_index, text, i)
        return 0

    cdef double compute_score(self, const double* row, bint is_sentence) noexcept nogil:
        cdef double[MAX_WIDTH] precisions
        cdef double precision_product = 1
        cdef size_t order, effective_order = write_precisions(self, row, precisions)
        if effective_order < self.order_count and not self.use_effective_order[is_sentence]:
            return 0
        for order in range(effective_order):
            precision_product *= precisions[order]
        if not effective_order or not precision_product:
            return 0
        return 100 * exp(get_log_brevity_penalty(row) + log(precision_product) / effective_order)

    def compute_factors(self, const double[::1] row not None):
        """Return the smoothed precision of each order, from 0 to 1, and the brevity penalty."""
        if row.shape[0] != self.width:
            raise ValueError(f"row must have {self.width} values, got {row.shape[0]}")
        cdef double[::1] precisions = np.zeros(self.order_count)
        write_precisions(self, &row[0], &precisions[0])
        return list(precisions), exp(get_log_brevity_penalty(&row[0]))


cdef inline size_t write_precisions(
    BleuKernel kernel, const double* row, double* precisions
) noexcept nogil:
    """Write the precisions of the orders that have n-grams, and return their number.

    None is written if no unigram matches.
    """
    cdef double matches, total, decay = 1
    cdef size_t order
    if not row[2]:
        return 0
    for order in range(kernel.order_count):
        matches, total = row[2 + order], row[2 + kernel.order_count + order]
        if kernel.smoothing == ADD_K and order:
            matches, total = matches + kernel.smoothing_value, total + kernel.smoothing_value
        if not total:
            return order
        if not matches and kernel.smoothing == EXP:
            matches = decay = decay / 2
        elif not matches and kernel.smoothing == FLOOR:
            matches = kernel.smoothing_value
        precisions[order] = matches / total
    return kernel.order_count


cdef inline double get_log_brevity_penalty(const double* row) noexcept nogil:
    return 1 - row[1] / row[0] if row[0] < row[1] else 0


cdef class ChrfKernel(MetricKernel):
    """A row has (hypothesis n-grams, reference n-grams, matches) per order, characters first."""

    cdef NgramIndex word_index
    cdef size_t word_order
    cdef double beta_squared
    cdef bint eps_smoothing

    def __cinit__(self, size_t char_order, size_t word_order, double beta, bint eps_smoothing):
        self.order_count, self.word_order = validate_order(char_order), validate_order(word_order)
        self.width, self.layer_count = 3 * (char_order + word_order), 2 if word_order else 1
        self.word_index = NgramIndex()
        self.beta_squared, self.eps_smoothing = beta * beta, eps_smoothing

    cdef int index_group(self, const TokenSequence* sequences, size_t text_count) except -1 nogil:
        if self.word_order:
            self.word_index.assign_ids(sequences + text_count, text_count, self.word_order)
        return self.ngram_index.assign_ids(sequences, text_count, self.order_count)

    cdef int set_references(self, size_t start, size_t end) except -1 nogil:
        self.ngram_index.set_references(start, end)
        self.word_index.set_references(start, end)
        return 0

    cdef int compute_statistics(self, size_t text, double* row) except -1 nogil:
        write_chrf_counts(self.ngram_index, text, row)
        write_chrf_counts(self.word_index, text, row + 3 * self.order_count)
        return 0

    cdef double compute_score(self, const double* row, bint is_sentence) noexcept nogil:
        cdef double precision = 0, recall = 0, total = 0
        cdef size_t i, effective_order = 0
        if self.eps_smoothing:
            for i in range(0, self.width, 3):
                precision = row[i + 2] / row[i] if row[i] else 1e-16
                recall = row[i + 2] / row[i + 1] if row[i + 1] else 1e-16
                total += compute_f_score(precision, recall, self.beta_squared, 1e-16)
            return 100 * total / (self.width // 3)
        for i in range(0, self.width, 3):
            if row[i] and row[i + 1]:
                precision += row[i + 2] / row[i]
                recall += row[i + 2] / row[i + 1]
                effective_order += 1
        effective_order = max(effective_order, 1)
        return 100 * compute_f_score(
            precision / effective_order, recall / effective_order, self.beta_squared, 0
        )


cdef inline void write_chrf_counts(NgramIndex index, size_t text, double* row) noexcept nogil:
    cdef size_t order, reference_count
    for order in range(index.order_count):
        reference_count = count_ngrams(index, index.reference_start, order)
        row[3 * order] = count_ngrams(index, text, order) if reference_count else 0
        row[3 * order + 1] = reference_count
        row[3 * order + 2] = count_matches(index, text, order)


cdef inline double compute_f_score(
    double precision, double recall, double beta_squared, double zero_division
) noexcept nogil:
    """Keep sacreBLEU's order of operations, since rounding can decide the best reference."""
    cdef double denominator = beta_squared * precision + recall
    return (1 + beta_squared) * precision * recall / denominator if denominator else zero_division


cdef int compute_pool_weights(
    TokenBatch references, size_t start, size_t end, ByteBuffer scratch, double* weights
) except -1 nogil:
    """Write to `weights` the NIST weights of the n-grams of the references in `range(start, end)`.

    An n-gram whose prefix occurs once has weight 0, so it is dropped before the next order.
    """
    cdef const uint64_t* values = <uint64_t*>references.values.data
    cdef size_t i, j, order, text, slot_count, ngram_count = 0
    for text in range(start, end):
        ngram_count += get_sequence(references, text, 0).length
    cdef size_t size = ngram_count + 1  # The arrays are one-based.
    cdef char* cursor = <char*>scratch.reserve(
        2 * sizeof(uint64_t) * size
        + sizeof(uint32_t) * (4 * size + compute_slot_count(ngram_count))
    )
    cdef uint64_t* keys = <uint64_t*>arena_allocate(&cursor, sizeof(uint64_t) * size)
    cdef uint64_t* token_indices = <uint64_t*>arena_allocate(&cursor, sizeof(uint64_t) * size)
    # The number of tokens from the start of the n-gram to the end of its text.
    cdef uint32_t* max_lengths = <uint32_t*>arena_allocate(&cursor, sizeof(uint32_t) * size)
    cdef uint32_t* prefix_counts = <uint32_t*>arena_allocate(&cursor, sizeof(uint32_t) * size)
    cdef uint32_t* previous = <uint32_t*>arena_allocate(&cursor, sizeof(uint32_t) * size)
    cdef uint32_t* counts = <uint32_t*>arena_allocate(&cursor, sizeof(uint32_t) * size)
    cdef TokenSequence sequence
    cdef PositionTable table
    j = 1
    for text in range(start, end):
        sequence = get_sequence(references, text, 0)
        for i in range(sequence.length):
            keys[j], token_indices[j] = combine_hash(
                0, sequence.tokens[i]
            ), sequence.tokens + i - values
            max_lengths[j], prefix_counts[j] = sequence.length - i, ngram_count
            j += 1
    for order in range(NIST_ORDER_COUNT):
        slot_count = compute_slot_count(ngram_count)
        memset(cursor, 0, sizeof(uint32_t) * slot_count)
        table = create_position_table(keys, <uint32_t*>cursor, slot_count)
        counts[0] = 0
        for i in range(1, ngram_count + 1):
            prefetch(&table.slots[keys[min(i + 16, ngram_count)] >> table.shift])
            prefetch(&keys[table.slots[keys[min(i + 8, ngram_count)] >> table.shift]])
            previous[i] = insert_position(table, i)
            counts[i] = counts[previous[i]] + 1
        # The last occurrence of an n-gram has the total count. Propagate it to the earlier ones.
        for i in reversed(range(1, ngram_count + 1)):
            counts[previous[i]] = counts[i]
        j = 1
        for i in range(1, ngram_count + 1):
            weights[NIST_ORDER_COUNT * token_indices[i] + order] = log2(
                <double>prefix_counts[i] / counts[i]
            )
            if counts[i] > 1 and max_lengths[i] > order + 1:
                keys[j] = combine_hash(keys[i], values[token_indices[i] + order + 1])
                token_indices[j], max_lengths[j] = token_indices[i], max_lengths[i]
                prefix_counts[j] = counts[i]
                j += 1
        ngram_count = j - 1
    return 0


def compute_nist_weights(TokenBatch references not None, const int64_t[::1] pool_offsets not None):
    """Compute NIST's information weights, log2(prefix count / n-gram count).

    Args:
        references: The tokenized references.
        pool_offsets: CSR offsets that divide `references` into separately counted pools.

    Returns:
        The weight of each n-gram, indexed by its first token and then by order.
    """
    cdef size_t token_count = get_token_count(references)
    cdef Py_ssize_t i, text_count = len(references)
    for i in range(pool_offsets.shape[0]):
        if not (pool_offsets[i - 1] if i else 0) <= pool_offsets[i] <= text_count:
            raise ValueError(f"pool_offsets must be sorted and from 0 to {text_count}")
    if token_count > MAX_NIST_TOKENS:
        raise ValueError(
            f"references must have at most {<size_t>MAX_NIST_TOKENS:,} tokens, got {token_count:,}"
        )
    weights = np.zeros((token_count + 1, NIST_ORDER_COUNT))
    cdef double[:, ::1] view = weights
    cdef ByteBuffer scratch = ByteBuffer()
    with nogil:
        for i in range(pool_offsets.shape[0] - 1):
            compute_pool_weights(
                references, pool_offsets[i], pool_offsets[i + 1], scratch, &view[0, 0]
            )
    return weights


cdef class NistKernel(MetricKernel):
    """A row is (mean reference length, matched information by order, n-grams by order).

    `weights` is the result of `compute_nist_weights(references, ...)`. Both may be omitted if only
    `compute_score` is used.
    """

    cdef TokenBatch references
    cdef const double[:, ::1] weights
    cdef ByteBuffer weight_buffer
    cdef double* group_weights  # Indexed by order, then n-gram id.
    cdef double mean_reference_length

    def __cinit__(self, TokenBatch references=None, weights=None):
        self.order_count, self.width = NIST_ORDER_COUNT, 1 + 2 * NIST_ORDER_COUNT
        self.is_multi_reference = True
        self.references, self.weight_buffer = references or TokenBatch(), ByteBuffer()
        if references:
            expected_shape = (get_token_count(references) + 1, <size_t>NIST_ORDER_COUNT)
            if weights.shape != expected_shape:
                raise ValueError(f"weights must have shape {expected_shape}, got {weights.shape}")
            self.weights = weights

    cdef int index_group(self, const TokenSequence* sequences, size_t text_count) except -1 nogil:
        self.ngram_index.assign_ids(sequences, text_count, NIST_ORDER_COUNT)
        self.group_weights = <double*>self.weight_buffer.reserve_zeroed(
            sizeof(double) * NIST_ORDER_COUNT * self.ngram_index.position_count
        )
        return 0

    cdef int set_references(self, size_t start, size_t end) except -1 nogil:
        cdef size_t text, order, i, token_offset, token_count = 0
        cdef const NgramOccurrence* ngrams
        self.ngram_index.set_references(start, end)
        for text in range(start, end):
            token_count += self.ngram_index.sequences[text].length
            token_offset = (
                self.ngram_index.sequences[text].tokens - <uint64_t*>self.references.values.data
            )
            if token_offset > get_token_count(self.references):
                with gil:
                    raise ValueError("references must be the batch that NistKernel was given")
            for order in range(NIST_ORDER_COUNT):
                ngrams = get_occurrences(self.ngram_index, text, order)
                for i in range(count_ngrams(self.ngram_index, text, order)):
                    self.group_weights[order * self.ngram_index.position_count + ngrams[i].id] = (
                        self.weights[token_offset + i, order]
                    )
        self.mean_reference_length = <double>token_count / (end - start)
        return 0

    cdef int compute_statistics(self, size_t text, double* row) except -1 nogil:
        cdef size_t order, i, index, ngram_count
        cdef const NgramOccurrence* ngrams
        cdef double information
        cdef bint is_match
        row[0] = self.mean_reference_length
        for order in range(NIST_ORDER_COUNT):
            ngrams, information = get_occurrences(self.ngram_index, text, order), 0
            ngram_count = count_ngrams(self.ngram_index, text, order)
            for i in range(ngram_count):
                index = order * self.ngram_index.position_count + ngrams[i].id
                is_match = ngrams[i].rank < self.ngram_index.clip_counts[index]
                information += self.group_weights[index] * is_match
            row[1 + order], row[1 + NIST_ORDER_COUNT + order] = information, ngram_count
        return 0

    cdef double compute_score(self, const double* row, bint is_sentence) noexcept nogil:
        cdef double score = 0, length = row[1 + NIST_ORDER_COUNT]
        cdef size_t order
        for order in range(NIST_ORDER_COUNT):
            score += row[1 + order] / max(row[1 + NIST_ORDER_COUNT + order], 1)
        if 0 < length < row[0]:  # The brevity penalty is 0.5 at a length ratio of 2/3.
            score *= pow(0.5, pow(log(length / row[0]) / log(1.5), 2))
        return score
