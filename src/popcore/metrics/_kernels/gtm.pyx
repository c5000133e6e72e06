"""Melamed's maximum match size (GTM), on the match masks of AlignmentKernel."""

from libc.math cimport pow
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from popcore.core.common.buffer cimport ByteBuffer
from popcore.core.common.hash_table cimport HashTable, lookup_batch
from popcore.core.common.memory cimport arena_allocate
from popcore.metrics._kernels.alignment cimport (
    AlignmentKernel,
    count_trailing_zeros,
    merge_bit,
    toggle_bit,
)
from popcore.metrics._kernels.base cimport MetricKernel, count_iterations
from popcore.metrics._kernels.ngrams cimport NgramOccurrence, count_matches, get_occurrences
from popcore.metrics._kernels.tokens cimport TokenSequence

import numpy as np


cdef class SynonymTable:
    """Maps a token to its synsets. `tokens[i]` is a member of the synset `synset_ids[i]`.

    `entry_table` gives a token's one-based entry n, whose synsets are
    `synset_ids[offsets[n - 1]:offsets[n]]`.
    """

    def __cinit__(self, tokens, synset_ids):
        unique_tokens, counts = np.unique(tokens, return_counts=True)
        self.entry_table = HashTable.build(unique_tokens, np.arange(1, len(unique_tokens) + 1))
        self.offsets = np.cumsum([0, *counts.tolist()], dtype=np.uint32)
        # The padding element keeps the array non-empty.
        self.synset_ids = np.append(synset_ids[np.argsort(tokens)], 0).astype(np.uint32)
        self.synset_count = int(np.max(self.synset_ids)) + 1


cdef Py_ssize_t compute_max_matching(
    MetricKernel kernel,
    const uint64_t** match_masks,
    size_t hypothesis_length,
    size_t reference_length,
    size_t block_count,
    char* scratch,
) except -1 nogil:
    """Return the size of a maximum bipartite matching, by breadth-first augmenting paths.

    Left vertices are hypothesis tokens, and right vertices are reference tokens. In
    `left_partners` and `right_partners`, -1 marks an unmatched vertex.
    """
    cdef uint64_t* visited = <uint64_t*>arena_allocate(&scratch, sizeof(uint64_t) * block_count)
    cdef int32_t* right_partners = <int32_t*>arena_allocate(
        &scratch, sizeof(int32_t) * reference_length
    )
    cdef int32_t* predecessors = <int32_t*>arena_allocate(
        &scratch, sizeof(int32_t) * reference_length
    )
    cdef int32_t* left_partners = <int32_t*>arena_allocate(
        &scratch, sizeof(int32_t) * hypothesis_length
    )
    cdef int32_t* queue = <int32_t*>arena_allocate(&scratch, sizeof(int32_t) * hypothesis_length)
    cdef size_t root, queue_start, queue_end, k, matching_size = 0
    cdef int32_t left, right, path_end
    cdef uint64_t unvisited
    memset(visited, 0, sizeof(uint64_t) * block_count)
    memset(right_partners, -1, sizeof(int32_t) * reference_length)
    for root in range(hypothesis_length):
        queue[0], queue_start, queue_end = root, 0, 1
        left_partners[root] = path_end = -1
        while queue_start < queue_end and path_end < 0:
            left = queue[queue_start]
            queue_start += 1
            for k in range(block_count):
                unvisited = match_masks[left][k] & ~visited[k]
                visited[k] |= unvisited
                while unvisited and path_end < 0:
                    right = 64 * k + count_trailing_zeros(unvisited)
                    unvisited &= unvisited - 1
                    predecessors[right] = left
                    if right_partners[right] < 0:
                        path_end = right
                    else:
                        queue[queue_end] = right_partners[right]
                        queue_end += 1
        count_iterations(kernel, queue_start * block_count + queue_end)
        # After a failed search `visited` is kept, since no augmenting path uses those vertices.
        if path_end >= 0:
            matching_size += 1
            memset(visited, 0, sizeof(uint64_t) * block_count)
        while path_end >= 0:
            right_partners[path_end] = left = predecessors[path_end]
            path_end, left_partners[left] = left_partners[left], path_end
    return matching_size


