"""A direct-mapped cache from a raw token to its EncodedToken, keyed by a hash of its content.

A miss runs the TokenEncoder, so the cache's contents never change a result.
"""

cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from popcore.core.analysis.analyser cimport AnalyserKernel
from popcore.core.analysis.text_view cimport TextView, view_string
from popcore.core.common.buffer cimport ByteBuffer
from popcore.core.common.hashing cimport BASE, GOLDEN_RATIO, multiply_and_fold, prefetch
from popcore.core.incremental.state cimport EncodedToken, EncodedWord, FeatureConfig
from popcore.core.incremental.token_encoder cimport TokenEncoder

import numpy as np


cdef enum:
    ENTRY_COUNT = 1 << 16  # 8 MB, of which only the pages that are used become resident.
    CACHE_LINE_SIZE = 64


cdef inline uint64_t hash_token(TextView text, bint has_suffix_hashes) noexcept nogil:
    """Return a hash that is not 0. `has_suffix_hashes` changes the encoding, so it is hashed."""
    cdef const uint8_t* data = <const uint8_t*>text.data
    cdef size_t i = 0, size = <size_t>text.length * text.encoding
    cdef uint64_t chunk = 0, hash = ((size << 4) | (text.encoding << 1) | has_suffix_hashes) * BASE
    cdef uint32_t first, last
    if size >= 8:
        while i + 8 < size:
            memcpy(&chunk, data + i, 8)
            hash = multiply_and_fold(hash ^ chunk, GOLDEN_RATIO)
            i += 8
        memcpy(&chunk, data + size - 8, 8)
    elif size >= 4:
        memcpy(&first, data, 4)
        memcpy(&last, data + size - 4, 4)
        chunk = (<uint64_t>last << 32) | first
    elif size:
        chunk = data[0] | (data[size >> 1] << 8) | (data[size - 1] << 16)
    return multiply_and_fold(hash ^ chunk, GOLDEN_RATIO) | 1


cdef inline CacheEntry* get_entry(CacheEntry* entries, uint64_t hash) noexcept nogil:
    return &entries[(hash >> 32) & (ENTRY_COUNT - 1)]


cdef inline void read_entry(CacheEntry* entry, EncodedToken* token) noexcept nogil:
    token.words, token.word_count = &entry.words[0], entry.word_count
    token.leading_flags, token.leading_length = &entry.flags[0], entry.leading_length
    token.trailing_flags = &entry.flags[entry.leading_length]
    token.trailing_length, token.has_symbol = entry.trailing_length, entry.has_symbol
    token.last_letter_flags = entry.last_letter_flags
    token.ends_in_single_letter = entry.ends_in_single_letter


cdef inline void write_entry(
    CacheEntry* entry, uint64_t hash, const EncodedToken* token
) noexcept nogil:
    """Replace `entry` with `token`, unless it has too many words or flags to fit."""
    cdef size_t i, flag_count = token.leading_length + token.trailing_length
    if token.word_count > MAX_ENTRY_WORDS or flag_count > MAX_ENTRY_FLAGS:
        return
    entry.hash, entry.word_count, entry.has_symbol = hash, token.word_count, token.has_symbol
    entry.leading_length, entry.trailing_length = token.leading_length, token.trailing_length
    entry.last_letter_flags = token.last_letter_flags
    entry.ends_in_single_letter = token.ends_in_single_letter
    entry.words[0] = token.words[0]  # Readable even if word_count is 0.
    for i in range(1, token.word_count):
        memcpy(&entry.words[i], &token.words[i], sizeof(EncodedWord))
    if flag_count:
        memcpy(entry.flags, token.leading_flags, 2 * flag_count)


@cython.final
cdef class TokenCache:
    """One thread's cache for one analyser and model."""

    def __cinit__(self):
        cdef uint8_t[::1] memory = np.zeros((ENTRY_COUNT + 1) * sizeof(CacheEntry), np.uint8)
        self.memory, self.encoder, self.scratch = memory, TokenEncoder(), ByteBuffer()
        self.entries = <CacheEntry*>&memory[-<size_t>&memory[0] % sizeof(CacheEntry)]

    cdef void prefetch_token(self, const FeatureConfig* config, PyObject* text) noexcept nogil:
        """Prefetch the whole entry of `text`. A step reads its flags, and candidates do not."""
        cdef const char* entry = <const char*>get_entry(
            self.entries, hash_token(view_string(text), config.analysis.compute_suffix_hashes)
        )
        prefetch(entry)
        prefetch(entry + CACHE_LINE_SIZE)

    cdef const EncodedToken* lookup_tokens(
        self, AnalyserKernel kernel, const FeatureConfig* config, PyObject** texts, size_t count
    ) except NULL nogil:
        """Return the tokens of `texts`. They are valid until `store_misses`, which evicts."""
        cdef EncodedToken* tokens = <EncodedToken*>self.scratch.reserve(
            count * (sizeof(EncodedToken) + sizeof(uint64_t) + sizeof(size_t) + sizeof(PyObject*))
        )
        cdef uint64_t* hashes = <uint64_t*>(tokens + count)
        cdef size_t* miss_indices = <size_t*>(hashes + count)
        cdef PyObject** miss_texts = <PyObject**>(miss_indices + count)
        cdef CacheEntry* entry
        cdef size_t i, miss_count = 0
        for i in range(count):
            hashes[i] = hash_token(view_string(texts[i]), config.analysis.compute_suffix_hashes)
            prefetch(get_entry(self.entries, hashes[i]))
        for i in range(count):
            entry = get_entry(self.entries, hashes[i])
            read_entry(entry, &tokens[i])
            hashes[miss_count], miss_indices[miss_count] = hashes[i], i
            miss_texts[miss_count] = texts[i]
            miss_count += entry.hash != hashes[i]
        if miss_count:
            self.encoder.encode(kernel, config, miss_texts, miss_count)
        for i in range(miss_count):
            tokens[miss_indices[i]] = self.encoder.tokens[i]
        self.miss_hashes, self.miss_count = hashes, miss_count
        return tokens

    cdef void store_misses(self) noexcept nogil:
        """Insert the tokens that the last `lookup_tokens` had to encode."""
        cdef size_t i
        for i in range(self.miss_count):
            write_entry(
                get_entry(self.entries, self.miss_hashes[i]),
                self.miss_hashes[i],
                &self.encoder.tokens[i],
            )
        self.miss_count = 0

    cdef void clear(self) noexcept nogil:
        memset(self.entries, 0, ENTRY_COUNT * sizeof(CacheEntry))
