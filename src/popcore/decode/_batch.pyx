"""The kernels of the logits processor: top-k selection, and the deltas of a batch of rows."""

cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy

from popcore.core.analysis.analyser cimport check_texts, get_item_pointers
from popcore.core.common.buffer cimport ByteBuffer
from popcore.core.common.hashing cimport prefetch
from popcore.core.incremental.engine cimport FeatureScorer
from popcore.core.incremental.state cimport (
    EncodedToken,
    EncodedWord,
    FeatureConfig,
    IncrementalState,
)
from popcore.core.incremental.step cimport (
    advance_state,
    copy_state,
    finish_state,
    init_state,
    score_candidates,
)
from popcore.core.incremental.token_encoder cimport TokenEncoder

import numpy as np


cdef enum:
    BLOCK_SIZE = 64  # Logits that one vectorised loop compares with the heap's minimum.
    LINE_LENGTH = 16  # Logits in a cache line.
    PREFETCH_DISTANCE = 1024  # Logits.
    NO_WORD = 0  # The word index of an absent word.
    NO_SPACE = 0x7FFFFFFF
    CACHE_SIZE = 1 << 17  # The word cache is cleared at this many entries.
    CACHE_BYTES = 1 << 25  # Or at this many bytes of text.

cdef tuple SENTENCE_ENDS = (b".", b"!", b"?")


cdef inline void sift_down(
    const float* logits, int64_t* heap, size_t size, size_t index, int64_t token_id
) noexcept nogil:
    """Store `token_id` in the subtree at `index` of a min-heap that is ordered by logit."""
    cdef size_t child = 2 * index + 1
    while child < size:
        child += child + 1 < size and logits[heap[child + 1]] < logits[heap[child]]
        if not logits[heap[child]] < logits[token_id]:
            break
        heap[index], index = heap[child], child
        child = 2 * index + 1
    heap[index] = token_id


