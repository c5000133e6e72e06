"""The prefilter of `popcore.training.privacy`: finds the few spans that its patterns must test."""

from cpython.unicode cimport PyUnicode_DATA, PyUnicode_GET_LENGTH, PyUnicode_KIND
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t

from popcore.core.common.buffer cimport ByteBuffer

import numpy as np

ctypedef fused code_unit:
    uint8_t
    uint16_t
    uint32_t


cdef enum:
    MIN_DIGIT_COUNT = 7
    MAX_SEPARATOR_LENGTH = 4
    ADDRESS_MARGIN = 128
    FULL_WIDTH_OFFSET = 0xFEE0


cdef inline uint32_t read_character(const code_unit* text, size_t length, size_t i) noexcept nogil:
    """Return `text[i]`, in ASCII if it is a full-width form, or a line feed outside `text`."""
    if i >= length:
        return c"\n"
    cdef uint32_t character = text[i]
    return character - FULL_WIDTH_OFFSET * (character - 0xFF01u < 94u)


cdef inline bint is_digit(uint32_t character) noexcept nogil:
    return character - 48u < 10u


cdef inline bint is_ascii_letter(uint32_t character) noexcept nogil:
    return (character | 32u) - 97u < 26u


cdef inline bint is_separator(uint32_t character) noexcept nogil:
    """Return whether `character` may be between digit groups: a superset of the patterns' class."""
    if character < 128:
        return character != c"," and not is_ascii_letter(character)
    return (
        character < 0xC0
        or 0x2000 <= character <= 0x3000
        or character in (0x30FB, 0x30FC, 0x3161, 0x318D, 0xFE63, 0xFEFF)
    )


cdef size_t scan_number(
    const code_unit* text, size_t length, size_t start, size_t* digit_count
) noexcept nogil:
    """Return the end of the digit groups that begin at `start`, and write their `digit_count`."""
    cdef size_t i = start, end = start
    cdef uint32_t character
    digit_count[0] = 0
    while i < length and i - end <= MAX_SEPARATOR_LENGTH:
        character = read_character(text, length, i)
        i += 1
        if is_digit(character):
            digit_count[0] += 1
            end = i
        elif not is_separator(character):
            break
    return end


cdef bint is_mention(const code_unit* text, size_t length, size_t i) noexcept nogil:
    """Return whether the at sign `text[i]` begins a word that has no domain name, as in @user."""
    if read_character(text, length, i - 1) > 32 or read_character(text, length, i + 1) <= 32:
        return False
    cdef size_t end = i + ADDRESS_MARGIN
    while i < end and read_character(text, length, i) > 32:
        if read_character(text, length, i) == c".":
            return not is_ascii_letter(read_character(text, length, i + 1))
        i += 1
    return True


cdef inline bint is_spelled_symbol(const code_unit* text, size_t length, size_t i) noexcept nogil:
    """Return whether the t at `text[i]` ends the word "dot", or a bracketed "at"."""
    cdef uint32_t first = read_character(text, length, i - 2) | 32u
    cdef uint32_t second = read_character(text, length, i - 1) | 32u
    cdef uint32_t following = read_character(text, length, i + 1)
    return (
        ((first == c"d") & (second == c"o") & (following == c" "))
        | ((second == c"a") & ((following == c")") | ((following | 32u) == c"}")))
    )


cdef int scan_text(
    const code_unit* text, size_t length, ByteBuffer numbers, ByteBuffer addresses
) except -1 nogil:
    cdef size_t i = 0, digit_count = 0
    cdef uint32_t character
    cdef int64_t span[2]
    cdef int64_t* window = NULL
    while i < length:
        character = read_character(text, length, i)
        if is_digit(character):
            span[0] = i
            i = scan_number(text, length, i, &digit_count)
            span[1] = i
            if digit_count >= MIN_DIGIT_COUNT:
                numbers.append(span, sizeof(span))
            # Rescan the separators, one of which may be an at sign.
            for i in range(span[0], span[1]):
                if read_character(text, length, i) == c"@":
                    window = extend_window(addresses, window, i)
            i = span[1]
            continue
        if character == c"@":
            if not is_mention(text, length, i):
                window = extend_window(addresses, window, i)
        elif (character | 32u) == c"t" and is_spelled_symbol(text, length, i):
            window = extend_window(addresses, window, i)
        i += 1
    return 0


cdef int64_t* extend_window(ByteBuffer windows, int64_t* last, int64_t index) except NULL nogil:
    """Cover `index` and its margins by the `last` of `windows` or a new one, and return it."""
    if last == NULL or last[1] < index - ADDRESS_MARGIN:
        last = <int64_t*>windows.append(NULL, 2 * sizeof(int64_t))
        last[0] = max(index - ADDRESS_MARGIN, 0)
    last[1] = index + ADDRESS_MARGIN
    return last


def find_candidates(str text not None):
    """Return the spans that may contain a private number, and those that may contain an address.

    Each is a list of disjoint [start, end] in order. The last end may exceed `len(text)`.
    """
    cdef ByteBuffer numbers = ByteBuffer(), addresses = ByteBuffer()
    cdef void* data = PyUnicode_DATA(text)
    cdef size_t length = PyUnicode_GET_LENGTH(text)
    cdef int kind = PyUnicode_KIND(text)
    with nogil:
        if kind == 1:
            scan_text(<const uint8_t*>data, length, numbers, addresses)
        elif kind == 2:
            scan_text(<const uint16_t*>data, length, numbers, addresses)
        else:
            scan_text(<const uint32_t*>data, length, numbers, addresses)
    return list_spans(numbers), list_spans(addresses)


cdef list list_spans(ByteBuffer spans):
    return spans.to_array(np.int64).reshape(-1, 2).tolist() if spans.size else []
