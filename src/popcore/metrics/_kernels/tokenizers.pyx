"""Rule-based tokenizers. Each produces the same tokens as its counterpart in sacreBLEU."""

from cpython.object cimport PyObject
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t

from popcore.core.analysis.scanner cimport MAX_COMBINING, code_unit
from popcore.core.analysis.text_view cimport PyUnicode_DATA, PyUnicode_GET_LENGTH, PyUnicode_KIND
from popcore.core.common.hashing cimport BASE, combine_hash, prefetch
from popcore.metrics._kernels.tokens cimport (
    MetricTokenizer,
    TokenBatch,
    TokenSequence,
    continue_hash,
    get_sequence,
)

from functools import cache
from string import punctuation
from unicodedata import combining, normalize

import numpy as np

from popcore.errors import LimitError
from popcore.languages.characters import is_blank


cdef extern from "Python.h":
    bint is_space "Py_UNICODE_ISSPACE"(uint32_t character) noexcept nogil


cpdef enum TokenizerMode:
    SPACES  # Split at whitespace.
    MTEVAL  # The "13a" tokenizer.
    CHARACTERS  # One token per non-whitespace character.
    ALL_CHARACTERS  # One token per character.
    CHRF_WORDS  # As chrF++: split off a word's final punctuation mark, or else its initial one.
    CHINESE  # The "zh" tokenizer.
    INTERNATIONAL  # The "intl" tokenizer.
    STRIPPED_CHARACTERS  # One token per character, except for leading and trailing whitespace.


cpdef enum CaseFolding:
    KEEP_CASE
    LOWER_ASCII
    LOWER


cdef enum:
    # Character flags.
    SPACE = 1
    PUNCTUATION = 2
    MTEVAL_SYMBOL = 4  # Always a separate token in mteval.
    PERIOD_OR_COMMA = 8
    DASH = 16
    ASCII_UPPER = 32  # Equal to the offset from an ASCII capital to its lower case.
    MARKUP = 64  # May start a pattern in _MTEVAL_REPLACEMENTS.
    NON_ASCII = 128
    NFC_MAYBE = 256  # NFC may change the character.
    SPLIT_CHINESE = 512  # In `split_flags` only: apply the rules of "zh".
    MTEVAL_FLAGS = MTEVAL_SYMBOL | PERIOD_OR_COMMA | DASH

cdef enum:
    SCRIPT_SAMPLE_SIZE = 500
    MAX_WORD_LENGTH = 3  # The mean number of syllables per token in text that is split into words.

cdef enum:
    CATEGORY_TABLE_SIZE = 0x20000  # The higher planes have no numbers, punctuation or symbols.

cdef uint8_t[CATEGORY_TABLE_SIZE] categories  # "N", "P", "S" or 0, after `load_categories`.
cdef uint16_t[256] latin1_flags
for code_point in range(256):
    latin1_flags[code_point] = (
        (SPACE * chr(code_point).isspace()) | (NON_ASCII * (code_point > 127))
    )
for members, flag in [
    (punctuation, PUNCTUATION),
    (set(punctuation) - set("'.,-"), MTEVAL_SYMBOL),
    (".,", PERIOD_OR_COMMA),
    ("-", DASH),
    (map(chr, range(ord("A"), ord("Z") + 1)), ASCII_UPPER),
    ("<&\n", MARKUP),
]:
    for member in members:
        latin1_flags[ord(member)] |= flag
del code_point, flag, member, members, punctuation

_MTEVAL_REPLACEMENTS = (
    ("<skipped>", ""), ("-\n", ""), ("&quot;", '"'), ("&amp;", "&"), ("&lt;", "<"), ("&gt;", ">")
)


cdef inline uint32_t get_char_flags(uint32_t c) noexcept nogil:
    if c < 256:
        return latin1_flags[c]
    if 0xAC00 <= c <= 0xD7A3:  # Hangul syllables.
        return NON_ASCII
    # Frequent ranges that NFC never changes: Latin, Cyrillic, punctuation, Han, kana and
    # full-width forms.
    cdef bint is_nfc_stable = (
        c < 0x300 or 0x400 <= c <= 0x482 or 0x2010 <= c <= 0x20BF or 0x4E00 <= c <= 0x9FFF
        or 0x3001 <= c <= 0x3029 or 0x3041 <= c <= 0x3096 or 0x30A0 <= c <= 0x30FF
        or 0xFF00 <= c <= 0xFFEF
    )
    return NON_ASCII | (NFC_MAYBE * (not is_nfc_stable)) | (SPACE * is_space(c))


