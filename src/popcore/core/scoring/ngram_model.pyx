"""The n-gram language model of symbols, and the other terms of fluency.

The model is an interpolated Kneser-Ney trigram. Its lowest order is not a unigram, but a 4-gram of
classes times the symbol's probability within its class.

An adapted model interpolates three distributions for each symbol: that of its base, that of the
user's n-gram model, and the base's classes with the user's keys. See docs/adapting.md.
"""

from libc.math cimport log
from libc.stdint cimport int32_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from popcore.core.analysis.batch_parser cimport TextLinks
from popcore.core.analysis.lexicon cimport IS_FOREIGN, IS_UNATTESTED
from popcore.core.common.affixes cimport count_common_prefix, count_common_suffix
from popcore.core.common.bits cimport to_mask, to_mask64
from popcore.core.common.buffer cimport ByteBuffer
from popcore.core.common.hash_table cimport HashTable, lookup_batch
from popcore.core.common.hashing cimport prefetch
from popcore.core.common.memory cimport arena_allocate
from popcore.core.scoring.feature_set cimport (
    ARC_LOG_RATIO,
    FOREIGN_COUNT,
    OOV_EXCESS,
    REPEAT_COUNT,
    SENTENCE_COUNT,
    SPELLING_LOG_PROB,
    STATISTIC_COUNT,
    TOKEN_COUNT,
    FeatureSetC,
)
from popcore.core.scoring.symbols cimport (
    BOUNDARY_SYMBOL,
    CLASS_BITS,
    CLASS_ORDER,
    FIRST_KEY_SYMBOL,
    KEY_ID_SHIFT,
    MAX_WORD_SYMBOLS,
    NgramContext,
    get_class_arc,
    get_head_index,
    get_initial_context,
    get_symbol_class,
    is_keyed,
    pack_arc,
    push_context,
    write_symbols,
)

import numpy as np


cdef enum:
    TILE = 512  # Symbols that are looked up together.
    CONTEXT_LENGTH = CLASS_ORDER - 1  # The previous symbols that a symbol's factors depend on.


cdef struct SymbolFactors:
    Probabilities probabilities
    Backoffs backoffs  # After the symbol.
    uint16_t arc_backoff
    uint16_t is_repeat


cdef struct FactorQueue:
    # The symbols that wait for their lookups. Factor 0 stands before the first symbol of any text.
    const NgramModelC* model
    SymbolFactors* factors
    size_t factor_count  # Without those that wait.
    size_t count
    NgramQueries queries
    uint32_t previous_ids[TILE]
    uint64_t hashes[LEVEL_COUNT * TILE]
    uint32_t values[LEVEL_COUNT * TILE]


def quantize_probabilities(probabilities):
    """Return the 16-bit codes of `probabilities`. The relative error is at most 1 / 2,000."""
    bits = np.clip(probabilities, 2.0**-63, 1).astype(np.float32).view(np.uint32)
    return ((bits + (1 << (DROPPED_FRACTION_BITS - 1))) >> DROPPED_FRACTION_BITS) - EXPONENT_OFFSET


def dequantize_probabilities(const uint16_t[:] codes not None):
    """Invert `quantize_probabilities`."""
    return np.array([dequantize_probability(code) for code in codes])


def hash_trigrams(const uint64_t[::1] contexts not None, const uint32_t[::1] symbols not None):
    """Hash trigrams, where a context is (second last symbol << 32) | last symbol."""
    cdef uint64_t[::1] hashes = np.empty(min(len(contexts), len(symbols)), np.uint64)
    cdef Py_ssize_t i
    with nogil:
        for i in range(hashes.shape[0]):
            hashes[i] = hash_trigram(contexts[i], symbols[i])
    return np.asarray(hashes)


