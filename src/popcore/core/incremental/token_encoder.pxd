from cpython.object cimport PyObject

from popcore.core.analysis.analyser cimport AnalyserKernel, AnalysisWorkspace
from popcore.core.common.buffer cimport ByteBuffer
from popcore.core.incremental.state cimport EncodedToken, FeatureConfig


cdef class TokenEncoder:
    cdef AnalysisWorkspace workspace
    cdef ByteBuffer token_memory
    cdef ByteBuffer word_memory
    cdef ByteBuffer flag_memory
    cdef const EncodedToken* tokens

    cdef int encode(
        self, AnalyserKernel kernel, const FeatureConfig* config, PyObject** texts, size_t count
    ) except -1 nogil
    cdef int append_words(self, const FeatureConfig* config, size_t word_count) except -1 nogil
