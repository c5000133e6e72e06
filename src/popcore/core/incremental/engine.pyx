"""Incremental scoring for Python: immutable states, and the calls that advance them."""

cimport cython
from cpython.buffer cimport PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from cpython.object cimport PyObject
from libc.stdint cimport uint32_t
from libc.string cimport memcpy

from popcore.core.analysis.analyser cimport (
    BLOCK_SIZE,
    AnalyserKernel,
    check_text,
    check_texts,
    get_item_pointers,
)
from popcore.core.common.memory cimport get_data_pointer
from popcore.core.common.pool cimport WorkspacePool
from popcore.core.incremental.state cimport (
    Accumulators,
    EncodedToken,
    FeatureConfig,
    IncrementalState,
)
from popcore.core.incremental.step cimport (
    advance_state,
    copy_state,
    finish_state,
    init_state,
    score_candidates,
    write_context,
)
from popcore.core.incremental.token_cache cimport TokenCache
from popcore.core.scoring.count_model cimport CountModel
from popcore.core.scoring.feature_set cimport (
    MEAN_PER_KEYED_WORD,
    MEAN_PER_TOKEN,
    FeatureC,
    FeatureSet,
)

import numpy as np

from popcore.errors import ModelError


cdef enum:
    FREE_LIST_CAPACITY = 256

# The memory of deallocated states, guarded by the GIL. Cython's free list would zero all of it,
# although a step only writes the part that is in use.
cdef IncrementalState* free_states[FREE_LIST_CAPACITY]
cdef size_t free_state_count = 0


cdef class FeatureScorer:
    """The only feature of `features`, for one model. `key` identifies it in states.

    The other arguments are the fields of FeatureConfig.
    """

    def __cinit__(
        self,
        AnalyserKernel kernel not None,
        CountModel model not None,
        FeatureSet features not None,
        tuple key not None,
        *,
        bint additive,
        bint head_final,
        double word_mean,
        double arc_mean,
        double typical_log_f,
        str plain_punctuation not None,
    ):
        if features.c.count != 1:
            raise ValueError(f"features must have 1 feature, got {features.c.count}")
        if features.c.needs_ngrams and model.ngram_model is None:
            raise ValueError("the feature needs an n-gram model, but ngram_model is None")
        self.kernel, self.model, self.key = kernel, model, key
        cdef const FeatureC* feature = features.c.features
        cdef FeatureConfig* config = &self.config
        config.analysis, config.counts = kernel.config, &model.c
        config.analysis.compute_suffix_hashes = features.c.needs_ngrams
        if not features.c.needs_arcs:
            config.analysis.parser = NULL
        if features.c.needs_ngrams:
            config.ngrams = &model.ngram_model.c
        memcpy(config.coefficients, feature.coefficients, sizeof(config.coefficients))
        config.counts_keyed_words = feature.aggregation == MEAN_PER_KEYED_WORD
        config.counts_tokens = feature.aggregation == MEAN_PER_TOKEN
        config.additive, config.head_final = additive, head_final
        config.word_mean, config.arc_mean = word_mean, arc_mean
        config.typical_log_f = typical_log_f
        config.analysis.normalize_for_scoring = True
        self.plain_punctuation = np.array(list(map(ord, plain_punctuation)), np.uint32)
        cdef const uint32_t[::1] code_points = self.plain_punctuation
        config.plain_punctuation = get_data_pointer(code_points)
        config.plain_punctuation_count = len(code_points)

    cdef int check_mappings(self, bint is_single_call) except -1:
        """Check the model's file, if the analyser's check in `lookup_block` does not cover it."""
        if self.model.guard is not None and self.model.guard is not self.kernel.guard:
            self.model.guard.check_file(is_single_call)
        return 0


