"""The formulas of Kim et al., over keyed words given as key ids and governors.

A governor is given as its distance from the word, and 0 where there is none. Key id 0 is any
unknown key.
"""

from libc.math cimport INFINITY, M_LN2, M_LN10, log
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from popcore.core.common.bits cimport to_mask64
from popcore.core.common.buffer cimport ByteBuffer
from popcore.core.common.hash_table cimport HashTable, HashTableC
from popcore.core.common.hashing cimport prefetch
from popcore.core.common.mapping_guard cimport MappingGuard
from popcore.core.common.memory cimport arena_allocate, get_data_pointer
from popcore.core.common.offsets cimport validate_offsets
from popcore.core.scoring.feature_set cimport (
    CMC,
    CMC_DF,
    DLM,
    KEYED_COUNT,
    PAIRING,
    STATISTIC_COUNT,
    UNKNOWN_COUNT,
    FeatureSet,
    FeatureSetC,
    compute_feature,
)
from popcore.core.scoring.ngram_model cimport NgramModel, TokenArraysC, compute_fluency_terms
from popcore.core.scoring.symbols cimport get_head_index

import numpy as np


cdef enum:
    ENCODED_BLOCK_SIZE = 1024  # Words of an encoded batch that are looked up together.
    PREFETCH_DISTANCE = 32


cdef CountClass create_count_class(double count, double document_count, double total) noexcept:
    cdef CountClass terms
    terms.cmc = log(max(count, 1))
    terms.f = terms.cmc * log(max(document_count, 1))
    terms.log_f = log(terms.f) if terms.f else -M_LN10
    terms.log_u = log(0.4 * (count + 0.5) / total)
    # Under an unknown head this gives p(w|h) = 0.2 / N, the minimum of u.
    terms.log_inverse_count = -terms.cmc if count else terms.log_u + M_LN2
    return terms


cdef object allocate_output(FeatureOutput* output, size_t feature_count, size_t text_count):
    """Return a new (feature_count, text_count) array, and point `output` at its first column."""
    values = np.empty((feature_count, text_count))
    cdef double[:, ::1] view = values
    output.column, output.row_stride = NULL, text_count
    if feature_count and text_count:
        output.column = &view[0, 0]
    return values


cdef class ScoringWorkspace:
    """One thread's scratch memory for scoring."""

    def __cinit__(self):
        self.arena, self.ngram_scratch = ByteBuffer(), ByteBuffer()

    cdef int reserve(self, size_t word_count) except -1 nogil:
        cdef size_t pointer_bytes = word_count * sizeof(CountClass*)
        cdef char* cursor = <char*>self.arena.reserve(word_count * (3 * 8 + 4 + 1) + pointer_bytes)
        self.pairs = <uint64_t*>arena_allocate(&cursor, word_count * 8)
        self.dlm_terms = <double*>arena_allocate(&cursor, word_count * 8)
        self.log_probabilities = <double*>arena_allocate(&cursor, word_count * 8)
        self.count_classes = <const CountClass**>arena_allocate(&cursor, pointer_bytes)
        self.pair_ranks = <uint32_t*>arena_allocate(&cursor, word_count * 4)
        self.has_dlm_term = <uint8_t*>arena_allocate(&cursor, word_count)
        return 0


