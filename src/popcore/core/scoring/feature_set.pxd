from libc.math cimport exp


cpdef enum Statistic:
    # What the kernels measure of a text. A feature is a linear combination of these.
    CMC  # A mean over keyed words.
    CMC_DF  # A mean over keyed words.
    DLM  # A mean over arcs.
    KEYED_COUNT
    UNKNOWN_COUNT
    # The terms of fluency, which are all sums.
    NGRAM_LOG_PROB
    UNIGRAM_LOG_PROB
    CLASS_LOG_PROB
    REPEAT_COUNT
    PAIRING
    ARC_LOG_RATIO
    SENTENCE_COUNT
    TOKEN_COUNT  # Words, stop words included, plus sentence ends.
    SPELLING_LOG_PROB  # Of the letters of unknown keys and of unattested inflections.
    FOREIGN_COUNT
    OOV_EXCESS  # The unknown or foreign words beyond a third of all words.


cdef enum:
    STATISTIC_COUNT = 16


cpdef enum Aggregation:
    SUM
    MEAN_PER_KEYED_WORD  # CMC and CMC_DF are such means already.
    MEAN_PER_ARC  # DLM is such a mean already.
    MEAN_PER_TOKEN  # The combination is divided by TOKEN_COUNT.
    PERPLEXITY  # exp(-MEAN_PER_TOKEN).


cdef struct FeatureC:
    double coefficients[STATISTIC_COUNT]
    int term_indices[STATISTIC_COUNT]  # Of the non-zero coefficients.
    int term_count
    Aggregation aggregation


cdef struct FeatureSetC:
    const FeatureC* features
    size_t count
    bint needs_arcs
    bint needs_ngrams
    bint needs_pairing
    bint needs_lower_orders  # UNIGRAM_LOG_PROB or CLASS_LOG_PROB.


cdef class FeatureSet:
    cdef FeatureSetC c
    cdef object memory


cdef inline double compute_feature(
    const FeatureC* feature, const double* statistics
) noexcept nogil:
    cdef double total = 0
    cdef int term, index
    for term in range(feature.term_count):
        index = feature.term_indices[term]
        total += feature.coefficients[index] * statistics[index]
    if feature.aggregation == MEAN_PER_TOKEN:
        return total / statistics[<int>TOKEN_COUNT]
    if feature.aggregation == PERPLEXITY:
        return exp(-total / statistics[<int>TOKEN_COUNT])
    return total