cdef class NgramModel:
    """An n-gram model over borrowed arrays. `tables` has one table for each NgramLevel.

    With `user`, which has the same key ids, it is the base of a mixture: see NgramModelC.
    """

    def __cinit__(
        self,
        *,
        tuple tables not None,
        HashTable arcs not None,
        const uint16_t[:, ::1] symbol_rows not None,
        const float[:, ::1] class_rows not None,
        const float[::1] initial_backoffs not None,
        uint32_t max_key_id,
        bint separate_suffixes,
        double unknown_key_probability,
        double spelling_entropy,
        double unattested_cost,
        double unseen_class_arc_ratio=0,
        NgramModel user=None,
        const uint16_t[::1] key_shares=None,
        double user_weight=0,
        double key_weight=0,
    ):
        if len(tables) != LEVEL_COUNT:
            raise ValueError(f"tables must have {LEVEL_COUNT} items, got {len(tables)}")
        if not len(symbol_rows) or symbol_rows.shape[1] != 4:
            raise ValueError(
                f"symbol_rows must have shape (1 or more, 4), got {np.shape(symbol_rows)}"
            )
        if len(class_rows) != 1 << CLASS_BITS or class_rows.shape[1] != 4:
            raise ValueError(f"class_rows must have shape (512, 4), got {np.shape(class_rows)}")
        if 4 * len(initial_backoffs) != sizeof(Backoffs):
            raise ValueError(f"initial_backoffs must have 5 elements, got {len(initial_backoffs)}")
        cdef int level
        for level in range(LEVEL_COUNT):
            self.c.tables[level] = (<HashTable?>tables[level]).c
        self.owners = (tables, arcs, symbol_rows, class_rows, user, key_shares)
        self.c.arcs, self.c.unseen_class_arc_ratio = arcs.c, unseen_class_arc_ratio
        self.c.symbol_rows = <const SymbolRow*>&symbol_rows[0, 0]
        self.c.max_row_index = len(symbol_rows) - 1
        self.c.class_rows = <const ClassRow*>&class_rows[0, 0]
        self.c.initial_backoffs = (<const Backoffs*>&initial_backoffs[0])[0]
        self.c.max_key_id, self.c.separate_suffixes = max_key_id, separate_suffixes
        self.c.unknown_key_probability = unknown_key_probability
        self.c.spelling_entropy, self.c.unattested_cost = spelling_entropy, unattested_cost
        if user is None:
            return
        if key_shares is None or not len(key_shares):
            raise ValueError("key_shares must not be empty if there is a user component")
        self.c.user, self.c.key_shares = &user.c, &key_shares[0]
        self.c.max_share_index = len(key_shares) - 1
        self.c.user_weight, self.c.key_weight = user_weight, key_weight


cdef void lookup_ngrams(
    const NgramModelC* model, const NgramQueries* queries, size_t count
) noexcept nogil:
    """Write the values of the first `count` queries at every level."""
    cdef int level
    cdef size_t i
    for level in range(LEVEL_COUNT):
        if level == TRIGRAM or level == CLASS_4:
            # An n-gram whose suffix is absent is absent too, and the slot of 0 is always in cache.
            for i in range(count):
                queries.hashes[level][i] &= to_mask64(queries.values[level - 1][i] != 0)
        lookup_batch(&model.tables[level], queries.hashes[level], count, queries.values[level])
        if level == SYMBOL:
            for i in range(count):
                prefetch(get_symbol_row(model, queries.values[level][i]))


cdef void compute_arc_ratios(
    const NgramModelC* model,
    const uint64_t* arcs,
    const uint16_t* backoffs,
    size_t count,
    double* ratios,
) noexcept nogil:
    """Write p(label | head) / p(label) of each arc, given its head's backoff. Arc 0 gets 1.

    The ratio backs off to that of the head's class, which is where agreement shows.
    """
    cdef uint64_t[TILE] class_arcs
    cdef FloatBits[TILE] values, class_values
    cdef size_t i, size
    cdef double class_ratio
    while count:
        size = min(count, <size_t>TILE)
        lookup_batch(&model.arcs, arcs, size, <uint32_t*>values)
        for i in range(size):
            ratios[i] = dequantize_backoff(backoffs[i])
        if model.unseen_class_arc_ratio:
            for i in range(size):
                class_arcs[i] = get_class_arc(arcs[i])
            lookup_batch(&model.arcs, class_arcs, size, <uint32_t*>class_values)
            for i in range(size):
                class_ratio = max(<double>class_values[i].value, model.unseen_class_arc_ratio)
                ratios[i] *= class_ratio if arcs[i] else 1
        for i in range(size):
            ratios[i] += values[i].value
        arcs, backoffs, ratios, count = arcs + size, backoffs + size, ratios + size, count - size


