cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from popcore.core.analysis.lexicon cimport (
    AMBIGUOUS,
    IS_CLITIC,
    SUFFIX_HASH_SHIFT,
    ExampleBuffer,
    LexiconC,
    WordC,
    disambiguate_word,
    get_particle_bits,
    is_particle_in_context,
    pack_suffix_hash,
)
from popcore.core.analysis.parser cimport (
    Arc,
    ParserState,
    TransitionModelC,
    get_sentence_end_mask,
    parse_word,
)
from popcore.core.analysis.scanner cimport (
    AFTER_OPEN,
    ENDS_SENTENCE,
    STARTS_LINE,
    CharClassTableC,
    ScanBuffer,
)
from popcore.core.analysis.text_view cimport TextView
from popcore.core.analysis.word_features cimport (
    SUFFIX_CLASS_MASK,
    SUFFIX_ID_MASK,
    TAG_MASK,
    pack_boundary_flags,
)
from popcore.core.common.buffer cimport ByteBuffer
from popcore.core.common.mapping_guard cimport MappingGuard


cdef extern from "Python.h":
    PyObject** get_item_pointers "PySequence_Fast_ITEMS"(object sequence)


cdef enum:
    MAX_TEXT = 4_000_000  # Characters.
    BLOCK_SIZE = 65536  # Characters that go through each stage together.


cdef struct AnalysisConfig:
    const LexiconC* lexicon
    const TransitionModelC* parser  # NULL skips parsing.
    ExampleBuffer* examples  # NULL except in `learn`.
    bint compute_suffix_hashes
    bint normalize_for_scoring  # Otherwise, texts are only normalised to NFC.


cdef struct AnalyserState:
    # Zeroed at the start of a text.
    ParserState parser
    WordC pending_word  # The newest word, to which particles may still attach. Length 0 if absent.
    uint32_t previous_bits  # The feature bits of the word before it, which is not parsed yet.


cdef struct OutputCursors:
    # One step writes at most 1 word and MAX_DEPTH + 2 arcs.
    WordC* word
    Arc* arc


@cython.final
cdef class AnalysisWorkspace:
    cdef ByteBuffer arena
    cdef size_t capacity  # Characters.
    cdef ScanBuffer buffer
    cdef WordC* words
    cdef uint64_t* key_hashes
    cdef int64_t* word_offsets  # Of each text in `words`.
    cdef uint32_t* text_ends  # Of each text in `buffer`.
    cdef uint16_t* next_flags  # Of each text, as in `buffer`.
    cdef int32_t* heads
    cdef int32_t* governors
    cdef uint32_t* key_ids
    cdef size_t text_count
    cdef size_t word_count
    cdef size_t foreign_count  # Keyed words in a foreign script, summed over blocks.

    cdef int reserve(self, size_t character_count) except -1 nogil
    cdef void reset(self) noexcept nogil


@cython.final
cdef class AnalyserKernel:
    cdef const CharClassTableC* char_table
    cdef AnalysisConfig config
    cdef object owners
    cdef object normalize_for_scoring
    cdef MappingGuard guard

    cdef int check_mapping(self, bint is_single_call) except -1 nogil
    cdef int scan_normalized(
        self,
        AnalysisWorkspace workspace,
        TextView text,
        bint ends_text,
        const AnalysisConfig* config,
    ) except -1 with gil
    cdef int scan_text(
        self,
        AnalysisWorkspace workspace,
        TextView text,
        bint ends_text,
        const AnalysisConfig* config,
        bint is_normalized,
    ) except -1 nogil
    cdef size_t lookup_scanned(
        self, AnalysisWorkspace workspace, const AnalysisConfig* config
    ) noexcept nogil
    cdef Py_ssize_t lookup_block(
        self,
        AnalysisWorkspace workspace,
        PyObject** texts,
        size_t count,
        const AnalysisConfig* config,
    ) except -1 nogil
    cdef int analyse_block(
        self,
        AnalysisWorkspace workspace,
        PyObject** texts,
        size_t count,
        const AnalysisConfig* config,
    ) except -1 nogil