cdef class CountModel:
    """A corpus's counts over borrowed arrays, and the formulas that use them.

    `keys` maps a key's hash to its id, and `count_class_ids` maps the id to a row (b, c) of
    `count_classes`. `pairs` maps `pack_pair` to an index of `pair_counts`, the pair's rank.
    Row 0 and rank 0 hold zeros. `total` is N, and `means` are the corpus's CMC, CMC_DF and DLM.
    `guard` watches the file that holds the arrays. The ranks in `user_pairs` override `pairs`.
    """

    def __cinit__(
        self,
        *,
        HashTable keys not None,
        HashTable pairs not None,
        const uint32_t[::1] count_class_ids not None,
        const uint64_t[:, ::1] count_classes not None,
        const uint64_t[::1] pair_counts not None,
        uint64_t total,
        NgramModel ngram_model=None,
        tuple means=(0, 0, 0),
        MappingGuard guard=None,
        HashTable user_pairs=None,
    ):
        if not (len(count_class_ids) and len(pair_counts)):
            raise ValueError("count_class_ids and pair_counts must not be empty")
        if not len(count_classes) or count_classes.shape[1] != 2:
            raise ValueError(
                f"count_classes must have shape (1 or more, 2), got {np.shape(count_classes)}"
            )
        if not total:
            raise ValueError("total must be at least 1, got 0")
        cdef double[:, ::1] terms = np.empty((len(count_classes), sizeof(CountClass) // 8))
        cdef double[::1] log_pair_counts = np.empty(len(pair_counts))
        cdef Py_ssize_t i
        for i in range(count_classes.shape[0]):
            (<CountClass*>&terms[i, 0])[0] = create_count_class(
                count_classes[i, 0], count_classes[i, 1], total
            )
        for i in range(pair_counts.shape[0]):
            log_pair_counts[i] = log(pair_counts[i]) if pair_counts[i] else -INFINITY

        self.keys, self.owners = keys, (pairs, user_pairs, count_class_ids, terms, log_pair_counts)
        self.ngram_model, self.guard = ngram_model, guard
        cdef CountClass unknown = create_count_class(0, 0, total)
        self.c = CountModelC(
            keys=keys.c,
            pairs=pairs.c,
            user_pairs=HashTableC(NULL, NULL, 0, 0),
            count_class_ids=&count_class_ids[0],
            count_classes=<const CountClass*>&terms[0, 0],
            log_pair_counts=&log_pair_counts[0],
            max_key_id=len(count_class_ids) - 1,
            max_count_class_id=len(count_classes) - 1,
            max_pair_rank=len(pair_counts) - 1,
            empty_dlm=score_isolated_word(&unknown),  # No text scores below one unknown word.
            mean_cmc=means[0],
            mean_cmc_df=means[1],
            mean_dlm=means[2],
        )
        if user_pairs is not None:
            self.c.user_pairs = user_pairs.c

    cdef void lookup_count_classes(
        self, ScoringWorkspace workspace, const uint32_t* key_ids, size_t count
    ) noexcept nogil:
        cdef const CountClass** count_classes = workspace.count_classes
        cdef size_t i, later_id, unknown_count = 0
        for i in range(count):
            later_id = min(key_ids[min(i + PREFETCH_DISTANCE, count - 1)], self.c.max_key_id)
            prefetch(&self.c.count_class_ids[later_id])
            count_classes[i] = get_count_class(&self.c, key_ids[i])
            prefetch(count_classes[i])
            unknown_count += key_ids[i] == 0
        workspace.keyed_count += count
        workspace.unknown_count += unknown_count

    cdef void score_arcs(
        self,
        ScoringWorkspace workspace,
        const uint32_t* key_ids,
        const int32_t* governors,
        size_t count,
    ) noexcept nogil:
        """Write each word's DLM term, whether it has one, its pair's rank, and log p(w|h)."""
        cdef uint8_t* has_dlm_term = workspace.has_dlm_term
        cdef const CountClass* word
        cdef const CountClass* head
        cdef double log_probability
        cdef double[2] terms
        cdef size_t i, j
        for i in range(count):
            j = get_head_index(governors, i, count)
            # Every root looks up pair 0, whose slot therefore stays in cache.
            workspace.pairs[i] = pack_pair(key_ids[j], key_ids[i]) & to_mask64(j != i)
        lookup_pair_ranks(&self.c, workspace.pairs, count, workspace.pair_ranks)

        # A root has a term only if it has no dependent.
        memset(has_dlm_term, 1, count)
        for i in range(count):
            j = get_head_index(governors, i, count)
            has_dlm_term[j] &= (j == i) | (governors[j] != 0)
        for i in range(count):
            prefetch(workspace.count_classes[min(i + PREFETCH_DISTANCE, count - 1)])
            j = get_head_index(governors, i, count)
            word, head = workspace.count_classes[i], workspace.count_classes[j]
            log_probability = compute_pair_log_probability(
                &self.c, word, head, workspace.pair_ranks[i]
            )
            terms[0], terms[1] = score_isolated_word(word), score_arc(word, head, log_probability)
            workspace.dlm_terms[i] = terms[j != i] * has_dlm_term[i]
            workspace.log_probabilities[i] = log_probability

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
    ) except -1 nogil:
        """Score the texts whose keyed words lie between successive `offsets`. Advance `output`."""
        cdef size_t count = offsets[text_count] - offsets[0]
        key_ids += offsets[0]
        governors += offsets[0]
        workspace.reserve(count)
        self.lookup_count_classes(workspace, key_ids, count)
        if features.needs_arcs:
            self.score_arcs(workspace, key_ids, governors, count)
        else:
            memset(workspace.dlm_terms, 0, count * sizeof(double))
            memset(workspace.has_dlm_term, 0, count)

        cdef double[STATISTIC_COUNT] count_statistics
        cdef double* statistics = count_statistics
        memset(count_statistics, 0, sizeof(count_statistics))
        if features.needs_ngrams:
            if self.ngram_model is None:
                with gil:
                    raise ValueError("the features need an n-gram model, but ngram_model is None")
            statistics = compute_fluency_terms(
                &self.ngram_model.c,
                workspace.ngram_scratch,
                tokens,
                key_ids,
                count,
                text_count,
                features,
                workspace.word_statistics,
            )

        cdef double cmc_sum, f_sum, dlm_sum, pairing
        cdef size_t text, i, start, end, arc_count, unknown_count
        for text in range(text_count):
            start, end = offsets[text] - offsets[0], offsets[text + 1] - offsets[0]
            cmc_sum = f_sum = dlm_sum = pairing = 0
            arc_count = unknown_count = 0
            for i in range(start, end):
                cmc_sum += workspace.count_classes[i].cmc
                f_sum += workspace.count_classes[i].f
                dlm_sum += workspace.dlm_terms[i]
                arc_count += workspace.has_dlm_term[i]
                unknown_count += key_ids[i] == 0
            if features.needs_pairing and features.needs_arcs:
                for i in range(start, end):
                    pairing += (get_head_index(governors, i, count) != i) * (
                        workspace.log_probabilities[i] - workspace.count_classes[i].log_u
                    )
            statistics[<int>KEYED_COUNT] = end - start
            statistics[<int>UNKNOWN_COUNT] = unknown_count
            statistics[<int>CMC] = cmc_sum / max(end - start, <size_t>1)
            statistics[<int>CMC_DF] = f_sum / max(end - start, <size_t>1)
            statistics[<int>DLM] = dlm_sum / arc_count if arc_count else self.c.empty_dlm
            if start == end and tokens.offsets and tokens.offsets[text] < tokens.offsets[text + 1]:
                statistics[<int>CMC], statistics[<int>CMC_DF] = self.c.mean_cmc, self.c.mean_cmc_df
                statistics[<int>DLM] = self.c.mean_dlm
            statistics[<int>PAIRING] = pairing
            for i in range(features.count):
                output.column[i * output.row_stride] = compute_feature(
                    &features.features[i], statistics
                )
            output.column += features.count != 0
            statistics += STATISTIC_COUNT * features.needs_ngrams
        return 0

    def score(self, batch not None, FeatureSet features not None):
        """Return an array with a row for each feature and a column for each text of `batch`."""
        cdef const uint32_t[::1] key_ids = batch.ids, morph_features
        cdef const int32_t[::1] governors = batch.heads, heads
        cdef const uint8_t[::1] spellings
        cdef const int64_t[::1] offsets = batch.offsets, token_offsets
        validate_offsets(offsets, min(len(key_ids), len(governors)), 0)
        cdef size_t start = 0, end, text_count = len(offsets) - 1
        cdef FeatureOutput output
        cdef ScoringWorkspace workspace = ScoringWorkspace()
        cdef TokenArraysC tokens = TokenArraysC(NULL, NULL, NULL, NULL, NULL)
        values = allocate_output(&output, features.c.count, text_count)
        if self.guard is not None:
            self.guard.check_file(False)
        if batch.words is not None or features.c.needs_ngrams:
            if batch.words is None or len(batch.words.offsets) != len(offsets):
                raise ValueError("batch.words must cover every text of the batch")
            morph_features, heads, token_offsets, spellings = batch.words
            validate_offsets(token_offsets, min(len(morph_features), len(heads), len(spellings)), 0)
            tokens = TokenArraysC(
                get_data_pointer(morph_features),
                get_data_pointer(heads),
                &token_offsets[0],
                get_data_pointer(spellings),
                NULL,
            )
        with nogil:
            while start < text_count:
                end = start + 1
                while end < text_count and offsets[end + 1] - offsets[start] <= ENCODED_BLOCK_SIZE:
                    end += 1
                self.score_block(
                    workspace,
                    get_data_pointer(key_ids),
                    get_data_pointer(governors),
                    &offsets[start],
                    tokens,
                    end - start,
                    &features.c,
                    &output,
                )
                tokens.offsets += (end - start) * (tokens.offsets != NULL)
                start = end
        return values
