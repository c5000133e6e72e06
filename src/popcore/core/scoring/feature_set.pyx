"""Features as the kernels see them: coefficients and flags, without names."""

from libc.stdint cimport uint8_t

import numpy as np


cdef class FeatureSet:
    """The features that one call computes.

    Each of `features` is a pair of an Aggregation and a mapping from Statistic to coefficient.
    `needs_arcs` turns the parser on, and `needs_ngrams` the n-gram model.
    """

    def __cinit__(self, features, *, bint needs_arcs, bint needs_ngrams):
        cdef uint8_t[::1] memory = np.zeros((len(features) + 1) * sizeof(FeatureC), np.uint8)
        cdef FeatureC* feature = <FeatureC*>&memory[0]
        cdef int index
        self.memory = memory
        self.c = FeatureSetC(feature, len(features), needs_arcs, needs_ngrams, False, False)
        for aggregation, coefficients in features:
            feature.aggregation = aggregation
            for index in range(STATISTIC_COUNT):
                feature.coefficients[index] = coefficients.get(index, 0)
                if feature.coefficients[index]:
                    feature.term_indices[feature.term_count] = index
                    feature.term_count += 1
            self.c.needs_pairing |= feature.coefficients[<int>PAIRING] != 0
            self.c.needs_lower_orders |= feature.coefficients[<int>UNIGRAM_LOG_PROB] != 0
            self.c.needs_lower_orders |= feature.coefficients[<int>CLASS_LOG_PROB] != 0
            feature += 1
