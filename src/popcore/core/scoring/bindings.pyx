"""NumPy bindings that evaluate the scoring formulas on items outside a text."""

from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t

from popcore.core.analysis.scanner cimport (
    BEFORE_COMMA,
    ENDS_SENTENCE,
    SeparatorState,
    get_trailing_flags,
    update_separator,
)
from popcore.core.common.hash_table cimport lookup_batch
from popcore.core.scoring.feature_set cimport REPEAT_COUNT, STATISTIC_COUNT
from popcore.core.scoring.ngram_model cimport (
    LEVEL_COUNT,
    OOV_RATIO,
    SYMBOL,
    Backoffs,
    NgramModel,
    NgramQueries,
    Probabilities,
    accumulate_mixture,
    accumulate_probabilities,
    compute_arc_ratios,
    compute_spelling_log_prob,
    flush_log_probabilities,
    get_base_symbol,
    get_symbol_key_id,
    get_symbol_row,
    lookup_ngrams,
    write_ngram_queries,
)
from popcore.core.scoring.symbols cimport (
    BOUNDARY_SYMBOL,
    CLASS_ORDER,
    COMMA_CLASS,
    FIRST_KEY_SYMBOL,
    KEY_ID_SHIFT,
    SUFFIX_CLASSES,
    SUFFIX_HASH_BITS,
    NgramContext,
    get_initial_context,
    get_symbol_class,
)

import numpy as np

OOV_WORD_RATIO = OOV_RATIO


cdef enum:
    TILE_ROWS = 256  # N-grams that are looked up together.
    TILE = TILE_ROWS * CLASS_ORDER


def classify_separator(
    char_flags, uint16_t previous_char_flags, bint is_single_letter, uint16_t next_char_flags
):
    """Return the boundary flags that yield a symbol, for a separator with these `char_flags`."""
    cdef SeparatorState separator = SeparatorState(0, 0, 0, 0, 0)
    for flags in char_flags:
        update_separator(&separator, flags)
    return (BEFORE_COMMA | ENDS_SENTENCE) & get_trailing_flags(
        &separator, previous_char_flags, is_single_letter, next_char_flags
    )


def get_class_symbols(classes not None):
    """Return one symbol of each of `classes`."""
    return classes.astype(np.uint32) << SUFFIX_HASH_BITS


def mark_token_symbols(NgramModel model not None, const uint32_t[::1] symbols not None):
    """Return whether each symbol adds 1 to TOKEN_COUNT, as all but commas and suffixes do."""
    cdef uint8_t[::1] is_token = np.empty(len(symbols), np.uint8)
    cdef uint32_t symbol_class
    cdef Py_ssize_t i
    for i in range(len(symbols)):
        symbol_class = get_symbol_class(symbols[i])
        if model.c.separate_suffixes:
            is_token[i] = symbol_class < SUFFIX_CLASSES or symbols[i] == BOUNDARY_SYMBOL
        else:
            is_token[i] = symbol_class != COMMA_CLASS
    return np.asarray(is_token).view(bool)


def sum_ngram_statistics(
    NgramModel model not None,
    const uint32_t[:, ::1] ngrams not None,
    const uint64_t[::1] weights not None,
):
    """Return the weighted sum of the statistics of each row's last symbol, by Statistic.

    Only the three log probabilities and REPEAT_COUNT are set.
    """
    if ngrams.shape[1] != CLASS_ORDER or len(ngrams) != len(weights):
        raise ValueError(
            f"ngrams must have shape ({len(weights)}, {CLASS_ORDER}), got {np.shape(ngrams)}"
        )
    cdef double[::1] sums = np.zeros(STATISTIC_COUNT)
    cdef double[STATISTIC_COUNT] statistics
    cdef uint64_t[LEVEL_COUNT * TILE] hashes
    cdef uint32_t[LEVEL_COUNT * TILE] values
    cdef uint32_t[TILE_ROWS] is_repeat
    cdef NgramQueries queries
    cdef NgramContext context
    cdef Backoffs backoffs
    cdef Probabilities products
    cdef size_t i, row, tile_rows, start = 0, row_count = len(ngrams)
    for i in range(LEVEL_COUNT):
        queries.hashes[i], queries.values[i] = &hashes[i * TILE], &values[i * TILE]
    with nogil:
        while start < row_count:
            tile_rows = min(row_count - start, <size_t>TILE_ROWS)
            for row in range(tile_rows):
                context = get_initial_context()
                for i in range(CLASS_ORDER):
                    is_repeat[row] = write_ngram_queries(
                        &context, ngrams[start + row, i], &queries, row * CLASS_ORDER + i
                    )
            lookup_ngrams(&model.c, &queries, tile_rows * CLASS_ORDER)
            for row in range(tile_rows):
                backoffs = model.c.initial_backoffs
                for i in range(row * CLASS_ORDER, (row + 1) * CLASS_ORDER):
                    products = Probabilities(1, 1, 1)
                    accumulate_probabilities(&model.c, &backoffs, &queries, i, &products)
                for i in range(STATISTIC_COUNT):
                    statistics[i] = 0
                flush_log_probabilities(&products, statistics)
                statistics[<int>REPEAT_COUNT] = is_repeat[row]
                for i in range(STATISTIC_COUNT):
                    sums[i] += weights[start + row] * statistics[i]
            start += tile_rows
    return np.asarray(sums)


