"""The compiled analyser: texts to words, keys and heads, a block at a time.

Scanning and lexicon lookups need no context, so each runs over a whole block and its cache misses
overlap. Only `consume_word` needs context, and it keeps that in a fixed-size AnalyserState.
"""

cimport cython
from cpython.object cimport PyObject
from cpython.unicode cimport PyUnicode_FromKindAndData
from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from popcore.core.analysis.batch_parser cimport ParserInput, parse_batch
from popcore.core.analysis.lexicon cimport Lexicon, WordC, hash_suffixes, lookup_words
from popcore.core.analysis.parser cimport TransitionModel
from popcore.core.analysis.scanner cimport (
    FOREIGN_SCRIPT,
    MAX_COMBINING,
    MAY_NOT_BE_NFC,
    TOO_MANY_COMBINING,
    CharClassTable,
    ScanBuffer,
    ScanStatus,
    TokenSpan,
    scan_string,
)
from popcore.core.analysis.text_view cimport TextView, view_string
from popcore.core.common.buffer cimport ByteBuffer
from popcore.core.common.hashing cimport prefetch
from popcore.core.common.mapping_guard cimport MappingGuard
from popcore.core.common.memory cimport arena_allocate

from unicodedata import normalize

from popcore.errors import LimitError

MAX_TEXT_LENGTH = MAX_TEXT
STATE_BYTES = sizeof(AnalyserState)


cpdef int check_text(object text, Py_ssize_t index=-1) except -1:
    """Raise unless `text` is a str within the length limit. `index` is its position in a batch."""
    if isinstance(text, str) and len(<str>text) <= MAX_TEXT:
        return 0
    name = f"item {index}" if index >= 0 else "the text"
    if not isinstance(text, str):
        raise TypeError(f"{name} must be a str, not {type(text).__name__}: {text!r:.40}")
    raise LimitError(f"{name} has {len(text):,} characters; the limit is {MAX_TEXT:,}")


cpdef int check_texts(tuple texts, Py_ssize_t first_index=0) except -1:
    """`check_text` for a slice of a batch that starts at `first_index`."""
    cdef Py_ssize_t i
    for i in range(len(texts)):
        check_text(texts[i], first_index + i)
    return 0


@cython.final
cdef class AnalysisWorkspace:
    """One thread's scratch memory for analysis."""

    def __cinit__(self):
        self.arena = ByteBuffer()

    cdef int reserve(self, size_t character_count) except -1 nogil:
        """Allocate for the worst case of one word per character. Most pages are never touched."""
        if character_count <= self.capacity:
            return 0
        character_count = max(character_count, <size_t>BLOCK_SIZE)
        cdef size_t n = character_count + 1
        cdef char* cursor = <char*>self.arena.reserve(
            n * (sizeof(WordC) + 2 * sizeof(TokenSpan) + 3 * 8 + 9 * 4 + 2 * 2)
        )
        self.capacity = character_count
        self.words = <WordC*>arena_allocate(&cursor, n * sizeof(WordC))
        self.key_hashes = <uint64_t*>arena_allocate(&cursor, n * 8)
        self.word_offsets = <int64_t*>arena_allocate(&cursor, n * 8)
        self.buffer.prefix_hashes = <uint64_t*>arena_allocate(&cursor, n * 8)
        self.buffer.spans = <TokenSpan*>arena_allocate(&cursor, 2 * n * sizeof(TokenSpan))
        self.buffer.entries = <uint32_t*>arena_allocate(&cursor, 2 * n * 4)
        self.buffer.edges = <uint32_t*>arena_allocate(&cursor, 2 * n * 4)
        self.buffer.dropped_positions = <uint32_t*>arena_allocate(&cursor, n * 4)
        self.text_ends = <uint32_t*>arena_allocate(&cursor, n * 4)
        self.heads = <int32_t*>arena_allocate(&cursor, n * 4)
        self.governors = <int32_t*>arena_allocate(&cursor, n * 4)
        self.key_ids = <uint32_t*>arena_allocate(&cursor, n * 4)
        self.buffer.char_flags = <uint16_t*>arena_allocate(&cursor, n * 2)
        self.next_flags = <uint16_t*>arena_allocate(&cursor, n * 2)
        self.buffer.prefix_hashes[0] = 0
        return 0

    cdef void reset(self) noexcept nogil:
        self.buffer.length = self.buffer.span_count = self.buffer.dropped_count = 0
        self.text_count = 0