cdef void mix_arc_ratios(
    const NgramModelC* model, const uint64_t* arcs, size_t count, double* ratios
) noexcept nogil:
    """Interpolate the base component's `ratios` with the user component's ratios of `arcs`."""
    cdef uint64_t[TILE] heads
    cdef uint32_t[TILE] rows
    cdef uint16_t[TILE] backoffs
    cdef double[TILE] user_ratios
    cdef size_t i, size
    while count:
        size = min(count, <size_t>TILE)
        for i in range(size):
            heads[i] = arcs[i] >> 32
        lookup_batch(&model.user.tables[<int>SYMBOL], heads, size, rows)
        for i in range(size):
            backoffs[i] = get_symbol_row(model.user, rows[i]).arc_backoff & to_mask(arcs[i] != 0)
        compute_arc_ratios(model.user, arcs, backoffs, size, user_ratios)
        for i in range(size):
            ratios[i] += model.user_weight * (user_ratios[i] - ratios[i])
        arcs, ratios, count = arcs + size, ratios + size, count - size


cdef inline Probabilities mix_probabilities(
    const NgramModelC* model, uint32_t symbol, Probabilities base, Probabilities user
) noexcept nogil:
    """Return the probabilities of `symbol` under an adapted model, given its components'."""
    cdef double weight = model.user_weight, base_weight = 1 - weight, emission = 0
    cdef double class_p = base_weight * base.class_ngram + weight * user.class_ngram
    if symbol >= FIRST_KEY_SYMBOL:
        base_weight = max(base_weight - model.key_weight, 1e-9)
        # Where suffixes are not symbols, a key has two symbols in each class.
        emission = model.key_weight * (1 if model.separate_suffixes else 0.5)
        emission *= dequantize_probability(
            get_key_share(model, (symbol - FIRST_KEY_SYMBOL) >> KEY_ID_SHIFT)
        )
    return Probabilities(
        base_weight * base.ngram + weight * user.ngram + emission * base.class_ngram,
        base_weight * base.unigram
        + weight * user.unigram
        + emission * model.class_rows[get_symbol_class(symbol)].probability,
        class_p,
    )


cdef uint32_t accumulate_mixture(
    const NgramModelC* model,
    NgramContext* context,
    Backoffs* backoffs,
    Backoffs* user_backoffs,
    const uint32_t* symbols,
    size_t count,
    const NgramQueries* queries,
    bint has_values,
    Probabilities* products,
) noexcept nogil:
    """Multiply `products` by an adapted model's probabilities of up to MAX_WORD_SYMBOLS `symbols`.

    `queries` is for the base component, and is looked up unless it `has_values`. Returns the
    number of repeated keys.
    """
    cdef uint64_t[LEVEL_COUNT * MAX_WORD_SYMBOLS] hashes
    cdef uint32_t[LEVEL_COUNT * MAX_WORD_SYMBOLS] values
    cdef NgramQueries user_queries
    cdef NgramContext base_context = get_base_context(model, context[0])
    cdef Probabilities base, user, mixed
    cdef uint32_t repeat_count = 0
    cdef size_t i
    for i in range(LEVEL_COUNT):
        user_queries.hashes[i] = &hashes[i * MAX_WORD_SYMBOLS]
        user_queries.values[i] = &values[i * MAX_WORD_SYMBOLS]
    for i in range(count):
        write_ngram_queries(&base_context, get_base_symbol(model, symbols[i]), queries, i)
        repeat_count += write_ngram_queries(context, symbols[i], &user_queries, i)
    if not has_values:
        lookup_ngrams(model, queries, count)
    lookup_ngrams(model.user, &user_queries, count)
    for i in range(count):
        base, user = Probabilities(1, 1, 1), Probabilities(1, 1, 1)
        accumulate_probabilities(model, backoffs, queries, i, &base)
        accumulate_probabilities(model.user, user_backoffs, &user_queries, i, &user)
        mixed = mix_probabilities(model, symbols[i], base, user)
        products.ngram *= mixed.ngram
        products.unigram *= mixed.unigram
        products.class_ngram *= mixed.class_ngram
    return repeat_count


cdef void flush_queue(FactorQueue* queue) noexcept nogil:
    """Look up the waiting symbols, and finish their factors."""
    cdef const NgramModelC* model = queue.model
    cdef SymbolFactors* factor = queue.factors + queue.factor_count
    cdef NgramQueries queries = queue.queries
    cdef Probabilities products
    cdef Backoffs backoffs
    cdef size_t i
    lookup_ngrams(model, &queries, queue.count)
    for i in range(queue.count):
        products, backoffs = Probabilities(1, 1, 1), queue.factors[queue.previous_ids[i]].backoffs
        accumulate_probabilities(model, &backoffs, &queries, i, &products)
        factor[i].probabilities, factor[i].backoffs = products, backoffs
        factor[i].arc_backoff = get_symbol_row(model, queries.values[<int>SYMBOL][i]).arc_backoff
    queue.factor_count += queue.count
    queue.count = 0


