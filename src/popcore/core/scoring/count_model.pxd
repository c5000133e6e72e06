from libc.math cimport M_LN2, M_LN10
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from popcore.core.common.buffer cimport ByteBuffer
from popcore.core.common.hash_table cimport HashTable, HashTableC, lookup_batch
from popcore.core.common.mapping_guard cimport MappingGuard
from popcore.core.scoring.feature_set cimport FeatureSetC
from popcore.core.scoring.ngram_model cimport NgramModel, TokenArraysC


cdef struct CountClass:
    # The terms that all keys with count b and document frequency c share. See docs/scores.md.
    double cmc
    double f
    double log_f  # log(0.1) where f is 0.
    double log_u  # The upper bound on log p(w|h) of an unseen pair with this dependent.
    double log_inverse_count  # log(1 / b), which is log p(w|h) of a pair seen once with this head.


cdef struct CountModelC:
    HashTableC keys
    HashTableC pairs
    HashTableC user_pairs  # Overrides `pairs` in an adapted model; else its slots are NULL.
    const uint32_t* count_class_ids  # Indexed by key id.
    const CountClass* count_classes
    const double* log_pair_counts  # Indexed by pair rank.
    uint32_t max_key_id
    uint32_t max_count_class_id
    uint32_t max_pair_rank
    double empty_dlm
    # The corpus means, which a text of stop words alone gets.
    double mean_cmc
    double mean_cmc_df
    double mean_dlm


cdef struct FeatureOutput:
    # A cursor in a matrix with a row for each feature and a column for each text.
    double* column
    size_t row_stride


cdef class ScoringWorkspace:
    cdef ByteBuffer arena
    cdef ByteBuffer ngram_scratch
    cdef uint64_t* pairs
    cdef double* dlm_terms
    cdef double* log_probabilities
    cdef const CountClass** count_classes
    cdef uint32_t* pair_ranks
    cdef uint8_t* has_dlm_term
    cdef double* word_statistics  # NULL, or the caller's array for `compute_fluency_terms`.
    cdef size_t keyed_count  # Summed over blocks.
    cdef size_t unknown_count  # Summed over blocks.

    cdef int reserve(self, size_t word_count) except -1 nogil


cdef class CountModel:
    cdef CountModelC c
    cdef HashTable keys
    cdef NgramModel ngram_model
    cdef object owners
    cdef MappingGuard guard

    cdef void lookup_count_classes(
        self, ScoringWorkspace workspace, const uint32_t* key_ids, size_t count
    ) noexcept nogil
    cdef void score_arcs(
        self,
        ScoringWorkspace workspace,
        const uint32_t* key_ids,
        const int32_t* governors,
        size_t count,
    ) noexcept nogil
    cdef int score_block(
        self,
        ScoringWorkspace workspace,
        const uint32_t* key_ids,
        const int32_t* governors,
        const int64_t* offsets,
        TokenArraysC tokens,
        size_t text_count,
        const FeatureSetC* features,
        FeatureOutput* output,
    ) except -1 nogil


cdef object allocate_output(FeatureOutput* output, size_t feature_count, size_t text_count)


cdef inline const CountClass* get_count_class(
    const CountModelC* model, uint32_t key_id
) noexcept nogil:
    cdef uint32_t class_id = model.count_class_ids[min(key_id, model.max_key_id)]
    return &model.count_classes[min(class_id, model.max_count_class_id)]


cdef inline uint64_t pack_pair(uint64_t head_id, uint64_t dependent_id) noexcept nogil:
    return (head_id << 32) | dependent_id


cdef inline void override_pair_ranks(
    const CountModelC* model, const uint64_t* pairs, size_t count, uint32_t* ranks
) noexcept nogil:
    """Replace the `ranks` from the base's table of those `pairs` that the user's table has."""
    cdef uint32_t[256] user_ranks
    cdef size_t i, size
    while model.user_pairs.slots != NULL and count:
        size = min(count, sizeof(user_ranks) // 4)
        lookup_batch(&model.user_pairs, pairs, size, user_ranks)
        for i in range(size):
            ranks[i] = user_ranks[i] if user_ranks[i] else ranks[i]
        pairs, ranks, count = pairs + size, ranks + size, count - size


cdef inline void lookup_pair_ranks(
    const CountModelC* model, const uint64_t* pairs, size_t count, uint32_t* ranks
) noexcept nogil:
    lookup_batch(&model.pairs, pairs, count, ranks)
    override_pair_ranks(model, pairs, count, ranks)


cdef inline double compute_pair_log_probability(
    const CountModelC* model, const CountClass* word, const CountClass* head, uint32_t pair_rank
) noexcept nogil:
    """Return log p(w|h)."""
    return max(
        model.log_pair_counts[min(pair_rank, model.max_pair_rank)] + head.log_inverse_count,
        min(word.log_u, head.log_inverse_count - M_LN2),
    )


cdef inline double score_arc(
    const CountClass* word, const CountClass* head, double log_probability
) noexcept nogil:
    """Return an arc's term of DLM."""
    return word.log_f + (log_probability + head.log_f)


cdef inline double score_isolated_word(const CountClass* word) noexcept nogil:
    """Return the DLM term of a word that is in no arc."""
    return word.log_f + (word.log_u - M_LN10)
