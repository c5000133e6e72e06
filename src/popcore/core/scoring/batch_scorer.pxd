cimport cython

from popcore.core.analysis.analyser cimport AnalyserKernel
from popcore.core.analysis.text_view cimport TextView
from popcore.core.common.buffer cimport ByteBuffer
from popcore.core.common.pool cimport WorkspacePool
from popcore.core.scoring.count_model cimport CountModel, FeatureOutput, ScoringWorkspace
from popcore.core.scoring.feature_set cimport FeatureSetC
from popcore.core.scoring.token_splitter cimport TokenSplitter
from popcore.core.scoring.token_table cimport TokenTable
from popcore.core.scoring.word_resolver cimport WordResolver


@cython.final
cdef class BatchWorkspace:
    cdef CountModel model
    cdef TokenSplitter splitter
    cdef readonly TokenTable table
    cdef WordResolver resolver
    cdef ScoringWorkspace scoring
    cdef ByteBuffer parser_scratch
    cdef ByteBuffer view_memory  # For the caller's array of TextView.
    cdef size_t foreign_count
    cdef size_t max_text_length

    cdef int score_views(
        self,
        const TextView* texts,
        size_t count,
        const FeatureSetC* features,
        FeatureOutput* output,
    ) except -1 nogil
    cdef int score_block(
        self, size_t text_count, const FeatureSetC* features, FeatureOutput* output
    ) except -1 nogil


@cython.final
cdef class BatchScorer:
    cdef AnalyserKernel kernel
    cdef CountModel model
    cdef WorkspacePool workspace_pool
    cdef object report_counts
    cdef size_t unreported_count

    cdef BatchWorkspace acquire_workspace(self, bint is_single_call)
    cdef int release_workspace(self, BatchWorkspace workspace) except -1
