"""NumPy bindings of the analysis stages, for counting, explaining and learning.

A position counts the characters that the scanner keeps of the concatenated NFC texts, plus one
after each text.
"""

from cpython.object cimport PyObject
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from popcore.core.analysis.analyser cimport (
    BLOCK_SIZE,
    AnalyserKernel,
    AnalysisConfig,
    AnalysisWorkspace,
    check_text,
    check_texts,
    drop_stop_words,
    get_item_pointers,
    parse_block,
)
from popcore.core.analysis.lexicon cimport (
    ExampleBuffer,
    LemmaRule,
    LexiconC,
    TrainingExample,
    WordC,
    get_retained_length,
    get_rule,
)
from popcore.core.analysis.scanner cimport ScanBuffer
from popcore.core.analysis.text_view cimport view_string
from popcore.core.common.buffer cimport ByteBuffer
from popcore.core.common.hashing cimport get_last_character

import numpy as np

WORD_DTYPE = np.dtype(
    [
        ("key", "u8"),
        ("entry", "u4"),
        ("feature_bits", "u4"),
        ("particle_bits", "u4"),
        ("start", "u4"),
        ("end", "u4"),
        ("length", "u1"),
        ("spelling", "u1"),
        ("boundary_flags", "u2"),
    ]
)
EXAMPLE_DTYPE = np.dtype(
    [
        ("features", "u8", 2),
        ("task", "u4"),
        ("start", "u4"),
        ("length", "u4"),
        ("candidates", "u4", 3),
    ]
)
assert WORD_DTYPE.itemsize == sizeof(WordC) and EXAMPLE_DTYPE.itemsize == sizeof(TrainingExample)


cdef int copy_characters(
    ByteBuffer characters, const ScanBuffer* buffer, size_t start, size_t length
) except -1 nogil:
    cdef uint32_t* target = <uint32_t*>characters.append(NULL, 4 * length)
    cdef size_t i
    for i in range(length):
        target[i] = min(get_last_character(&buffer.prefix_hashes[start + i]), 0x10FFFFu)
    return 0


cdef int copy_keys(
    ByteBuffer characters, ByteBuffer key_ends, const LexiconC* lexicon, AnalysisWorkspace workspace
) except -1 nogil:
    """Append each word's key to `characters`, and its end offset to `key_ends`."""
    cdef int64_t* ends = <int64_t*>key_ends.append(NULL, 8 * workspace.word_count)
    cdef const WordC* word
    cdef const LemmaRule* rule
    cdef size_t i, append_start
    for i in range(workspace.word_count):
        word = &workspace.words[i]
        if word.key_hash:
            rule = get_rule(lexicon, word.entry)
            copy_characters(
                characters, &workspace.buffer, word.start, get_retained_length(rule, word.length)
            )
            append_start = lexicon.append_starts[rule - lexicon.rules]
            characters.append(lexicon.append_characters + append_start, 4 * rule.append_length)
        ends[i] = characters.size // 4
    return 0


def analyse_texts(
    AnalyserKernel kernel not None,
    tuple texts not None,
    Py_ssize_t first_index=0,
    bint for_scoring=False,
):
    """Return the fields of an AnalysedBatch. `first_index` is the caller's index of texts[0]."""
    check_texts(texts, first_index)
    cdef ByteBuffer words = ByteBuffer(), heads = ByteBuffer()
    cdef ByteBuffer key_text = ByteBuffer(), key_ends = ByteBuffer()
    cdef int64_t[::1] offsets = np.zeros(len(texts) + 1, np.int64)
    cdef AnalysisWorkspace workspace = AnalysisWorkspace()
    cdef PyObject** items = get_item_pointers(texts)
    cdef size_t i, start = 0, count = len(texts), position = 0
    cdef int64_t zero = 0
    cdef WordC* copies
    cdef AnalysisConfig config = kernel.config
    config.normalize_for_scoring = for_scoring
    with nogil:
        key_ends.append(&zero, 8)
        while start < count:
            kernel.analyse_block(workspace, items + start, count - start, &config)
            copy_keys(key_text, key_ends, kernel.config.lexicon, workspace)
            heads.append(workspace.heads, workspace.word_count * sizeof(int32_t))
            copies = <WordC*>words.append(workspace.words, workspace.word_count * sizeof(WordC))
            for i in range(workspace.word_count):
                copies[i].start += position
                copies[i].end += position
            for i in range(1, workspace.text_count + 1):
                offsets[start + i] = offsets[start] + workspace.word_offsets[i]
            start += workspace.text_count
            position += workspace.buffer.length
    return (
        words.to_array(WORD_DTYPE),
        heads.to_array(np.int32),
        np.asarray(offsets),
        key_text.to_text(),
        key_ends.to_array(np.int64),
        workspace.foreign_count,
    )


