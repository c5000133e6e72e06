from libc.math cimport log
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from popcore.core.analysis.batch_parser cimport TextLinks
from popcore.core.analysis.lexicon cimport IS_FOREIGN, IS_UNATTESTED, KEY_LENGTH_MASK
from popcore.core.common.bits cimport get_low_bits, to_mask
from popcore.core.common.buffer cimport ByteBuffer
from popcore.core.common.hash_table cimport HashTableC
from popcore.core.common.hashing cimport combine_hash, mix_hash
from popcore.core.scoring.feature_set cimport (
    CLASS_LOG_PROB,
    NGRAM_LOG_PROB,
    UNIGRAM_LOG_PROB,
    FeatureSetC,
)
from popcore.core.scoring.symbols cimport (
    BOUNDARY_SYMBOL,
    CLASS_BITS,
    CLASS_ORDER,
    FIRST_KEY_SYMBOL,
    KEY_ID_SHIFT,
    NgramContext,
    get_symbol_class,
    is_unknown_key,
    push_context,
)


cdef enum NgramLevel:
    # The tables that a symbol is looked up in. A SYMBOL value is a row index. Any other value holds
    # a quantised discounted probability, and in its high half the n-gram's backoff as a context.
    SYMBOL
    BIGRAM
    TRIGRAM
    CLASS_2
    CLASS_3
    CLASS_4


cdef enum:
    LEVEL_COUNT = 6
    OOV_RATIO = 3  # Real sentences seldom have more than one unknown or foreign word in this many.
    # A quantised probability has 6 bits of exponent and 10 of fraction.
    FRACTION_BITS = 10
    DROPPED_FRACTION_BITS = 13  # Of a float32.
    EXPONENT_OFFSET = 64 << FRACTION_BITS
    QUANTIZED_ONE = 63 << FRACTION_BITS


cdef struct SymbolRow:
    # All quantised.
    uint16_t emission  # The symbol's probability within its class.
    uint16_t unigram
    uint16_t backoff
    uint16_t arc_backoff


cdef struct ClassRow:
    float probability
    float backoff
    float emission  # For a symbol that has no row.
    float unigram  # For a symbol that has no row.


cdef struct Backoffs:
    # The backoff weights of the current context, by ascending order.
    float symbols[2]
    float classes[CLASS_ORDER - 1]


cdef struct NgramQueries:
    uint64_t* hashes[LEVEL_COUNT]
    uint32_t* values[LEVEL_COUNT]


cdef struct Probabilities:
    # Running products. A logarithm costs more than a lookup, so it is taken as late as possible.
    double ngram
    double unigram
    double class_ngram


cdef struct NgramModelC:
    HashTableC tables[LEVEL_COUNT]
    HashTableC arcs
    const SymbolRow* symbol_rows
    const ClassRow* class_rows
    uint32_t max_row_index
    uint32_t max_key_id  # Keys with higher ids are unknown to this model.
    uint32_t separate_suffixes
    double unknown_key_probability  # Of one key, given that it is unknown.
    double spelling_entropy  # The cost of each character of an unknown key, after its first.
    double unattested_cost
    double unseen_class_arc_ratio  # 0 if `arcs` has no class arcs.
    Backoffs initial_backoffs
    # The rest is set only in an adapted model, whose base component is the fields above.
    NgramModelC* user
    const uint16_t* key_shares  # By key id: its quantised share of the user's keys, or 0.
    uint32_t max_share_index
    double user_weight  # Of `user`.
    double key_weight  # Of the base's classes, with keys drawn by `key_shares`.


cdef struct TokenArraysC:
    # All the words of some texts, stop words included.
    const uint32_t* morph_features
    const int32_t* heads
    const int64_t* offsets
    const uint8_t* spellings
    const TextLinks* links  # NULL if no text has a base.


cdef class NgramModel:
    cdef NgramModelC c
    cdef object owners


cdef void lookup_ngrams(
    const NgramModelC* model, const NgramQueries* queries, size_t count
) noexcept nogil