def get_symbol_key_ids(NgramModel model not None, const uint32_t[::1] key_ids not None):
    """Return `key_ids`, with 0 for each key that has no symbols in `model`."""
    cdef uint32_t[::1] result = np.empty(len(key_ids), np.uint32)
    cdef Py_ssize_t i
    for i in range(len(key_ids)):
        result[i] = get_symbol_key_id(&model.c, key_ids[i])
    return np.asarray(result)


def compute_symbol_probabilities(NgramModel model not None, const uint32_t[::1] symbols not None):
    """Return the n-gram, unigram and class probability of each symbol of a stream, as 3 rows."""
    cdef double[:, ::1] result = np.empty((3, len(symbols)))
    cdef uint64_t[LEVEL_COUNT] hashes
    cdef uint32_t[LEVEL_COUNT] values
    cdef NgramQueries queries
    cdef NgramContext context = get_initial_context()
    cdef Backoffs backoffs = model.c.initial_backoffs, user_backoffs
    cdef Probabilities p
    cdef uint32_t symbol
    cdef Py_ssize_t i
    for i in range(LEVEL_COUNT):
        queries.hashes[i], queries.values[i] = &hashes[i], &values[i]
    if model.c.user:
        user_backoffs = model.c.user.initial_backoffs
    for i in range(len(symbols)):
        symbol, p = symbols[i], Probabilities(1, 1, 1)
        if symbol >= FIRST_KEY_SYMBOL and not get_symbol_key_id(
            &model.c, (symbol - FIRST_KEY_SYMBOL) >> KEY_ID_SHIFT
        ):
            symbol = get_base_symbol(&model.c, symbol)
        if model.c.user:
            accumulate_mixture(
                &model.c, &context, &backoffs, &user_backoffs, &symbol, 1, &queries, False, &p
            )
        else:
            write_ngram_queries(&context, symbol, &queries, 0)
            lookup_ngrams(&model.c, &queries, 1)
            accumulate_probabilities(&model.c, &backoffs, &queries, 0, &p)
        result[0, i], result[1, i], result[2, i] = p.ngram, p.unigram, p.class_ngram
    return np.asarray(result)


def compute_arc_log_ratios(NgramModel model not None, const uint64_t[::1] arcs not None):
    """Return the term of ARC_LOG_RATIO for each `(head's symbol << 32) | label`."""
    cdef size_t i, count = len(arcs)
    cdef double[::1] ratios = np.empty(count)
    cdef const uint64_t[::1] heads = np.asarray(arcs) >> 32
    cdef uint32_t[::1] rows = np.empty(count, np.uint32)
    cdef uint16_t[::1] backoffs = np.empty(count, np.uint16)
    if count:
        lookup_batch(&model.c.tables[<int>SYMBOL], &heads[0], count, &rows[0])
        for i in range(count):
            backoffs[i] = get_symbol_row(&model.c, rows[i]).arc_backoff
        compute_arc_ratios(&model.c, &arcs[0], &backoffs[0], count, &ratios[0])
    return np.log(ratios)


def get_spelling_log_prob(NgramModel model not None, uint32_t spelling, *, bint is_known):
    """Return the term of SPELLING_LOG_PROB for a keyed word with these SpellingField bits."""
    return compute_spelling_log_prob(&model.c, spelling, is_known)
