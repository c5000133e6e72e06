"""The symbols of the n-gram model.

A word yields one symbol for its key, or for itself if it is a stop word; then one for its suffix,
in languages that separate suffixes; then one for a following comma or sentence end. Each symbol
belongs to one of 512 classes. A word's *morph features* are all that its symbols depend on,
apart from its key id.
"""

from libc.stdint cimport int32_t, uint32_t, uint64_t

from popcore.core.analysis.lexicon cimport SUFFIX_HASH_SHIFT, WordC
from popcore.core.analysis.scanner cimport BEFORE_COMMA, ENDS_SENTENCE
from popcore.core.analysis.word_features cimport (
    BOUNDARY_SHIFT,
    LEMMA_ID_SHIFT,
    SUFFIX_CLASS_MASK,
    SUFFIX_CLASS_SHIFT,
    SUFFIX_ID_MASK,
    SUFFIX_ID_SHIFT,
    TAG_MASK,
)
from popcore.core.common.bits cimport get_low_bits, select_bits, to_mask


cdef enum:
    # Morph features are the feature bits, with a suffix hash and a flag replacing the lemma id.
    SUFFIX_HASH_BITS = 7
    IS_KEYED_SHIFT = LEMMA_ID_SHIFT + SUFFIX_HASH_BITS

    # The class of a key is its tag. The other classes start here:
    STOP_TAG_CLASSES = 32  # Stop words without a suffix id, by tag.
    SUFFIX_CLASSES = 64  # Suffixes without a suffix id, by suffix class.
    BOUNDARY_CLASS = 80
    COMMA_CLASS = 81
    SUFFIX_ID_CLASSES = 256  # Stop words and suffixes, by suffix id.
    CLASS_BITS = 9
    CLASS_ORDER = 4

    # A symbol is (class, suffix hash), or FIRST_KEY_SYMBOL + (key id, is inflected, tag).
    FIRST_KEY_SYMBOL = 1 << (CLASS_BITS + SUFFIX_HASH_BITS)
    KEY_ID_SHIFT = 6
    INFLECTED_SHIFT = KEY_ID_SHIFT - 1
    BOUNDARY_SYMBOL = BOUNDARY_CLASS << SUFFIX_HASH_BITS
    MAX_WORD_SYMBOLS = 3

    # An arc label is (stop word or suffix class, tag of a key, whether the head comes later).
    LABEL_CLASS_SHIFT = 6
    CLASS_ARC_FLAG = 1 << 30  # In the label of an arc whose head is a class.


cdef struct NgramContext:
    # At the start of a sentence, every element is a boundary.
    uint32_t last_symbol
    uint32_t second_last_symbol
    uint32_t classes  # The last CLASS_ORDER - 1 classes, with the latest in the lowest bits.


cdef inline uint32_t combine_morph_features(
    uint32_t feature_bits, uint32_t boundary_flags, uint32_t has_key
) noexcept nogil:
    return (
        get_low_bits(feature_bits, LEMMA_ID_SHIFT)
        | ((boundary_flags >> SUFFIX_HASH_SHIFT) << LEMMA_ID_SHIFT)
        | (has_key << IS_KEYED_SHIFT)
    )


cdef inline uint32_t pack_morph_features(const WordC* word) noexcept nogil:
    return combine_morph_features(word.feature_bits, word.boundary_flags, word.key_hash != 0)


cdef inline uint32_t is_keyed(uint32_t morph_features) noexcept nogil:
    return (morph_features >> IS_KEYED_SHIFT) & 1


cdef inline uint32_t is_unknown_key(uint32_t symbol) noexcept nogil:
    return (symbol >> KEY_ID_SHIFT) == (FIRST_KEY_SYMBOL >> KEY_ID_SHIFT)


cdef inline uint32_t get_symbol_class(uint32_t symbol) noexcept nogil:
    return symbol & TAG_MASK if symbol >= FIRST_KEY_SYMBOL else symbol >> SUFFIX_HASH_BITS


