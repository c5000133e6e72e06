"""Finds the texts that equal an earlier one. Most candidates of a phrase-based decoder do."""

from libc.stdint cimport uint16_t, uint64_t
from libc.string cimport memcmp, memset

from popcore.core.analysis.text_view cimport TextView, get_unit_shift
from popcore.core.common.bits cimport load_word
from popcore.core.common.hashing cimport BASE, GOLDEN_RATIO, multiply_and_fold, prefetch


cdef enum:
    CHUNK_TEXTS = 1024  # Duplicates are found within this many successive texts.
    PREFETCHED_TEXTS = 6


cdef inline size_t get_byte_count(TextView text) noexcept nogil:
    return <size_t>text.length << get_unit_shift(text.encoding)


cdef inline uint64_t hash_text(TextView text) noexcept nogil:
    cdef size_t i, size = get_byte_count(text)
    cdef uint64_t hash = size
    cdef const char* data = text.data
    if size < 16:
        for i in range(size):
            hash = (hash + data[i]) * BASE
        return hash >> 32
    for i in range((size + 15) // 16):
        data = text.data + min(16 * i, size - 16)
        hash += multiply_and_fold(load_word(data) ^ BASE, load_word(data + 8) + i + GOLDEN_RATIO)
    return hash


cdef inline size_t remove_duplicates(
    const TextView* texts, size_t count, TextView* distinct, uint16_t* indices
) noexcept nogil:
    """Write the `distinct` ones of up to CHUNK_TEXTS texts, and each text's index among them.

    Returns their number. A collision only leaves a duplicate in.
    """
    cdef uint16_t[2 * CHUNK_TEXTS] slots  # An index in `distinct`, plus 1.
    cdef uint64_t[CHUNK_TEXTS] hashes
    cdef size_t i, j, line, slot, distinct_count = 0, slot_count = 64
    cdef TextView text
    while slot_count < 2 * count:
        slot_count *= 2
    memset(slots, 0, 2 * slot_count)
    for i in range(count):
        text = texts[min(i + PREFETCHED_TEXTS, count - 1)]
        for line in range(1, 5):
            prefetch(text.data + min(64 * line, get_byte_count(text)))
        text = texts[i]
        hashes[distinct_count] = hash_text(text)
        slot = hashes[distinct_count] & (slot_count - 1)
        j = slots[slot]
        if (
            j
            and hashes[j - 1] == hashes[distinct_count]
            and distinct[j - 1].length == text.length
            and distinct[j - 1].encoding == text.encoding
            and memcmp(distinct[j - 1].data, text.data, get_byte_count(text)) == 0
        ):
            indices[i] = j - 1
        else:
            distinct[distinct_count], indices[i] = text, distinct_count
            distinct_count += 1
            slots[slot] = distinct_count
    return distinct_count
