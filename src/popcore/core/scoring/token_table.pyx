"""The token table: a direct-mapped cache from a raw token to the records of its words.

A miss runs the scanner and the lexicon, which remain the only definition of the analysis. So the
table's contents never change a result, and it needs nothing in the model file.
"""

cimport cython
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from popcore.core.analysis.analyser cimport AnalyserKernel, AnalysisConfig, AnalysisWorkspace
from popcore.core.analysis.lexicon cimport AMBIGUOUS, IS_FOREIGN, WordC, get_default_key
from popcore.core.analysis.scanner cimport FOREIGN_SCRIPT, LEADING_MASK
from popcore.core.analysis.text_view cimport UTF8, TextView, decode_utf8
from popcore.core.common.buffer cimport ByteBuffer
from popcore.core.common.hash_table cimport HashTable, lookup_batch
from popcore.core.common.hashing cimport combine_hash, prefetch
from popcore.core.scoring.token_splitter cimport UNCACHED_HASH, Token

import numpy as np


cdef enum:
    SLOT_COUNT = 1 << 18  # 8 MB, of which only the pages that are used become resident.
    MAX_CACHED_WORDS = 8  # Of one token.
    PREFETCH_DISTANCE = 48
    # With more misses than this, scanning whole texts is faster, and the table is only sampled.
    MAX_MISS_PERCENT = 36
    SAMPLE_SIZE = 1 << 13  # Tokens.
    PAUSE_SIZE = 1 << 18  # Words.
    FLAG_MASK = 0xFF


cdef inline WordRecord* get_slot(WordRecord* slots, uint64_t hash) noexcept nogil:
    return &slots[hash & (SLOT_COUNT - 1)]


cdef inline bint matches_hash(const WordRecord* record, uint64_t hash) noexcept nogil:
    return (record.header ^ hash) <= FLAG_MASK


cdef inline uint64_t get_next_word_hash(uint64_t hash) noexcept nogil:
    return combine_hash(hash, 1)


cdef inline void store_record(WordRecord* target, WordRecord record) noexcept nogil:
    """Store field by field: a copy of a struct that was just assembled waits for its stores."""
    target.header, target.key_hash, target.entry = record.header, record.key_hash, record.entry
    target.feature_bits, target.key_id = record.feature_bits, record.key_id
    target.boundary_flags = record.boundary_flags
    target.spelling, target.length = record.spelling, record.length


