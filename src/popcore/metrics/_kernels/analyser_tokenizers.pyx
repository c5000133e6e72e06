"""Tokenizers that use the compiled analyser to split a text into keys, morphemes or chunks."""

from cpython.object cimport PyObject
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t

from popcore.core.analysis.analyser cimport (
    AnalyserKernel,
    AnalysisConfig,
    AnalysisWorkspace,
    check_text,
)
from popcore.core.analysis.lexicon cimport WordC, get_retained_length, get_rule, hash_substring
from popcore.core.analysis.scanner cimport (
    BEFORE_CLOSE,
    BEFORE_COMMA,
    ENDS_SENTENCE,
    LETTER,
    NEWLINE,
    SPACE,
    ScanBuffer,
)
from popcore.core.analysis.word_features cimport (
    HEAD,
    MODIFIER,
    OPENER,
    SUFFIX_CLASS_MASK,
    TAG_MASK,
    TRAILER,
)
from popcore.core.common.hashing cimport combine_hash, get_last_character, update_rolling_hash
from popcore.core.common.pool cimport WorkspacePool
from popcore.metrics._kernels.tokens cimport MetricTokenizer, TokenBatch, continue_hash


cdef enum:
    CHUNK_BOUNDARY = BEFORE_COMMA | BEFORE_CLOSE | ENDS_SENTENCE
    # Word flags, above the bits of the chunk roles.
    CONTINUES_CHUNK = 16  # The word is in the same chunk as the previous word.
    IN_PHRASE = 32  # The word's chunk has a head.

WORD_CLASS_COUNT = (TAG_MASK | SUFFIX_CLASS_MASK) + 1


cdef class AnalyserTokenizer(MetricTokenizer):
    """Base class that analyses texts in blocks. Subclasses override `write_tokens`."""

    cdef AnalyserKernel kernel
    cdef AnalysisConfig config
    cdef WorkspacePool workspace_pool

    def __cinit__(self, AnalyserKernel kernel not None, *_):
        self.kernel, self.config = kernel, kernel.config
        self.workspace_pool = WorkspacePool(AnalysisWorkspace)
        self.config.parser, self.config.compute_suffix_hashes = NULL, False

    cdef uint64_t* write_tokens(
        self, AnalysisWorkspace workspace, size_t text, size_t layer, uint64_t* out
    ) noexcept nogil:
        """Write one layer of text number `text` to `out`, and return the address after it."""
        return out

    cdef int tokenize_batch(self, TokenBatch batch, PyObject** texts, size_t count) except -1 nogil:
        with gil:
            return self.tokenize_blocks(batch, texts, count)

    cdef int tokenize_blocks(self, TokenBatch batch, PyObject** texts, size_t count) except -1:
        """Tokenize with a pooled workspace. The GIL protects `workspace_pool`."""
        cdef AnalysisWorkspace workspace = self.workspace_pool.acquire()
        cdef size_t text, layer
        cdef uint64_t* out
        with nogil:
            while count:
                self.kernel.analyse_block(workspace, texts, count, &self.config)
                for text in range(workspace.text_count):
                    for layer in range(self.layer_count):
                        out = batch.begin_sequence(2 * workspace.buffer.length)
                        batch.end_sequence(self.write_tokens(workspace, text, layer, out))
                texts += workspace.text_count
                count -= workspace.text_count
        return self.workspace_pool.release(workspace, workspace.capacity)


cdef class KeyTokenizer(AnalyserTokenizer):
    """Produces the hash of each key. Stop words produce no token."""

    cdef uint64_t* write_tokens(
        self, AnalysisWorkspace workspace, size_t text, size_t layer, uint64_t* out
    ) noexcept nogil:
        cdef size_t i
        for i in range(workspace.word_offsets[text], workspace.word_offsets[text + 1]):
            out[0] = workspace.key_hashes[i]
            out += workspace.key_hashes[i] != 0
        return out


