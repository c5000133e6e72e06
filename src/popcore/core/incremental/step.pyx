"""Incremental scoring: estimate each word's score at once, and correct it later.

The exact score lags by three words, since it comes from the same analyser steps as a batch score.
Until then, a word has a provisional score from its most frequent analysis and its pairs with the
previous keyed words. A delta is the new word's provisional score plus the corrections that the
previous word made possible. So scoring a candidate costs two pair lookups, and only an accepted
word runs the parser.
"""

from libc.math cimport rint
from libc.stdint cimport uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from popcore.core.analysis.analyser cimport AnalyserState, OutputCursors, consume_word, finish_text
from popcore.core.analysis.classifier cimport prefetch_rows
from popcore.core.analysis.lexicon cimport WordC, set_trailing_flags
from popcore.core.analysis.parser cimport (
    MAX_DEPTH,
    MAX_DISTANCE,
    Arc,
    StackEntry,
    extract_state_features,
    get_sentence_end_mask,
)
from popcore.core.analysis.scanner cimport (
    LEADING_MASK,
    NEWLINE,
    SPACE,
    STARTS_LINE,
    TERMINATOR,
    SeparatorState,
    get_leading_flags,
    get_trailing_flags,
    update_separator,
)
from popcore.core.analysis.word_features cimport pack_boundary_flags
from popcore.core.common.hash_table cimport lookup_batch, prefetch_pilot
from popcore.core.common.hashing cimport prefetch
from popcore.core.incremental.arc_scores cimport (
    CURRENT_LEVEL,
    PROVISIONAL_PAIR_COUNT,
    PairQueue,
    finish_queued_lookups,
    pop_word,
    push_word,
    reset_queue,
    start_queued_lookups,
)
from popcore.core.incremental.state cimport (
    Accumulators,
    EncodedToken,
    EncodedWord,
    FeatureConfig,
    IncrementalState,
    PendingWord,
    ProvisionalContext,
    ProvisionalScore,
    UnresolvedDependent,
)
from popcore.core.incremental.word_scores cimport (
    TILE,
    TILE_SYMBOLS,
    LookupResults,
    apply_estimate,
    apply_symbol_estimate,
    compute_score,
    estimate_word_score,
    get_initial_lm_state,
    score_symbols,
    score_word,
    write_candidate_pairs,
    write_word_symbols,
)
from popcore.core.scoring.count_model cimport get_count_class, lookup_pair_ranks
from popcore.core.scoring.ngram_model cimport (
    LEVEL_COUNT,
    NgramModelC,
    NgramQueries,
    get_base_context,
    get_base_symbol,
    get_oov_balance,
    lookup_ngrams,
    write_ngram_queries,
)
from popcore.core.scoring.symbols cimport (
    BOUNDARY_SYMBOL,
    MAX_WORD_SYMBOLS,
    NgramContext,
    is_keyed,
    pack_morph_features,
)

STATE_BYTES = sizeof(IncrementalState)


cdef void lookup_candidate_ngrams(
    const NgramModelC* model,
    NgramContext initial_context,
    const EncodedToken** tokens,
    size_t token_count,
    uint32_t* ngram_values,
    LookupResults* results,
) noexcept nogil:
    """Look up the n-grams of each token's first word together, so that cache misses overlap."""
    cdef uint64_t[LEVEL_COUNT * TILE_SYMBOLS] hashes
    cdef uint32_t[MAX_WORD_SYMBOLS] symbols
    cdef NgramQueries queries
    cdef const EncodedWord* word
    cdef NgramContext context
    cdef uint32_t label
    cdef size_t i, j, symbol_count, count = 0
    for i in range(LEVEL_COUNT):
        queries.hashes[i] = &hashes[i * TILE_SYMBOLS]
        queries.values[i] = &ngram_values[i * TILE_SYMBOLS]
    initial_context = get_base_context(model, initial_context)
    for i in range(token_count):
        context, results[i].ngram_values = initial_context, ngram_values + count
        word = tokens[i].words
        symbol_count = write_word_symbols(model, word.morph_features, word.key_id, symbols, &label)
        if model.user:
            symbols[0] = get_base_symbol(model, symbols[0])
        for j in range(symbol_count):
            write_ngram_queries(&context, symbols[j], &queries, count)
            count += 1
    lookup_ngrams(model, &queries, count)