cdef void compute_arc_ratios(
    const NgramModelC* model,
    const uint64_t* arcs,
    const uint16_t* backoffs,
    size_t count,
    double* ratios,
) noexcept nogil

cdef void mix_arc_ratios(
    const NgramModelC* model, const uint64_t* arcs, size_t count, double* ratios
) noexcept nogil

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
) noexcept nogil

cdef double* compute_fluency_terms(
    const NgramModelC* model,
    ByteBuffer scratch,
    TokenArraysC tokens,
    const uint32_t* key_ids,
    size_t keyed_count,
    size_t text_count,
    const FeatureSetC* features,
    double* word_statistics,
) except NULL nogil


cdef union FloatBits:
    uint32_t bits
    float value


cdef inline float dequantize_probability(uint32_t quantized) noexcept nogil:
    """Decode the low 16 bits of `quantized`. 0 decodes to 2**-63."""
    cdef FloatBits decoded
    decoded.bits = ((quantized & 0xFFFF) + EXPONENT_OFFSET) << DROPPED_FRACTION_BITS
    return decoded.value


cdef inline float dequantize_backoff(uint32_t quantized) noexcept nogil:
    """Decode a 16-bit backoff weight. 0, for a context that has no n-gram, decodes to 1."""
    return dequantize_probability(quantized | (QUANTIZED_ONE & to_mask(quantized == 0)))


cdef inline const SymbolRow* get_symbol_row(
    const NgramModelC* model, uint32_t index
) noexcept nogil:
    return &model.symbol_rows[min(index, model.max_row_index)]


cdef inline uint32_t get_key_share(const NgramModelC* model, uint32_t key_id) noexcept nogil:
    return model.key_shares[key_id if key_id <= model.max_share_index else 0]


cdef inline uint32_t get_symbol_key_id(const NgramModelC* model, uint32_t key_id) noexcept nogil:
    """Return `key_id` if a component of the model has symbols for it, else 0."""
    if model.user != NULL and key_id > model.max_key_id and get_key_share(model, key_id):
        return key_id
    return key_id * (key_id <= model.max_key_id)


cdef inline uint32_t get_base_symbol(const NgramModelC* model, uint32_t symbol) noexcept nogil:
    """Replace a key that only the user component knows by the unknown key."""
    cdef uint32_t key_id = (symbol - FIRST_KEY_SYMBOL) >> KEY_ID_SHIFT
    if symbol >= FIRST_KEY_SYMBOL and key_id > model.max_key_id:
        return FIRST_KEY_SYMBOL | get_low_bits(symbol, KEY_ID_SHIFT)
    return symbol


cdef inline NgramContext get_base_context(
    const NgramModelC* model, NgramContext context
) noexcept nogil:
    context.last_symbol = get_base_symbol(model, context.last_symbol)
    context.second_last_symbol = get_base_symbol(model, context.second_last_symbol)
    return context


cdef inline uint64_t hash_trigram(uint64_t context, uint32_t symbol) noexcept nogil:
    return combine_hash(mix_hash(context), symbol)


cdef inline uint32_t write_ngram_queries(
    NgramContext* context, uint32_t symbol, const NgramQueries* queries, size_t i
) noexcept nogil:
    """Write the n-gram hashes of `symbol` to query `i`, and append `symbol` to `context`.

    Returns 1 if `symbol` repeats the known key of one of the last two symbols, else 0.
    """
    cdef uint32_t key = symbol >> KEY_ID_SHIFT
    cdef uint32_t is_repeat = (key > (FIRST_KEY_SYMBOL >> KEY_ID_SHIFT)) & (
        (key == (context.last_symbol >> KEY_ID_SHIFT))
        | (key == (context.second_last_symbol >> KEY_ID_SHIFT))
    )
    queries.hashes[<int>SYMBOL][i] = symbol
    queries.hashes[<int>BIGRAM][i] = (<uint64_t>context.last_symbol << 32) | symbol
    queries.hashes[<int>TRIGRAM][i] = hash_trigram(
        (<uint64_t>context.second_last_symbol << 32) | context.last_symbol, symbol
    )
    cdef uint64_t classes = push_context(context, symbol)
    queries.hashes[<int>CLASS_2][i] = get_low_bits(classes, 2 * CLASS_BITS)
    queries.hashes[<int>CLASS_3][i] = get_low_bits(classes, 3 * CLASS_BITS)
    queries.hashes[<int>CLASS_4][i] = classes
    return is_repeat


