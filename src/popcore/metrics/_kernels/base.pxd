from popcore.metrics._kernels.ngrams cimport NgramIndex
from popcore.metrics._kernels.tokens cimport TokenSequence


cdef enum:
    MAX_WIDTH = 96
    INTERRUPT_CHECK_INTERVAL = 1 << 24  # In inner-loop iterations: tens of milliseconds.


cdef class MetricKernel:
    cdef readonly size_t width  # The number of values in a row of statistics, up to MAX_WIDTH.
    cdef size_t layer_count
    cdef size_t order_count
    cdef bint is_multi_reference  # If false, references are scored separately and the best is kept.
    cdef double sign  # 1 if a higher score is better, otherwise -1.
    cdef NgramIndex ngram_index
    cdef size_t iteration_count  # Since the last call of `check_interrupt`.

    cdef int check_interrupt(self) except -1 with gil
    cdef int index_group(self, const TokenSequence* sequences, size_t text_count) except -1 nogil
    cdef int set_references(self, size_t start, size_t end) except -1 nogil
    cdef int compute_statistics(self, size_t text, double* row) except -1 nogil
    cdef double compute_score(self, const double* row, bint is_sentence) noexcept nogil


cdef inline int count_iterations(MetricKernel kernel, size_t count) except -1 nogil:
    """Record about `count` inner-loop iterations, and check for an interrupt at intervals."""
    kernel.iteration_count += count
    return kernel.check_interrupt() if kernel.iteration_count > INTERRUPT_CHECK_INTERVAL else 0
