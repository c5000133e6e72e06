from popcore.core.analysis.analyser cimport AnalyserKernel
from popcore.core.incremental.state cimport FeatureConfig
from popcore.core.scoring.count_model cimport CountModel


cdef class FeatureScorer:
    cdef FeatureConfig config
    cdef AnalyserKernel kernel
    cdef CountModel model
    cdef object plain_punctuation
    cdef object engine_token
    cdef readonly tuple key

    cdef int check_mappings(self, bint is_single_call) except -1