@cache
def load_categories():
    """Fill `categories` from `regex`, which sacreBLEU uses. `unicodedata` lacks recent emoji."""
    import regex

    cdef Py_ssize_t i
    characters = np.arange(CATEGORY_TABLE_SIZE, dtype="<u4").tobytes().decode(
        "utf-32-le", "surrogatepass"
    )
    for category in "NPS":
        for match in regex.finditer(rf"\p{{{category}}}+", characters):
            for i in range(match.start(), match.end()):
                categories[i] = ord(category)


cdef inline uint8_t get_category(uint32_t c) noexcept nogil:
    return categories[c] if c < CATEGORY_TABLE_SIZE else 0


cdef inline bint is_digit(const code_unit* text, size_t length, size_t i) noexcept nogil:
    """Return whether `text[i]` is an ASCII digit. `i` may be out of range, or wrapped from -1."""
    return i < length and c"0" <= text[i] <= c"9"


cdef inline bint is_zh_token(uint32_t c) noexcept nogil:
    """Return whether sacreBLEU's "zh" puts spaces around `c`.

    Its range for the supplementary ideographs in effect covers U+2001 to U+2A6D instead.
    """
    return c > 0x2000 and (
        0x4E00 <= c <= 0x9FBB or c <= 0x2A6D or 0x2E80 <= c <= 0x2FDF or 0x2FF0 <= c <= 0x303F
        or 0x3100 <= c <= 0x312F or 0x31A0 <= c <= 0x31EF or 0x3200 <= c <= 0x4DB5
        or 0xF900 <= c <= 0xFA2D or 0xFA30 <= c <= 0xFA6A or 0xFA70 <= c <= 0xFAD9
        or 0xFE10 <= c <= 0xFE1F or 0xFE30 <= c <= 0xFE4F or 0xFF00 <= c <= 0xFFEF
    )


cdef struct TokenWriter:
    uint64_t* out
    uint32_t seen_flags  # The union of the flags of all characters read.
    uint32_t case_mask  # ASCII_UPPER to convert to lower case, otherwise 0.


cdef inline void split_words(
    const code_unit* text, size_t length, uint32_t split_flags, TokenWriter* writer
) noexcept nogil:
    """Split at whitespace, and apply mteval's rules to characters that have `split_flags`.

    Other characters are handled without a branch: the current token is always written to `out[0]`,
    and `out` advances only at the end of a token. The hash of an empty token is BASE.
    """
    cdef uint64_t* out = writer.out
    cdef uint64_t token = BASE, word_mask
    cdef uint32_t flags, seen_flags = 0, case_mask = writer.case_mask
    cdef size_t i, consumed_index = length
    cdef bint is_separate
    for i in range(length):
        flags = get_char_flags(text[i])
        seen_flags |= flags
        out[0] = token
        if (split_flags & SPLIT_CHINESE) and not (flags & SPACE) and is_zh_token(text[i]):
            flags |= MTEVAL_SYMBOL
        if flags & split_flags:
            is_separate = (flags & MTEVAL_SYMBOL) or (
                (flags & DASH) and is_digit(text, length, i - 1)
            )
            if flags & PERIOD_OR_COMMA:
                # mteval's regex for a non-digit followed by a period or comma consumes both
                # characters, so the second cannot start another match.
                if not is_digit(text, length, i - 1) and consumed_index != i - 1:
                    consumed_index = i
                is_separate = consumed_index == i or not is_digit(text, length, i + 1)
                if split_flags & SPLIT_CHINESE:
                    # "zh" does not pad the text with spaces, so neither regex matches at an end.
                    if i == 0:
                        consumed_index = length
                    is_separate = consumed_index == i or (
                        i + 1 < length and not is_digit(text, length, i + 1)
                    )
            if is_separate:
                out += token != BASE
                out[0] = combine_hash(BASE, text[i])
                out += 1
                token = BASE
                continue
        word_mask = <uint64_t>(flags & SPACE) - 1  # 0 for whitespace, otherwise all ones.
        out += (token != BASE) & ~word_mask
        token = continue_hash(word_mask, combine_hash(token, text[i] + (flags & case_mask)))
    out[0] = token
    writer.out = out + (token != BASE)
    writer.seen_flags |= seen_flags


