from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t

from popcore.core.analysis.classifier cimport CANDIDATE_COUNT, LinearClassifierC, PackedFeatures
from popcore.core.analysis.scanner cimport (
    BEFORE_SINGLE_TERMINATOR,
    ENDS_SENTENCE,
    TRAILING_MASK,
    ScanBuffer,
)
from popcore.core.analysis.word_features cimport SUFFIX_CLASS_MASK, TAG_MASK, get_lemma_bits
from popcore.core.common.bits cimport select_bits, to_mask
from popcore.core.common.hash_table cimport HashTableC
from popcore.core.common.hashing cimport GOLDEN_RATIO


cpdef enum EntryField:
    # An entry is the 32-bit analysis of a span. Its highest bits are the word's lemma id.
    INDEX_MASK = (1 << 18) - 1  # Of a LemmaRule, unless one of the flags below is set.
    SPLIT = 1 << 18  # The span is two words, and the index is the length of the second.
    AMBIGUOUS = 1 << 19  # The context selects the analysis. The index is of a CandidateSet.
    IS_CLITIC = 1 << 20  # Attaches to the previous word; with AMBIGUOUS, it may attach.


cpdef enum LexiconTask:
    SUFFIX_SPLIT
    PARTICLE_ATTACHMENT
    DISAMBIGUATION


cpdef enum RuleFlag:
    # Of a stored LemmaRule.
    HAS_KEY = 1
    IS_ABBREVIATION = 2


cpdef enum SpellingField:
    # What the n-gram model's symbols omit of a keyed word's letters.
    KEY_LENGTH_MASK = 63  # The length of the key, saturated.
    IS_FOREIGN = 64
    IS_UNATTESTED = 128  # An inflection of a frequent key that the lexicon lacks, such as "goed".


cpdef enum SegmentPosition:
    # Where a frequent form may stand in unspaced text.
    LAST = 1
    ANYWHERE = 2


cdef enum:
    TASK_COUNT = 3
    WORD_CLASS_MASK = TAG_MASK | SUFFIX_CLASS_MASK
    # The positions of the fields of CONTEXT_FIELDS.
    CONTEXT_CANDIDATE_BITS = 9
    CANDIDATE_SET_SHIFT = 27
    CONTEXT_FLAGS_SHIFT = 45
    SUFFIX_HASH_SHIFT = 9  # A Word's boundary flags have a 7-bit hash of its suffix above them.


cdef struct LemmaRule:
    # The key is the span without its last `strip_length` characters, plus an appended string.
    uint64_t append_hash
    uint32_t feature_bits
    uint8_t strip_length
    uint8_t append_length  # STOP_WORD_LENGTH for a stop word.
    uint8_t is_abbreviation  # A period after the word does not end the sentence.


cdef struct CandidateSet:
    # Entries by descending frequency, padded with 0. Those of a form have equal `strip_length`.
    uint32_t entries[CANDIDATE_COUNT]
    # For a form, its entry as a particle, or 0. For a suffix, the prior odds of its entries.
    uint32_t particle_or_prior


cdef struct LexiconC:
    HashTableC forms  # To entries.
    HashTableC suffixes  # To candidate sets. It holds every suffix of each suffix too.
    HashTableC keys  # To a frequency class (3 bits), the most frequent tag, and the lemma id.
    HashTableC frequent_forms  # To a SegmentPosition.
    LinearClassifierC classifiers[TASK_COUNT]  # Indexed by LexiconTask.
    const LemmaRule* rules
    const CandidateSet* candidate_sets
    const uint32_t* append_characters
    const uint32_t* append_starts  # Indexed by rule.
    uint32_t max_rule_index
    uint32_t max_candidate_set_index


cdef struct WordC:
    uint64_t key_hash  # 0 for a stop word. While AMBIGUOUS, the hash of the retained prefix.
    uint32_t entry
    uint32_t feature_bits
    uint32_t particle_bits  # The feature bits of the attached particles.
    uint32_t start
    uint32_t end  # After the attached particles.
    uint8_t length  # Without the attached particles.
    uint8_t spelling  # SpellingField bits. Complete only after `hash_suffixes`.
    uint16_t boundary_flags


cdef struct TrainingExample:
    PackedFeatures features
    uint32_t task
    uint32_t start
    uint32_t length
    uint32_t candidates[CANDIDATE_COUNT]


cdef struct ExampleBuffer:
    # The classifier inputs that `learn` trains on. A text makes fewer than 4 for each character.
    TrainingExample* examples
    size_t count


cdef class Lexicon:
    cdef LexiconC c
    cdef object owners