cpdef int check_text(object text, Py_ssize_t index=*) except -1
cpdef int check_texts(tuple texts, Py_ssize_t first_index=*) except -1
cdef int parse_block(
    AnalysisWorkspace workspace, size_t count, const AnalysisConfig* config
) except -1 nogil
cdef void link_governors(
    const uint32_t* ranks, int32_t* heads, size_t count, int32_t* governors
) noexcept nogil
cdef size_t drop_stop_words(
    uint64_t* key_hashes, int32_t* heads, size_t count, uint32_t* ranks, int32_t* governors
) noexcept nogil


cdef inline uint32_t merge_particle_bits(uint32_t host_bits, uint32_t particle_bits) noexcept nogil:
    """A particle replaces its host's suffix, and its tag too if the particle has one."""
    cdef uint32_t tag_mask = TAG_MASK if particle_bits & TAG_MASK else 0
    return (host_bits & ~(SUFFIX_CLASS_MASK | SUFFIX_ID_MASK | tag_mask)) | particle_bits


cdef inline bint attach_particle(
    const AnalysisConfig* config, WordC* host, const WordC* word
) noexcept nogil:
    """Merge `word` into `host`, the word before it, and return True if it is a particle here."""
    cdef uint32_t host_bits
    if not (word.entry & IS_CLITIC and not word.boundary_flags & STARTS_LINE and host.length):
        return False
    if word.entry & AMBIGUOUS:
        host_bits = merge_particle_bits(host.feature_bits, host.particle_bits or host.feature_bits)
        host_bits |= pack_boundary_flags(host.boundary_flags)
        if not is_particle_in_context(config.lexicon, word, host_bits, config.examples):
            return False
    host.particle_bits = merge_particle_bits(
        host.particle_bits, get_particle_bits(config.lexicon, word)
    )
    host.boundary_flags &= ~ENDS_SENTENCE
    host.boundary_flags |= word.boundary_flags & ~AFTER_OPEN
    # An ambiguous particle was analysed as a key, so its letters are not in a suffix hash yet.
    if word.entry & AMBIGUOUS and not host.boundary_flags >> SUFFIX_HASH_SHIFT:
        host.boundary_flags |= pack_suffix_hash(word.key_hash)
    host.end = word.end
    return True


cdef inline void resolve_word(
    const AnalysisConfig* config, WordC* word, uint32_t previous_bits, uint32_t next_bits
) noexcept nogil:
    """Disambiguate `word`, and add its particles and boundary flags to its feature bits."""
    cdef uint32_t boundary_bits = pack_boundary_flags(word.boundary_flags)
    if word.entry & AMBIGUOUS:
        next_bits = word.particle_bits or (next_bits & ~get_sentence_end_mask(boundary_bits))
        disambiguate_word(config.lexicon, word, previous_bits, next_bits, config.examples)
    if word.particle_bits:
        word.feature_bits = merge_particle_bits(word.feature_bits, word.particle_bits)
    word.feature_bits |= boundary_bits


cdef inline void emit_pending_word(
    const AnalysisConfig* config, AnalyserState* state, uint32_t next_bits, OutputCursors* output
) noexcept nogil:
    """Resolve and emit the pending word, and parse the word before it."""
    cdef WordC* word = output.word
    output.word += 1
    memcpy(word, &state.pending_word, sizeof(WordC))
    resolve_word(config, word, state.previous_bits, next_bits)
    cdef uint32_t sentence_end = get_sentence_end_mask(word.feature_bits)
    if config.parser:
        if state.previous_bits:
            output.arc = parse_word(
                config.parser, &state.parser, state.previous_bits, word.feature_bits, output.arc
            )
        if sentence_end:
            output.arc = parse_word(config.parser, &state.parser, word.feature_bits, 0, output.arc)
    state.previous_bits = word.feature_bits & ~sentence_end


cdef inline void consume_word(
    const AnalysisConfig* config, AnalyserState* state, const WordC* word, OutputCursors* output
) noexcept nogil:
    """Advance `state` by one word from the lexicon. The parser runs two words behind it."""
    if attach_particle(config, &state.pending_word, word):
        return
    if state.pending_word.length:
        emit_pending_word(config, state, word.feature_bits, output)
    memcpy(&state.pending_word, word, sizeof(WordC))


cdef inline void finish_text(
    const AnalysisConfig* config, AnalyserState* state, OutputCursors* output
) noexcept nogil:
    if state.pending_word.length:
        state.pending_word.boundary_flags |= ENDS_SENTENCE
        emit_pending_word(config, state, 0, output)
        state.pending_word.length = 0