cdef inline size_t get_text_start(AnalysisWorkspace workspace, size_t text) noexcept nogil:
    """Return the offset of text number `text` in the scan buffer."""
    return workspace.text_ends[text - 1] if text else 0


cdef uint64_t* write_separator_tokens(
    const ScanBuffer* buffer, size_t start, size_t end, uint64_t* out
) noexcept nogil:
    """Write one token per run of letters, and one per other non-whitespace character."""
    cdef uint64_t token = 0
    cdef size_t i
    for i in range(start, end):
        if not (buffer.char_flags[i] & (SPACE | NEWLINE)):
            out[0] = token = update_rolling_hash(
                token, get_last_character(&buffer.prefix_hashes[i])
            )
            if i + 1 == end or not (buffer.char_flags[i] & buffer.char_flags[i + 1] & LETTER):
                out += 1
                token = 0
    return out


cdef class MorphemeTokenizer(AnalyserTokenizer):
    """Produces each word's key and its remaining suffix, and each punctuation mark."""

    cdef uint64_t* write_tokens(
        self, AnalysisWorkspace workspace, size_t text, size_t layer, uint64_t* out
    ) noexcept nogil:
        cdef const WordC* word
        cdef size_t i, stem_length, position = get_text_start(workspace, text)
        for i in range(workspace.word_offsets[text], workspace.word_offsets[text + 1]):
            word = &workspace.words[i]
            out = write_separator_tokens(&workspace.buffer, position, word.start, out)
            stem_length = 0
            if word.key_hash:
                stem_length = get_retained_length(
                    get_rule(self.config.lexicon, word.entry), word.length
                )
                out[0] = word.key_hash
                out += 1
            out[0] = hash_substring(
                &workspace.buffer, word.start + stem_length, word.length - stem_length
            )
            out += stem_length < word.length
            position = word.start + word.length
        return write_separator_tokens(&workspace.buffer, position, workspace.text_ends[text], out)


cdef class WordKeyTokenizer(AnalyserTokenizer):
    """Produces two layers of equal length: the words and punctuation marks, and their keys.

    A stop word or punctuation mark is its own key.
    """

    def __cinit__(self, *_):
        self.layer_count = 2

    cdef uint64_t* write_tokens(
        self, AnalysisWorkspace workspace, size_t text, size_t layer, uint64_t* out
    ) noexcept nogil:
        cdef const WordC* word
        cdef size_t i, position = get_text_start(workspace, text)
        for i in range(workspace.word_offsets[text], workspace.word_offsets[text + 1]):
            word = &workspace.words[i]
            out = write_separator_tokens(&workspace.buffer, position, word.start, out)
            if layer and word.key_hash:
                out[0] = word.key_hash
            else:
                out[0] = hash_substring(&workspace.buffer, word.start, word.length)
            out += 1
            position = word.start + word.length
        return write_separator_tokens(&workspace.buffer, position, workspace.text_ends[text], out)


cdef inline uint32_t has_flag(uint32_t flags, uint32_t mask) noexcept nogil:
    """Return 1 if `flags` has any bit of `mask`, otherwise 0."""
    return (flags & mask) != 0


cdef inline uint32_t lacks_flag(uint32_t flags, uint32_t mask) noexcept nogil:
    """Return 1 if `flags` has no bit of `mask`, otherwise 0."""
    return (flags & mask) == 0


cdef inline size_t select_index(size_t condition, size_t if_true, size_t if_false) noexcept nogil:
    """Select by `condition`, which is 0 or 1, without a branch."""
    return if_false + (if_true - if_false) * condition