cdef uint64_t hash_substring(const ScanBuffer* buffer, size_t start, size_t length) noexcept nogil

cdef WordC* lookup_words(
    const LexiconC* lexicon, ScanBuffer* buffer, WordC* words, ExampleBuffer* examples
) noexcept nogil

cdef uint64_t get_default_key(const LexiconC* lexicon, const WordC* word) noexcept nogil

cdef void hash_suffixes(
    const LexiconC* lexicon, const ScanBuffer* buffer, WordC* words, size_t count
) noexcept nogil

cdef bint is_particle_in_context(
    const LexiconC* lexicon, const WordC* word, uint32_t previous_bits, ExampleBuffer* examples
) noexcept nogil

cdef void disambiguate_word(
    const LexiconC* lexicon,
    WordC* word,
    uint32_t previous_bits,
    uint32_t next_bits,
    ExampleBuffer* examples,
) noexcept nogil

cdef void apply_candidate(const LexiconC* lexicon, WordC* word, int k) noexcept nogil


# Indices come from the model file, which is not trusted, so they are clamped.
cdef inline const LemmaRule* get_rule(const LexiconC* lexicon, uint32_t entry) noexcept nogil:
    return &lexicon.rules[min(entry & INDEX_MASK, lexicon.max_rule_index)]


cdef inline const CandidateSet* get_candidate_set(
    const LexiconC* lexicon, uint32_t entry
) noexcept nogil:
    return &lexicon.candidate_sets[min(entry & INDEX_MASK, lexicon.max_candidate_set_index)]


cdef inline uint32_t get_feature_bits(const LexiconC* lexicon, uint32_t entry) noexcept nogil:
    return get_rule(lexicon, entry).feature_bits | get_lemma_bits(entry)


cdef inline uint32_t get_particle_bits(const LexiconC* lexicon, const WordC* word) noexcept nogil:
    if word.entry & AMBIGUOUS:
        return get_feature_bits(lexicon, get_candidate_set(lexicon, word.entry).particle_or_prior)
    return word.feature_bits


cdef inline uint32_t get_retained_length(const LemmaRule* rule, uint32_t length) noexcept nogil:
    return length - min(<uint32_t>rule.strip_length, length)


cdef inline uint16_t pack_suffix_hash(uint64_t hash) noexcept nogil:
    """Reduce `hash` to its field of the boundary flags. Only the empty suffix gives 0."""
    return (((((hash * GOLDEN_RATIO) >> 32) * 127) >> 32) + (hash != 0)) << SUFFIX_HASH_SHIFT


cdef inline uint32_t get_default_entry(const LexiconC* lexicon, uint32_t entry) noexcept nogil:
    """Return `entry`, or its most frequent candidate if it is AMBIGUOUS."""
    cdef uint32_t ambiguous = to_mask((entry & AMBIGUOUS) != 0)
    return select_bits(ambiguous, get_candidate_set(lexicon, entry & ambiguous).entries[0], entry)


cdef inline uint16_t apply_abbreviation(const LemmaRule* rule, uint16_t flags) noexcept nogil:
    """Clear ENDS_SENTENCE in `flags` if the terminator is the period of an abbreviation."""
    cdef int is_abbreviated = rule.is_abbreviation & ((flags & BEFORE_SINGLE_TERMINATOR) != 0)
    return flags & ~(ENDS_SENTENCE * is_abbreviated)


cdef inline void set_trailing_flags(
    const LexiconC* lexicon, WordC* word, uint16_t trailing_flags
) noexcept nogil:
    cdef const LemmaRule* rule = get_rule(lexicon, get_default_entry(lexicon, word.entry))
    word.boundary_flags = apply_abbreviation(
        rule, (word.boundary_flags & ~TRAILING_MASK) | trailing_flags
    )


cdef inline PackedFeatures pack_context_features(
    const LexiconC* lexicon, const WordC* word, const uint32_t* candidates, uint64_t neighbour_bits
) noexcept nogil:
    """Pack CONTEXT_FIELDS. `neighbour_bits` has the previous and the next word's feature bits."""
    cdef PackedFeatures features = PackedFeatures(
        neighbour_bits,
        (<uint64_t>(word.entry & INDEX_MASK) << CANDIDATE_SET_SHIFT)
        | (<uint64_t>word.boundary_flags << CONTEXT_FLAGS_SHIFT),
    )
    cdef uint32_t word_class
    cdef int k
    for k in range(CANDIDATE_COUNT):
        word_class = get_rule(lexicon, candidates[k]).feature_bits & WORD_CLASS_MASK
        features.high |= word_class << (CONTEXT_CANDIDATE_BITS * k)
    return features
