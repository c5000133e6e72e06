"""ROUGE's tokenizer, and the kernel of ROUGE-N and ROUGE-L."""

cimport cython
from cpython.object cimport PyObject
from cpython.unicode cimport PyUnicode_4BYTE_KIND, PyUnicode_FromKindAndData
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from popcore.core.analysis.scanner cimport code_unit
from popcore.core.analysis.text_view cimport PyUnicode_DATA, PyUnicode_GET_LENGTH, PyUnicode_KIND
from popcore.core.common.bits cimport get_low_bits, to_mask64
from popcore.core.common.buffer cimport ByteBuffer
from popcore.core.common.hashing cimport BASE, combine_hash, mix_hash, prefetch
from popcore.metrics._kernels.base cimport MetricKernel, count_iterations
from popcore.metrics._kernels.ngrams cimport (
    NgramIndex,
    NgramOccurrence,
    count_matches,
    get_occurrences,
)
from popcore.metrics._kernels.tokens cimport MetricTokenizer, TokenBatch, TokenSequence

import unicodedata

from popcore.languages.characters import BLANK_LETTERS, expand_compatibility_forms, is_invisible
from popcore.metrics._kernels.tokenizers import normalize_nfc


cpdef enum Measure:
    # The index of each measure in a row of statistics.
    PRECISION
    RECALL
    F_MEASURE


cdef enum:
    SEGMENT_COUNT = 3  # The last index in a row of statistics.

cdef enum:
    # An entry of `character_table` is a hash of the lower-case character, with these low bits.
    IN_WORD = 1  # A letter, digit or mark.
    MARK = 2  # In a word only if it follows a letter or digit.
    UNSPACED = 4  # A letter of a script without spaces, which is a token with its marks.
    INVISIBLE = 8  # Neither in a word nor a separator.
    STABLE = 16  # `normalize_text` does not change the character or combine it with another.
    FLAG_MASK = 31

cdef enum:
    BLOCK_LENGTH = 63  # The reference tokens per machine word, whose top bit receives the carry.
    BLOCK_COUNT = 4  # The blocks per strip, which stay in registers.
    STRIP_LENGTH = BLOCK_COUNT * BLOCK_LENGTH
    MIN_BAND_MARGIN = 128  # In tokens, on each side of the first band of the LCS.

# Indexed by code point, and filled on first use while the GIL is held. An unused entry is 0.
cdef uint64_t[0x110000] character_table
cdef uint32_t[0x110000] lower_case_table  # A separator maps to a space.

_UNSPACED_NAME_PREFIXES = (
    "BALINESE", "BOPOMOFO", "CJK", "HALFWIDTH KATAKANA", "HIRAGANA", "IDEOGRAPHIC", "JAVANESE",
    "KATAKANA", "KHMER", "LAO", "MYANMAR", "NEW TAI", "TAI ", "THAI", "YI ",
)
# Separators despite their category: the zero-width space, and a letter typed as an apostrophe.
_EXTRA_SEPARATORS = f"\u200b\u02bc{BLANK_LETTERS}"
del BLANK_LETTERS


cdef extern from *:
    int count_set_bits "__builtin_popcountll"(uint64_t value) noexcept nogil


cdef int classify_character(str character) except -1:
    """Fill the entries of `character` in `character_table` and `lower_case_table`."""
    cdef str category = unicodedata.category(character)
    cdef uint32_t flags = 0, code_point = ord(character)
    if character in _EXTRA_SEPARATORS:
        pass
    elif is_invisible(character):
        flags = INVISIBLE
    elif category in ("Mn", "Mc"):
        flags = IN_WORD | MARK
    elif category == "Nd":
        flags = IN_WORD
    elif category[0] == "L" or category == "Nl":
        is_unspaced = unicodedata.name(character, "").startswith(_UNSPACED_NAME_PREFIXES)
        flags = IN_WORD | (UNSPACED if is_unspaced else 0)
    # Besides marks, NFC composes Hangul jamo and a few letters of the supplementary planes.
    may_compose = (
        category[0] == "M" or 0x1100 <= code_point <= 0x11FF or 0x10000 <= code_point <= 0x1EFFF
    )
    if not may_compose and normalize_nfc(expand_compatibility_forms(character)) == character:
        flags |= STABLE
    # Final sigma depends on the context, and only U+0130 has a lower case of two characters.
    cdef uint32_t lower = ord(character.lower().replace("ς", "σ")[0]) if flags & IN_WORD else 0x20
    lower_case_table[code_point] = lower
    cdef uint64_t lower_hash = mix_hash(combine_hash(BASE, lower))
    character_table[code_point] = (lower_hash & ~<uint64_t>FLAG_MASK) | flags
    return 0