cdef inline uint32_t* write_symbols(
    uint32_t morph_features,
    uint32_t key_id,
    uint32_t separate_suffixes,
    uint32_t* symbols,
    uint32_t* arc_label,
) noexcept nogil:
    """Write a word's symbols and return their end. `symbols` needs MAX_WORD_SYMBOLS elements.

    `arc_label` gets what the word's head predicts of it, without the direction bit.
    `separate_suffixes` is 0 or 1.
    """
    cdef uint32_t keyed = to_mask(is_keyed(morph_features)), inflects = ~to_mask(separate_suffixes)
    cdef uint32_t tag = morph_features & TAG_MASK
    cdef uint32_t suffix_class = (morph_features & SUFFIX_CLASS_MASK) >> SUFFIX_CLASS_SHIFT
    cdef uint32_t suffix_id = (morph_features & SUFFIX_ID_MASK) >> SUFFIX_ID_SHIFT
    cdef uint32_t suffix_hash = get_low_bits(morph_features >> LEMMA_ID_SHIFT, SUFFIX_HASH_BITS)
    cdef uint32_t has_suffix_id = to_mask(suffix_id > 1)

    cdef uint32_t key_symbol = (FIRST_KEY_SYMBOL + (key_id << KEY_ID_SHIFT)) | tag
    key_symbol |= ((suffix_hash != 0) << INFLECTED_SHIFT) & inflects
    cdef uint32_t stop_class = select_bits(
        has_suffix_id & inflects, SUFFIX_ID_CLASSES + suffix_id, STOP_TAG_CLASSES + tag
    )
    symbols[0] = select_bits(keyed, key_symbol, (stop_class << SUFFIX_HASH_BITS) | suffix_hash)
    symbols += 1

    cdef uint32_t symbol_class = select_bits(
        has_suffix_id, SUFFIX_ID_CLASSES + suffix_id, SUFFIX_CLASSES + suffix_class
    )
    cdef uint32_t has_suffix = keyed & separate_suffixes & ((suffix_hash | suffix_class) != 0)
    symbols[0] = (symbol_class << SUFFIX_HASH_BITS) | suffix_hash
    symbols += has_suffix
    cdef uint32_t label_class = (stop_class & ~keyed) | (symbol_class & to_mask(has_suffix))
    arc_label[0] = (label_class << LABEL_CLASS_SHIFT) | ((tag & keyed) << 1)

    cdef uint32_t flags = morph_features >> BOUNDARY_SHIFT
    symbols[0] = (COMMA_CLASS - ((flags & ENDS_SENTENCE) != 0)) << SUFFIX_HASH_BITS
    return symbols + ((flags & (BEFORE_COMMA | ENDS_SENTENCE)) != 0)


cdef inline uint64_t pack_arc(
    uint32_t head_symbol, uint32_t arc_label, bint head_is_later
) noexcept nogil:
    return (<uint64_t>head_symbol << 32) | arc_label | head_is_later


cdef inline uint64_t get_class_arc(uint64_t arc) noexcept nogil:
    """Replace the head of `arc` by its class, keeping a key's inflection. Arc 0 stays 0."""
    cdef uint32_t head = arc >> 32
    head = select_bits(
        to_mask(head >= FIRST_KEY_SYMBOL),
        FIRST_KEY_SYMBOL | get_low_bits(head, KEY_ID_SHIFT),
        (head >> SUFFIX_HASH_BITS) << SUFFIX_HASH_BITS,
    )
    return (<uint64_t>head << 32) | <uint32_t>arc | (CLASS_ARC_FLAG * (arc != 0))


cdef inline NgramContext get_initial_context() noexcept nogil:
    cdef uint32_t classes = BOUNDARY_CLASS * (1 | (1 << CLASS_BITS) | (1 << (2 * CLASS_BITS)))
    return NgramContext(BOUNDARY_SYMBOL, BOUNDARY_SYMBOL, classes)


cdef inline uint64_t push_context(NgramContext* context, uint32_t symbol) noexcept nogil:
    """Append `symbol` to `context`, and return the class n-gram that it ends."""
    cdef uint64_t classes = (<uint64_t>context.classes << CLASS_BITS) | get_symbol_class(symbol)
    context[0] = NgramContext(
        symbol, context.last_symbol, get_low_bits(classes, (CLASS_ORDER - 1) * CLASS_BITS)
    )
    if symbol == BOUNDARY_SYMBOL:
        context[0] = get_initial_context()
    return classes


cdef inline size_t get_head_index(const int32_t* heads, size_t i, size_t count) noexcept nogil:
    """Return the index of word i's head, or i. An encoded batch's heads are not trusted."""
    cdef size_t j = i + heads[i]
    return j if j < count else i