cdef void find_chunks(
    const uint8_t* chunk_roles,
    const WordC* words,
    const int32_t* heads,
    size_t word_count,
    uint32_t* flags,
) noexcept nogil:
    """Write each word's chunk roles, CONTINUES_CHUNK and IN_PHRASE to `flags`.

    `heads[i]` is the offset from word i to its head. `flags` needs `word_count + 1` elements.
    """
    cdef size_t i, chunk_last = 0, chunk_first = 0
    cdef uint32_t roles, attaches, in_phrase, is_open = 0
    # Right to left: attach a modifier to the next chunk if that contains its head.
    for i in reversed(range(word_count)):
        roles = chunk_roles[words[i].feature_bits & (TAG_MASK | SUFFIX_CLASS_MASK)]
        attaches = is_open & has_flag(roles, MODIFIER) & lacks_flag(
            words[i].boundary_flags, CHUNK_BOUNDARY
        )
        attaches &= (heads[i] > 0) & (i + heads[i] <= chunk_last)
        in_phrase = attaches | has_flag(roles, HEAD)
        flags[i + 1] |= CONTINUES_CHUNK * attaches
        flags[i] = roles | (IN_PHRASE * in_phrase)
        is_open = in_phrase & lacks_flag(roles, OPENER)
        chunk_last = select_index(1 - attaches, i, chunk_last)
    # Left to right: attach a postposed word to the previous phrase if that contains its head.
    for i in range(1, word_count):
        attaches = has_flag(flags[i], TRAILER) & has_flag(flags[i - 1], IN_PHRASE)
        attaches &= (heads[i] < 0) & (i + heads[i] >= chunk_first)
        attaches &= lacks_flag(words[i - 1].boundary_flags, CHUNK_BOUNDARY)
        flags[i] |= (CONTINUES_CHUNK | IN_PHRASE) * attaches
        chunk_first = select_index(lacks_flag(flags[i], CONTINUES_CHUNK), i, chunk_first)


cdef class ChunkTokenizer(AnalyserTokenizer):
    """Produces one token per phrase, and one per word outside a phrase.

    `chunk_roles` maps each word class, the tag and suffix class bits of a word, to its chunk roles.
    """

    cdef const uint8_t[::1] chunk_roles

    def __cinit__(self, AnalyserKernel kernel not None, const uint8_t[::1] chunk_roles not None):
        if len(chunk_roles) != WORD_CLASS_COUNT:
            raise ValueError(
                f"chunk_roles must have {WORD_CLASS_COUNT} elements, got {len(chunk_roles)}"
            )
        self.chunk_roles, self.config.parser = chunk_roles, kernel.config.parser

    cdef uint64_t* write_tokens(
        self, AnalysisWorkspace workspace, size_t text, size_t layer, uint64_t* out
    ) noexcept nogil:
        cdef size_t i, j, start = workspace.word_offsets[text]
        cdef size_t word_count = workspace.word_offsets[text + 1] - start
        cdef const WordC* words = workspace.words + start
        cdef uint32_t* flags = workspace.key_ids  # Reused as scratch memory.
        cdef uint64_t token = 0, continues_chunk
        find_chunks(&self.chunk_roles[0], words, workspace.heads + start, word_count, flags)
        for i in range(word_count):
            continues_chunk = has_flag(flags[i], CONTINUES_CHUNK)
            token = combine_hash(
                continue_hash(-continues_chunk, token),
                hash_substring(&workspace.buffer, words[i].start, words[i].length),
            )
            for j in range(words[i].start + words[i].length, words[i].end):
                if workspace.buffer.char_flags[j] & LETTER:
                    token = combine_hash(
                        token, get_last_character(&workspace.buffer.prefix_hashes[j])
                    )
            out += 1 - continues_chunk
            (out - 1)[0] = token
        return out

    def get_chunk_flags(self, text):
        """Return `(starts_chunk, in_phrase)` for each word of `text`."""
        check_text(text)
        cdef AnalysisWorkspace workspace = AnalysisWorkspace()
        cdef PyObject* item = <PyObject*>text
        self.kernel.analyse_block(workspace, &item, 1, &self.config)
        cdef uint32_t* flags = workspace.key_ids
        cdef size_t word_count = workspace.word_count
        find_chunks(&self.chunk_roles[0], workspace.words, workspace.heads, word_count, flags)
        return [
            (not (flag & CONTINUES_CHUNK), (flag & IN_PHRASE) != 0) for flag in flags[:word_count]
        ]
