"""Parsers of uniform Moses and JSON lines in UTF-8, which create no Python object for a line.

They accept only the common form of each format. `NBestFormat.parse_record` defines the formats,
and reports their errors.
"""

cimport cython
from libc.math cimport fabs
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport strtod
from libc.string cimport memchr, memcmp, memcpy

from popcore.core.analysis.analyser cimport MAX_TEXT
from popcore.core.analysis.text_view cimport UTF8, TextView, peek_character
from popcore.core.common.buffer cimport ByteBuffer

import numpy as np

from popcore.formats.nbest.base import MAX_MAGNITUDE


cdef extern from "Python.h":
    bint is_space "Py_UNICODE_ISSPACE"(uint32_t character) noexcept nogil


cdef enum:
    MAX_EXACT_DIGITS = 15  # Such an integer and its power of 10 are exact as doubles.
    MAX_NUMBER_LENGTH = 64

cdef double max_magnitude = MAX_MAGNITUDE


cdef struct Span:
    const char* start
    const char* end


cdef struct Candidate:
    Span id
    char* text  # In the output buffer.
    size_t text_size
    double score


cdef inline bint is_equal(Span a, Span b) noexcept nogil:
    return a.end - a.start == b.end - b.start and not memcmp(a.start, b.start, a.end - a.start)


cdef inline const char* find_byte(Span text, char byte) noexcept nogil:
    """Return the first occurrence of `byte`, or the end of `text`."""
    cdef const char* match = <const char*>memchr(text.start, byte, text.end - text.start)
    return match if match else text.end


cdef inline bint starts_with_space(const char* start, const char* end) noexcept nogil:
    return is_space(peek_character(TextView(start, end - start, UTF8), 0))


cdef Span strip_span(Span text) noexcept nogil:
    """Remove Unicode whitespace from both ends."""
    cdef const char* last
    while text.start < text.end and starts_with_space(text.start, text.end):
        text.start += 1
        while text.start < text.end and text.start[0] & 0xC0 == 0x80:
            text.start += 1
    while text.start < text.end:
        last = text.end - 1
        while last > text.start and last[0] & 0xC0 == 0x80:
            last -= 1
        if not starts_with_space(last, text.end):
            break
        text.end = last
    return text


cdef inline bint skip_byte(Span* text, char byte) noexcept nogil:
    if text.start == text.end or text.start[0] != byte:
        return False
    text.start += 1
    return True


cdef inline bint skip_token(Span* text, char byte) noexcept nogil:
    """Skip `byte` and the spaces around it, and return whether it was there."""
    while skip_byte(text, c" "):
        pass
    cdef bint is_found = skip_byte(text, byte)
    while skip_byte(text, c" "):
        pass
    return is_found


cdef inline size_t read_digits(Span* text, uint64_t* value) noexcept nogil:
    cdef const char* start = text.start
    while text.start < text.end and c"0" <= text.start[0] <= c"9":
        value[0] = value[0] * 10 + (text.start[0] - c"0")
        text.start += 1
    return text.start - start


cdef bint read_number(Span* text, double* value) noexcept nogil:
    """Read a number in JSON's syntax. The byte at `text.end` must be readable, and no digit."""
    cdef const char* start = text.start
    cdef bint is_negative = skip_byte(text, c"-")
    cdef const char* first_digit = text.start
    cdef uint64_t mantissa = 0, exponent = 0
    cdef size_t fraction_length = 0, digit_count = read_digits(text, &mantissa)
    if not digit_count or (digit_count > 1 and first_digit[0] == c"0"):
        return False
    if skip_byte(text, c"."):
        fraction_length = read_digits(text, &mantissa)
        if not fraction_length:
            return False
    cdef double divisor = 1
    cdef char* end
    if skip_byte(text, c"e") or skip_byte(text, c"E"):
        if not skip_byte(text, c"-"):
            skip_byte(text, c"+")
        if not read_digits(text, &exponent):
            return False
    elif digit_count + fraction_length <= MAX_EXACT_DIGITS:
        for _ in range(fraction_length):
            divisor *= 10
        value[0] = (-<double>mantissa if is_negative else <double>mantissa) / divisor
        return True
    value[0] = strtod(start, &end)  # It stops early under a locale with a decimal comma.
    return end == text.start and end - start < MAX_NUMBER_LENGTH and fabs(value[0]) < max_magnitude


cdef int read_hex_escape(Span* text) noexcept nogil:
    """Return the value of the next four hexadecimal digits, or -1."""
    cdef int digit, value = 0
    if text.end - text.start < 4:
        return -1
    for _ in range(4):
        digit = text.start[0]
        text.start += 1
        if c"0" <= digit <= c"9":
            value = 16 * value + digit - c"0"
        elif c"a" <= (digit | 0x20) <= c"f":
            value = 16 * value + (digit | 0x20) - c"a" + 10
        else:
            return -1
    return value


