cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport uint8_t, uint16_t, uint64_t

from popcore.core.analysis.analyser cimport AnalyserKernel
from popcore.core.common.buffer cimport ByteBuffer
from popcore.core.incremental.state cimport EncodedToken, EncodedWord, FeatureConfig
from popcore.core.incremental.token_encoder cimport TokenEncoder


cdef enum:
    MAX_ENTRY_WORDS = 2
    MAX_ENTRY_FLAGS = 8


cdef struct CacheEntry:
    # An EncodedToken in two cache lines. One word without punctuation needs only the first.
    uint64_t hash  # 0 if the entry is empty.
    uint16_t last_letter_flags
    uint8_t word_count
    uint8_t leading_length
    uint8_t trailing_length
    uint8_t ends_in_single_letter
    uint8_t has_symbol
    EncodedWord words[MAX_ENTRY_WORDS]
    uint16_t flags[MAX_ENTRY_FLAGS]  # The leading flags, then the trailing flags.


@cython.final
cdef class TokenCache:
    cdef object memory
    cdef CacheEntry* entries
    cdef TokenEncoder encoder
    cdef ByteBuffer scratch
    cdef uint64_t* miss_hashes  # In parallel with `encoder.tokens`.
    cdef size_t miss_count

    cdef void prefetch_token(self, const FeatureConfig* config, PyObject* text) noexcept nogil
    cdef const EncodedToken* lookup_tokens(
        self, AnalyserKernel kernel, const FeatureConfig* config, PyObject** texts, size_t count
    ) except NULL nogil
    cdef void store_misses(self) noexcept nogil
    cdef void clear(self) noexcept nogil
