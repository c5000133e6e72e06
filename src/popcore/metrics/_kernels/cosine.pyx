"""Latent semantic analysis: the cosine of two texts, each a weighted sum of its keys' vectors."""

from libc.math cimport M_LN2, log, sqrt
from libc.stdint cimport int16_t, uint32_t

from popcore.core.common.buffer cimport ByteBuffer
from popcore.core.common.hash_table cimport HashTable, lookup_batch
from popcore.core.common.hashing cimport prefetch
from popcore.metrics._kernels.base cimport MetricKernel
from popcore.metrics._kernels.ngrams cimport NgramOccurrence, get_occurrences
from popcore.metrics._kernels.tokens cimport TokenSequence


cdef inline double compute_dot_product(const float* x, const float* y, size_t size) noexcept nogil:
    """Use four accumulators, since the compiler may not reorder floating-point additions."""
    cdef double[4] sums = [0, 0, 0, 0]
    cdef size_t i, k
    for i in range(size // 4):
        for k in range(4):
            sums[k] += <double>x[4 * i + k] * y[4 * i + k]
    for i in range(size - size % 4, size):
        sums[0] += <double>x[i] * y[i]
    return sums[0] + sums[1] + sums[2] + sums[3]


cdef class CosineKernel(MetricKernel):
    """A row of statistics is (cosine, 1), so the score of a sum of rows is the mean cosine.

    `key_table` maps a token to a one-based key id. The key's vector is
    `vectors[id - 1] * scales[id - 1]`. Tokens with no id or no row in `vectors` are ignored.
    """

    cdef HashTable key_table
    cdef const int16_t[:, ::1] vectors
    cdef const float[::1] scales
    cdef size_t dimension_count, reference_index
    cdef ByteBuffer vector_buffer, term_buffer
    cdef double* squared_norms  # Indexed by text.
    cdef float* text_vectors  # Indexed by text, then dimension.

    def __cinit__(
        self,
        HashTable key_table not None,
        const int16_t[:, ::1] vectors not None,
        const float[::1] scales not None,
    ):
        if not vectors.shape[0] * vectors.shape[1]:
            raise ValueError(
                f"vectors must not be empty, got shape ({vectors.shape[0]}, {vectors.shape[1]})"
            )
        if len(scales) != len(vectors):
            raise ValueError(f"scales must have {len(vectors)} elements, got {len(scales)}")
        self.key_table, self.vectors, self.scales = key_table, vectors, scales
        self.width, self.dimension_count = 2, vectors.shape[1]
        self.vector_buffer, self.term_buffer = ByteBuffer(), ByteBuffer()

    cdef int index_group(self, const TokenSequence* sequences, size_t text_count) except -1 nogil:
        cdef size_t text, i, k, size = self.dimension_count, term_count = self.scales.shape[0]
        self.ngram_index.assign_ids(sequences, text_count, 1)
        self.squared_norms = <double*>self.vector_buffer.reserve_zeroed(
            text_count * (sizeof(double) + sizeof(float) * size)
        )
        self.text_vectors = <float*>(self.squared_norms + text_count)
        cdef uint32_t* terms = <uint32_t*>self.term_buffer.reserve(
            sizeof(uint32_t) * self.ngram_index.position_count
        )
        for text in range(text_count):
            k = self.ngram_index.text_starts[text]
            lookup_batch(
                &self.key_table.c, sequences[text].tokens, sequences[text].length, terms + k
            )
        for i in range(1, self.ngram_index.position_count):
            # Convert the key id to a row index. Id 0 wraps around and is clamped to `term_count`.
            terms[i] = min(<size_t>(terms[i] - 1), term_count)
            prefetch(&self.vectors[0, 0] + terms[i] * size)
            prefetch(&self.vectors[0, 0] + terms[i] * size + 32)
            prefetch(&self.scales[0] + terms[i])

        cdef const NgramOccurrence* unigrams
        cdef const int16_t* term_vector
        cdef float* text_vector
        cdef float weight
        cdef uint32_t term
        for text in range(text_count):
            unigrams = get_occurrences(self.ngram_index, text, 0)
            text_vector = self.text_vectors + text * size
            for i in range(sequences[text].length):
                term = terms[self.ngram_index.text_starts[text] + i]
                if term < term_count:
                    # The weights of a key's occurrences telescope to log(1 + count).
                    weight = log(1 + 1.0 / (unigrams[i].rank + 1)) if unigrams[i].rank else M_LN2
                    weight *= self.scales[term]
                    term_vector = &self.vectors[term, 0]
                    for k in range(size):
                        text_vector[k] += weight * term_vector[k]
            self.squared_norms[text] = compute_dot_product(text_vector, text_vector, size)
        return 0

    cdef int set_references(self, size_t start, size_t end) except -1 nogil:
        self.reference_index = start
        return 0

    cdef int compute_statistics(self, size_t text, double* row) except -1 nogil:
        cdef size_t size = self.dimension_count, reference = self.reference_index
        cdef double norm = sqrt(self.squared_norms[text] * self.squared_norms[reference])
        cdef double product = compute_dot_product(
            self.text_vectors + text * size, self.text_vectors + reference * size, size
        )
        row[0] = max(-1, min(product / norm, 1)) if norm > 0 else 0
        row[1] = 1
        return 0

    cdef double compute_score(self, const double* row, bint is_sentence) noexcept nogil:
        return row[0] / max(row[1], 1)