@cython.final
@cython.no_gc
@cython.freelist(64)
cdef class State:
    """The state of an incrementally scored text, from `Scorer.start` or `Scorer.advance`.

    A state is immutable, and can be hashed, compared, copied and pickled.
    """

    cdef FeatureScorer scorer  # None after unpickling.
    cdef readonly tuple _key
    cdef readonly bytes _partial_word
    cdef double partial_word_score  # The provisional score of `_partial_word`.
    cdef IncrementalState* c

    def __cinit__(self):
        global free_state_count
        if free_state_count:
            free_state_count -= 1
            self.c = free_states[free_state_count]
        else:
            self.c = <IncrementalState*>PyMem_Calloc(1, sizeof(IncrementalState))
            if not self.c:
                raise MemoryError

    def __dealloc__(self):
        global free_state_count
        if self.c and free_state_count < FREE_LIST_CAPACITY:
            free_states[free_state_count] = self.c
            free_state_count += 1
        else:
            PyMem_Free(self.c)

    def __init__(self):
        raise TypeError("State cannot be instantiated; call Scorer.start")

    @property
    def score(self):
        """The sum of all deltas so far."""
        return self.c.emitted_score + self.partial_word_score

    @property
    def context(self):
        """A hashable value without the sums. Hypotheses with equal contexts can be merged."""
        cdef IncrementalState context
        write_context(self.c, &context)
        return self._key, self._partial_word, (<char*>&context)[:sizeof(IncrementalState)]

    cdef tuple to_comparable(self):
        sums = (<char*>&self.c.sums)[:sizeof(Accumulators)]
        return self.context, self.c.emitted_score, self.partial_word_score, sums

    def __eq__(self, other):
        if type(other) is not State:
            return NotImplemented
        return self.to_comparable() == (<State>other).to_comparable()

    def __hash__(self):
        return hash(self.to_comparable())

    def __copy__(self):
        return self

    def __deepcopy__(self, memo):
        return self

    def __reduce__(self):
        cdef bytearray data = bytearray(sizeof(IncrementalState))
        copy_state(<IncrementalState*><char*>data, self.c)
        return restore_state, (self._key, self._partial_word, self.partial_word_score, bytes(data))

    def __repr__(self):
        return f"<popcore.State {self._key[1]} {self.score:.6f}>"


def restore_state(
    tuple key not None, bytes partial_word not None, double partial_word_score, bytes data not None
):
    """Unpickle a State."""
    cdef State state = State.__new__(State)
    if len(data) != sizeof(IncrementalState):
        raise ModelError("this state was pickled by another version of popcore")
    memcpy(state.c, <char*>data, sizeof(IncrementalState))
    state._key, state._partial_word = key, partial_word
    state.partial_word_score = partial_word_score
    return state


cpdef State check_state(state):
    """Return `state`, or raise TypeError if it is not a State."""
    if type(state) is not State:
        raise TypeError(f"state must be a State from start or advance, not {type(state).__name__}")
    return <State>state


cdef inline State clone_state(State state, FeatureScorer scorer):
    """Copy `state` without its partial word."""
    cdef State clone = State.__new__(State)
    clone.scorer, clone._key, clone._partial_word = scorer, scorer.key, b""
    copy_state(clone.c, state.c)
    return clone