cdef int read_escape(Span* text) noexcept nogil:
    """Return the code point of the escape after a backslash, or -1 if it has no UTF-8 form."""
    cdef const char* names = b'"\\/bfnrt'
    cdef const char* characters = b'"\\/\b\f\n\r\t'
    cdef int i, high, low
    if not skip_byte(text, c"u"):
        for i in range(8):
            if skip_byte(text, names[i]):
                return characters[i]
        return -1
    high = read_hex_escape(text)
    if not 0xD800 <= high < 0xE000:
        return high
    low = read_hex_escape(text) if skip_byte(text, c"\\") and skip_byte(text, c"u") else -1
    if high >= 0xDC00 or not 0xDC00 <= low < 0xE000:
        return -1
    return 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00)


cdef size_t encode_utf8(uint32_t character, char* output) noexcept nogil:
    cdef size_t i, size = 1 + (character >= 0x80) + (character >= 0x800) + (character >= 0x10000)
    for i in range(size - 1, 0, -1):
        output[i] = 0x80 | (character & 0x3F)
        character >>= 6
    output[0] = character | (0xF00 >> size if size > 1 else 0)
    return size


cdef Py_ssize_t read_string(Span* text, char* output) noexcept nogil:
    """Decode the JSON string after an opening quote to `output`. Return its size, or -1."""
    cdef const uint8_t* source = <const uint8_t*>text.start
    cdef Py_ssize_t i, size = find_byte(text[0], c'"') - text.start
    cdef uint8_t has_escape = 0
    cdef int character
    for i in range(size):
        has_escape |= (source[i] < 0x20) | (source[i] == c"\\")
    if not has_escape:
        memcpy(output, source, size)
        text.start += size
        return size if skip_byte(text, c'"') else -1
    size = 0
    while not skip_byte(text, c'"'):
        if skip_byte(text, c"\\"):
            character = read_escape(text)
            if character < 0:
                return -1
            size += encode_utf8(character, output + size)
        elif text.start == text.end or <uint8_t>text.start[0] < 0x20:
            return -1
        else:
            output[size] = text.start[0]
            size += 1
            text.start += 1
    return size


cdef inline bint read_plain_string(Span* text, Span* content) noexcept nogil:
    """Read the JSON string after an opening quote, if it has no escape."""
    cdef const char* end = text.start
    while end < text.end and <uint8_t>end[0] >= 0x20 and end[0] != c'"' and end[0] != c"\\":
        end += 1
    content[0], text.start = Span(text.start, end), end
    return skip_byte(text, c'"')


cdef inline bint skip_literal(Span* text, const char* literal, Py_ssize_t size) noexcept nogil:
    if text.end - text.start < size or memcmp(text.start, literal, size):
        return False
    text.start += size
    return True


cdef class LineParser:
    """The loop over the lines of a block. A subclass overrides `parse_line`."""

    cdef bint parse_line(self, Span line, Candidate* candidate) noexcept nogil:
        """Fill `candidate`, whose `text` has room for `line`, and return whether that succeeded."""
        return False

    def parse_lines(self, bytes data not None):
        """Parse the valid UTF-8 `data`, or return None if any line has another form.

        Returns:
            The concatenated texts; the scores; a row for each candidate, with its line index, the
            start and end of its line in `data`, and the start and end of its text; and a row for
            each run of equal ids, with its first candidate and the start and end of its id.
        """
        cdef const char* base = data
        cdef Span rest = Span(base, base + len(data)), line, previous_id = Span(base, base)
        cdef ByteBuffer texts = ByteBuffer(), scores = ByteBuffer()
        cdef ByteBuffer lines = ByteBuffer(), runs = ByteBuffer()
        cdef Candidate candidate
        cdef int64_t line_index = -1, count = 0
        cdef int64_t* row
        cdef bint is_valid = True
        texts.reserve(len(data))
        with nogil:
            while rest.start < rest.end:
                line = Span(rest.start, find_byte(rest, c"\n"))
                rest.start = line.end + 1
                line_index += 1
                while line.end > line.start and (line.end - 1)[0] == c"\r":
                    line.end -= 1
                if line.start == line.end:
                    continue
                candidate.text = texts.data + texts.size
                is_valid = line.end - line.start < MAX_TEXT and self.parse_line(line, &candidate)
                if not is_valid:
                    break
                if not count or not is_equal(candidate.id, previous_id):
                    previous_id = candidate.id
                    row = <int64_t*>runs.append(NULL, 3 * sizeof(int64_t))
                    row[0], row[1], row[2] = count, previous_id.start - base, previous_id.end - base
                row = <int64_t*>lines.append(NULL, 5 * sizeof(int64_t))
                row[0], row[1], row[2] = line_index, line.start - base, line.end - base
                row[3], row[4] = texts.size, texts.size + candidate.text_size
                texts.size += candidate.text_size
                scores.append(&candidate.score, sizeof(double))
                count += 1
        if not is_valid:
            return None
        return (
            texts.data[:texts.size],
            scores.to_array(np.float64),
            lines.to_array(np.int64).reshape(-1, 5),
            runs.to_array(np.int64).reshape(-1, 3),
        )


