from libc.stdint cimport int32_t, int64_t, uint32_t

from popcore.core.analysis.parser cimport TransitionModelC
from popcore.core.common.buffer cimport ByteBuffer


cdef struct TextLinks:
    # Earlier texts that a text resembles. Each is the text's own index if there is none.
    uint32_t base  # The most similar one.
    uint32_t leader  # One that has no base itself.


cdef struct ParserInput:
    const TransitionModelC* model
    const uint32_t* feature_bits  # Of each disambiguated word, and one more.
    const int64_t* offsets  # Of each text, whose last word ends a sentence.
    const TextLinks* links  # NULL if no text has a base.
    size_t text_count
    int32_t* heads  # The output: the distance from each word to its head.


cdef int parse_batch(ParserInput texts, ByteBuffer scratch) except -1 nogil
