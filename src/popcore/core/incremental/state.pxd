"""The structs of incremental scoring: its configuration, its input and its state."""

from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t

from popcore.core.analysis.analyser cimport AnalyserState, AnalysisConfig
from popcore.core.analysis.lexicon cimport WordC
from popcore.core.analysis.parser cimport MAX_DEPTH
from popcore.core.analysis.scanner cimport SeparatorState
from popcore.core.scoring.count_model cimport CountModelC
from popcore.core.scoring.feature_set cimport STATISTIC_COUNT
from popcore.core.scoring.ngram_model cimport Backoffs, NgramModelC
from popcore.core.scoring.symbols cimport NgramContext


cdef enum:
    MAX_UNRESOLVED = 48
    RECENT_PAIR_COUNT = 6  # Two for each word by which the parser lags.


cdef struct Accumulators:
    # A feature's value is word_sum / word_count + arc_sum / arc_count. A sum has zero counts.
    double word_sum
    double word_count
    double arc_sum
    double arc_count
    double oov_balance  # Of the disambiguated words. OOV_EXCESS is not a sum over words.


cdef struct FeatureConfig:
    # One feature of one model.
    AnalysisConfig analysis
    const CountModelC* counts
    const NgramModelC* ngrams  # NULL if the feature needs no n-grams.
    double coefficients[STATISTIC_COUNT]  # DLM's applies to arc_sum, and the others to word_sum.
    double word_mean  # The corpus mean of word_sum / word_count.
    double arc_mean  # The corpus mean of arc_sum / arc_count.
    double typical_log_f  # Stands in for log f of a governor that is not known yet.
    bint counts_keyed_words  # word_count counts keyed words.
    bint counts_tokens  # word_count counts all words and sentence ends.
    bint additive
    bint head_final
    const uint32_t* plain_punctuation  # Characters without a CharFlag that are not symbols.
    size_t plain_punctuation_count


cdef struct EncodedWord:
    # The context-free analysis of a word, with the key of its most frequent analysis.
    WordC word
    uint64_t key_hash
    uint32_t key_id
    uint32_t morph_features


cdef struct EncodedToken:
    # The text between two spaces: its words, and the CharFlag bits of the characters around them.
    const EncodedWord* words
    const uint16_t* leading_flags
    const uint16_t* trailing_flags
    uint32_t word_count
    uint32_t leading_length
    uint32_t trailing_length
    uint16_t last_letter_flags
    uint8_t ends_in_single_letter
    uint8_t has_symbol  # An emoji or another character that is neither a letter nor punctuation.


cdef struct ProvisionalScore:
    # A word's estimated contribution. Each part is subtracted when its exact value is known.
    uint64_t key_hash
    uint32_t key_id
    uint32_t word_count  # Added to Accumulators.word_count, until disambiguation.
    float word_score  # Added to Accumulators.word_sum, until disambiguation.
    float head_pair_score  # PAIRING with earlier words as its dependents, until it is pushed.
    float dependent_pair_score  # PAIRING with an earlier word as its head, until it has a governor.
    float dlm_term  # Its DLM term without PAIRING, until it has a governor.


cdef struct PendingWord:
    # A disambiguated word that has no head yet. The provisional scores of a stop word are the sums
    # of those of its unresolved dependents.
    uint32_t key_id
    uint32_t symbol
    float dependent_pair_score
    float dlm_term
    uint16_t arc_label
    uint16_t arc_backoff
    uint8_t is_keyed
    uint8_t has_dependent
    uint8_t ends_sentence
    uint8_t padding


cdef packed struct UnresolvedDependent:
    # A keyed word whose head is a stop word that has no head yet.
    uint32_t key_id
    uint8_t head_level  # The stack level of that stop word.
    uint8_t has_dependent


cdef struct RecentPairs:
    # The provisional lookups of the last keyed words, the latest first.
    uint64_t pairs[RECENT_PAIR_COUNT]
    uint32_t ranks[RECENT_PAIR_COUNT]


cdef struct LanguageModelState:
    NgramContext context
    Backoffs backoffs
    Backoffs user_backoffs  # Zeros unless the model is adapted.


cdef struct ProvisionalContext:
    # All that the provisional score of the next word depends on.
    uint32_t key_ids[2]  # Of the sentence's last two keyed words, the latest first; 0 if absent.
    float second_pair_score  # The PAIRING that has been estimated for the earlier of the two.
    LanguageModelState language_model


cdef struct IncrementalState:
    Accumulators sums  # Provisional scores included.
    double emitted_score  # The sum of all deltas so far.
    float pending_correction  # In additive mode, what the next delta corrects, in thousandths.
    ProvisionalContext provisional
    LanguageModelState language_model  # After the disambiguated words.
    SeparatorState separator  # After `buffered_word`.
    WordC buffered_word  # The newest word, whose trailing flags are open. Length 0 if absent.
    ProvisionalScore buffered_score
    ProvisionalScore pending_score  # Of `analyser.pending_word`.
    uint16_t last_letter_flags
    uint8_t ends_in_single_letter
    uint8_t depth
    uint8_t queue_length
    uint8_t unresolved_count
    uint16_t padding[3]  # Explicit, since states are compared as bytes.
    PendingWord queue[2]  # Disambiguated, and not yet pushed.
    float head_pair_scores[2]  # Of the words in `queue`.
    RecentPairs recent  # A cache, so not part of the context.
    AnalyserState analyser
    PendingWord stack[MAX_DEPTH + 1]  # Indexed from 1, in parallel with the parser's stack.
    UnresolvedDependent unresolved_dependents[MAX_UNRESOLVED]
