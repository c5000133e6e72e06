cimport cython
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t

from popcore.core.analysis.analyser cimport AnalyserKernel, AnalysisWorkspace
from popcore.core.analysis.lexicon cimport WordC
from popcore.core.analysis.scanner cimport LEADING_MASK
from popcore.core.common.buffer cimport ByteBuffer
from popcore.core.common.hash_table cimport HashTableC
from popcore.core.scoring.token_splitter cimport Token


cdef enum RecordFlag:
    # The low byte of a header. Its LEADING_MASK bits are the flags that the next word gets.
    HAS_NEXT_WORD = 1  # In the same token.
    IS_WORDLESS = 4  # The token has no word, so the record's other fields are 0.
    HAS_KEY = 8  # In its most frequent analysis.


cdef struct WordRecord:
    # All that no context decides about one word of a token. Two fit a cache line.
    uint64_t header  # RecordFlag bits, below 56 bits of hash in the table.
    uint64_t key_hash
    uint32_t entry
    uint32_t feature_bits
    uint32_t key_id  # Of the most frequent analysis.
    uint16_t boundary_flags  # Without the leading flags, in a token's first word.
    uint8_t spelling
    uint8_t length


@cython.final
cdef class TokenTable:
    cdef AnalyserKernel kernel
    cdef const HashTableC* keys
    cdef object owners
    cdef WordRecord* slots
    cdef AnalysisWorkspace workspace
    cdef ByteBuffer record_memory
    cdef ByteBuffer index_memory
    cdef ByteBuffer decoded
    # The result of `lookup_tokens`. Record i is the first word of token i, and later words follow
    # after those of all tokens.
    cdef WordRecord* records
    cdef uint32_t* second_words  # By token, the record of its second word; the others follow that.
    cdef size_t record_count
    cdef bint needs_suffix_hashes  # Set by the caller. Without them, no token is cached.
    cdef size_t sampled_count  # Tokens since the hit rate was last checked.
    cdef size_t sampled_miss_count
    cdef size_t paused_count  # The words for which the table should not be used.

    cdef int lookup_tokens(self, const Token* tokens, size_t count) except -1 nogil
    cdef void update_pause(self, size_t token_count, size_t miss_count) noexcept nogil
    cdef int reserve_records(self, size_t count) except -1 nogil
    cdef int copy_later_words(self, uint64_t hash, size_t token_index) except -1 nogil
    cdef Py_ssize_t analyse_tokens(
        self, const Token* tokens, const uint32_t* indices, size_t count
    ) except -1 nogil
    cdef int store_words(
        self, const Token* tokens, const uint32_t* indices, size_t count, size_t word_count
    ) except -1 nogil


cdef inline uint16_t get_next_flags(const WordRecord* record) noexcept nogil:
    return record.header & LEADING_MASK


cdef inline WordC to_word(const WordRecord* record, uint16_t leading_flags) noexcept nogil:
    return WordC(
        key_hash=record.key_hash,
        entry=record.entry,
        feature_bits=record.feature_bits,
        particle_bits=0,
        start=0,
        end=0,
        length=record.length,
        spelling=record.spelling,
        boundary_flags=record.boundary_flags | leading_flags,
    )