cdef inline void split_characters(
    const code_unit* text, size_t length, uint32_t skip_flags, TokenWriter* writer
) noexcept nogil:
    """Write one token for each character that has none of `skip_flags`."""
    cdef uint64_t* out = writer.out
    cdef uint32_t flags, seen_flags = 0, case_mask = writer.case_mask
    cdef size_t i
    for i in range(length):
        flags = get_char_flags(text[i])
        seen_flags |= flags
        out[0] = combine_hash(BASE, text[i] + (flags & case_mask))
        out += (flags & skip_flags) == 0
    writer.out = out
    writer.seen_flags |= seen_flags


cdef inline void split_chrf_words(
    const code_unit* text, size_t length, TokenWriter* writer
) noexcept nogil:
    cdef size_t split_index, start = 0, end
    while start < length:
        end = start
        while end < length and not (get_char_flags(text[end]) & SPACE):
            end += 1
        split_index = end
        if end - start > 1 and (get_char_flags(text[end - 1]) & PUNCTUATION):
            split_index = end - 1
        elif end - start > 1 and (get_char_flags(text[start]) & PUNCTUATION):
            split_index = start + 1
        split_words(text + start, split_index - start, 0, writer)
        split_words(text + split_index, end - split_index, 0, writer)
        start = end + 1


cdef inline void split_international(
    const code_unit* text, size_t length, TokenWriter* writer
) noexcept nogil:
    """Split off symbols, and punctuation that has a neighbour other than a number."""
    cdef size_t i, start = 0
    cdef uint8_t category
    # The regex for a non-number followed by punctuation consumes both characters, so the second
    # cannot start another match.
    cdef bint is_match, can_start_match = False
    for i in range(length):
        category = get_category(text[i])
        is_match = can_start_match and category == c"P"
        can_start_match = not is_match and category != c"N"
        if is_match or category == c"S" or (
            category == c"P" and i + 1 < length and get_category(text[i + 1]) != c"N"
        ):
            split_words(text + start, i - start, 0, writer)
            split_words(text + i, 1, 0, writer)
            start = i + 1
    split_words(text + start, length - start, 0, writer)


cdef void split_text(
    const code_unit* text, size_t length, TokenizerMode mode, TokenWriter* writer
) noexcept nogil:
    if mode in (CHINESE, INTERNATIONAL, STRIPPED_CHARACTERS):
        while length and is_space(text[length - 1]):
            length -= 1
        while length and is_space(text[0]) and mode != INTERNATIONAL:
            text, length = text + 1, length - 1
    if mode == CHRF_WORDS:
        split_chrf_words(text, length, writer)
    elif mode == CHINESE:
        split_words(text, length, MTEVAL_FLAGS | SPLIT_CHINESE, writer)
    elif mode == INTERNATIONAL:
        split_international(text, length, writer)
    elif mode == SPACES or mode == MTEVAL:
        split_words(text, length, MTEVAL_FLAGS if mode == MTEVAL else 0, writer)
    else:
        split_characters(text, length, SPACE if mode == CHARACTERS else 0, writer)


cpdef str normalize_nfc(str text):
    """Return `text` in NFC.

    Raises:
        LimitError: `text` has over MAX_COMBINING consecutive combining marks. Normalization takes
            quadratic time in their number.
    """
    cdef Py_ssize_t mark_count = 0
    cdef Py_UCS4 character
    if len(text) > MAX_COMBINING:
        for character in text:
            # Three Tibetan vowels have combining class 0, but decompose into combining marks.
            if (get_char_flags(character) & NFC_MAYBE) and combining(
                normalize("NFD", character)[0]
            ):
                mark_count += 1
            else:
                mark_count = 0
            if mark_count > MAX_COMBINING:
                raise LimitError(f"a text has more than {MAX_COMBINING:,} combining marks in a row")
    return normalize("NFC", text)