def scan_text(AnalyserKernel kernel not None, text):
    """Return the lower-cased text, its spans as (start, length, flags), and dropped positions."""
    check_text(text)
    cdef AnalysisWorkspace workspace = AnalysisWorkspace()
    cdef ByteBuffer characters = ByteBuffer()
    cdef const ScanBuffer* buffer = &workspace.buffer
    cdef size_t i
    kernel.check_mapping(True)
    kernel.scan_text(workspace, view_string(<PyObject*>text), True, &kernel.config, False)
    copy_characters(characters, buffer, 0, buffer.length - 1)
    return (
        characters.to_text(),
        [(s.start, s.length, s.boundary_flags) for s in buffer.spans[:buffer.span_count]],
        [buffer.dropped_positions[i] for i in range(buffer.dropped_count)],
    )


def parse_words(AnalyserKernel kernel not None, words not None):
    """Attach particles in a WORD_DTYPE array from another analyser. Return (words, heads)."""
    cdef const uint8_t[::1] source = np.ascontiguousarray(words, WORD_DTYPE).view(np.uint8)
    cdef AnalysisWorkspace workspace = AnalysisWorkspace()
    cdef ByteBuffer parsed_words = ByteBuffer(), heads = ByteBuffer()
    workspace.reserve(len(words) + 1)
    if len(words):
        memcpy(workspace.words, &source[0], len(source))
    parse_block(workspace, len(words), &kernel.config)
    parsed_words.append(workspace.words, workspace.word_count * sizeof(WordC))
    heads.append(workspace.heads, workspace.word_count * sizeof(int32_t))
    return parsed_words.to_array(WORD_DTYPE), heads.to_array(np.int32)


def collect_examples(AnalyserKernel kernel not None, tuple texts not None):
    """Return an EXAMPLE_DTYPE array of every input of the lexicon's classifiers on `texts`."""
    check_texts(texts)
    cdef ByteBuffer examples = ByteBuffer(), scratch = ByteBuffer()
    cdef AnalysisWorkspace workspace = AnalysisWorkspace()
    cdef ExampleBuffer block
    cdef AnalysisConfig config = AnalysisConfig(kernel.config.lexicon, NULL, &block, False, False)
    cdef size_t i, start = 0, position = 0, count = len(texts)
    # NFC can expand one character to three.
    cdef size_t capacity = 4 * max(3 * max(map(len, texts), default=0) + 1, BLOCK_SIZE)
    block.examples = <TrainingExample*>scratch.reserve(capacity * sizeof(TrainingExample))
    while start < count:
        block.count = 0
        kernel.analyse_block(workspace, get_item_pointers(texts) + start, count - start, &config)
        for i in range(block.count):
            block.examples[i].start += position
        examples.append(block.examples, block.count * sizeof(TrainingExample))
        start += workspace.text_count
        position += workspace.buffer.length
    return examples.to_array(EXAMPLE_DTYPE)


def filter_content_words(const uint64_t[:] key_hashes not None, const int32_t[:] heads not None):
    """Drop the stop words of a forest. Return (key hashes, governors, ranks).

    ranks[i] is the number of keyed words before word i, for i up to the number of words.
    """
    cdef size_t i, keyed_count, count = len(key_hashes)
    if len(heads) != len(key_hashes):
        raise ValueError(f"got {len(key_hashes)} key hashes but {len(heads)} heads")
    cdef uint64_t[::1] hash_view = np.zeros(count + 1, np.uint64)
    cdef int32_t[::1] head_view = np.zeros(count + 1, np.int32)
    cdef uint32_t[::1] ranks = np.empty(count + 1, np.uint32)
    cdef int32_t[::1] governors = np.empty(count + 1, np.int32)
    with nogil:
        for i in range(count):
            hash_view[i], head_view[i] = key_hashes[i], heads[i]
        keyed_count = drop_stop_words(&hash_view[0], &head_view[0], count, &ranks[0], &governors[0])
    return hash_view.base[:keyed_count], governors.base[:keyed_count], ranks.base
