from libc.stdint cimport uint32_t, uint64_t

from popcore.core.common.buffer cimport ByteBuffer
from popcore.metrics._kernels.tokens cimport TokenSequence

# A position is the index of a token in the concatenated texts of a group. Positions start at 1,
# so 0 means "none". An `order` argument is zero-based: 0 selects unigrams.


cdef struct NgramOccurrence:
    uint32_t id  # The position of the first equal n-gram in the group.
    uint32_t rank  # The number of equal n-grams that precede it in the same text.


cdef struct PositionTable:
    # A linear-probing hash table from `keys[position]` to the last position inserted with that key.
    uint64_t* keys
    uint32_t* slots
    uint32_t mask
    int shift


cdef class NgramIndex:
    cdef ByteBuffer buffer
    cdef const TokenSequence* sequences
    cdef uint32_t* text_starts  # The position of each text's first token.
    cdef NgramOccurrence* occurrences  # Indexed by order, then position.
    cdef uint32_t* clip_counts  # Indexed by order, then id: the maximum count in one reference.
    cdef size_t position_count
    cdef size_t order_count
    cdef size_t reference_start
    cdef size_t reference_end

    cdef int assign_ids(
        self, const TokenSequence* sequences, size_t text_count, size_t order_count
    ) except -1 nogil
    cdef void set_references(self, size_t start, size_t end) noexcept nogil


cdef extern from *:
    int count_leading_zeros "__builtin_clzll"(uint64_t value) noexcept nogil


cdef inline size_t compute_slot_count(size_t key_count) noexcept nogil:
    """Return the size of a PositionTable, a power of two.

    A collision costs a branch misprediction, so a table that fits in the L1 cache has a load
    factor of at most 1/8. A larger one has at most 1/2.
    """
    cdef size_t slot_count = 16
    while slot_count < max(2 * key_count, min(8 * key_count, <size_t>4096)):
        slot_count *= 2
    return slot_count


cdef inline PositionTable create_position_table(
    uint64_t* keys, uint32_t* slots, size_t slot_count
) noexcept nogil:
    """Return a table that borrows `keys` and `slots`. The caller must zero `slots`."""
    return PositionTable(keys, slots, slot_count - 1, count_leading_zeros(slot_count) + 1)


cdef inline uint32_t insert_position(PositionTable table, uint32_t position) noexcept nogil:
    """Insert `position`, and return the previous position with the same key, or 0."""
    cdef uint64_t key = table.keys[position]
    cdef uint32_t previous, slot = key >> table.shift
    table.keys[0] = key  # A sentinel: an empty slot holds 0, so it also ends the probe loop.
    while table.keys[table.slots[slot]] != key:
        slot = (slot + 1) & table.mask
    previous, table.slots[slot] = table.slots[slot], position
    return previous


cdef inline size_t count_ngrams(NgramIndex index, size_t text, size_t order) noexcept nogil:
    return max(index.sequences[text].length, order) - order


cdef inline const NgramOccurrence* get_occurrences(
    NgramIndex index, size_t text, size_t order
) noexcept nogil:
    return index.occurrences + order * index.position_count + index.text_starts[text]


cdef inline size_t count_matches(NgramIndex index, size_t text, size_t order) noexcept nogil:
    """Return the clipped count of the n-grams of `text` that occur in the current references."""
    cdef const NgramOccurrence* ngrams = get_occurrences(index, text, order)
    cdef const uint32_t* clip_counts = index.clip_counts + order * index.position_count
    cdef size_t i, match_count = 0
    for i in range(count_ngrams(index, text, order)):
        match_count += ngrams[i].rank < clip_counts[ngrams[i].id]
    return match_count