def normalize_nfc_batch(list texts not None):
    """Apply `normalize_nfc` to each of `texts`, skipping those that NFC cannot change."""
    cdef list results = texts.copy()
    cdef str text
    cdef Py_UCS4 character
    cdef Py_ssize_t i
    for i in range(len(results)):
        text = str(results[i])
        if PyUnicode_KIND(<PyObject*>text) > 1:
            for character in text:
                if get_char_flags(character) & NFC_MAYBE:
                    results[i] = normalize_nfc(text)
                    break
    return results


def get_visible_lengths(list texts not None):
    """Return the length of each text, or 0 if `is_blank` is true of it."""
    cdef double[::1] lengths = np.zeros(len(texts))
    cdef Py_UCS4 c
    cdef Py_ssize_t i
    for i in range(lengths.shape[0]):
        text = str(texts[i])
        for c in text:
            if 0x20 < c < 0x7F or 0xAC00 <= c <= 0xD7A3 or 0x4E00 <= c <= 0x9FFF:  # Fast path.
                lengths[i] = len(text)
                break
        else:
            lengths[i] = 0 if is_blank(text) else len(text)
    return np.asarray(lengths)


cdef bint may_have_asian_script(text) noexcept:
    """Return whether `text` has a character from Thai on, other than punctuation and symbols."""
    if PyUnicode_KIND(<PyObject*>text) != 2:
        return PyUnicode_KIND(<PyObject*>text) == 4
    cdef const uint16_t* data = <const uint16_t*>PyUnicode_DATA(<PyObject*>text)
    cdef uint16_t is_found = 0
    cdef Py_ssize_t i
    for i in range(PyUnicode_GET_LENGTH(<PyObject*>text)):
        is_found |= (data[i] >= 0xE00) & ((data[i] >> 12) != 2)
    return is_found


def detect_script(tuple texts not None):
    """Return the dominant script of an evenly spaced sample of `texts`, and whether it is spaced.

    The script is "hangul", "japanese", "chinese", "southeast-asian" (Thai, Lao, Tibetan, Myanmar or
    Khmer), or None if these have no more syllables than the other scripts have words. It is spaced
    if its whitespace-separated tokens are as short as words.
    """
    cdef Py_ssize_t i, step = len(texts) // SCRIPT_SAMPLE_SIZE + 1
    cdef Py_ssize_t hangul = 0, kana = 0, han = 0, southeast_asian = 0
    cdef Py_ssize_t other_words = 0, token_count = 0, text_count = 0, unspaced_count
    cdef bint in_word, in_token, is_letter
    cdef Py_UCS4 c
    for i in range(0, len(texts), step):
        if isinstance(texts[i], str) and may_have_asian_script(texts[i]):
            break
    else:
        return None, True
    for i in range(0, len(texts), step):
        if not isinstance(texts[i], str):
            continue
        in_word = in_token = False
        text_count += len(texts[i]) > 0
        for c in str(texts[i]):
            is_letter = False
            if 0xAC00 <= c <= 0xD7A3 or 0x1100 <= c <= 0x115F:  # A syllable, or its start in NFD.
                hangul += 1
            elif 0x3041 <= c <= 0x3096 or 0x30A1 <= c <= 0x30FA or 0xFF66 <= c <= 0xFF9D:
                kana += 1
            elif 0x3400 <= c <= 0x9FFF or 0xF900 <= c <= 0xFAFF or 0x20000 <= c <= 0x3FFFF:
                han += 1
            elif 0xE00 <= c <= 0x109F or 0x1780 <= c <= 0x17FF:
                southeast_asian += 1
            elif not 0x1160 <= c <= 0x11FF:
                is_letter = c.isalpha()
            other_words += is_letter and not in_word
            token_count += not in_token and not is_space(c)
            in_word, in_token = is_letter, not is_space(c)
    southeast_asian //= 2  # These scripts have at least two characters per syllable.
    unspaced_count = kana + han + southeast_asian
    if hangul + unspaced_count <= other_words:
        return None, True
    if 2 * hangul > unspaced_count:
        return "hangul", True
    is_spaced = token_count >= 2 * text_count and unspaced_count <= MAX_WORD_LENGTH * token_count
    if southeast_asian > kana + han:
        return "southeast-asian", is_spaced
    return "japanese" if 10 * kana > han else "chinese", is_spaced