cdef size_t find_longest_run(
    const uint64_t** match_masks,
    size_t max_length,
    const uint64_t* unmatched,
    size_t block_count,
    uint64_t* run_ends,
    size_t* reference_end,
) noexcept nogil:
    """Return the length, up to `max_length`, of the longest run that starts at `match_masks[0]`.

    A run is a contiguous match with reference tokens in `unmatched`. The end index of the earliest
    such run is written to `reference_end`. `run_ends` is scratch memory for a shift-and mask.
    """
    cdef size_t k, length, low = 0, high = block_count
    cdef uint64_t carry, shifted
    memset(run_ends, -1, sizeof(uint64_t) * block_count)
    for length in range(max_length):
        carry = 0
        for k in range(low, high):
            shifted, carry = (run_ends[k] << 1) | carry | (length == 0), run_ends[k] >> 63
            run_ends[k] = shifted & match_masks[length][k] & unmatched[k]
        while low < high and not run_ends[low]:
            low += 1
        if low == high:
            return length
        while not run_ends[high - 1]:
            high -= 1
        high = min(high + 1, block_count)
        reference_end[0] = 64 * low + count_trailing_zeros(run_ends[low]) + 1
    return max_length


cdef double compute_greedy_match_size(
    MetricKernel kernel,
    const uint64_t** match_masks,
    size_t hypothesis_length,
    size_t block_count,
    double exponent,
    char* scratch,
) except -1 nogil:
    """Match runs longest first, earliest on ties, and return the `exponent`-norm of the lengths."""
    cdef uint64_t* unmatched = <uint64_t*>arena_allocate(&scratch, sizeof(uint64_t) * block_count)
    cdef uint64_t* run_ends = <uint64_t*>arena_allocate(&scratch, sizeof(uint64_t) * block_count)
    # An upper bound on the length of the run that starts at each hypothesis token.
    cdef uint32_t* max_lengths = <uint32_t*>arena_allocate(
        &scratch, sizeof(uint32_t) * hypothesis_length
    )
    cdef size_t i, j, end = 0, length = hypothesis_length, next_length, longest = 0
    cdef double total = 0
    memset(unmatched, -1, sizeof(uint64_t) * block_count)
    for i in range(hypothesis_length):
        max_lengths[i] = hypothesis_length - i
    while length:
        next_length = 0
        count_iterations(kernel, hypothesis_length)
        for i in range(hypothesis_length):
            if max_lengths[i] == length:
                max_lengths[i] = find_longest_run(
                    match_masks + i, length, unmatched, block_count, run_ends, &end
                )
                count_iterations(kernel, (max_lengths[i] + 1) * block_count)
            if max_lengths[i] == length:
                longest = max(longest, length)
                total += pow(<double>length / longest, exponent)  # Scaled to avoid overflow.
                for j in range(end - length, end):
                    toggle_bit(unmatched, j)
                for j in range(i - min(i, length), i + length):
                    max_lengths[j] = min(max_lengths[j], i - min(i, j))
            next_length = max(next_length, max_lengths[i])
        length = next_length
    return longest * pow(total, 1 / exponent)