@cython.final
cdef class MosesLineParser(LineParser):
    """Lines of `field_count` fields, with an "=" in field `features_index` unless that is 0."""

    cdef int field_count, features_index, score_index

    def __cinit__(self, int field_count, int features_index, int score_index):
        if not 1 < score_index < field_count:
            raise ValueError(f"score_index must be from 2 to {field_count - 1}, got {score_index}")
        self.field_count, self.features_index = field_count, features_index
        self.score_index = score_index

    cdef bint parse_line(self, Span line, Candidate* candidate) noexcept nogil:
        cdef Span field
        cdef int index
        cdef bint has_separator = False
        if skip_literal(&line, b"\xef\xbb\xbf", 3):  # A byte order mark.
            return False
        for index in range(self.field_count):
            field.start = line.start
            while True:
                field.end = line.start = find_byte(line, c"|")
                has_separator = skip_literal(&line, b"|||", 3)
                if has_separator or not skip_byte(&line, c"|"):
                    break
            if has_separator != (index + 1 < self.field_count):
                return False
            if index == 0:
                candidate.id = strip_span(field)
            elif index == 1:
                field = strip_span(field)
                candidate.text_size = field.end - field.start
                memcpy(candidate.text, field.start, candidate.text_size)
            elif index == self.score_index:
                field = strip_span(field)
                if not read_number(&field, &candidate.score) or field.start != field.end:
                    return False
            elif index == self.features_index and find_byte(field, c"=") == field.end:
                return False
        return candidate.id.start != candidate.id.end


@cython.final
cdef class JsonLineParser(LineParser):
    """Objects without nested values that have an id, a text and a score under the given names."""

    cdef tuple name_owners
    cdef Span[3] names

    def __cinit__(
        self, bytes id_name not None, bytes text_name not None, bytes score_name not None
    ):
        self.name_owners = id_name, text_name, score_name
        cdef bytes name
        for i, name in enumerate(self.name_owners):
            self.names[i] = Span(name, <const char*>name + len(name))

    cdef bint parse_line(self, Span line, Candidate* candidate) noexcept nogil:
        cdef Span name
        cdef bint has_id = False, has_text = False, has_score = False, is_valid
        cdef Py_ssize_t size
        cdef double unused
        candidate.text_size = 0
        if not skip_token(&line, c"{"):
            return False
        while True:
            if not (skip_byte(&line, c'"') and read_plain_string(&line, &name)):
                return False
            if not skip_token(&line, c":"):
                return False
            if is_equal(name, self.names[0]):
                is_valid = has_id = read_id(&line, &candidate.id)
            elif is_equal(name, self.names[1]):
                size = read_string(&line, candidate.text) if skip_byte(&line, c'"') else -1
                candidate.text_size = size
                is_valid = has_text = size >= 0
            elif is_equal(name, self.names[2]):
                is_valid = has_score = read_number(&line, &candidate.score)
            elif skip_byte(&line, c'"'):
                is_valid = read_string(&line, candidate.text + candidate.text_size) >= 0
            else:
                is_valid = (
                    skip_literal(&line, b"null", 4)
                    or skip_literal(&line, b"true", 4)
                    or skip_literal(&line, b"false", 5)
                    or read_number(&line, &unused)
                )
            if not is_valid:
                return False
            if not skip_token(&line, c","):
                is_valid = skip_token(&line, c"}") and line.start == line.end
                return is_valid and has_id and has_text and has_score


cdef bint read_id(Span* text, Span* content) noexcept nogil:
    """Read a JSON string without escapes, or a non-negative integer."""
    if skip_byte(text, c'"'):
        return read_plain_string(text, content)
    cdef uint64_t value = 0
    cdef size_t size = read_digits(text, &value)
    content[0] = Span(text.start - size, text.start)
    return size == 1 or (1 < size < MAX_NUMBER_LENGTH and content.start[0] != c"0")