cdef void score_candidates(
    const FeatureConfig* config,
    const IncrementalState* state,
    const EncodedToken* tokens,
    const uint32_t* indices,
    size_t count,
    double* deltas,
) noexcept nogil:
    """Write the delta of `advance_state` for each of `tokens`, or for those at `indices`."""
    cdef const EncodedToken* tile[TILE]
    cdef uint64_t[2 * TILE] pairs
    cdef uint32_t[2 * TILE] pair_ranks
    cdef uint32_t[LEVEL_COUNT * TILE_SYMBOLS] ngram_values
    cdef LookupResults[TILE] results
    cdef size_t i, j, tile_size, start = 0
    cdef ProvisionalContext context
    cdef ProvisionalScore score
    cdef Accumulators sums
    cdef bint has_words
    while start < count:
        tile_size = min(count - start, <size_t>TILE)
        for i in range(tile_size):
            tile[i] = &tokens[indices[start + i] if indices else start + i]
            prefetch(tile[i])
        for i in range(tile_size):
            prefetch(&tile[i].words.key_id)
        for i in range(tile_size):
            write_candidate_pairs(config, &state.provisional, tile[i].words.key_id, &pairs[2 * i])
            prefetch(get_count_class(config.counts, tile[i].words.key_id))
            results[i] = LookupResults(&pair_ranks[2 * i], NULL)
        if config.ngrams:
            lookup_candidate_ngrams(
                config.ngrams,
                state.provisional.language_model.context,
                tile,
                tile_size,
                ngram_values,
                results,
            )
        if config.analysis.parser:
            lookup_pair_ranks(config.counts, pairs, 2 * tile_size, pair_ranks)
        for i in range(tile_size):
            context, sums = state.provisional, state.sums
            for j in range(tile[i].word_count):
                score = estimate_word_score(config, &context, &tile[i].words[j], results[i])
                results[i] = LookupResults(NULL, NULL)
                apply_estimate(config, &sums, &score, 1)
            if tile[i].has_symbol:
                apply_symbol_estimate(config, &sums)
            has_words = state.buffered_word.length or tile[i].word_count
            deltas[start + i] = compute_score(config, sums, has_words) - state.emitted_score
        start += tile_size


cdef void finalize_word_score(
    const FeatureConfig* config, IncrementalState* state, const WordC* word
) noexcept nogil:
    """Replace the provisional word score of the disambiguated `word`, and queue it for parsing."""
    cdef ProvisionalScore* estimate = &state.pending_score
    cdef uint32_t word_count, key_id = estimate.key_id, morph_features = pack_morph_features(word)
    cdef PendingWord pending
    memset(&pending, 0, sizeof(PendingWord))
    if word.key_hash != estimate.key_hash:
        lookup_batch(&config.counts.keys, &word.key_hash, 1, &key_id)
        key_id *= word.key_hash != 0
    cdef double score = score_word(
        config,
        &state.language_model,
        morph_features,
        key_id,
        word.spelling,
        &pending,
        &word_count,
        NULL,
    )
    state.sums.word_sum += score - estimate.word_score
    state.sums.word_count += <double>word_count - estimate.word_count
    state.sums.oov_balance += get_oov_balance(is_keyed(morph_features), word.spelling, key_id)
    pending.key_id, pending.is_keyed = key_id, is_keyed(morph_features)
    pending.ends_sentence = get_sentence_end_mask(morph_features) & 1
    if not config.analysis.parser:
        state.sums.arc_count -= estimate.key_hash != 0
        return
    if pending.is_keyed and estimate.key_hash:
        state.head_pair_scores[state.queue_length] = estimate.head_pair_score
        pending.dlm_term = estimate.dlm_term
        pending.dependent_pair_score = estimate.dependent_pair_score
    elif pending.is_keyed:
        state.sums.arc_count += 1
    elif estimate.key_hash:
        estimate.word_score = estimate.word_count = 0
        apply_estimate(config, &state.sums, estimate, -1)
    state.queue[state.queue_length] = pending
    state.queue_length += 1