cdef inline void accumulate_probabilities(
    const NgramModelC* model,
    Backoffs* backoffs,
    const NgramQueries* queries,
    size_t i,
    Probabilities* products,
) noexcept nogil:
    """Multiply `products` by the probabilities of the looked-up query `i`. Update `backoffs`."""
    cdef uint32_t symbol = queries.hashes[<int>SYMBOL][i]
    cdef uint32_t bigram = queries.values[<int>BIGRAM][i], trigram = queries.values[<int>TRIGRAM][i]
    cdef uint32_t class2 = queries.values[<int>CLASS_2][i], class3 = queries.values[<int>CLASS_3][i]
    cdef uint32_t class4 = queries.values[<int>CLASS_4][i]
    cdef const ClassRow* class_row = &model.class_rows[get_symbol_class(symbol)]
    cdef const SymbolRow* row = get_symbol_row(model, queries.values[<int>SYMBOL][i])
    cdef double class_p, p
    class_p = dequantize_probability(class2) + backoffs.classes[0] * class_row.probability
    class_p = dequantize_probability(class3) + backoffs.classes[1] * class_p
    class_p = dequantize_probability(class4) + backoffs.classes[2] * class_p
    p = class_p * (dequantize_probability(row.emission) + class_row.emission)
    p = dequantize_probability(bigram) + backoffs.symbols[0] * p
    p = dequantize_probability(trigram) + backoffs.symbols[1] * p
    cdef double key_p = model.unknown_key_probability if is_unknown_key(symbol) else 1
    products.ngram *= p * key_p
    products.unigram *= (dequantize_probability(row.unigram) + class_row.unigram) * key_p
    products.class_ngram *= class_p
    backoffs.symbols[0] = dequantize_backoff(row.backoff)
    backoffs.symbols[1] = dequantize_backoff(bigram >> 16)
    backoffs.classes[0] = class_row.backoff
    backoffs.classes[1] = dequantize_backoff(class2 >> 16)
    backoffs.classes[2] = dequantize_backoff(class3 >> 16)
    if symbol == BOUNDARY_SYMBOL:
        backoffs[0] = model.initial_backoffs


cdef inline void flush_log_probabilities(
    Probabilities* products, double* statistics
) noexcept nogil:
    """Add the logarithms of `products` to `statistics`, and reset `products` to 1."""
    statistics[<int>NGRAM_LOG_PROB] += log(products.ngram)
    statistics[<int>UNIGRAM_LOG_PROB] += log(products.unigram)
    statistics[<int>CLASS_LOG_PROB] += log(products.class_ngram)
    products[0] = Probabilities(1, 1, 1)


cdef inline double compute_spelling_log_prob(
    const NgramModelC* model, uint32_t spelling, uint32_t key_id
) noexcept nogil:
    """Return the log probability of a keyed word's letters, given its symbols."""
    cdef uint32_t priced_length = (max(spelling & KEY_LENGTH_MASK, 1u) - 1) & to_mask(key_id == 0)
    return -(
        model.spelling_entropy * priced_length
        + model.unattested_cost * ((spelling & IS_UNATTESTED) != 0)
    )


cdef inline int get_oov_balance(
    uint32_t is_keyed, uint32_t spelling, uint32_t key_id
) noexcept nogil:
    """Return what a word adds to the argument of `compute_oov_excess`."""
    return OOV_RATIO * (is_keyed & ((key_id == 0) | ((spelling & IS_FOREIGN) != 0))) - 1


cdef inline double compute_oov_excess(double oov_balance) noexcept nogil:
    return max(oov_balance, 0) / OOV_RATIO