cdef int parse_block(
    AnalysisWorkspace workspace, size_t count, const AnalysisConfig* config
) except -1 nogil:
    """Attach particles in the first `count` words, disambiguate them, and write their heads."""
    cdef AnalysisConfig word_config = config[0]
    word_config.parser = NULL
    # The output cursor never passes the input cursor, so both can use `workspace.words`.
    cdef OutputCursors output = OutputCursors(workspace.words, NULL)
    cdef AnalyserState state
    cdef size_t i
    memset(&state, 0, sizeof(AnalyserState))
    for i in range(count):
        consume_word(&word_config, &state, &workspace.words[i], &output)
    finish_text(&word_config, &state, &output)
    workspace.word_count = count = output.word - workspace.words

    if not config.parser:
        memset(workspace.heads, 0, count * sizeof(int32_t))
        return 0
    cdef uint32_t* feature_bits = workspace.key_ids
    cdef int64_t[2] offsets = [0, count]
    for i in range(count):
        feature_bits[i] = workspace.words[i].feature_bits
    feature_bits[count] = 0
    return parse_batch(
        ParserInput(config.parser, feature_bits, &offsets[0], NULL, 1, workspace.heads), None
    )


cdef inline bint has_key(const uint32_t* ranks, size_t i) noexcept nogil:
    return ranks[i + 1] != ranks[i]


cdef void link_governors(
    const uint32_t* ranks, int32_t* heads, size_t count, int32_t* governors
) noexcept nogil:
    """Write the distance from each keyed word to its nearest keyed ancestor, among keyed words.

    ranks[i] is the number of keyed words before word i, for i up to `count`. Path compression
    overwrites the `heads` of stop words.
    """
    cdef size_t i, ancestor, node, parent
    for i in range(count):
        ancestor = i + heads[i]
        if has_key(ranks, i) > has_key(ranks, ancestor):
            node = ancestor
            while heads[ancestor] and not has_key(ranks, ancestor):
                ancestor += heads[ancestor]
            while node != ancestor:
                parent = node + heads[node]
                heads[node] = ancestor - node
                node = parent
            if not has_key(ranks, ancestor):
                ancestor = i
        governors[ranks[i]] = ranks[ancestor] - ranks[i]  # The next word overwrites a stop word's.


cdef size_t drop_stop_words(
    uint64_t* key_hashes, int32_t* heads, size_t count, uint32_t* ranks, int32_t* governors
) noexcept nogil:
    """Write `ranks`, call `link_governors`, and compact `key_hashes`. Return the keyed count."""
    cdef size_t i, keyed_count = 0
    for i in range(count):
        ranks[i], key_hashes[keyed_count] = keyed_count, key_hashes[i]
        keyed_count += key_hashes[i] != 0
    ranks[count] = keyed_count
    link_governors(ranks, heads, count, governors)
    return keyed_count