cdef void analyse_word(
    const FeatureConfig* config,
    IncrementalState* state,
    PairQueue* queue,
    const WordC* word,
    ProvisionalScore estimate,
) noexcept nogil:
    """Give the analyser `word`, or NULL to end the text, score its words and queue its arcs."""
    cdef WordC emitted_word
    cdef Arc[MAX_DEPTH + 4] arcs
    cdef OutputCursors output = OutputCursors(&emitted_word, &arcs[0])
    cdef uint32_t position = state.analyser.parser.position
    cdef bint has_host = state.analyser.pending_word.length
    if word:
        consume_word(&config.analysis, &state.analyser, word, &output)
    else:
        finish_text(&config.analysis, &state.analyser, &output)
    if output.word != &emitted_word:
        finalize_word_score(config, state, &emitted_word)
    elif has_host:  # The word attached as a particle, so its host's estimate covers it.
        apply_estimate(config, &state.sums, &estimate, -1)
        return
    state.pending_score = estimate
    cdef Arc arc
    for arc in arcs[:output.arc - arcs]:
        if arc.dependent == position:
            pass
        elif arc.head == position:
            pop_word(config, state, queue, &state.queue[0], CURRENT_LEVEL)
        else:
            pop_word(config, state, queue, &state.stack[state.depth - 1], state.depth - 1)
        if arc.dependent == position or not state.depth:
            push_word(config, state, queue)
            position += 1


cdef inline uint16_t flush_buffered_word(
    const FeatureConfig* config, IncrementalState* state, PairQueue* queue
) noexcept nogil:
    """Analyse the buffered word, whose separator is complete. Return the next word's flags."""
    if not state.buffered_word.length:
        return STARTS_LINE
    cdef uint16_t trailing_flags = get_trailing_flags(
        &state.separator, state.last_letter_flags, state.ends_in_single_letter, 0
    )
    set_trailing_flags(config.analysis.lexicon, &state.buffered_word, trailing_flags)
    analyse_word(config, state, queue, &state.buffered_word, state.buffered_score)
    return get_leading_flags(&state.separator)


cdef inline void prefetch_next_transition(
    const FeatureConfig* config, const AnalyserState* state
) noexcept nogil:
    """Prefetch the parser's weights for the next step, assuming the pending word's default."""
    cdef uint32_t next_bits = state.pending_word.feature_bits
    next_bits |= pack_boundary_flags(state.pending_word.boundary_flags)
    prefetch_rows(
        &config.analysis.parser.classifier,
        extract_state_features(
            &state.parser, state.previous_bits, next_bits, config.analysis.parser.percolation
        ),
    )


cdef void init_state(const FeatureConfig* config, IncrementalState* state) noexcept nogil:
    memset(state, 0, sizeof(IncrementalState))
    state.language_model = get_initial_lm_state(config)
    state.provisional.language_model = state.language_model


cdef void copy_state(IncrementalState* target, const IncrementalState* source) noexcept nogil:
    """Copy the parts of `source` that are in use."""
    memcpy(target, source, <char*>&source.stack[4] - <char*>source)
    if source.depth > 3:
        memcpy(target.stack, source.stack, sizeof(source.stack))
    if source.unresolved_count:
        memcpy(
            target.unresolved_dependents,
            source.unresolved_dependents,
            source.unresolved_count * sizeof(UnresolvedDependent),
        )


