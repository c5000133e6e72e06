cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from popcore.core.common.buffer cimport ByteBuffer
from popcore.core.scoring.token_splitter cimport TokenSplitter
from popcore.core.scoring.token_table cimport TokenTable


cdef struct WordColumns:
    # The disambiguated words of a block. Each array has an element for each word, and one more.
    uint32_t* feature_bits
    uint32_t* morph_features
    uint8_t* spellings
    uint32_t* ranks  # The number of keyed words before it.
    uint32_t* key_ids  # Of the keyed words only.
    int64_t* offsets  # Of each text.
    size_t foreign_count
    # Capacity for later stages.
    int32_t* heads
    int32_t* scratch_heads
    int32_t* governors
    int64_t* keyed_offsets


@cython.final
cdef class WordResolver:
    cdef ByteBuffer arena
    cdef WordColumns words

    cdef int resolve_block(
        self, TokenSplitter splitter, TokenTable table, size_t text_count
    ) except -1 nogil
