"""A word's feature bits: the 32 bits that the classifiers and the parser see of it.

From the lowest bit up: tag, suffix class, suffix id, boundary flags, lemma id.
"""

from libc.stdint cimport uint16_t, uint32_t


cdef enum:
    TAG_BITS = 5
    SUFFIX_CLASS_BITS = 4
    SUFFIX_ID_BITS = 8
    BOUNDARY_BITS = 4  # The lowest bits of the scanner's BoundaryFlag.
    LEMMA_ID_BITS = 11  # Only the most frequent keys have a lemma id.

    SUFFIX_CLASS_SHIFT = TAG_BITS
    SUFFIX_ID_SHIFT = SUFFIX_CLASS_SHIFT + SUFFIX_CLASS_BITS
    BOUNDARY_SHIFT = SUFFIX_ID_SHIFT + SUFFIX_ID_BITS
    LEMMA_ID_SHIFT = BOUNDARY_SHIFT + BOUNDARY_BITS

    TAG_MASK = (1 << TAG_BITS) - 1
    SUFFIX_CLASS_MASK = ((1 << SUFFIX_CLASS_BITS) - 1) << SUFFIX_CLASS_SHIFT
    SUFFIX_ID_MASK = ((1 << SUFFIX_ID_BITS) - 1) << SUFFIX_ID_SHIFT
    BOUNDARY_MASK = ((1 << BOUNDARY_BITS) - 1) << BOUNDARY_SHIFT


cpdef enum ChunkRole:
    # The positions that a word can take in a noun or prepositional phrase.
    HEAD = 1
    MODIFIER = 2  # Precedes its head.
    OPENER = 4  # A modifier that starts the phrase.
    TRAILER = 8  # Follows its head.


cdef inline uint32_t pack_boundary_flags(uint16_t boundary_flags) noexcept nogil:
    """Move `boundary_flags` to their field of the feature bits."""
    return (<uint32_t>boundary_flags << BOUNDARY_SHIFT) & BOUNDARY_MASK


cdef inline uint32_t get_lemma_bits(uint32_t value) noexcept nogil:
    """Clear all of `value` but its lemma id field."""
    return (value >> LEMMA_ID_SHIFT) << LEMMA_ID_SHIFT