cdef bint classify_text(str text) except -1:
    """Fill the entries of the characters of `text`, and return whether all are STABLE."""
    cdef uint32_t common_flags = STABLE
    cdef Py_UCS4 character
    for character in text:
        if not character_table[<uint32_t>character]:
            classify_character(character)
        common_flags &= character_table[<uint32_t>character]
    return common_flags != 0


cdef str normalize_text(str text):
    """Return `text` in NFC without ligatures and full-width letters, with its entries filled."""
    if not classify_text(text):
        text = normalize_nfc(expand_compatibility_forms(text))
        classify_text(text)
    return text


def extract_words(text, bint splits_unspaced=False):
    """Return `text` in lower case, with a space for each character that is in no word.

    If `splits_unspaced`, spaces also separate the tokens of the scripts without spaces.
    """
    cdef str normalized = normalize_text(str(text))
    cdef ByteBuffer buffer = ByteBuffer()
    cdef uint32_t* out = <uint32_t*>buffer.reserve(2 * sizeof(uint32_t) * len(normalized))
    cdef uint64_t entry, previous_entry = 0, split_flag = UNSPACED if splits_unspaced else 0
    cdef size_t length = 0
    cdef Py_UCS4 character
    for character in normalized:
        entry = character_table[<uint32_t>character]
        if is_skipped(entry, previous_entry):
            continue
        if not (entry & MARK):
            out[length] = 0x20
            length += ((entry | previous_entry) & split_flag) != 0
            previous_entry = entry
        out[length] = lower_case_table[<uint32_t>character]
        length += 1
    return PyUnicode_FromKindAndData(PyUnicode_4BYTE_KIND, out, length)


cdef inline bint is_skipped(uint64_t entry, uint64_t previous_entry) noexcept nogil:
    """Return whether `entry` is of an invisible character, or of a mark outside a word."""
    return (entry & (MARK | INVISIBLE)) and not (entry & previous_entry & IN_WORD)


cdef uint64_t* split_words(
    const code_unit* text, size_t length, uint64_t* out, bint* is_stable
) noexcept nogil:
    """Write the hash of each token to `out`, and return the address after them.

    The current token is always written to `out[0]`, and `out` advances only at the end of a token,
    so that a word boundary needs no branch. A token's hash is a polynomial in 9 over the hashes of
    its characters: a step has a third of the latency of `combine_hash`, which would limit the loop.
    """
    cdef uint64_t entry, previous_entry = 0, token = 0, common_flags = STABLE
    cdef size_t i
    for i in range(length):
        entry = character_table[text[i]]
        common_flags &= entry
        out[0] = token
        if (entry | previous_entry) & (MARK | INVISIBLE | UNSPACED):
            if not is_skipped(entry, previous_entry):
                if entry & MARK:
                    token = 9 * token + entry
                else:
                    out += previous_entry & IN_WORD
                    token, previous_entry = entry & to_mask64(entry & IN_WORD), entry
        else:
            out += previous_entry & ~entry & IN_WORD
            token, previous_entry = (9 * token + entry) & to_mask64(entry & IN_WORD), entry
    out[0], is_stable[0] = token, common_flags != 0
    return out + (previous_entry & IN_WORD)


cdef int append_words(TokenBatch batch, PyObject* text, bint is_normalized) except -1 nogil:
    """Append the tokens of `text` to `batch`."""
    cdef void* data = PyUnicode_DATA(text)
    cdef size_t length = PyUnicode_GET_LENGTH(text)
    cdef uint64_t* out = batch.begin_sequence(length)
    cdef bint is_stable
    if PyUnicode_KIND(text) == 1:
        out = split_words(<const uint8_t*>data, length, out, &is_stable)
    elif PyUnicode_KIND(text) == 2:
        out = split_words(<const uint16_t*>data, length, out, &is_stable)
    else:
        out = split_words(<const uint32_t*>data, length, out, &is_stable)
    if is_stable or is_normalized:
        return batch.end_sequence(out)
    return append_normalized_words(batch, text)


cdef int append_normalized_words(TokenBatch batch, PyObject* text) except -1 with gil:
    normalized = normalize_text(str(<object>text))
    return append_words(batch, <PyObject*>normalized, True)


cdef class RougeTokenizer(MetricTokenizer):
    """Produces lower-case runs of letters, digits and marks: on ASCII, rouge-score's tokens.

    In a script without spaces, each letter with its marks is a token.
    """

    cdef int tokenize_batch(self, TokenBatch batch, PyObject** texts, size_t count) except -1 nogil:
        cdef size_t i
        for i in range(count):
            prefetch(<char*>texts[min(i + 2, count - 1)] + 64)
            append_words(batch, texts[i], False)
        return 0


