"""The provisional and final scores of one word, for incremental scoring."""

from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memset

from popcore.core.analysis.lexicon cimport IS_FOREIGN
from popcore.core.analysis.parser cimport get_sentence_end_mask
from popcore.core.common.bits cimport to_mask64
from popcore.core.incremental.state cimport (
    Accumulators,
    EncodedWord,
    FeatureConfig,
    LanguageModelState,
    PendingWord,
    ProvisionalContext,
    ProvisionalScore,
)
from popcore.core.scoring.count_model cimport (
    CountClass,
    compute_pair_log_probability,
    get_count_class,
    lookup_pair_ranks,
    pack_pair,
)
from popcore.core.scoring.feature_set cimport (
    ARC_LOG_RATIO,
    CMC,
    CMC_DF,
    DLM,
    FOREIGN_COUNT,
    KEYED_COUNT,
    NGRAM_LOG_PROB,
    OOV_EXCESS,
    PAIRING,
    REPEAT_COUNT,
    SENTENCE_COUNT,
    SPELLING_LOG_PROB,
    STATISTIC_COUNT,
    TOKEN_COUNT,
    UNKNOWN_COUNT,
)
from popcore.core.scoring.ngram_model cimport (
    LEVEL_COUNT,
    SYMBOL,
    NgramModelC,
    NgramQueries,
    Probabilities,
    accumulate_mixture,
    accumulate_probabilities,
    compute_oov_excess,
    compute_spelling_log_prob,
    flush_log_probabilities,
    get_symbol_key_id,
    get_symbol_row,
    lookup_ngrams,
    write_ngram_queries,
)
from popcore.core.scoring.symbols cimport (
    BOUNDARY_SYMBOL,
    IS_KEYED_SHIFT,
    MAX_WORD_SYMBOLS,
    get_initial_context,
    is_keyed,
    write_symbols,
)


cdef enum:
    TILE = 128  # Candidates that are looked up together.
    TILE_SYMBOLS = MAX_WORD_SYMBOLS * TILE


cdef struct LookupResults:
    # The values that a batched lookup has found for a word. NULL where there was no such lookup.
    const uint32_t* pair_ranks  # Of its two candidate pairs.
    uint32_t* ngram_values  # Of its symbols, with a stride of TILE_SYMBOLS between levels.


cdef inline double compute_score(
    const FeatureConfig* config, Accumulators sums, bint has_words
) noexcept nogil:
    sums.word_sum += config.coefficients[<int>OOV_EXCESS] * compute_oov_excess(sums.oov_balance)
    if config.additive:
        return (
            sums.word_sum - config.word_mean * sums.word_count
            + sums.arc_sum - config.arc_mean * sums.arc_count
        )
    cdef double word_mean = sums.word_sum / max(sums.word_count, 1)
    if sums.arc_count:
        return word_mean + sums.arc_sum / sums.arc_count
    if not has_words:
        return word_mean + config.coefficients[<int>DLM] * config.counts.empty_dlm
    if config.counts_keyed_words and not sums.word_count:  # Only stop words.
        word_mean = config.word_mean
    return word_mean + config.arc_mean


cdef inline LanguageModelState get_initial_lm_state(const FeatureConfig* config) noexcept nogil:
    cdef LanguageModelState state
    memset(&state, 0, sizeof(LanguageModelState))
    if config.ngrams:
        state.context, state.backoffs = get_initial_context(), config.ngrams.initial_backoffs
        if config.ngrams.user:
            state.user_backoffs = config.ngrams.user.initial_backoffs
    return state


cdef inline size_t write_word_symbols(
    const NgramModelC* model,
    uint32_t morph_features,
    uint32_t key_id,
    uint32_t* symbols,
    uint32_t* arc_label,
) noexcept nogil:
    """Call `write_symbols`, and return the number of symbols."""
    key_id = get_symbol_key_id(model, key_id)
    return (
        write_symbols(morph_features, key_id, model.separate_suffixes, symbols, arc_label) - symbols
    )


