"""The context-free analysis of whitespace-delimited tokens, for incremental scoring."""

from cpython.object cimport PyObject
from libc.stdint cimport uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from popcore.core.analysis.analyser cimport AnalyserKernel, AnalysisWorkspace
from popcore.core.analysis.lexicon cimport WordC, get_default_key, set_trailing_flags
from popcore.core.analysis.scanner cimport (
    AFTER_SPACE,
    LETTER,
    NFC_MAYBE,
    SPACE,
    WORD_INFIX,
    ScanBuffer,
    SeparatorState,
    get_trailing_flags,
    update_separator,
)
from popcore.core.analysis.word_features cimport pack_boundary_flags
from popcore.core.common.buffer cimport ByteBuffer
from popcore.core.common.hash_table cimport lookup_batch
from popcore.core.common.hashing cimport get_last_character, prefetch
from popcore.core.incremental.state cimport EncodedToken, EncodedWord, FeatureConfig
from popcore.core.scoring.symbols cimport pack_morph_features


cdef inline void finish_token(
    const FeatureConfig* config,
    EncodedToken* token,
    WordC* last_word,
    const uint16_t* char_flags,
    size_t start,
    size_t end,
) noexcept nogil:
    """Record what follows `last_word`, and set its flags as if a space and a word came next."""
    cdef bint follows_letter = last_word.start > start and char_flags[last_word.start - 1] & LETTER
    cdef bint was_split = follows_letter and last_word.boundary_flags & AFTER_SPACE
    cdef SeparatorState separator = SeparatorState(0, 0, 0, 0, 0)
    cdef size_t i
    token.last_letter_flags = char_flags[last_word.end - 1]
    token.ends_in_single_letter = last_word.length == 1 and not was_split
    token.trailing_length = end - last_word.end
    for i in range(last_word.end, end):
        update_separator(&separator, char_flags[i])
    update_separator(&separator, SPACE)
    set_trailing_flags(
        config.analysis.lexicon,
        last_word,
        get_trailing_flags(&separator, token.last_letter_flags, token.ends_in_single_letter, 0),
    )


cdef bint has_symbol(
    const FeatureConfig* config, const ScanBuffer* buffer, size_t start, size_t end
) noexcept nogil:
    """Return whether a character in the range is neither a letter, a space nor punctuation."""
    cdef size_t i, j
    cdef uint32_t character
    for i in range(start, end):
        if not buffer.char_flags[i] & ~(NFC_MAYBE | WORD_INFIX):
            character = get_last_character(&buffer.prefix_hashes[i])
            for j in range(config.plain_punctuation_count):
                if character == config.plain_punctuation[j]:
                    break
            else:
                return True
    return False


cdef class TokenEncoder:
    """Owns the memory of `tokens`, which each call of `encode` replaces."""

    def __cinit__(self):
        self.workspace = AnalysisWorkspace()
        self.token_memory, self.word_memory = ByteBuffer(), ByteBuffer()
        self.flag_memory = ByteBuffer()

    cdef int encode(
        self, AnalyserKernel kernel, const FeatureConfig* config, PyObject** texts, size_t count
    ) except -1 nogil:
        cdef EncodedToken* tokens = <EncodedToken*>self.token_memory.reserve(
            count * sizeof(EncodedToken)
        )
        cdef EncodedToken* token = tokens
        cdef WordC* words
        cdef const uint16_t* flags
        cdef size_t i, text, first_word, start, end, word_count
        self.word_memory.size = self.flag_memory.size = 0
        self.tokens = tokens
        while token < tokens + count:
            word_count = kernel.lookup_block(
                self.workspace, texts + (token - tokens), count - (token - tokens), &config.analysis
            )
            words, flags, i, start = self.workspace.words, self.workspace.buffer.char_flags, 0, 0
            for text in range(self.workspace.text_count):
                first_word, end = i, self.workspace.text_ends[text] - 1
                while i < word_count and words[i].start < end:
                    i += 1
                memset(token, 0, sizeof(EncodedToken))
                token.word_count = i - first_word
                token.leading_length = (words[first_word].start if i > first_word else end) - start
                if token.word_count:
                    finish_token(config, token, &words[i - 1], flags, start, end)
                if token.leading_length or token.trailing_length:
                    token.has_symbol = has_symbol(config, &self.workspace.buffer, start, end)
                    self.flag_memory.append(flags + start, 2 * token.leading_length)
                    self.flag_memory.append(
                        flags + end - token.trailing_length, 2 * token.trailing_length
                    )
                token += 1
                start = end + 1
            self.append_words(config, word_count)

        # The buffers no longer move, so pointers are valid from here. A token that has no word
        # points at the next word, or at a zeroed one.
        self.word_memory.reserve_zeroed(sizeof(EncodedWord))
        cdef const EncodedWord* encoded_words = <EncodedWord*>self.word_memory.data
        flags = <uint16_t*>self.flag_memory.data
        for i in range(count):
            tokens[i].words, tokens[i].leading_flags = encoded_words, flags
            tokens[i].trailing_flags = flags + tokens[i].leading_length
            encoded_words += tokens[i].word_count
            flags = tokens[i].trailing_flags + tokens[i].trailing_length
        return 0

    cdef int append_words(self, const FeatureConfig* config, size_t word_count) except -1 nogil:
        """Look up the keys of the workspace's words, and append them to `word_memory`."""
        cdef WordC* words = self.workspace.words
        cdef uint64_t* key_hashes = self.workspace.key_hashes
        cdef uint32_t* key_ids = self.workspace.key_ids
        cdef EncodedWord* encoded = <EncodedWord*>self.word_memory.append(
            NULL, word_count * sizeof(EncodedWord)
        )
        cdef size_t i
        for i in range(word_count):
            key_hashes[i] = get_default_key(config.analysis.lexicon, &words[i])
        lookup_batch(&config.counts.keys, key_hashes, word_count, key_ids)
        for i in range(word_count):
            words[i].start = words[i].end = 0
            encoded[i].word, encoded[i].key_hash = words[i], key_hashes[i]
            encoded[i].key_id = key_ids[i] * (key_hashes[i] != 0)
            prefetch(&config.counts.count_class_ids[min(key_ids[i], config.counts.max_key_id)])
            words[i].key_hash = key_hashes[i]
            words[i].feature_bits |= pack_boundary_flags(words[i].boundary_flags)
            encoded[i].morph_features = pack_morph_features(&words[i])
        return 0