cdef const TokenSequence* hash_bigrams(
    const TokenSequence* sequences, size_t text_count, ByteBuffer buffer
) except NULL nogil:
    """Return a sequence of bigram hashes for each of `sequences`, stored in `buffer`."""
    cdef size_t text, i, length, token_count = 0
    cdef const uint64_t* tokens
    for text in range(text_count):
        token_count += sequences[text].length
    cdef TokenSequence* bigrams = <TokenSequence*>buffer.reserve(
        sizeof(TokenSequence) * text_count + sizeof(uint64_t) * token_count
    )
    cdef uint64_t* out = <uint64_t*>(bigrams + text_count)
    for text in range(text_count):
        tokens, length = sequences[text].tokens, max(sequences[text].length, <size_t>1) - 1
        for i in range(length):
            out[i] = mix_hash(tokens[i] + BASE) + tokens[i + 1]
        bigrams[text] = TokenSequence(out, length)
        out += length
    return bigrams


cdef struct Unigrams:
    const NgramOccurrence* items
    size_t length


cdef inline Unigrams get_unigrams(NgramIndex index, size_t text) noexcept nogil:
    return Unigrams(get_occurrences(index, text, 0), index.sequences[text].length)


cdef inline uint64_t advance_block(uint64_t block, uint64_t mask, uint64_t* carry) noexcept nogil:
    """Return a block of the LCS column after a token with the match mask `mask`."""
    cdef uint64_t matches = block & mask
    cdef uint64_t total = block + matches + carry[0]
    carry[0] = total >> BLOCK_LENGTH
    return get_low_bits(total | (block ^ matches), BLOCK_LENGTH)


@cython.final
cdef class LcsMatcher:
    """Computes LCS lengths with the bit-vector algorithm of Crochemore et al. (2001).

    Bit i of the column is 0 if token i of the reference lengthens the common subsequence. The
    reference is processed in strips, so memory is linear and the match masks fit in the L1 cache.
    Those of `AlignmentKernel`, for a whole reference, double the time for 9,000 tokens.
    """

    cdef ByteBuffer index_buffer, carry_buffer
    cdef uint8_t* mask_indices  # Indexed by unigram id. Mask 0 has no bit set.
    cdef uint64_t[STRIP_LENGTH + 1][BLOCK_COUNT] masks
    cdef const NgramOccurrence* strip  # The tokens whose masks are loaded.
    cdef size_t strip_length

    def __cinit__(self):
        self.index_buffer, self.carry_buffer = ByteBuffer(), ByteBuffer()

    cdef int reset(self, size_t id_count) except -1 nogil:
        """Prepare for a group whose unigram ids are below `id_count`."""
        self.mask_indices = <uint8_t*>self.index_buffer.reserve_zeroed(id_count)
        self.strip, self.strip_length = NULL, 0
        return 0

    cdef void load_strip(self, const NgramOccurrence* strip, size_t length) noexcept nogil:
        """Build the match masks of `length` tokens, unless they are loaded."""
        cdef size_t i
        if strip == self.strip and length == self.strip_length:
            return
        for i in range(self.strip_length):
            self.mask_indices[self.strip[i].id] = 0
        self.strip, self.strip_length = strip, length
        memset(self.masks, 0, sizeof(uint64_t) * BLOCK_COUNT * (length + 1))
        for i in range(length):
            self.mask_indices[strip[i].id] = i + 1
        for i in range(length):
            self.masks[self.mask_indices[strip[i].id]][i // BLOCK_LENGTH] |= (
                1ULL << (i % BLOCK_LENGTH)
            )

    cdef Py_ssize_t compute_length(self, Unigrams hypothesis, Unigrams reference) except -1 nogil:
        """Return the LCS length. For long texts, a narrow band first gives a lower bound."""
        cdef uint64_t carry, block = get_low_bits(~0ULL, BLOCK_LENGTH)
        cdef size_t i
        if reference.length <= BLOCK_LENGTH:
            self.load_strip(reference.items, reference.length)
            for i in range(hypothesis.length):
                carry = 0
                block = advance_block(
                    block, self.masks[self.mask_indices[hypothesis.items[i].id]][0], &carry
                )
            return BLOCK_LENGTH - count_set_bits(block)
        cdef size_t max_length = min(hypothesis.length, reference.length)
        cdef size_t margin = MIN_BAND_MARGIN + max_length // 64
        cdef size_t min_length = max_length - margin if max_length > 12 * margin else 0
        cdef size_t lcs_length = self.compute_banded_length(hypothesis, reference, min_length)
        if lcs_length >= min_length:
            return lcs_length
        return self.compute_banded_length(hypothesis, reference, lcs_length)

    cdef Py_ssize_t compute_banded_length(
        self, Unigrams hypothesis, Unigrams reference, size_t min_length
    ) except -1 nogil:
        """Match within a band of diagonals that holds every common subsequence of `min_length`.

        The result is exact if the LCS is that long, and otherwise a lower bound.
        """
        cdef uint8_t* carries = <uint8_t*>self.carry_buffer.reserve_zeroed(hypothesis.length)
        cdef size_t lag = hypothesis.length - min_length, lead = reference.length - min_length
        cdef size_t i, k, end, start = 0, lcs_length = 0
        cdef const uint8_t* mask_indices = self.mask_indices
        cdef const uint64_t* mask
        cdef uint64_t[BLOCK_COUNT] column
        cdef uint64_t carry
        while start < reference.length:
            end = min(start + STRIP_LENGTH, reference.length)
            self.load_strip(reference.items + start, end - start)
            for k in range(BLOCK_COUNT):
                column[k] = get_low_bits(~0ULL, BLOCK_LENGTH)
            for i in range(max(start, lead) - lead, min(end + lag, hypothesis.length)):
                mask, carry = self.masks[mask_indices[hypothesis.items[i].id]], carries[i]
                for k in range(BLOCK_COUNT):
                    column[k] = advance_block(column[k], mask[k], &carry)
                carries[i] = carry
            for k in range(BLOCK_COUNT):
                lcs_length += BLOCK_LENGTH - count_set_bits(column[k])
            start = end
        return lcs_length


