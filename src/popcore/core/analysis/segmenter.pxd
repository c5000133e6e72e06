from libc.stdint cimport uint8_t, uint32_t

from popcore.core.analysis.scanner cimport MAX_SPAN_LENGTH, ScanBuffer
from popcore.core.common.hash_table cimport HashTableC


cpdef enum SegmentState:
    # How a segment ends. It selects the cost of the next segment.
    NOUN  # No suffix, so one may follow.
    MODIFIER  # Another word without a suffix, such as an adverb.
    PHRASE_END  # Also the state at the start of a span.
    ADNOMINAL
    CONNECTIVE


cpdef enum SegmentField:
    # A value of the segment table. Its low bits hold a cost for each preceding SegmentState.
    COST_BITS = 5
    STATE_SHIFT = 25
    IS_PREDICATE = 1 << 28
    HAS_COSTS = 1 << 29


cdef enum:
    MAX_SEGMENT_LENGTH = 8
    MAX_SEARCH_LENGTH = MAX_SPAN_LENGTH + 2 * MAX_SEGMENT_LENGTH


cdef struct SegmenterSettings:
    # Stored in the segment table, COST_BITS each, from the lowest bit up.
    uint8_t unknown_word_cost
    uint8_t unknown_letter_cost
    uint8_t short_boundary_cost  # Of each boundary in a span of under `min_long_length` letters.
    uint8_t min_long_length
    uint8_t min_unspaced_length  # From this weighted length, compounds are split too.


cdef bint read_settings(const HashTableC* table, SegmenterSettings* settings) noexcept nogil

cdef size_t find_word_lengths(
    const HashTableC* table,
    SegmenterSettings settings,
    const ScanBuffer* buffer,
    size_t start,
    size_t length,
    uint8_t* word_lengths,
) noexcept nogil


cdef inline uint32_t get_segment_state(uint32_t value) noexcept nogil:
    return min((value >> STATE_SHIFT) & 7, <uint32_t>CONNECTIVE)