cdef inline double score_symbols(
    const FeatureConfig* config,
    LanguageModelState* state,
    const uint32_t* symbols,
    size_t count,
    PendingWord* pending,
    uint32_t* ngram_values,
) noexcept nogil:
    """Return what up to MAX_WORD_SYMBOLS `symbols` add to word_sum, a sentence end included."""
    cdef uint64_t[LEVEL_COUNT * MAX_WORD_SYMBOLS] hashes
    cdef uint32_t[LEVEL_COUNT * MAX_WORD_SYMBOLS] values
    cdef double[STATISTIC_COUNT] terms
    cdef NgramQueries queries
    cdef Probabilities products = Probabilities(1, 1, 1)
    cdef double total = 0
    cdef size_t i
    memset(terms, 0, sizeof(terms))
    for i in range(LEVEL_COUNT):
        queries.hashes[i] = &hashes[i * MAX_WORD_SYMBOLS]
        queries.values[i] = (
            &ngram_values[i * TILE_SYMBOLS] if ngram_values else &values[i * MAX_WORD_SYMBOLS]
        )
    if config.ngrams.user:
        terms[<int>REPEAT_COUNT] = accumulate_mixture(
            config.ngrams,
            &state.context,
            &state.backoffs,
            &state.user_backoffs,
            symbols,
            count,
            &queries,
            ngram_values != NULL,
            &products,
        )
    else:
        for i in range(count):
            terms[<int>REPEAT_COUNT] += write_ngram_queries(&state.context, symbols[i], &queries, i)
        if not ngram_values:
            lookup_ngrams(config.ngrams, &queries, count)
        for i in range(count):
            accumulate_probabilities(config.ngrams, &state.backoffs, &queries, i, &products)
    flush_log_probabilities(&products, terms)
    terms[<int>SENTENCE_COUNT] = terms[<int>TOKEN_COUNT] = symbols[count - 1] == BOUNDARY_SYMBOL
    if config.coefficients[<int>ARC_LOG_RATIO]:
        pending.symbol = symbols[0]
        pending.arc_backoff = get_symbol_row(
            config.ngrams, queries.values[<int>SYMBOL][0]
        ).arc_backoff
    for i in range(<size_t>NGRAM_LOG_PROB, STATISTIC_COUNT):
        total += config.coefficients[i] * terms[i]
    return total


cdef inline double score_word(
    const FeatureConfig* config,
    LanguageModelState* state,
    uint32_t morph_features,
    uint32_t key_id,
    uint32_t spelling,
    PendingWord* pending,
    uint32_t* word_count,
    uint32_t* ngram_values,
) noexcept nogil:
    """Return what a word adds to word_sum without its arcs, and write its share of word_count."""
    cdef const double* coefficients = &config.coefficients[0]
    cdef const CountClass* terms = get_count_class(config.counts, key_id)
    cdef double score = coefficients[<int>CMC] * terms.cmc + coefficients[<int>CMC_DF] * terms.f
    score += coefficients[<int>KEYED_COUNT]
    score += coefficients[<int>UNKNOWN_COUNT] * (key_id == 0)
    score *= is_keyed(morph_features)
    word_count[0] = config.counts_keyed_words * is_keyed(morph_features)
    if not config.ngrams:
        return score
    cdef uint32_t[MAX_WORD_SYMBOLS] symbols
    cdef uint32_t label
    cdef size_t count = write_word_symbols(config.ngrams, morph_features, key_id, symbols, &label)
    pending.arc_label = label * (coefficients[<int>ARC_LOG_RATIO] != 0)
    word_count[0] += config.counts_tokens * (1 + (symbols[count - 1] == BOUNDARY_SYMBOL))
    score += coefficients[<int>TOKEN_COUNT]
    if is_keyed(morph_features):
        score += coefficients[<int>FOREIGN_COUNT] * ((spelling & IS_FOREIGN) != 0)
        score += coefficients[<int>SPELLING_LOG_PROB] * compute_spelling_log_prob(
            config.ngrams, spelling, key_id
        )
    return score + score_symbols(config, state, symbols, count, pending, ngram_values)


cdef inline void add_pairing(
    const FeatureConfig* config, Accumulators* sums, double pairing
) noexcept nogil:
    sums.word_sum += config.coefficients[<int>PAIRING] * pairing
    sums.arc_sum += config.coefficients[<int>DLM] * pairing


cdef inline void add_dlm_term(
    const FeatureConfig* config, Accumulators* sums, double term, int arc_count
) noexcept nogil:
    sums.arc_sum += config.coefficients[<int>DLM] * term
    sums.arc_count += arc_count


cdef inline uint64_t pack_known_pair(uint64_t head_id, uint64_t dependent_id) noexcept nogil:
    """Return `pack_pair`, or 0, whose slot stays in cache, if either key is unknown."""
    return pack_pair(head_id, dependent_id) & to_mask64((head_id != 0) & (dependent_id != 0))