@cython.final
cdef class RougeKernel(MetricKernel):
    """A row of statistics is (precision, recall, F-measure, 1), so a sum of rows gives the mean.

    The matches are the shared n-grams of `ngram_length` tokens or, if that is 0, the tokens of a
    longest common subsequence. Of several references, the first with the best F-measure is used.
    """

    cdef ByteBuffer bigram_buffer
    cdef LcsMatcher lcs_matcher
    cdef size_t ngram_length
    cdef Measure measure
    cdef size_t reference_start, reference_end

    def __cinit__(self, size_t ngram_length, Measure measure):
        if ngram_length > 2:
            raise ValueError(f"ngram_length must be 0, 1 or 2, got {ngram_length}")
        if not PRECISION <= measure <= F_MEASURE:
            raise ValueError(f"measure must be a Measure, got {<int>measure}")
        self.width, self.ngram_length, self.measure = SEGMENT_COUNT + 1, ngram_length, measure
        self.bigram_buffer, self.lcs_matcher = ByteBuffer(), LcsMatcher()
        # The evaluation loop selects a reference by the score, which is right for F_MEASURE only.
        self.is_multi_reference = measure != F_MEASURE

    cdef int index_group(self, const TokenSequence* sequences, size_t text_count) except -1 nogil:
        if self.ngram_length == 2:
            sequences = hash_bigrams(sequences, text_count, self.bigram_buffer)
        self.ngram_index.assign_ids(sequences, text_count, 1)
        return 0 if self.ngram_length else self.lcs_matcher.reset(self.ngram_index.position_count)

    cdef int set_references(self, size_t start, size_t end) except -1 nogil:
        self.reference_start, self.reference_end = start, end
        return 0

    cdef Py_ssize_t count_pair_matches(self, size_t text, size_t reference) except -1 nogil:
        """Return the number of matches between two texts of the group."""
        cdef Unigrams unigrams = get_unigrams(self.ngram_index, text)
        cdef Unigrams reference_unigrams = get_unigrams(self.ngram_index, reference)
        count_iterations(self, unigrams.length + reference_unigrams.length)
        if not self.ngram_length:
            count_iterations(self, unigrams.length * reference_unigrams.length // BLOCK_LENGTH)
            return self.lcs_matcher.compute_length(unigrams, reference_unigrams)
        if self.ngram_index.reference_end != reference + 1:
            self.ngram_index.set_references(reference, reference + 1)
        return count_matches(self.ngram_index, text, 0)

    cdef int compute_statistics(self, size_t text, double* row) except -1 nogil:
        cdef const TokenSequence* sequences = self.ngram_index.sequences
        cdef size_t reference
        cdef double match_count, precision, recall, f_measure
        row[<size_t>F_MEASURE], row[SEGMENT_COUNT] = -1, 1
        for reference in range(self.reference_start, self.reference_end):
            match_count = self.count_pair_matches(text, reference)
            precision = match_count / max(sequences[text].length, <size_t>1)
            recall = match_count / max(sequences[reference].length, <size_t>1)
            # Keep rouge-score's order of operations, since rounding can decide the best reference.
            f_measure = 2 * precision * recall / (precision + recall) if match_count else 0
            if f_measure > row[<size_t>F_MEASURE]:
                row[<size_t>PRECISION], row[<size_t>RECALL] = precision, recall
                row[<size_t>F_MEASURE] = f_measure
        return 0

    cdef double compute_score(self, const double* row, bint is_sentence) noexcept nogil:
        return row[<size_t>self.measure] / row[SEGMENT_COUNT] if row[SEGMENT_COUNT] else 0