cdef class RuleTokenizer(MetricTokenizer):
    """Produces one token layer for each of one or two `modes`."""

    cdef TokenizerMode[2] modes
    cdef CaseFolding case_folding
    cdef uint32_t slow_path_flags  # A character with one of these needs `tokenize_slow_path`.

    def __cinit__(self, modes, CaseFolding case_folding=KEEP_CASE):
        if not 1 <= len(modes) <= 2:
            raise ValueError(f"modes must have 1 or 2 elements, got {len(modes)}")
        self.layer_count, self.case_folding = len(modes), case_folding
        self.modes = [modes[0], modes[len(modes) - 1]]
        self.slow_path_flags = NFC_MAYBE
        if MTEVAL in modes:
            self.slow_path_flags |= MARKUP
        if case_folding == LOWER:
            self.slow_path_flags |= NON_ASCII
        if INTERNATIONAL in modes:
            load_categories()

    def split(self, str text not None):
        """Return the strings that the first layer's tokens of `text` are the hashes of."""
        cdef TokenBatch batch = self((text,))
        cdef TokenSequence sequence = get_sequence(batch, 0, 0)
        cdef str normalized = self.normalize_text(text)
        if self.modes[0] == STRIPPED_CHARACTERS:
            normalized = normalized.strip()
        elif self.modes[0] != ALL_CHARACTERS:
            normalized = "".join(normalized.split())
        # The tokens partition `normalized`, so each ends where the running hash equals it.
        cdef list tokens = []
        cdef uint64_t token = BASE
        cdef uint32_t c, case_mask = ASCII_UPPER * (self.case_folding != KEEP_CASE)
        cdef Py_ssize_t i, start = 0
        for i in range(len(normalized)):
            c = normalized[i]
            token = combine_hash(token, c + (get_char_flags(c) & case_mask))
            if len(tokens) < sequence.length and token == sequence.tokens[len(tokens)]:
                tokens.append(normalized[start : i + 1])
                token, start = BASE, i + 1
        return tokens

    cpdef str normalize_text(self, str text):
        """Return the text that the rules split."""
        cdef str normalized = normalize_nfc_batch([text])[0]
        if self.case_folding == LOWER:
            normalized = normalized.lower()
        if self.slow_path_flags & MARKUP:
            normalized = normalized.rstrip()
            for pattern, replacement in _MTEVAL_REPLACEMENTS:
                if pattern[len(pattern) - 1] in normalized:  # Far faster than a failed `replace`.
                    normalized = normalized.replace(pattern, replacement)
        return normalized

    cdef int tokenize_slow_path(self, TokenBatch batch, PyObject* text) except -1 with gil:
        """Normalize `text` with Python's string methods, and tokenize the result."""
        normalized = self.normalize_text(str(<object>text))
        return self.tokenize_text(batch, <PyObject*>normalized, 0)

    cdef int tokenize_text(
        self, TokenBatch batch, PyObject* text, uint32_t slow_path_flags
    ) except -1 nogil:
        cdef void* data = PyUnicode_DATA(text)
        cdef size_t layer, length = PyUnicode_GET_LENGTH(text)
        cdef TokenWriter writer = TokenWriter(
            NULL, 0, ASCII_UPPER * (self.case_folding != KEEP_CASE)
        )
        for layer in range(self.layer_count):
            writer.out = batch.begin_sequence(length)
            if PyUnicode_KIND(text) == 1:
                split_text(<const uint8_t*>data, length, self.modes[layer], &writer)
            elif PyUnicode_KIND(text) == 2:
                split_text(<const uint16_t*>data, length, self.modes[layer], &writer)
            else:
                split_text(<const uint32_t*>data, length, self.modes[layer], &writer)
            # The first layer reads every character, so no layer has been committed if this is true.
            if writer.seen_flags & slow_path_flags:
                return self.tokenize_slow_path(batch, text)
            batch.end_sequence(writer.out)
        return 0

    cdef int tokenize_batch(self, TokenBatch batch, PyObject** texts, size_t count) except -1 nogil:
        cdef size_t i
        for i in range(count):
            prefetch(<char*>texts[min(i + 2, count - 1)] + 64)
            self.tokenize_text(batch, texts[i], self.slow_path_flags)
        return 0
