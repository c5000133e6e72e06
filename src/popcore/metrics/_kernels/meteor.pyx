"""METEOR with nltk's greedy alignment, in linear time.

The stages match words, then stems, then synonyms of stems. In each, the unmatched hypothesis tokens
are visited from right to left, and each takes the last unmatched reference token that it matches.
Token indices are one-based here, so 0 means "none".
"""

from libc.math cimport pow
from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memset

from popcore.core.common.buffer cimport ByteBuffer
from popcore.core.common.hash_table cimport lookup_batch
from popcore.core.common.memory cimport arena_allocate
from popcore.metrics._kernels.base cimport MetricKernel, count_iterations
from popcore.metrics._kernels.gtm cimport SynonymTable
from popcore.metrics._kernels.ngrams cimport NgramIndex, NgramOccurrence, get_occurrences
from popcore.metrics._kernels.tokens cimport TokenSequence


cdef struct Alignment:
    size_t hypothesis_length
    size_t reference_length
    uint32_t* partners  # Indexed by hypothesis index: the matched reference index.
    uint8_t* is_matched  # Indexed by reference index.


cdef struct SynsetNode:
    # An element of the linked stack of the reference tokens in one synset.
    size_t next_node
    uint32_t reference_index
    uint32_t synset_id


cdef void match_equal_tokens(
    Alignment alignment,
    const NgramOccurrence* hypothesis,
    const NgramOccurrence* reference,
    uint32_t* stack_tops,
    uint32_t* next_indices,
) noexcept nogil:
    """Extend `alignment` with pairs of equal tokens.

    `stack_tops` maps a token id to a stack of reference indices, which `next_indices` links. It is
    all zeros before and after the call.
    """
    cdef size_t i
    cdef uint32_t partner
    next_indices[0] = 0
    for i in range(1, alignment.reference_length + 1):
        if not alignment.is_matched[i]:
            next_indices[i] = stack_tops[reference[i - 1].id]
            stack_tops[reference[i - 1].id] = i
    for i in reversed(range(1, alignment.hypothesis_length + 1)):
        if not alignment.partners[i]:
            alignment.partners[i] = partner = stack_tops[hypothesis[i - 1].id]
            stack_tops[hypothesis[i - 1].id] = next_indices[partner]
            alignment.is_matched[partner] = True
    for i in range(alignment.reference_length):
        stack_tops[reference[i].id] = 0