cdef double advance_state(
    const FeatureConfig* config, IncrementalState* state, const EncodedToken* token
) noexcept nogil:
    """Append `token` to `state`, and return the delta."""
    cdef Accumulators uncorrected_sums = state.sums
    cdef const EncodedWord* word
    cdef ProvisionalScore estimate
    cdef uint16_t leading_flags
    cdef PairQueue queue
    cdef size_t i, j
    for i in range(token.leading_length):
        update_separator(&state.separator, token.leading_flags[i])
    for i in range(token.word_count):
        word = &token.words[i]
        reset_queue(&queue)
        if config.analysis.parser:  # The parser runs while the pilots arrive from memory.
            write_candidate_pairs(config, &state.provisional, word.key_id, queue.pairs)
            for j in range(PROVISIONAL_PAIR_COUNT):
                prefetch_pilot(&config.counts.pairs, queue.pairs[j])
        prefetch(&config.counts.count_class_ids[min(word.key_id, config.counts.max_key_id)])
        if i:
            analyse_word(config, state, &queue, &state.buffered_word, state.buffered_score)
            leading_flags = word.word.boundary_flags & LEADING_MASK
        else:
            leading_flags = flush_buffered_word(config, state, &queue)
        if config.analysis.parser:
            start_queued_lookups(config, &queue)
            prefetch(get_count_class(config.counts, word.key_id))
            prefetch_next_transition(config, &state.analyser)
            finish_queued_lookups(config, state, &queue)
        estimate = estimate_word_score(
            config, &state.provisional, word, LookupResults(&queue.ranks[0], NULL)
        )
        apply_estimate(config, &uncorrected_sums, &estimate, 1)
        apply_estimate(config, &state.sums, &estimate, 1)
        state.buffered_word, state.buffered_score = word.word, estimate
        state.buffered_word.boundary_flags &= ~LEADING_MASK
        state.buffered_word.boundary_flags |= leading_flags
    if token.word_count:
        memset(&state.separator, 0, sizeof(SeparatorState))
        state.last_letter_flags = token.last_letter_flags
        state.ends_in_single_letter = token.ends_in_single_letter
    elif state.separator.char_flags & (TERMINATOR | NEWLINE):
        memset(&state.provisional, 0, sizeof(ProvisionalContext))
        state.provisional.language_model = get_initial_lm_state(config)
    for i in range(token.trailing_length):
        update_separator(&state.separator, token.trailing_flags[i])
    update_separator(&state.separator, SPACE)
    if token.has_symbol:
        apply_symbol_estimate(config, &uncorrected_sums)
    cdef bint has_words = state.buffered_word.length
    cdef double score = compute_score(config, uncorrected_sums, has_words)
    cdef double delta = score - state.emitted_score
    state.emitted_score = score
    if config.additive:  # Adding 0.0 turns -0.0 into 0.0, since contexts are compared as bytes.
        score -= compute_score(config, state.sums, has_words)
        state.pending_correction = rint(-1e3 * score) + 0.0
    return delta


cdef double finish_state(const FeatureConfig* config, IncrementalState* state) noexcept nogil:
    """End the text and return the last delta. `state` cannot be advanced afterwards."""
    cdef uint32_t boundary = BOUNDARY_SYMBOL
    cdef PendingWord unused
    cdef PairQueue queue
    if config.ngrams and not state.buffered_word.length:  # A text without words is one sentence.
        state.sums.word_sum += score_symbols(
            config, &state.language_model, &boundary, 1, &unused, NULL
        )
        state.sums.word_count += config.counts_tokens
    update_separator(&state.separator, NEWLINE)
    reset_queue(&queue)
    flush_buffered_word(config, state, &queue)
    analyse_word(config, state, &queue, NULL, state.buffered_score)
    start_queued_lookups(config, &queue)
    finish_queued_lookups(config, state, &queue)
    return compute_score(config, state.sums, state.buffered_word.length) - state.emitted_score


cdef void write_context(const IncrementalState* state, IncrementalState* context) noexcept nogil:
    """Copy `state` without its sums, positions and unused elements, for comparison as bytes."""
    memset(context, 0, sizeof(IncrementalState))
    memcpy(context, state, <char*>&state.queue[state.queue_length] - <char*>state)
    memcpy(&context.stack[1], &state.stack[1], state.depth * sizeof(PendingWord))
    memcpy(
        context.unresolved_dependents,
        state.unresolved_dependents,
        state.unresolved_count * sizeof(UnresolvedDependent),
    )
    context.sums, context.emitted_score = Accumulators(0, 0, 0, 0, 0), 0
    memcpy(context.head_pair_scores, state.head_pair_scores, sizeof(state.head_pair_scores))
    context.analyser.pending_word = state.analyser.pending_word
    context.analyser.previous_bits = state.analyser.previous_bits
    context.analyser.parser.left_child_bits = state.analyser.parser.left_child_bits
    cdef StackEntry* entry
    cdef uint32_t position = state.analyser.parser.position
    cdef size_t i
    for i in range(1, state.depth + 1):
        entry = &context.analyser.parser.stack[i]
        entry[0] = state.analyser.parser.stack[i]
        entry.position = 0
        entry.right_edge = min(position - entry.right_edge, <uint32_t>MAX_DISTANCE)
