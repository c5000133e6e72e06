"""The implementation of include/popcore.h."""

from cpython.object cimport PyObject
from cpython.pycapsule cimport PyCapsule_GetContext, PyCapsule_New, PyCapsule_SetContext
from cpython.ref cimport Py_DECREF, Py_INCREF
from libc.math cimport NAN
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcmp

from popcore_api cimport POPCORE_API_VERSION, POPCORE_CAPSULE, popcore_api

from popcore.core.analysis.analyser cimport check_texts, get_item_pointers
from popcore.core.common.hashing cimport combine_hash
from popcore.core.incremental.engine cimport FeatureScorer
from popcore.core.incremental.state cimport EncodedToken, FeatureConfig, IncrementalState
from popcore.core.incremental.step cimport (
    advance_state,
    copy_state,
    finish_state,
    init_state,
    score_candidates,
    write_context,
)
from popcore.core.incremental.token_encoder cimport TokenEncoder


cdef struct ApiHandleC:
    popcore_api api  # First, so that a pointer to it is a pointer to the handle.
    const FeatureConfig* config
    const EncodedToken* tokens


cdef class ApiHandle:
    cdef ApiHandleC c
    cdef FeatureScorer scorer
    cdef TokenEncoder encoder


cdef void api_start(const popcore_api* api, void* state) noexcept nogil:
    init_state((<ApiHandleC*>api).config, <IncrementalState*>state)


cdef double api_advance(
    const popcore_api* api, const void* state, uint32_t word_id, void* next_state
) noexcept nogil:
    cdef const ApiHandleC* handle = <ApiHandleC*>api
    if next_state != state:
        copy_state(<IncrementalState*>next_state, <const IncrementalState*>state)
    if word_id >= api.word_count:
        return NAN
    return advance_state(handle.config, <IncrementalState*>next_state, &handle.tokens[word_id])


cdef int api_advance_beam(
    const popcore_api* api,
    const void* states,
    size_t state_count,
    const uint32_t* word_ids,
    size_t width,
    double* deltas,
) noexcept nogil:
    cdef const ApiHandleC* handle = <ApiHandleC*>api
    cdef uint32_t max_word_id = 0
    cdef size_t i
    for i in range(state_count * width):
        max_word_id = max(max_word_id, word_ids[i])
    if state_count * width and max_word_id >= api.word_count:
        return -1
    for i in range(state_count):
        score_candidates(
            handle.config,
            <const IncrementalState*>states + i,
            handle.tokens,
            word_ids + i * width,
            width,
            deltas + i * width,
        )
    return 0


cdef double api_finish(const popcore_api* api, const void* state) noexcept nogil:
    cdef IncrementalState clone
    copy_state(&clone, <const IncrementalState*>state)
    return finish_state((<ApiHandleC*>api).config, &clone)


cdef uint64_t api_hash_context(const popcore_api* api, const void* state) noexcept nogil:
    cdef IncrementalState context
    cdef uint64_t hash = 1
    cdef size_t i
    write_context(<const IncrementalState*>state, &context)
    for i in range(sizeof(IncrementalState) // 8):
        hash = combine_hash(hash, (<uint64_t*>&context)[i])
    return hash


cdef int api_same_context(
    const popcore_api* api, const void* first, const void* second
) noexcept nogil:
    cdef IncrementalState[2] contexts
    write_context(<const IncrementalState*>first, &contexts[0])
    write_context(<const IncrementalState*>second, &contexts[1])
    return memcmp(&contexts[0], &contexts[1], sizeof(IncrementalState)) == 0


cdef void destroy_capsule(object capsule) noexcept:
    Py_DECREF(<object>PyCapsule_GetContext(capsule))


def create_capsule(FeatureScorer scorer not None, tuple words not None):
    """Return a capsule of the popcore_api in which a word's id is its index in `words`."""
    check_texts(words)
    cdef ApiHandle handle = ApiHandle()
    handle.scorer, handle.encoder = scorer, TokenEncoder()
    handle.encoder.encode(scorer.kernel, &scorer.config, get_item_pointers(words), len(words))
    handle.encoder.workspace = None
    handle.c.config, handle.c.tokens = &scorer.config, handle.encoder.tokens
    handle.c.api = popcore_api(
        POPCORE_API_VERSION,
        len(words),
        sizeof(IncrementalState),
        api_start,
        api_advance,
        api_advance_beam,
        api_finish,
        api_hash_context,
        api_same_context,
    )
    capsule = PyCapsule_New(&handle.c, POPCORE_CAPSULE, destroy_capsule)
    Py_INCREF(handle)
    PyCapsule_SetContext(capsule, <PyObject*>handle)
    return capsule