@cython.final
cdef class TokenTable:
    """One thread's cache for an analyser and the table of a model's `keys`."""

    def __cinit__(self, AnalyserKernel kernel not None, HashTable keys not None):
        cdef uint8_t[::1] memory = np.zeros((SLOT_COUNT + 1) * sizeof(WordRecord), np.uint8)
        self.kernel, self.keys, self.owners = kernel, &keys.c, (keys, memory)
        self.slots = <WordRecord*>&memory[-<size_t>&memory[0] % sizeof(WordRecord)]
        self.workspace = AnalysisWorkspace()
        self.record_memory, self.index_memory = ByteBuffer(), ByteBuffer()
        self.decoded = ByteBuffer()

    def clear(self):
        """Forget every token, as a benchmark must between rounds."""
        memset(self.slots, 0, SLOT_COUNT * sizeof(WordRecord))
        self.sampled_count = self.sampled_miss_count = self.paused_count = 0

    cdef void update_pause(self, size_t token_count, size_t miss_count) noexcept nogil:
        """Count down a pause, or start one after a sample with too many misses."""
        if self.paused_count:
            self.paused_count -= min(self.paused_count, self.record_count)
            return
        self.sampled_count += token_count
        if self.sampled_count > SAMPLE_SIZE:  # The first half of a sample only fills the table.
            self.sampled_miss_count += miss_count
        if self.sampled_count >= 2 * SAMPLE_SIZE:
            if 100 * self.sampled_miss_count > MAX_MISS_PERCENT * (
                self.sampled_count - SAMPLE_SIZE
            ):
                self.paused_count = PAUSE_SIZE
            self.sampled_count = self.sampled_miss_count = 0

    cdef int reserve_records(self, size_t count) except -1 nogil:
        """Make capacity for `count` more records, and a zeroed one after them."""
        self.records = <WordRecord*>self.record_memory.reserve(
            (self.record_count + count + 1) * sizeof(WordRecord)
        )
        return 0

    cdef int lookup_tokens(self, const Token* tokens, size_t count) except -1 nogil:
        """Write `records` and `second_words`."""
        self.record_count = 0
        self.reserve_records(count)
        self.record_count = count
        self.second_words = <uint32_t*>self.index_memory.reserve(3 * 4 * (count + 1))
        cdef uint32_t* misses = self.second_words + count + 1
        cdef uint32_t* multiword_hits = misses + count + 1
        cdef WordRecord* slots = self.slots
        cdef WordRecord* records = self.records
        cdef size_t i, start = 0, miss_count = 0, multiword_count = 0
        cdef bint is_hit
        for i in range(min(count, <size_t>PREFETCH_DISTANCE)):
            prefetch(get_slot(slots, tokens[i].hash))
        for i in range(count):
            prefetch(get_slot(slots, tokens[min(i + PREFETCH_DISTANCE, count - 1)].hash))
            records[i] = get_slot(slots, tokens[i].hash)[0]
            is_hit = matches_hash(&records[i], tokens[i].hash)
            misses[miss_count] = multiword_hits[multiword_count] = i
            miss_count += not is_hit
            multiword_count += is_hit & records[i].header & HAS_NEXT_WORD
        for i in range(multiword_count):
            prefetch(get_slot(slots, get_next_word_hash(tokens[multiword_hits[i]].hash)))
        for i in range(multiword_count):
            if not self.copy_later_words(tokens[multiword_hits[i]].hash, multiword_hits[i]):
                misses[miss_count] = multiword_hits[i]
                miss_count += 1
        while start < miss_count:
            start += self.analyse_tokens(tokens, misses + start, miss_count - start)
        memset(&self.records[self.record_count], 0, sizeof(WordRecord))
        self.update_pause(count, miss_count)
        return 0

    cdef int copy_later_words(self, uint64_t hash, size_t token_index) except -1 nogil:
        """Append a token's words after its first, and return 1; or 0 if one has been evicted."""
        cdef const WordRecord* slot
        cdef size_t i
        self.reserve_records(MAX_CACHED_WORDS)
        for i in range(MAX_CACHED_WORDS):
            hash = get_next_word_hash(hash)
            slot = get_slot(self.slots, hash)
            if not matches_hash(slot, hash):
                break
            self.records[self.record_count + i] = slot[0]
            if not slot.header & HAS_NEXT_WORD:
                self.second_words[token_index] = self.record_count
                self.record_count += i + 1
                return 1
        return 0

    cdef Py_ssize_t analyse_tokens(
        self, const Token* tokens, const uint32_t* indices, size_t count
    ) except -1 nogil:
        """Analyse as many of the tokens at `indices` as make a block, and return their number."""
        cdef AnalysisConfig config = self.kernel.config
        config.normalize_for_scoring, config.compute_suffix_hashes = True, self.needs_suffix_hashes
        cdef const Token* token
        cdef TextView text
        cdef uint32_t* characters
        cdef Py_ssize_t length
        self.workspace.reset()
        while self.workspace.text_count < count:
            token = &tokens[indices[self.workspace.text_count]]
            text = TextView(token.data, token.length, token.encoding)
            if token.encoding == UTF8:
                characters = <uint32_t*>self.decoded.reserve(4 * <size_t>token.length)
                length = decode_utf8(text, characters)
                if length < 0:
                    with gil:
                        token.data[:token.length].decode("utf-8")  # Raises UnicodeDecodeError.
                        raise BufferError("a text changed while it was being scored")
                text = TextView(<const char*>characters, length, 4)
            if not self.kernel.scan_text(self.workspace, text, token.ends_text, &config, False):
                break
        count = self.workspace.text_count
        self.store_words(
            tokens, indices, count, self.kernel.lookup_scanned(self.workspace, &config)
        )
        return count

    cdef int store_words(
        self, const Token* tokens, const uint32_t* indices, size_t count, size_t word_count
    ) except -1 nogil:
        """Write the records of the workspace's words, and copy them to the table."""
        cdef WordC* words = self.workspace.words
        cdef uint64_t* key_hashes = self.workspace.key_hashes
        cdef uint32_t* key_ids = self.workspace.key_ids
        cdef WordRecord record
        cdef WordRecord* target
        cdef WordRecord* slot
        cdef size_t i, token, end, start = 0
        cdef uint64_t hash, flags
        cdef bint is_cached
        for i in range(word_count):
            key_hashes[i] = words[i].key_hash
            if words[i].entry & AMBIGUOUS:
                key_hashes[i] = get_default_key(self.kernel.config.lexicon, &words[i])
        for i in range(count):
            prefetch(get_slot(self.slots, tokens[indices[i]].hash))
        lookup_batch(self.keys, key_hashes, word_count, key_ids)
        self.reserve_records(word_count)
        words[word_count].start = self.workspace.buffer.length  # A sentinel.
        for token in range(count):
            end = start
            while words[end].start < self.workspace.text_ends[token]:
                end += 1
            hash, target = tokens[indices[token]].hash, &self.records[indices[token]]
            is_cached = hash != UNCACHED_HASH and end - start <= MAX_CACHED_WORDS
            is_cached &= self.needs_suffix_hashes
            self.second_words[indices[token]] = self.record_count
            if end == start:
                slot = get_slot(self.slots, hash) if is_cached else target
                memset(target, 0, sizeof(WordRecord))
                target.header = (hash & ~<uint64_t>FLAG_MASK) | IS_WORDLESS
                slot[0] = target[0]
                continue
            words[start].boundary_flags &= ~LEADING_MASK
            for i in range(start, end):
                flags = HAS_NEXT_WORD if i + 1 < end else self.workspace.next_flags[token]
                record = WordRecord(
                    header=(hash & ~<uint64_t>FLAG_MASK) | flags | (HAS_KEY * (key_hashes[i] != 0)),
                    key_hash=words[i].key_hash,
                    entry=words[i].entry,
                    feature_bits=words[i].feature_bits,
                    key_id=key_ids[i] * (key_hashes[i] != 0),
                    boundary_flags=words[i].boundary_flags,
                    spelling=words[i].spelling
                    | (IS_FOREIGN * ((words[i].boundary_flags & FOREIGN_SCRIPT) != 0)),
                    length=words[i].length,
                )
                store_record(target, record)
                if is_cached:
                    store_record(get_slot(self.slots, hash), record)
                    hash = get_next_word_hash(hash)
                target = &self.records[self.record_count]
                self.record_count += i + 1 < end
            start = end
        return 0
