"""The n-gram matches of each text against all the others, in linear time."""

from libc.stdint cimport uint32_t

from popcore.core.common.buffer cimport ByteBuffer
from popcore.metrics._kernels.ngrams cimport (
    NgramIndex,
    NgramOccurrence,
    count_ngrams,
    get_occurrences,
)
from popcore.metrics._kernels.tokens cimport TokenBatch, TokenSequence, get_sequence

import numpy as np


def count_pooled_matches(
    TokenBatch tokens not None, size_t layer, size_t order_count, const double[::1] weights not None
):
    """Return each text's n-gram counts and summed matches, with a row for each order.

    The sum is of the clipped matches with every text, itself included, times that text's weight.
    The k-th occurrence of an n-gram matches the texts that have at least k, so the weights are
    pooled by (n-gram, k).
    """
    cdef size_t i, text, order, slot_count, text_count = len(tokens)
    if layer >= tokens.layer_count or len(weights) != text_count:
        raise ValueError(f"tokens must have layer {layer}, and one text for each of weights")
    cdef double[:, ::1] count_view = (counts := np.zeros((order_count, text_count)))
    cdef double[:, ::1] match_view = (matches := np.zeros((order_count, text_count)))
    cdef ByteBuffer sequence_memory = ByteBuffer(), pool_memory = ByteBuffer()
    cdef TokenSequence* sequences = <TokenSequence*>sequence_memory.reserve(
        text_count * sizeof(TokenSequence)
    )
    cdef NgramIndex index = NgramIndex()
    cdef const NgramOccurrence* ngrams
    cdef uint32_t* first_slots
    cdef double* pool
    with nogil:
        for text in range(text_count):
            sequences[text] = get_sequence(tokens, text, layer)
        index.assign_ids(sequences, text_count, order_count)
        index.set_references(0, text_count)
        for order in range(order_count):
            # An n-gram has as many slots as its clip count, which becomes its first slot.
            first_slots, slot_count = index.clip_counts + order * index.position_count, 0
            for i in range(index.position_count):
                first_slots[i], slot_count = slot_count, slot_count + first_slots[i]
            pool = <double*>pool_memory.reserve_zeroed(slot_count * sizeof(double))
            for text in range(text_count):
                ngrams = get_occurrences(index, text, order)
                for i in range(count_ngrams(index, text, order)):
                    pool[first_slots[ngrams[i].id] + ngrams[i].rank] += weights[text]
            for text in range(text_count):
                ngrams = get_occurrences(index, text, order)
                count_view[order, text] = count_ngrams(index, text, order)
                for i in range(count_ngrams(index, text, order)):
                    match_view[order, text] += pool[first_slots[ngrams[i].id] + ngrams[i].rank]
    return counts, matches