cdef void select_row(const float* logits, size_t width, int64_t* heap, size_t k) noexcept nogil:
    cdef size_t i, end, start = k
    cdef float threshold
    cdef int match_count
    for i in range(k):
        sift_down(logits, heap, k, k - 1 - i, k - 1 - i)
    while start < width:
        end, threshold, match_count = min(start + BLOCK_SIZE, width), logits[heap[0]], 0
        for i in range(BLOCK_SIZE // LINE_LENGTH):
            prefetch(logits + start + PREFETCH_DISTANCE + i * LINE_LENGTH)
        for i in range(start, end):
            match_count += logits[i] > threshold
        if match_count:
            for i in range(start, end):
                if logits[i] > threshold:
                    sift_down(logits, heap, k, 0, i)
                    threshold = logits[heap[0]]
        start = end


def select_top_k(const float[:, ::1] logits not None, Py_ssize_t k):
    """Return the column indices of the `k` highest logits of each row, in no particular order."""
    if not 1 <= k <= logits.shape[1]:
        raise ValueError(f"k must be between 1 and {logits.shape[1]}, got {k}")
    indices = np.empty((logits.shape[0], k), np.int64)
    cdef int64_t[:, ::1] view = indices
    cdef Py_ssize_t row
    with nogil:
        for row in range(logits.shape[0]):
            select_row(&logits[row, 0], logits.shape[1], &view[row, 0], k)
    return indices


cdef struct Row:
    # The fields after `context_length` are word indices.
    size_t context_length  # The number of complete words.
    uint32_t partial_word  # The last word, as it is spelled.
    uint32_t completion  # The word that is scored for it while it is partial.


cdef struct Candidate:
    uint32_t ended_word  # The text before the token's last space, with the row's partial word.
    uint32_t completion  # The completion of the partial word after the token.


cdef void score_row(
    const FeatureConfig* config,
    const EncodedToken* words,
    Row row,
    const uint32_t* context,
    const Candidate* candidates,
    size_t count,
    uint32_t* indices,
    double* estimates,
    double* deltas,
) noexcept nogil:
    """Write `count` deltas and the final delta. `indices` and `estimates` are scratch memory."""
    # states[0] is before the partial word, and states[1] is after it.
    cdef IncrementalState[2] states
    cdef IncrementalState branch
    cdef uint32_t[2] ended_words = [NO_WORD, row.partial_word]
    cdef double provisional_score = 0, ended_delta
    cdef size_t i, group, size
    init_state(config, &states[0])
    for i in range(row.context_length):
        advance_state(config, &states[0], &words[context[i]])
    if row.completion:
        score_candidates(config, &states[0], words, &row.completion, 1, &provisional_score)
    states[1] = states[0]
    ended_delta = advance_state(config, &states[1], &words[row.partial_word])
    branch = states[1]
    deltas[count] = ended_delta + finish_state(config, &branch) - provisional_score
    for i in range(count):
        deltas[i] = -provisional_score
        if candidates[i].ended_word == row.partial_word:
            deltas[i] += ended_delta
        elif candidates[i].ended_word:
            copy_state(&branch, &states[0])
            deltas[i] += advance_state(config, &branch, &words[candidates[i].ended_word])
            if candidates[i].completion:
                score_candidates(config, &branch, words, &candidates[i].completion, 1, estimates)
                deltas[i] += estimates[0]
    for group in range(2):
        size = 0
        for i in range(count):
            if candidates[i].ended_word == ended_words[group] and candidates[i].completion:
                indices[size], indices[count + size] = candidates[i].completion, i
                size += 1
        score_candidates(config, &states[group], words, indices, size, estimates)
        for i in range(size):
            deltas[indices[count + i]] += estimates[i]


cdef inline const void* copy_forward(char** cursor, const void* source, size_t size) noexcept:
    """Copy `size` bytes to `cursor[0]`, advance the cursor, and return the copy's address."""
    if size:
        memcpy(cursor[0], source, size)
    cursor[0] += size
    return cursor[0] - size


@cython.final
cdef class BatchScorer:
    """Scores candidate tokens after rows of token ids. It is not thread-safe.

    It keeps no state of any row: only the analysed vocabulary, and a bounded cache of the words
    that span tokens.

    Args:
        scorer: The model and feature.
        complete_prefixes: Returns the word to score for each partial word in a list.
        token_bytes: The text of each token id.
        eos_ids: The ids that end a text.
    """

    cdef FeatureScorer scorer
    cdef object complete_prefixes
    cdef list token_bytes
    cdef frozenset eos_ids
    cdef TokenEncoder encoder
    cdef ByteBuffer words  # An EncodedToken for each word index.
    cdef list word_memory  # The buffers that `words` points into.
    cdef list pending_words  # Words that have an index, and are not yet in `words`.
    cdef dict word_indices
    cdef dict completion_indices
    cdef list token_heads  # By token id, the text before its last space, or all if it has none.
    cdef uint32_t[::1] token_completions  # By token id, the index for the rest, or NO_SPACE.
    cdef size_t vocabulary_word_count  # The words that `clear_cache` keeps.
    cdef size_t text_size

    def __cinit__(
        self,
        FeatureScorer scorer not None,
        complete_prefixes,
        list token_bytes not None,
        frozenset eos_ids not None,
    ):
        self.scorer, self.complete_prefixes = scorer, complete_prefixes
        self.token_bytes, self.eos_ids, self.encoder = token_bytes, eos_ids, TokenEncoder()
        self.words, self.word_memory, self.pending_words = ByteBuffer(), [], [""]
        self.token_heads, self.completion_indices = [], {b"": NO_WORD}
        # The last item stands for every id that is out of range.
        self.token_completions = np.full(len(token_bytes) + 1, NO_SPACE, np.uint32)
        cdef Py_ssize_t token_id
        for token_id, text in enumerate([*token_bytes, b""]):
            head, space, rest = text.rpartition(b" ")
            self.token_heads.append(head if space else rest)
            if space:
                self.token_completions[token_id] = self.get_completion_index(rest)
        self.encode_pending_words()
        self.vocabulary_word_count = self.words.size // sizeof(EncodedToken)
        self.clear_cache()

    @property
    def cache_size(self):
        """The number of cached words and partial words."""
        return len(self.word_indices) + len(self.completion_indices)

    cpdef clear_cache(self):
        """Release the analysed words, except the vocabulary's."""
        self.words.size = self.vocabulary_word_count * sizeof(EncodedToken)
        self.word_memory, self.pending_words, self.text_size = self.word_memory[:1], [], 0
        self.word_indices, self.completion_indices = {}, {b"": NO_WORD}

    cdef object append_word(self, word):
        """Return a new index for a word (str) or the completion of a partial word (bytes)."""
        self.pending_words.append(word)
        self.text_size += len(word)
        return self.words.size // sizeof(EncodedToken) + len(self.pending_words) - 1

    cdef object get_word_index(self, bytes word):
        index = self.word_indices.get(word)
        if index is None:
            index = self.append_word(word.decode("utf-8", "replace"))
            self.word_indices[word] = index
        return index

    cdef object get_completion_index(self, bytes partial_word):
        index = self.completion_indices.get(partial_word)
        if index is None:
            index = self.append_word(partial_word)
            self.completion_indices[partial_word] = index
        return index

    cdef int encode_pending_words(self) except -1:
        """Analyse `pending_words`, and copy the results out of the encoder's memory."""
        partial_words = [word for word in self.pending_words if type(word) is bytes]
        completions = iter(self.complete_prefixes(partial_words))
        cdef tuple texts = tuple(
            [next(completions) if type(word) is bytes else word for word in self.pending_words]
        )
        cdef size_t i, size = sizeof(EncodedWord), count = len(texts)
        if not count:
            return 0
        check_texts(texts)
        cdef PyObject** pointers = get_item_pointers(texts)
        with nogil:
            self.encoder.encode(self.scorer.kernel, &self.scorer.config, pointers, count)
        cdef const EncodedToken* source = self.encoder.tokens
        for i in range(count):
            size += source[i].word_count * sizeof(EncodedWord)
            size += (source[i].leading_length + source[i].trailing_length) * sizeof(uint16_t)
        cdef bytearray memory = bytearray(size)
        self.word_memory.append(memory)
        cdef char* cursor = memory
        cdef EncodedToken* tokens = <EncodedToken*>self.words.append(
            source, count * sizeof(EncodedToken)
        )
        for i in range(count):
            tokens[i].words = <const EncodedWord*>copy_forward(
                &cursor, source[i].words, source[i].word_count * sizeof(EncodedWord)
            )
        cursor += sizeof(EncodedWord)  # A token without words may point at this zeroed word.
        for i in range(count):
            tokens[i].leading_flags = <const uint16_t*>copy_forward(
                &cursor, source[i].leading_flags, source[i].leading_length * sizeof(uint16_t)
            )
            tokens[i].trailing_flags = <const uint16_t*>copy_forward(
                &cursor, source[i].trailing_flags, source[i].trailing_length * sizeof(uint16_t)
            )
        self.pending_words = []
        return 0

    cdef list split_last_sentence(self, const int64_t[::1] token_ids):
        """Return the words of a row's last sentence. The last item is the partial word."""
        cdef list pieces = []
        cdef Py_ssize_t i
        for i in range(token_ids.shape[0] - 1, -1, -1):
            if token_ids[i] in self.eos_ids:
                break
            if 0 <= token_ids[i] < len(self.token_bytes):
                pieces.append(self.token_bytes[token_ids[i]])
        pieces.reverse()
        cdef list words = b"".join(pieces).split(b" ")
        cdef bytes word
        # A sentence stays the context until the next one has text.
        for i in range(len(words) - 2 - (not words[len(words) - 1]), -1, -1):
            word = words[i]
            if word and not c"a" <= word[len(word) - 1] <= c"z":
                if word.rstrip(b"\"')]\n").endswith(SENTENCE_ENDS):
                    return words[i + 1:]
        return words

    def score_tokens(
        self, const int64_t[:, ::1] token_ids not None, const int64_t[:, ::1] candidate_ids not None
    ):
        """Return the deltas of each row's candidates, and whether each has a symbol.

        The deltas have one more column, for the end of the text.
        """
        cdef size_t row_count = candidate_ids.shape[0], count = candidate_ids.shape[1]
        if <size_t>token_ids.shape[0] != row_count:
            raise ValueError(f"token_ids must have {row_count} rows, got {token_ids.shape[0]}")
        self.scorer.kernel.check_mapping(False)
        self.scorer.check_mappings(False)
        if self.cache_size > CACHE_SIZE or self.text_size > CACHE_BYTES:
            self.clear_cache()
        cdef ByteBuffer row_memory = ByteBuffer(), context_memory = ByteBuffer()
        cdef ByteBuffer candidate_memory = ByteBuffer(), scratch_memory = ByteBuffer()
        cdef Row* rows = <Row*>row_memory.reserve(row_count * sizeof(Row))
        cdef Candidate* candidates = <Candidate*>candidate_memory.reserve_zeroed(
            row_count * count * sizeof(Candidate)
        )
        cdef double* estimates = <double*>scratch_memory.reserve(2 * count * sizeof(double))
        cdef Candidate* candidate = candidates
        cdef bytes partial_word, head
        cdef uint32_t index
        cdef size_t row, i, token_id, token_count = len(self.token_bytes)
        for row in range(row_count):
            sentence = self.split_last_sentence(token_ids[row])
            partial_word = sentence.pop()
            rows[row].context_length = len(sentence)
            rows[row].partial_word = self.get_word_index(partial_word)
            rows[row].completion = self.get_completion_index(partial_word)
            for word in sentence:
                index = self.get_word_index(word)
                context_memory.append(&index, sizeof(index))
            for i in range(count):
                token_id = min(<size_t>candidate_ids[row, i], token_count)
                head = self.token_heads[token_id]
                candidate.completion = self.token_completions[token_id]
                if candidate.completion == NO_SPACE:
                    candidate.completion = self.get_completion_index(partial_word + head)
                elif head:
                    candidate.ended_word = self.get_word_index(partial_word + head)
                else:
                    candidate.ended_word = rows[row].partial_word
                candidate += 1
        self.encode_pending_words()

        deltas, has_symbol = np.empty((row_count, count + 1)), np.empty((row_count, count), bool)
        cdef double[:, ::1] delta_view = deltas
        cdef uint8_t[:, ::1] symbol_view = has_symbol.view(np.uint8)
        cdef const EncodedToken* words = <EncodedToken*>self.words.data
        cdef const uint32_t* context = <uint32_t*>context_memory.data
        with nogil:
            for row in range(row_count):
                candidate = candidates + row * count
                score_row(
                    &self.scorer.config,
                    words,
                    rows[row],
                    context,
                    candidate,
                    count,
                    <uint32_t*>(estimates + count),
                    estimates,
                    &delta_view[row, 0],
                )
                context += rows[row].context_length
                for i in range(count):
                    index = candidate[i].completion or candidate[i].ended_word
                    symbol_view[row, i] = words[index].has_symbol != 0
        return deltas, has_symbol
