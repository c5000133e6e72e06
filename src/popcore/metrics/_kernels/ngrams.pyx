"""Interns the n-grams of a group of texts, so that comparing two texts needs no hashing."""

from libc.stdint cimport UINT32_MAX, uint32_t, uint64_t
from libc.string cimport memset

from popcore.core.common.bits cimport to_mask
from popcore.core.common.buffer cimport ByteBuffer
from popcore.core.common.hashing cimport combine_hash
from popcore.core.common.memory cimport arena_allocate
from popcore.metrics._kernels.tokens cimport TokenSequence

from popcore.errors import LimitError


cdef inline uint32_t zero_unless(bint condition, uint32_t value) noexcept nogil:
    """Return `value` if `condition` is 1, and 0 if it is 0, without a branch."""
    return value & to_mask(condition)


cdef class NgramIndex:
    """The id and rank of each n-gram in a group, and the clip counts of the current references."""

    def __cinit__(self):
        self.buffer = ByteBuffer()

    cdef int assign_ids(
        self, const TokenSequence* sequences, size_t text_count, size_t order_count
    ) except -1 nogil:
        """Index the n-grams of 1 to `order_count` tokens, replacing the previous group."""
        cdef size_t text, order, i, start, position_count = 1
        for text in range(text_count):
            position_count += sequences[text].length
        if position_count > UINT32_MAX // 4:
            with gil:
                raise LimitError(
                    f"cannot compare {position_count - 1:,} tokens at once: the limit is "
                    f"{UINT32_MAX // 4 - 1:,}"
                )
        cdef size_t slot_count = compute_slot_count(position_count)
        cdef size_t cell_count = order_count * position_count
        cdef char* cursor = <char*>self.buffer.reserve(
            sizeof(uint64_t) * position_count
            + sizeof(NgramOccurrence) * cell_count
            + sizeof(uint32_t) * (cell_count + text_count + slot_count)
        )
        cdef uint64_t* keys = <uint64_t*>arena_allocate(&cursor, sizeof(uint64_t) * position_count)
        self.occurrences = <NgramOccurrence*>arena_allocate(
            &cursor, sizeof(NgramOccurrence) * cell_count
        )
        self.clip_counts = <uint32_t*>arena_allocate(&cursor, sizeof(uint32_t) * cell_count)
        self.text_starts = <uint32_t*>arena_allocate(&cursor, sizeof(uint32_t) * text_count)
        cdef PositionTable table = create_position_table(keys, <uint32_t*>cursor, slot_count)
        self.sequences, self.position_count = sequences, position_count
        self.order_count, self.reference_start, self.reference_end = order_count, 0, 0
        memset(self.clip_counts, 0, sizeof(uint32_t) * cell_count)
        memset(keys, 0, sizeof(uint64_t) * position_count)

        cdef NgramOccurrence* ngrams
        cdef const uint64_t* tokens
        cdef uint32_t previous
        for order in range(order_count):
            ngrams = self.occurrences + order * position_count
            ngrams[0] = NgramOccurrence(0, 0)
            memset(table.slots, 0, sizeof(uint32_t) * slot_count)
            start = 1
            for text in range(text_count):
                self.text_starts[text] = start
                tokens = sequences[text].tokens
                for i in range(start, start + count_ngrams(self, text, order)):
                    keys[i] = combine_hash(keys[i], tokens[i - start + order])
                    previous = insert_position(table, i)
                    ngrams[i] = NgramOccurrence(
                        ngrams[previous].id | zero_unless(previous == 0, i),
                        zero_unless(previous >= start, ngrams[previous].rank + 1),
                    )
                start += sequences[text].length
        return 0

    cdef void set_references(self, size_t start, size_t end) noexcept nogil:
        """Replace `clip_counts` with those of the texts in `range(start, end)`."""
        cdef size_t text, order, i
        cdef const NgramOccurrence* ngrams
        cdef uint32_t* clip_counts
        for order in range(self.order_count):
            clip_counts = self.clip_counts + order * self.position_count
            for text in range(self.reference_start, self.reference_end):
                ngrams = get_occurrences(self, text, order)
                for i in range(count_ngrams(self, text, order)):
                    clip_counts[ngrams[i].id] = 0
            for text in range(start, end):
                ngrams = get_occurrences(self, text, order)
                for i in range(count_ngrams(self, text, order)):
                    clip_counts[ngrams[i].id] = max(clip_counts[ngrams[i].id], ngrams[i].rank + 1)
        self.reference_start, self.reference_end = start, end
