"""Maps token hashes to the hashes of their stems, calling a Python stemmer once for each type."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.object cimport PyObject
from libc.stdint cimport uint64_t

from popcore.core.common.buffer cimport ByteBuffer
from popcore.core.common.hashing cimport BASE, combine_hash
from popcore.metrics._kernels.tokens cimport (
    MetricTokenizer,
    TokenBatch,
    TokenSequence,
    get_sequence,
)


cdef enum:
    MIN_SLOT_COUNT = 1 << 10
    MAX_SLOT_COUNT = 1 << 19  # 16 MB, for 262,144 types.


cdef struct StemSlot:
    uint64_t token  # 0 marks an empty slot.
    uint64_t lowercase
    uint64_t stem
    size_t length  # The number of characters of the token.


@cython.final
cdef class StemCache:
    """A linear-probing hash table from token to lower case and stem. It is emptied when full.

    The GIL protects it: no method runs Python code.
    """

    cdef ByteBuffer buffer
    cdef StemSlot* slots
    cdef size_t slot_count, size

    def __cinit__(self):
        self.reset(MIN_SLOT_COUNT)

    cdef int reset(self, size_t slot_count) except -1:
        cdef ByteBuffer buffer = ByteBuffer()
        self.slots = <StemSlot*>buffer.reserve_zeroed(sizeof(StemSlot) * slot_count)
        self.buffer, self.slot_count, self.size = buffer, slot_count, 0
        return 0

    cdef inline StemSlot* find_slot(self, uint64_t token) noexcept:
        """Return the slot of `token`, or else the empty slot where it belongs."""
        cdef size_t mask = self.slot_count - 1, index = token & mask
        while self.slots[index].token != token and self.slots[index].token:
            index = (index + 1) & mask
        return self.slots + index

    cdef int insert(self, StemSlot entry) except -1:
        cdef ByteBuffer old_buffer = self.buffer  # Keeps the old slots alive during a rehash.
        cdef const StemSlot* old_slots = <StemSlot*>old_buffer.data
        cdef size_t i, old_slot_count = self.slot_count
        if 2 * self.size >= MAX_SLOT_COUNT:
            self.reset(MIN_SLOT_COUNT)
        elif 2 * self.size >= self.slot_count:
            self.reset(2 * self.slot_count)
            for i in range(old_slot_count):
                if old_slots[i].token:
                    self.insert(old_slots[i])
        cdef StemSlot* slot = self.find_slot(entry.token)
        self.size += slot.token != entry.token
        slot[0] = entry
        return 0


cdef uint64_t hash_word(str word) noexcept:
    """Return the token that a rule-based tokenizer produces for `word`."""
    cdef uint64_t token = BASE
    cdef Py_UCS4 character
    for character in word:
        token = combine_hash(token, character)
    return token


cdef Py_ssize_t skip_characters(str text, Py_ssize_t index, size_t count) except -1:
    """Return the index after the first `count` non-whitespace characters from `index`."""
    cdef Py_ssize_t length = len(text)
    cdef Py_UCS4 character
    while count and index < length:
        character = text[index]
        count -= not character.isspace()
        index += 1
    return index


cdef Py_ssize_t find_token(str text, uint64_t token, Py_ssize_t* end) except -1:
    """Return the start of `token`, which is the next token after `end[0]`, and advance `end[0]`."""
    cdef Py_ssize_t i, start = end[0]
    cdef uint64_t prefix_hash = BASE
    cdef Py_UCS4 character
    for i in range(start, len(text)):
        character = text[i]
        if i == start and character.isspace():
            start += 1
            continue
        prefix_hash = combine_hash(prefix_hash, character)
        if prefix_hash == token:
            end[0] = i + 1
            return start
    raise ValueError(f"the result of normalize_text lacks the expected token at index {start}")


@cython.final
cdef class StemTokenizer(MetricTokenizer):
    """Lower-cases and stems the tokens of another tokenizer.

    Args:
        tokenizer: A one-layer tokenizer whose tokens are `combine_hash` of a word's characters,
            starting from BASE.
        normalize_text: Returns the words of a text as `tokenizer` hashes them, in order, with
            only whitespace or nothing between them. It is called for texts with an uncached word.
        stem_word: Returns the stem of a lower-case word.
        keeps_words: Whether to produce a layer of lower-case words before that of the stems.
    """

    cdef MetricTokenizer tokenizer
    cdef object normalize_text, stem_word
    cdef StemCache cache

    def __cinit__(
        self, MetricTokenizer tokenizer not None, normalize_text, stem_word, bint keeps_words=False
    ):
        if tokenizer.layer_count != 1:
            raise ValueError(f"tokenizer must have 1 token layer, got {tokenizer.layer_count}")
        self.tokenizer, self.normalize_text, self.stem_word = tokenizer, normalize_text, stem_word
        self.layer_count, self.cache = 1 + keeps_words, StemCache()

    @property
    def cache_size(self):
        """The number of cached tokens."""
        return self.cache.size

    def clear_cache(self):
        """Remove all cached stems."""
        self.cache.reset(MIN_SLOT_COUNT)

    cdef StemSlot add_word(self, str word, uint64_t token) except *:
        """Cache the lower case and the stem of `word`, whose hash is `token`."""
        cdef size_t length = len(word)
        PyErr_CheckSignals()  # A compiled `stem_word` runs no signal handlers.
        word = word.lower()
        cdef uint64_t lowercase = hash_word(word)
        # A copy, since `stem_word` can let another thread modify the cache.
        cdef StemSlot entry = self.cache.find_slot(lowercase)[0]
        if not entry.token:
            entry = StemSlot(lowercase, lowercase, hash_word(self.stem_word(word)), len(word))
            self.cache.insert(entry)
        if token != lowercase:
            entry.token, entry.length = token, length
            self.cache.insert(entry)
        return entry

    cdef int write_layers(self, text, TokenSequence words, TokenBatch batch) except -1:
        """Append to `batch` the layers of `words`, which are the tokens of `text`."""
        cdef str normalized = None
        cdef StemSlot entry
        cdef size_t i, skip_count = 0  # The characters of the cached tokens since `end`.
        cdef Py_ssize_t start = 0, end = 0
        cdef uint64_t* out = batch.begin_sequence(self.layer_count * words.length)
        cdef uint64_t* stems = out + (self.layer_count - 1) * words.length
        for i in range(words.length):
            entry = self.cache.find_slot(words.tokens[i])[0]
            if entry.token:
                skip_count += entry.length
            else:
                if normalized is None:
                    normalized = self.normalize_text(str(text))
                end, skip_count = skip_characters(normalized, end, skip_count), 0
                start = find_token(normalized, words.tokens[i], &end)
                entry = self.add_word(normalized[start:end], words.tokens[i])
            out[i] = entry.lowercase
            stems[i] = entry.stem  # With one layer, this overwrites `out[i]`.
        for i in range(self.layer_count):
            batch.end_sequence(out + (i + 1) * words.length)
        return 0

    cdef int tokenize_batch(self, TokenBatch batch, PyObject** texts, size_t count) except -1 nogil:
        with gil:
            return self.stem_batch(batch, texts, count)

    cdef int stem_batch(self, TokenBatch batch, PyObject** texts, size_t count) except -1:
        cdef TokenBatch word_batch = TokenBatch()
        cdef size_t i
        if count == 1:
            self.tokenizer.tokenize_batch(word_batch, texts, count)
        else:
            with nogil:
                self.tokenizer.tokenize_batch(word_batch, texts, count)
        for i in range(count):
            self.write_layers(<object>texts[i], get_sequence(word_batch, i, 0), batch)
        return 0


cdef inline bint is_vowel(Py_UCS4 character) noexcept:
    return character in "aeiou"


cdef bint has_vowel(str word, Py_ssize_t end) except -1:
    cdef Py_ssize_t i
    for i in range(end):
        if is_vowel(word[i]):
            return True
    return False


cdef bint may_have_suffix(Py_UCS4 previous, Py_UCS4 last) noexcept:
    """Return whether a suffix of Porter's rules can end with the letters `previous` and `last`."""
    return (
        last in "eisy"
        or (last == "c" and previous == "i")
        or (last == "d" and previous == "e")
        or (last == "g" and previous == "n")
        or (last == "l" and previous in "alu")
        or (last == "m" and previous == "s")
        or (last == "r" and previous in "eo")
        or (last == "t" and previous == "n")
        or (last in "nu" and previous == "o")
    )


