from libc.stdint cimport uint32_t

from popcore.core.incremental.state cimport EncodedToken, FeatureConfig, IncrementalState


cdef void init_state(const FeatureConfig* config, IncrementalState* state) noexcept nogil
cdef void copy_state(IncrementalState* target, const IncrementalState* source) noexcept nogil
cdef double advance_state(
    const FeatureConfig* config, IncrementalState* state, const EncodedToken* token
) noexcept nogil
cdef double finish_state(const FeatureConfig* config, IncrementalState* state) noexcept nogil
cdef void score_candidates(
    const FeatureConfig* config,
    const IncrementalState* state,
    const EncodedToken* tokens,
    const uint32_t* indices,
    size_t count,
    double* deltas,
) noexcept nogil
cdef void write_context(const IncrementalState* state, IncrementalState* context) noexcept nogil