cdef inline void write_candidate_pairs(
    const FeatureConfig* config, const ProvisionalContext* context, uint32_t key_id, uint64_t* pairs
) noexcept nogil:
    """Write the two arcs that a new word is most likely to form with earlier keyed words."""
    pairs[0] = pack_known_pair(key_id, context.key_ids[0])
    if config.head_final:
        pairs[1] = pack_known_pair(key_id, context.key_ids[1])
    else:
        pairs[1] = pack_known_pair(context.key_ids[0], key_id)


cdef inline float estimate_pairing(
    const FeatureConfig* config, uint64_t pair, uint32_t pair_rank
) noexcept nogil:
    """Return the PAIRING of a candidate arc, but at least 0, since it may not become an arc."""
    if not pair_rank:
        return 0
    cdef const CountClass* word = get_count_class(config.counts, <uint32_t>pair)
    cdef const CountClass* head = get_count_class(config.counts, pair >> 32)
    return max(compute_pair_log_probability(config.counts, word, head, pair_rank) - word.log_u, 0.0)


cdef inline ProvisionalScore estimate_word_score(
    const FeatureConfig* config,
    ProvisionalContext* context,
    const EncodedWord* word,
    LookupResults results,
) noexcept nogil:
    """Return the provisional score of `word`, and append the word to `context`."""
    cdef ProvisionalScore score = ProvisionalScore(word.key_hash, word.key_id, 0, 0, 0, 0, 0)
    cdef uint64_t[2] pairs
    cdef uint32_t[2] pair_ranks
    cdef const CountClass* terms
    cdef float first, second
    cdef PendingWord unused
    score.word_score = score_word(
        config,
        &context.language_model,
        word.morph_features,
        word.key_id,
        word.word.spelling,
        &unused,
        &score.word_count,
        results.ngram_values,
    )
    if config.analysis.parser and is_keyed(word.morph_features):
        write_candidate_pairs(config, context, word.key_id, pairs)
        if not results.pair_ranks:
            lookup_pair_ranks(config.counts, pairs, 2, pair_ranks)
            results.pair_ranks = pair_ranks
        first = estimate_pairing(config, pairs[0], results.pair_ranks[0])
        second = estimate_pairing(config, pairs[1], results.pair_ranks[1])
        if config.head_final:
            score.head_pair_score = first + max(second - context.second_pair_score, <float>0)
            context.key_ids[1], context.second_pair_score = context.key_ids[0], first
        else:
            score.head_pair_score = first * (first >= second)
            score.dependent_pair_score = second * (second > first)
        context.key_ids[0] = word.key_id
        terms = get_count_class(config.counts, word.key_id)
        score.dlm_term = terms.log_f + terms.log_u + config.typical_log_f
    if get_sentence_end_mask(word.morph_features):
        context.key_ids[0] = context.key_ids[1] = 0
        context.second_pair_score = 0
    return score


cdef inline void apply_estimate(
    const FeatureConfig* config, Accumulators* sums, const ProvisionalScore* score, int sign
) noexcept nogil:
    """Add `score` to `sums` if `sign` is 1, and subtract it if `sign` is -1."""
    sums.word_sum += sign * <double>score.word_score
    sums.word_count += sign * <double>score.word_count
    add_pairing(config, sums, sign * (<double>score.head_pair_score + score.dependent_pair_score))
    add_dlm_term(config, sums, sign * <double>score.dlm_term, sign * (score.key_hash != 0))


cdef inline void apply_symbol_estimate(
    const FeatureConfig* config, Accumulators* sums
) noexcept nogil:
    """Add the provisional score of an unknown word, which the next delta takes back.

    A symbol has no batch score, so a decoder would otherwise prefer it to any word.
    """
    cdef EncodedWord word
    cdef ProvisionalContext context
    memset(&word, 0, sizeof(EncodedWord))
    memset(&context, 0, sizeof(ProvisionalContext))
    context.language_model = get_initial_lm_state(config)
    word.key_hash, word.morph_features = 1, (1 << IS_KEYED_SHIFT) | 1  # With the first tag.
    word.word.spelling = IS_FOREIGN | 1
    cdef ProvisionalScore score = estimate_word_score(
        config, &context, &word, LookupResults(NULL, NULL)
    )
    apply_estimate(config, sums, &score, 1)