cdef inline void enqueue_symbols(
    FactorQueue* queue, const uint32_t* symbols, size_t start, size_t end, uint32_t* factor_ids
) noexcept nogil:
    """Give new factors to a text's symbols from `start` to `end`. Earlier ones have theirs."""
    cdef NgramContext context = get_initial_context()
    cdef NgramQueries queries = queue.queries
    cdef uint32_t factor_id = factor_ids[start - 1] if start else 0
    cdef size_t i, count = queue.count
    for i in range(start - min(start, <size_t>CONTEXT_LENGTH), start):
        push_context(&context, symbols[i])
    for i in range(start, end):
        if count == TILE:
            queue.count, count = count, 0
            flush_queue(queue)
        queue.previous_ids[count] = factor_id
        factor_ids[i] = factor_id = queue.factor_count + count
        queue.factors[factor_id].is_repeat = write_ngram_queries(
            &context, symbols[i], &queries, count
        )
        count += 1
    queue.count = count


cdef void compute_symbol_factors(
    const NgramModelC* model,
    const uint32_t* symbols,
    const uint32_t* offsets,
    const TextLinks* links,
    size_t text_count,
    SymbolFactors* factors,
    uint32_t* factor_ids,
) noexcept nogil:
    """Write the index in `factors` of every symbol.

    A symbol before a text's first difference from its base, or more than CONTEXT_LENGTH after the
    last, shares the base's factors. Without `links`, a text's base is the previous text.
    """
    cdef FactorQueue queue
    cdef size_t i, text, base, start, end, limit, prefix, suffix
    queue.model, queue.factors, queue.factor_count, queue.count = model, factors, 1, 0
    factors[0].backoffs = model.initial_backoffs
    for i in range(LEVEL_COUNT):
        queue.queries.hashes[i] = &queue.hashes[i * TILE]
        queue.queries.values[i] = &queue.values[i * TILE]
    for text in range(text_count):
        base = links[text].base if links else text - (text != 0)
        start, end, prefix, suffix = offsets[text], offsets[text + 1], 0, 0
        if base != text:
            limit = min(end - start, <size_t>(offsets[base + 1] - offsets[base]))
            prefix = count_common_prefix(symbols + start, symbols + offsets[base], 4 * limit) // 4
            suffix = count_common_suffix(symbols + end, symbols + offsets[base + 1], 4 * limit) // 4
            suffix = min(suffix - min(suffix, <size_t>CONTEXT_LENGTH), end - start - prefix)
            memcpy(factor_ids + start, factor_ids + offsets[base], 4 * prefix)
            memcpy(factor_ids + end - suffix, factor_ids + offsets[base + 1] - suffix, 4 * suffix)
        enqueue_symbols(&queue, symbols + start, prefix, end - start - suffix, factor_ids + start)
    flush_queue(&queue)


cdef void compute_mixture_factors(
    const NgramModelC* model,
    const uint32_t* symbols,
    const uint32_t* offsets,
    const TextLinks* links,
    size_t text_count,
    SymbolFactors* factors,
    uint32_t* factor_ids,
    char* cursor,
) noexcept nogil:
    """Do `compute_symbol_factors` for an adapted model. An `arc_backoff` is the base component's.

    `cursor` needs 2 * sizeof(SymbolFactors) + 8 bytes for each symbol, and for one more.
    """
    cdef size_t i, count = offsets[text_count], size = sizeof(SymbolFactors) * (count + 1)
    cdef SymbolFactors* base = <SymbolFactors*>arena_allocate(&cursor, size)
    cdef SymbolFactors* user = <SymbolFactors*>arena_allocate(&cursor, size)
    cdef uint32_t* base_symbols = <uint32_t*>arena_allocate(&cursor, 4 * count)
    cdef uint32_t* user_ids = <uint32_t*>cursor
    for i in range(count):
        base_symbols[i] = get_base_symbol(model, symbols[i])
    compute_symbol_factors(model, base_symbols, offsets, links, text_count, base, factor_ids)
    compute_symbol_factors(model.user, symbols, offsets, links, text_count, user, user_ids)
    for i in range(count):
        factors[i].probabilities = mix_probabilities(
            model, symbols[i], base[factor_ids[i]].probabilities, user[user_ids[i]].probabilities
        )
        factors[i].arc_backoff = base[factor_ids[i]].arc_backoff
        factors[i].is_repeat = user[user_ids[i]].is_repeat
        factor_ids[i] = i


