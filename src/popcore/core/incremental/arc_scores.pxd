"""The final scores of the arcs that the parser sets, for incremental scoring."""

from libc.math cimport log
from libc.stdint cimport uint32_t, uint64_t

from popcore.core.analysis.parser cimport MAX_DEPTH
from popcore.core.common.bits cimport to_mask64
from popcore.core.common.hash_table cimport Probe, finish_lookup, prefetch_pilot, start_lookup
from popcore.core.incremental.state cimport (
    MAX_UNRESOLVED,
    RECENT_PAIR_COUNT,
    Accumulators,
    FeatureConfig,
    IncrementalState,
    PendingWord,
    RecentPairs,
    UnresolvedDependent,
)
from popcore.core.incremental.word_scores cimport add_dlm_term, add_pairing, pack_known_pair
from popcore.core.scoring.count_model cimport (
    CountClass,
    compute_pair_log_probability,
    get_count_class,
    override_pair_ranks,
    score_arc,
    score_isolated_word,
)
from popcore.core.scoring.feature_set cimport ARC_LOG_RATIO, PAIRING
from popcore.core.scoring.ngram_model cimport compute_arc_ratios, get_base_symbol, mix_arc_ratios
from popcore.core.scoring.symbols cimport pack_arc


cdef enum:
    CURRENT_LEVEL = 255  # The stack level of the word that the parser has not pushed yet.
    PROVISIONAL_PAIR_COUNT = 2
    # At the end of a text, every word that lacks a governor gets one, the last three included.
    MAX_QUEUED_PAIRS = PROVISIONAL_PAIR_COUNT + MAX_UNRESOLVED + MAX_DEPTH + 3


cdef struct PairQueue:
    # The pairs that one step looks up together: those of the new word, then the final arcs.
    size_t count
    uint64_t pairs[MAX_QUEUED_PAIRS]
    Probe probes[MAX_QUEUED_PAIRS]
    uint32_t ranks[MAX_QUEUED_PAIRS]
    uint32_t head_ids[MAX_QUEUED_PAIRS]
    uint32_t dependent_ids[MAX_QUEUED_PAIRS]


cdef inline void reset_queue(PairQueue* queue) noexcept nogil:
    queue.count, queue.pairs[0], queue.pairs[1] = PROVISIONAL_PAIR_COUNT, 0, 0


cdef inline void add_final_arc(
    const FeatureConfig* config,
    Accumulators* sums,
    uint32_t head_id,
    uint32_t dependent_id,
    uint32_t pair_rank,
) noexcept nogil:
    cdef const CountClass* word = get_count_class(config.counts, dependent_id)
    cdef const CountClass* head = get_count_class(config.counts, head_id)
    cdef double log_probability = compute_pair_log_probability(config.counts, word, head, pair_rank)
    add_dlm_term(config, sums, score_arc(word, head, log_probability), 0)
    sums.word_sum += config.coefficients[<int>PAIRING] * (log_probability - word.log_u)


cdef inline void start_queued_lookups(const FeatureConfig* config, PairQueue* queue) noexcept nogil:
    cdef size_t i
    for i in range(queue.count):
        queue.probes[i] = start_lookup(&config.counts.pairs, queue.pairs[i])


cdef inline void finish_queued_lookups(
    const FeatureConfig* config, IncrementalState* state, PairQueue* queue
) noexcept nogil:
    """Write `queue.ranks`, score the final arcs, and record the provisional lookups in `state`."""
    cdef RecentPairs* recent = &state.recent
    cdef size_t i, j
    cdef uint32_t rank
    cdef uint64_t pair
    for i in range(queue.count):
        queue.ranks[i] = finish_lookup(queue.probes[i])
    override_pair_ranks(config.counts, queue.pairs, queue.count, queue.ranks)
    for i in range(PROVISIONAL_PAIR_COUNT, queue.count):
        rank, pair = queue.ranks[i], pack_known_pair(queue.head_ids[i], queue.dependent_ids[i])
        if pair != queue.pairs[i]:
            for j in range(RECENT_PAIR_COUNT):
                rank = recent.ranks[j] if recent.pairs[j] == pair else rank
        add_final_arc(config, &state.sums, queue.head_ids[i], queue.dependent_ids[i], rank)
    if queue.pairs[0] | queue.pairs[1]:
        for i in range(RECENT_PAIR_COUNT - 1, PROVISIONAL_PAIR_COUNT - 1, -1):
            j = i - PROVISIONAL_PAIR_COUNT
            recent.pairs[i], recent.ranks[i] = recent.pairs[j], recent.ranks[j]
        for i in range(PROVISIONAL_PAIR_COUNT):
            recent.pairs[i], recent.ranks[i] = queue.pairs[i], queue.ranks[i]