cdef class GtmKernel(AlignmentKernel):
    """A row of statistics is (match size, reference length, hypothesis length)."""

    cdef double exponent
    cdef SynonymTable synonyms
    cdef bint needs_alignment  # If false, the match size is the clipped unigram count.
    cdef ByteBuffer entry_buffer, synset_buffer, synonym_mask_buffer
    cdef uint32_t* entries  # Indexed by position: the token's entry in `synonyms`, or 0.
    cdef uint8_t* synset_flags  # Indexed by synset id. NULL if `synonyms` is None.

    def __cinit__(self, double exponent, SynonymTable synonyms):
        self.width, self.exponent, self.synonyms = 3, exponent, synonyms
        self.needs_alignment = exponent != 1 or synonyms is not None
        self.entry_buffer, self.synset_buffer = ByteBuffer(), ByteBuffer()
        self.synonym_mask_buffer = ByteBuffer()
        if synonyms is not None:
            self.synset_flags = <uint8_t*>self.synset_buffer.reserve_zeroed(synonyms.synset_count)

    cdef int index_group(self, const TokenSequence* sequences, size_t text_count) except -1 nogil:
        cdef size_t i
        AlignmentKernel.index_group(self, sequences, text_count)
        if self.synset_flags:
            self.entries = <uint32_t*>self.entry_buffer.reserve(
                sizeof(uint32_t) * self.ngram_index.position_count
            )
            for i in range(text_count):
                lookup_batch(
                    &self.synonyms.entry_table.c,
                    sequences[i].tokens,
                    sequences[i].length,
                    self.entries + self.ngram_index.text_starts[i],
                )
        return 0

    cdef int set_references(self, size_t start, size_t end) except -1 nogil:
        if self.needs_alignment:
            return AlignmentKernel.set_references(self, start, end)
        self.reference_index = start
        return MetricKernel.set_references(self, start, end)

    cdef void add_synonym_matches(
        self, uint32_t entry, const uint64_t* exact_mask, uint64_t* out
    ) noexcept nogil:
        """Write to `out` `exact_mask` plus the reference tokens in a synset of `entry`."""
        cdef const uint32_t* offsets = &self.synonyms.offsets[0]
        cdef const uint32_t* synset_ids = &self.synonyms.synset_ids[0]
        cdef const uint32_t* reference_entries = (
            self.entries + self.ngram_index.text_starts[self.reference_index]
        )
        cdef size_t i, k
        cdef uint64_t is_synonym
        for k in range(self.block_count):
            out[k] = exact_mask[k]
        for k in range(offsets[entry - 1], offsets[entry]):
            self.synset_flags[synset_ids[k]] = True
        for i in range(self.reference_length):
            is_synonym = 0
            if reference_entries[i]:
                for k in range(offsets[reference_entries[i] - 1], offsets[reference_entries[i]]):
                    is_synonym |= self.synset_flags[synset_ids[k]]
            merge_bit(out, i, is_synonym)
        for k in range(offsets[entry - 1], offsets[entry]):
            self.synset_flags[synset_ids[k]] = False

    cdef int compute_statistics(self, size_t text, double* row) except -1 nogil:
        cdef size_t i, length = self.ngram_index.sequences[text].length
        cdef size_t block_count = self.block_count
        row[1], row[2] = self.ngram_index.sequences[self.reference_index].length, length
        if not self.needs_alignment:
            row[0] = count_matches(self.ngram_index, text, 0)
            return 0
        cdef const NgramOccurrence* unigrams = get_occurrences(self.ngram_index, text, 0)
        # Large enough for `match_masks` and the arrays of either matching function.
        cdef char* cursor = <char*>self.scratch.reserve(
            16 * (length + block_count) + 8 * self.reference_length
        )
        cdef const uint64_t** match_masks = <const uint64_t**>arena_allocate(
            &cursor, sizeof(void*) * length
        )
        cdef uint64_t* synonym_masks = NULL
        if self.synset_flags:
            synonym_masks = <uint64_t*>self.synonym_mask_buffer.reserve(
                sizeof(uint64_t) * length * block_count
            )
        for i in range(length):
            match_masks[i] = self.masks + self.mask_indices[unigrams[i].id] * block_count
            if self.synset_flags and self.entries[unigrams[i].id]:
                count_iterations(self, self.reference_length)
                self.add_synonym_matches(
                    self.entries[unigrams[i].id], match_masks[i], synonym_masks + i * block_count
                )
                match_masks[i] = synonym_masks + i * block_count
        if self.exponent == 1:
            row[0] = compute_max_matching(
                self, match_masks, length, self.reference_length, block_count, cursor
            )
        else:
            row[0] = compute_greedy_match_size(
                self, match_masks, length, block_count, self.exponent, cursor
            )
        return 0

    cdef double compute_score(self, const double* row, bint is_sentence) noexcept nogil:
        return 2 * row[0] / max(row[1] + row[2], 1)