cdef inline void sum_symbol_factors(
    const uint32_t* symbols,
    const uint32_t* factor_ids,
    size_t count,
    const SymbolFactors* factors,
    bint needs_lower_orders,
    double* statistics,
) noexcept nogil:
    """Add the factors of `count` symbols to `statistics`."""
    cdef Probabilities products = Probabilities(1, 1, 1)
    cdef const SymbolFactors* factor
    cdef uint32_t repeat_count = 0
    cdef size_t i
    cdef double minimum
    for i in range(count):
        factor = &factors[factor_ids[i]]
        products.ngram *= factor.probabilities.ngram
        products.unigram *= factor.probabilities.unigram
        products.class_ngram *= factor.probabilities.class_ngram
        repeat_count += factor.is_repeat
        minimum = min(products.ngram, products.unigram, products.class_ngram)
        if symbols[i] == BOUNDARY_SYMBOL or minimum < 1e-150 or i + 1 == count:
            if not needs_lower_orders:
                products.unigram = products.class_ngram = 1  # The logarithm of 1 is quick.
            flush_log_probabilities(&products, statistics)
            statistics[<int>SENTENCE_COUNT] += symbols[i] == BOUNDARY_SYMBOL
    statistics[<int>REPEAT_COUNT] = repeat_count


cdef double* compute_fluency_terms(
    const NgramModelC* model,
    ByteBuffer scratch,
    TokenArraysC tokens,
    const uint32_t* key_ids,
    size_t keyed_count,
    size_t text_count,
    const FeatureSetC* features,
    double* word_statistics,
) except NULL nogil:
    """Return STATISTIC_COUNT statistics for each text, with all fluency terms but PAIRING set.

    `key_ids` are those of the texts' keyed words. The result lives in `scratch`. Unless it is
    NULL, `word_statistics` is zeroed, and gets each word's part of the same terms but OOV_EXCESS.
    """
    cdef size_t i, j, text, start, end, first = tokens.offsets[0]
    cdef size_t count = tokens.offsets[text_count] - first
    cdef const uint32_t* morph_features = tokens.morph_features + first
    cdef const int32_t* heads = tokens.heads + first
    cdef size_t capacity = MAX_WORD_SYMBOLS * count + text_count + 1
    cdef size_t mixture_size = (2 * sizeof(SymbolFactors) + 8) * capacity if model.user else 0
    cdef char* cursor = <char*>scratch.reserve(
        mixture_size
        + (8 * STATISTIC_COUNT + 4) * (text_count + 1)
        + 26 * count + 2
        + (sizeof(SymbolFactors) + 8) * capacity
    )
    cdef double* statistics = <double*>arena_allocate(&cursor, 8 * STATISTIC_COUNT * text_count)
    cdef char* mixture_scratch = <char*>arena_allocate(&cursor, mixture_size)
    cdef uint64_t* arcs = <uint64_t*>arena_allocate(&cursor, 8 * count)
    cdef double* ratios = <double*>arena_allocate(&cursor, 8 * count)
    cdef SymbolFactors* factors = <SymbolFactors*>arena_allocate(
        &cursor, sizeof(SymbolFactors) * capacity
    )
    cdef uint32_t* factor_ids = <uint32_t*>arena_allocate(&cursor, 4 * capacity)
    cdef uint32_t* labels = <uint32_t*>arena_allocate(&cursor, 4 * count)
    cdef uint32_t* symbol_starts = <uint32_t*>arena_allocate(&cursor, 4 * count)  # Of each word.
    cdef uint32_t* offsets = <uint32_t*>arena_allocate(&cursor, 4 * (text_count + 1))
    cdef uint32_t* symbols = <uint32_t*>arena_allocate(&cursor, 4 * capacity)
    cdef uint16_t* arc_backoffs = <uint16_t*>cursor
    cdef uint32_t* symbols_end = symbols
    cdef uint32_t key_id, spelling, foreign_count, unknown_id = 0
    cdef int oov_balance
    cdef double* terms
    cdef double spelling_log_prob
    cdef size_t rank = 0, max_rank = max(keyed_count, <size_t>1) - 1
    if not keyed_count:
        key_ids = &unknown_id
    memset(statistics, 0, 8 * STATISTIC_COUNT * text_count)
    offsets[0] = 0
    for text in range(text_count):
        start, end = tokens.offsets[text] - first, tokens.offsets[text + 1] - first
        spelling_log_prob, foreign_count, oov_balance = 0, 0, -<int>(end - start)
        for i in range(start, end):
            key_id = key_ids[min(rank, max_rank)]
            spelling = tokens.spellings[first + i] & to_mask(is_keyed(morph_features[i]))
            if (spelling & (IS_FOREIGN | IS_UNATTESTED)) | (is_keyed(morph_features[i]) > key_id):
                spelling_log_prob += compute_spelling_log_prob(model, spelling, key_id)
                foreign_count += (spelling & IS_FOREIGN) != 0
                oov_balance += get_oov_balance(True, spelling, key_id) + 1
                if word_statistics:
                    terms = word_statistics + i * STATISTIC_COUNT
                    terms[<int>SPELLING_LOG_PROB] = compute_spelling_log_prob(
                        model, spelling, key_id
                    )
                    terms[<int>FOREIGN_COUNT] = (spelling & IS_FOREIGN) != 0
            key_id = get_symbol_key_id(model, key_id)
            rank += is_keyed(morph_features[i])
            symbol_starts[i] = symbols_end - symbols
            symbols_end = write_symbols(
                morph_features[i], key_id, model.separate_suffixes, symbols_end, &labels[i]
            )
        if start == end or (symbols_end - 1)[0] != BOUNDARY_SYMBOL:
            symbols_end[0] = BOUNDARY_SYMBOL
            symbols_end += 1
        offsets[text + 1] = symbols_end - symbols
        statistics[text * STATISTIC_COUNT + SPELLING_LOG_PROB] = spelling_log_prob
        statistics[text * STATISTIC_COUNT + FOREIGN_COUNT] = foreign_count
        statistics[text * STATISTIC_COUNT + OOV_EXCESS] = compute_oov_excess(oov_balance)
    if model.user:
        compute_mixture_factors(
            model, symbols, offsets, tokens.links, text_count, factors, factor_ids, mixture_scratch
        )
    else:
        compute_symbol_factors(
            model, symbols, offsets, tokens.links, text_count, factors, factor_ids
        )
    for text in range(text_count):
        start, end, terms = offsets[text], offsets[text + 1], statistics + text * STATISTIC_COUNT
        sum_symbol_factors(
            symbols + start,
            factor_ids + start,
            end - start,
            factors,
            features.needs_lower_orders,
            terms,
        )
        terms[<int>TOKEN_COUNT] = (
            tokens.offsets[text + 1] - tokens.offsets[text] + terms[<int>SENTENCE_COUNT]
        )
    for i in range(count if word_statistics else 0):
        start, terms = symbol_starts[i], word_statistics + i * STATISTIC_COUNT
        end = symbol_starts[i + 1] if i + 1 < count else offsets[text_count]
        sum_symbol_factors(symbols + start, factor_ids + start, end - start, factors, True, terms)
        terms[<int>TOKEN_COUNT] = 1 + terms[<int>SENTENCE_COUNT]
    if not features.needs_arcs:
        return statistics

    for i in range(count):
        j = get_head_index(heads, i, count)
        arcs[i] = pack_arc(symbols[symbol_starts[j]], labels[i], j > i) & to_mask64(j != i)
        arc_backoffs[i] = factors[factor_ids[symbol_starts[j]]].arc_backoff & to_mask(j != i)
    cdef uint64_t* base_arcs = <uint64_t*>mixture_scratch if model.user else arcs
    for i in range(count if model.user else 0):
        base_arcs[i] = <uint64_t>get_base_symbol(model, arcs[i] >> 32) << 32 | <uint32_t>arcs[i]
    compute_arc_ratios(model, base_arcs, arc_backoffs, count, ratios)
    if model.user:
        mix_arc_ratios(model, arcs, count, ratios)
    for i in range(count if word_statistics else 0):
        word_statistics[i * STATISTIC_COUNT + ARC_LOG_RATIO] = log(ratios[i])
    cdef double product, total
    for text in range(text_count):
        product, total = 1, 0
        for i in range(tokens.offsets[text] - first, tokens.offsets[text + 1] - first):
            product *= ratios[i]
            if not 1e-150 < product < 1e150:
                product, total = 1, total + log(product)
        statistics[text * STATISTIC_COUNT + ARC_LOG_RATIO] = total + log(product)
    return statistics