cdef inline void resolve_governor(
    const FeatureConfig* config,
    IncrementalState* state,
    PairQueue* queue,
    UnresolvedDependent word,
    PendingWord* governor,
) noexcept nogil:
    """Queue the arc from a keyed `word` to `governor`, or score it as a root if that is NULL."""
    cdef uint64_t pair
    cdef bint is_recent = False
    cdef size_t i
    if governor:
        pair = pack_known_pair(governor.key_id, word.key_id)
        for i in range(RECENT_PAIR_COUNT):
            is_recent |= state.recent.pairs[i] == pair
        pair &= to_mask64(not is_recent)
        prefetch_pilot(&config.counts.pairs, pair)
        i = queue.count
        queue.pairs[i], queue.count = pair, i + 1
        queue.head_ids[i], queue.dependent_ids[i] = governor.key_id, word.key_id
        governor.has_dependent = True
    elif word.has_dependent:
        state.sums.arc_count -= 1
    else:
        add_dlm_term(
            config, &state.sums, score_isolated_word(get_count_class(config.counts, word.key_id)), 0
        )


cdef inline void apply_arc_estimate(
    const FeatureConfig* config, Accumulators* sums, const PendingWord* word, int sign
) noexcept nogil:
    """Add the provisional scores of `word` to `sums` if `sign` is 1, or subtract them if -1."""
    add_pairing(config, sums, sign * <double>word.dependent_pair_score)
    add_dlm_term(config, sums, sign * <double>word.dlm_term, 0)


cdef inline void add_arc_ratio(
    const FeatureConfig* config,
    Accumulators* sums,
    const PendingWord* word,
    const PendingWord* head,
    bint is_left_dependent,
) noexcept nogil:
    cdef uint64_t arc = pack_arc(head.symbol, word.arc_label, is_left_dependent)
    cdef uint64_t base_symbol = get_base_symbol(config.ngrams, head.symbol)
    cdef uint64_t base_arc = base_symbol << 32 | <uint32_t>arc
    cdef double ratio
    compute_arc_ratios(config.ngrams, &base_arc, &head.arc_backoff, 1, &ratio)
    if config.ngrams.user:
        mix_arc_ratios(config.ngrams, &arc, 1, &ratio)
    sums.word_sum += config.coefficients[<int>ARC_LOG_RATIO] * log(ratio)


cdef inline void pop_word(
    const FeatureConfig* config,
    IncrementalState* state,
    PairQueue* queue,
    PendingWord* head,
    int head_level,
) noexcept nogil:
    """Pop the top of the stack as a dependent of `head`, or as a root if `head` is NULL."""
    cdef PendingWord* top = &state.stack[state.depth]
    cdef UnresolvedDependent* unresolved = state.unresolved_dependents
    cdef UnresolvedDependent word = UnresolvedDependent(top.key_id, head_level, top.has_dependent)
    cdef bint head_is_stop_word = head and not head.is_keyed
    cdef size_t i, kept_count = 0
    if head and config.coefficients[<int>ARC_LOG_RATIO]:
        add_arc_ratio(config, &state.sums, top, head, head_level == CURRENT_LEVEL)
    apply_arc_estimate(config, &state.sums, top, -1)
    for i in range(state.unresolved_count):
        if unresolved[i].head_level == state.depth:
            if not head_is_stop_word:
                resolve_governor(config, state, queue, unresolved[i], head)
                continue
            unresolved[i].head_level = head_level
        unresolved[kept_count] = unresolved[i]
        kept_count += 1
    if top.is_keyed and (not head_is_stop_word or kept_count == MAX_UNRESOLVED):
        resolve_governor(config, state, queue, word, NULL if head_is_stop_word else head)
    elif head_is_stop_word:
        if top.is_keyed:
            unresolved[kept_count] = word
            kept_count += 1
        # The sums take the rounded totals, so that subtracting those later is exact.
        apply_arc_estimate(config, &state.sums, head, -1)
        head.dependent_pair_score += top.dependent_pair_score
        head.dlm_term += top.dlm_term
        apply_arc_estimate(config, &state.sums, head, 1)
    state.unresolved_count = kept_count
    state.depth -= 1


cdef inline void push_word(
    const FeatureConfig* config, IncrementalState* state, PairQueue* queue
) noexcept nogil:
    """Move the first queued word to the stack. The end of a sentence then empties the stack."""
    cdef UnresolvedDependent* unresolved = state.unresolved_dependents
    cdef size_t i
    add_pairing(config, &state.sums, -state.head_pair_scores[0])
    state.head_pair_scores[0], state.head_pair_scores[1] = state.head_pair_scores[1], 0
    state.depth += 1
    state.stack[state.depth], state.queue[0] = state.queue[0], state.queue[1]
    state.queue_length -= 1
    for i in range(state.unresolved_count):
        unresolved[i].head_level = min(unresolved[i].head_level, state.depth)
    if state.stack[state.depth].ends_sentence:
        while state.depth > 1:
            pop_word(config, state, queue, &state.stack[state.depth - 1], state.depth - 1)
        pop_word(config, state, queue, NULL, 0)
