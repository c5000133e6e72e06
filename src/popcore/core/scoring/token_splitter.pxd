cimport cython
from libc.stdint cimport uint16_t, uint32_t, uint64_t

from popcore.core.analysis.batch_parser cimport TextLinks
from popcore.core.analysis.scanner cimport CharClassTableC
from popcore.core.analysis.text_view cimport TextView
from popcore.core.common.buffer cimport ByteBuffer


cdef extern from *:
    const uint64_t UNCACHED_HASH "UINT64_MAX"  # Of a token that is too long to recur.


cdef struct Token:
    # The text up to a space that precedes a letter, without that space.
    uint64_t hash  # Of the characters and `ends_text`.
    const char* data
    uint32_t length
    uint16_t encoding
    uint16_t ends_text


cdef struct TextLayout:
    uint32_t token_start  # In `token_ids`.
    uint32_t token_end


@cython.final
cdef class TokenSplitter:
    cdef uint64_t seeds[8]
    cdef ByteBuffer planes
    cdef ByteBuffer token_memory
    cdef ByteBuffer id_memory
    cdef ByteBuffer layout_memory
    # The result of `split_block`.
    cdef Token* tokens  # Those that no base had.
    cdef uint32_t* token_ids  # The index in `tokens` of every token of every text.
    cdef TextLayout* layouts
    cdef TextLinks* links
    cdef size_t token_count
    cdef size_t id_count
    cdef bint has_bases

    cdef Py_ssize_t split_block(
        self,
        const CharClassTableC* char_table,
        const TextView* texts,
        size_t count,
        bint keeps_whole,
    ) except -1 nogil
    cdef int split_range(
        self, const CharClassTableC* char_table, TextView text, size_t start, size_t end
    ) except -1 nogil
    cdef int split_with_base(
        self,
        const CharClassTableC* char_table,
        TextView text,
        TextLayout base,
        size_t prefix,
        size_t suffix,
    ) except -1 nogil