cdef Py_ssize_t find_inflection(str word) except -1:
    """Return the length of `word` without a final "s", and without "ed" or "ing" before that.

    `word` must have at least three characters.
    """
    cdef Py_ssize_t end = len(word) - (word[len(word) - 1] == "s")
    if word[end - 1] == "d" and word[end - 2] == "e":
        return end - 2
    return end - 3 if word[end - 1] == "g" and word.endswith("ing", 0, end) else end


cdef bint may_use_nltk_rule(str word, Py_ssize_t end) except -1:
    """Return whether a rule that only nltk has may apply. `end` is `find_inflection(word)`."""
    if end < 2:
        return True
    cdef Py_UCS4 last = word[end - 1], previous = word[end - 2]
    if last == "y" and (previous == "y" or not has_vowel(word, end)):  # try
        return True
    if last == previous and last not in "aeioubdfglmnprstz" or last == "d" and previous == "*":
        return end + 1 < len(word)  # trekking
    end -= last == "e"
    return word[end - 1] in "iy" and word.endswith(("tionall", "bl", "full", "log"), 0, end - 1)


@cython.final
cdef class PorterStemmer:
    """A function from a lower-case word to the stem that nltk's default `PorterStemmer` gives.

    Snowball's compiled "porter" is about 30 times as fast, so nltk stems only the words on which
    the two may differ. `load_stemmers` is called at the first word that may have a suffix. It
    returns Snowball's stem function, nltk's, and the set of nltk's irregular forms.
    """

    cdef object load_stemmers, stem_with_snowball, stem_with_nltk
    cdef frozenset irregular_forms

    def __cinit__(self, load_stemmers):
        self.load_stemmers = load_stemmers

    def __call__(self, str word not None):
        cdef Py_ssize_t length = len(word)
        if length <= 2 or not may_have_suffix(word[length - 2], word[length - 1]):
            return word
        if self.irregular_forms is None:
            self.stem_with_snowball, self.stem_with_nltk, self.irregular_forms = (
                self.load_stemmers()
            )
        cdef Py_ssize_t end = find_inflection(word)
        if word in self.irregular_forms or may_use_nltk_rule(word, end):
            return self.stem_with_nltk(word)
        if end > 2 and word[end - 1] == "y" and is_vowel(word[end - 2]):
            return word[:end]  # Snowball would turn "played" into "plai".
        try:
            stem = self.stem_with_snowball(word)
        except UnicodeEncodeError:  # A lone surrogate.
            return self.stem_with_nltk(word)
        return stem if len(stem) > 2 else self.stem_with_nltk(word)  # "use" keeps its "e".