@cython.final
cdef class IncrementalEngine:
    """A cache of one model's FeatureScorers, and the operations on their states.

    `create_scorer(key)` returns a FeatureScorer, or raises if `key` belongs to another model.
    """

    cdef object create_scorer
    cdef dict scorers
    cdef WorkspacePool cache_pool
    cdef TokenCache idle_cache  # The pool only serves concurrent calls.
    cdef object token  # Identifies this engine's scorers without a reference cycle.

    def __cinit__(self, create_scorer):
        self.create_scorer, self.scorers, self.token = create_scorer, {}, object()
        self.cache_pool = WorkspacePool(TokenCache)

    cdef inline TokenCache acquire_cache(self):
        cdef TokenCache cache = self.idle_cache
        if cache is None:
            return self.cache_pool.acquire()
        self.idle_cache = None
        return cache

    cdef inline int release_cache(self, TokenCache cache, size_t token_count) except -1:
        """Store the misses of `cache`, and keep it unless a long input has grown its buffers."""
        cdef size_t capacity = max(cache.encoder.workspace.capacity, 4 * token_count)
        cache.store_misses()
        if self.idle_cache is None and capacity <= BLOCK_SIZE:
            self.idle_cache = cache
            return 0
        return self.cache_pool.release(cache, capacity)

    def clear_token_caches(self):
        """Forget every cached token, as a benchmark must between rounds."""
        for cache in [self.idle_cache, *self.cache_pool.idle]:
            if cache is not None:
                (<TokenCache>cache).clear()

    cpdef FeatureScorer get_scorer(self, tuple key):
        if key not in self.scorers:
            scorer = self.create_scorer(key)
            (<FeatureScorer?>scorer).engine_token = self.token
            self.scorers[key] = scorer
        return self.scorers[key]

    cdef inline FeatureScorer get_state_scorer(self, State state):
        if state.scorer is not None and state.scorer.engine_token is self.token:
            return state.scorer
        return self.get_scorer(state._key)

    cdef inline State end_partial_word(self, State state):
        """Return the state after the partial word, if any, with the emitted score unchanged."""
        if not state._partial_word:
            return state
        word = state._partial_word.decode("utf-8", "replace")
        cdef State ended = self.advance(self.with_partial_word(state, b"", 0), word)[1]
        ended.c.emitted_score = state.c.emitted_score + state.partial_word_score
        return ended

    def start(self, tuple key not None):
        cdef State state = State.__new__(State)
        state.scorer = self.get_scorer(key)
        state._key, state._partial_word = state.scorer.key, b""
        init_state(&state.scorer.config, state.c)
        return state

    cpdef State with_partial_word(self, State state, bytes partial_word, double provisional_score):
        """Return `state` with its partial word replaced."""
        cdef State clone = clone_state(state, self.get_state_scorer(check_state(state)))
        clone._partial_word, clone.partial_word_score = partial_word, provisional_score
        return clone

    cpdef tuple advance(self, state, word):
        """Append one word to a text.

        Args:
            state: A state from `start` or `advance`. It is not modified.
            word: The text between two spaces, with its punctuation.

        Returns:
            The change of the score, and the new state.

        Raises:
            TypeError: `state` is not a `State`, or `word` is not a `str`.
            ModelError: `state` belongs to another model.
        """
        cdef FeatureScorer scorer = self.get_state_scorer(check_state(state))
        check_text(word)
        cdef PyObject* text = <PyObject*>word
        if self.idle_cache is not None:
            self.idle_cache.prefetch_token(&scorer.config, text)
        scorer.kernel.check_mapping(True)
        scorer.check_mappings(True)
        cdef State next_state = clone_state(self.end_partial_word(<State>state), scorer)
        cdef TokenCache cache = self.acquire_cache()
        cdef double delta = advance_state(
            &scorer.config,
            next_state.c,
            cache.lookup_tokens(scorer.kernel, &scorer.config, &text, 1),
        )
        self.release_cache(cache, 1)
        return delta, next_state

    def finish(self, state):
        """Return the closing delta."""
        cdef FeatureScorer scorer = self.get_state_scorer(check_state(state))
        scorer.kernel.check_mapping(True)
        scorer.check_mappings(True)
        cdef State clone = clone_state(self.end_partial_word(state), scorer)
        return finish_state(&scorer.config, clone.c)

    def score_continuations(
        self, tuple states not None, tuple words not None, Py_ssize_t width, bint is_shared
    ):
        """Return a row of `width` deltas for each state.

        `words` is one row for all states if `is_shared`, and else the states' rows, concatenated.
        """
        cdef size_t count = len(words), expected_count = width * (is_shared or len(states))
        if count != expected_count:
            raise ValueError(f"words must have {expected_count} items, got {count}")
        return self.write_deltas(states, words, width, is_shared, np.empty((len(states), width)))

    def advance_many(self, state, tuple words not None):
        """Return the delta of `advance` for each of `words`."""
        return self.write_deltas((state,), words, len(words), True, np.empty(len(words)))

    cdef write_deltas(self, tuple states, tuple words, size_t width, bint is_shared, deltas):
        """Fill and return `deltas`, a contiguous float64 array of `width` items for each state."""
        check_texts(words)
        cdef size_t row, count = len(words)
        if not states or not width:
            return deltas
        cdef FeatureScorer scorer = self.get_state_scorer(check_state(states[0]))
        scorer.kernel.check_mapping(count == 1)
        scorer.check_mappings(False)
        cdef list ended_states = []
        for state in states:
            if self.get_state_scorer(check_state(state)) is not scorer:
                raise ValueError("all states must have the same feature and additive mode")
            ended_states.append(self.end_partial_word(state))
        cdef TokenCache cache = self.acquire_cache()
        cdef PyObject** beam = get_item_pointers(ended_states)
        cdef PyObject** texts = get_item_pointers(words)
        cdef size_t row_count = len(states)
        cdef const EncodedToken* tokens
        cdef Py_buffer output  # Cheaper to acquire than a typed memoryview.
        PyObject_GetBuffer(deltas, &output, PyBUF_WRITABLE)
        try:
            with nogil:
                tokens = cache.lookup_tokens(scorer.kernel, &scorer.config, texts, count)
                for row in range(row_count):
                    score_candidates(
                        &scorer.config,
                        (<State>beam[row]).c,
                        tokens + (0 if is_shared else row * width),
                        NULL,
                        width,
                        <double*>output.buf + row * width,
                    )
        finally:
            PyBuffer_Release(&output)
        self.release_cache(cache, count)
        return deltas