@cython.final
cdef class AnalyserKernel:
    """The scanner's character table, the lexicon and the parser of one analyser.

    `normalize_for_scoring` maps a str to a str. `guard` watches the file that holds the arrays.
    """

    def __cinit__(
        self,
        CharClassTable char_table not None,
        Lexicon lexicon not None,
        TransitionModel parser not None,
        normalize_for_scoring,
        MappingGuard guard=None,
    ):
        self.owners = (char_table, lexicon, parser)
        self.char_table, self.guard = &char_table.c, guard
        self.normalize_for_scoring = normalize_for_scoring
        self.config = AnalysisConfig(&lexicon.c, &parser.c, NULL, True, False)

    cdef int check_mapping(self, bint is_single_call) except -1 nogil:
        return 0 if self.guard is None else self.guard.check_file(is_single_call)

    cdef int scan_normalized(
        self,
        AnalysisWorkspace workspace,
        TextView text,
        bint ends_text,
        const AnalysisConfig* config,
    ) except -1 with gil:
        string = PyUnicode_FromKindAndData(text.encoding, text.data, text.length)
        if config.normalize_for_scoring:
            string = self.normalize_for_scoring(string)
            if not isinstance(string, str):
                raise TypeError(f"normalize_for_scoring must return a str, got {string!r:.40}")
        else:
            string = normalize("NFC", string)
        return self.scan_text(workspace, view_string(<PyObject*>string), ends_text, config, True)

    cdef int scan_text(
        self,
        AnalysisWorkspace workspace,
        TextView text,
        bint ends_text,
        const AnalysisConfig* config,
        bint is_normalized,
    ) except -1 nogil:
        """Append `text` to the workspace and return 1, or return 0 if its block is full."""
        cdef ScanBuffer* buffer = &workspace.buffer
        cdef size_t length = buffer.length, size = <size_t>text.length + 1
        if not length:
            workspace.reserve(size)
        elif length + size > BLOCK_SIZE:
            return 0
        cdef size_t span_count = buffer.span_count, dropped_count = buffer.dropped_count
        cdef ScanStatus status = scan_string(self.char_table, text, ends_text, buffer)
        if status == TOO_MANY_COMBINING:
            with gil:
                raise LimitError(f"a text has more than {MAX_COMBINING:,} combining marks in a row")
        if status == MAY_NOT_BE_NFC and not is_normalized:
            buffer.length, buffer.span_count = length, span_count
            buffer.dropped_count = dropped_count
            return self.scan_normalized(workspace, text, ends_text, config)
        workspace.text_ends[workspace.text_count] = buffer.length
        workspace.next_flags[workspace.text_count] = buffer.next_flags
        workspace.text_count += 1
        return 1

    cdef size_t lookup_scanned(
        self, AnalysisWorkspace workspace, const AnalysisConfig* config
    ) noexcept nogil:
        """Write the words of the scanned texts, before particles attach, and return their count."""
        cdef WordC* words = workspace.words
        cdef WordC* end = lookup_words(config.lexicon, &workspace.buffer, words, config.examples)
        if config.compute_suffix_hashes:
            hash_suffixes(config.lexicon, &workspace.buffer, words, end - words)
        return end - words

    cdef Py_ssize_t lookup_block(
        self,
        AnalysisWorkspace workspace,
        PyObject** texts,
        size_t count,
        const AnalysisConfig* config,
    ) except -1 nogil:
        """Scan as many of `count` > 0 checked texts as fit a block, and call `lookup_scanned`."""
        cdef size_t i
        self.check_mapping(count == 1)
        workspace.reset()
        for i in range(count):
            if i + 2 < count:  # The header and first characters of a later text.
                prefetch(<char*>texts[i + 2] + 64)
                prefetch(<char*>texts[i + 2] + 128)
            if not self.scan_text(workspace, view_string(texts[i]), True, config, False):
                break
        return self.lookup_scanned(workspace, config)

    cdef int analyse_block(
        self,
        AnalysisWorkspace workspace,
        PyObject** texts,
        size_t count,
        const AnalysisConfig* config,
    ) except -1 nogil:
        """Run `lookup_block` and `parse_block`, then write the key hashes and word offsets."""
        parse_block(workspace, self.lookup_block(workspace, texts, count, config), config)
        cdef WordC* words = workspace.words
        cdef size_t text, i = 0, foreign_count = 0
        words[workspace.word_count].start = workspace.buffer.length  # A sentinel.
        workspace.word_offsets[0] = 0
        for text in range(workspace.text_count):
            while words[i].start < workspace.text_ends[text]:
                workspace.key_hashes[i] = words[i].key_hash
                foreign_count += (
                    (words[i].key_hash != 0) & ((words[i].boundary_flags & FOREIGN_SCRIPT) != 0)
                )
                i += 1
            workspace.word_offsets[text + 1] = i
        workspace.foreign_count += foreign_count
        return 0