cdef class MeteorKernel(MetricKernel):
    """A row of statistics is (sentence score, 1), so the score of a sum of rows is their mean.

    If `has_stems`, texts have two token layers of equal length: words and stems.
    """

    cdef double alpha, beta, gamma
    cdef SynonymTable synonyms
    cdef NgramIndex stem_index
    cdef ByteBuffer group_buffer, pair_buffer, synset_buffer, node_buffer
    cdef size_t reference_text
    cdef uint32_t* stack_tops  # Indexed by token id. See `match_equal_tokens`.
    cdef uint32_t* entries  # Indexed by position: the stem's entry in `synonyms`, or 0.
    cdef size_t* synset_tops  # Indexed by synset id: a node index. All zeros between pairs.

    def __cinit__(
        self, double alpha, double beta, double gamma, bint has_stems, SynonymTable synonyms
    ):
        self.alpha, self.beta, self.gamma, self.synonyms = alpha, beta, gamma, synonyms
        self.width, self.layer_count, self.stem_index = 2, 1 + has_stems, NgramIndex()
        self.group_buffer, self.pair_buffer = ByteBuffer(), ByteBuffer()
        self.synset_buffer, self.node_buffer = ByteBuffer(), ByteBuffer()
        if synonyms is not None:
            self.synset_tops = <size_t*>self.synset_buffer.reserve_zeroed(
                sizeof(size_t) * synonyms.synset_count
            )

    cdef int index_group(self, const TokenSequence* sequences, size_t text_count) except -1 nogil:
        cdef const TokenSequence* stems = sequences + (self.layer_count - 1) * text_count
        cdef size_t i
        MetricKernel.index_group(self, sequences, text_count)
        if self.layer_count == 2:
            for i in range(text_count):
                if stems[i].length != sequences[i].length:
                    with gil:
                        raise ValueError("a text must have as many stems as words")
            self.stem_index.assign_ids(stems, text_count, 1)
        self.stack_tops = <uint32_t*>self.group_buffer.reserve_zeroed(
            2 * sizeof(uint32_t) * self.ngram_index.position_count
        )
        self.entries = self.stack_tops + self.ngram_index.position_count
        if self.synset_tops:
            for i in range(text_count):
                lookup_batch(
                    &self.synonyms.entry_table.c,
                    stems[i].tokens,
                    stems[i].length,
                    self.entries + self.ngram_index.text_starts[i],
                )
        return 0

    cdef int set_references(self, size_t start, size_t end) except -1 nogil:
        self.reference_text = start
        return 0

    cdef int match_synonyms(self, Alignment alignment, size_t text) except -1 nogil:
        """Extend `alignment` with pairs of tokens that share a synset."""
        cdef const uint32_t* offsets = &self.synonyms.offsets[0]
        cdef const uint32_t* synset_ids = &self.synonyms.synset_ids[0]
        cdef const uint32_t* hypothesis = self.entries + self.ngram_index.text_starts[text] - 1
        cdef const uint32_t* reference = (
            self.entries + self.ngram_index.text_starts[self.reference_text] - 1
        )
        cdef size_t* tops = self.synset_tops
        cdef size_t i, k, node, node_count = 1, iteration_count = 0
        cdef uint32_t partner
        for i in range(1, alignment.reference_length + 1):
            if reference[i] and not alignment.is_matched[i]:
                node_count += offsets[reference[i]] - offsets[reference[i] - 1]
        cdef SynsetNode* nodes = <SynsetNode*>self.node_buffer.reserve(
            sizeof(SynsetNode) * node_count
        )
        nodes[0], node = SynsetNode(0, 0, 0), 0
        for i in range(1, alignment.reference_length + 1):
            if reference[i] and not alignment.is_matched[i]:
                for k in range(offsets[reference[i] - 1], offsets[reference[i]]):
                    node += 1
                    nodes[node] = SynsetNode(tops[synset_ids[k]], i, synset_ids[k])
                    tops[synset_ids[k]] = node
        for i in reversed(range(1, alignment.hypothesis_length + 1)):
            if not hypothesis[i] or alignment.partners[i]:
                continue
            partner = 0
            for k in range(offsets[hypothesis[i] - 1], offsets[hypothesis[i]]):
                # A matched token is popped from each of its stacks when that is next read.
                node = tops[synset_ids[k]]
                while node and alignment.is_matched[nodes[node].reference_index]:
                    node = nodes[node].next_node
                tops[synset_ids[k]] = node
                partner = max(partner, nodes[node].reference_index)
                iteration_count += 1
            alignment.partners[i], alignment.is_matched[partner] = partner, True
        for node in range(1, node_count):
            tops[nodes[node].synset_id] = 0
        return count_iterations(self, iteration_count + node_count)

    cdef double score_alignment(self, Alignment alignment) noexcept nogil:
        """Return the weighted harmonic mean of precision and recall, less the chunk penalty."""
        cdef size_t i, match_count = 0, chunk_count = 0
        cdef uint32_t partner, previous
        for i in range(1, alignment.hypothesis_length + 1):
            previous, partner = alignment.partners[i - 1], alignment.partners[i]
            match_count += partner != 0
            chunk_count += (partner != 0) & ((previous == 0) | (partner != previous + 1))
        if not match_count:
            return 0
        cdef double precision = <double>match_count / alignment.hypothesis_length
        cdef double recall = <double>match_count / alignment.reference_length
        cdef double penalty = self.gamma * pow(<double>chunk_count / match_count, self.beta)
        return (1 - penalty) * (
            precision * recall / (self.alpha * precision + (1 - self.alpha) * recall)
        )

    cdef int compute_statistics(self, size_t text, double* row) except -1 nogil:
        cdef Alignment alignment
        alignment.hypothesis_length = self.ngram_index.sequences[text].length
        alignment.reference_length = self.ngram_index.sequences[self.reference_text].length
        cdef size_t partner_size = sizeof(uint32_t) * (alignment.hypothesis_length + 1)
        cdef size_t flag_count = alignment.reference_length + 1
        cdef char* cursor = <char*>self.pair_buffer.reserve(
            partner_size + (sizeof(uint32_t) + 1) * flag_count
        )
        cdef uint32_t* next_indices = <uint32_t*>arena_allocate(
            &cursor, sizeof(uint32_t) * flag_count
        )
        memset(cursor, 0, partner_size + flag_count)
        alignment.partners = <uint32_t*>arena_allocate(&cursor, partner_size)
        alignment.is_matched = <uint8_t*>cursor
        match_equal_tokens(
            alignment,
            get_occurrences(self.ngram_index, text, 0),
            get_occurrences(self.ngram_index, self.reference_text, 0),
            self.stack_tops,
            next_indices,
        )
        if self.layer_count == 2:
            match_equal_tokens(
                alignment,
                get_occurrences(self.stem_index, text, 0),
                get_occurrences(self.stem_index, self.reference_text, 0),
                self.stack_tops,
                next_indices,
            )
        if self.synset_tops:
            self.match_synonyms(alignment, text)
        row[0], row[1] = self.score_alignment(alignment), 1
        return 0

    cdef double compute_score(self, const double* row, bint is_sentence) noexcept nogil:
        return row[0] / row[1] if row[1] > 0 else 0
