"""A borrowed text: the characters of a str, or UTF-8 bytes."""

from cpython.object cimport PyObject
from libc.stdint cimport uint8_t, uint16_t, uint32_t


cdef extern from "Python.h":
    # These only read the header of an immutable object, so they need no GIL.
    int PyUnicode_KIND(PyObject* text) noexcept nogil
    void* PyUnicode_DATA(PyObject* text) noexcept nogil
    Py_ssize_t PyUnicode_GET_LENGTH(PyObject* text) noexcept nogil


cdef enum:
    UTF8 = 0  # The other encodings are the bytes per character of a str: 1, 2 or 4.


cdef struct TextView:
    const char* data
    uint32_t length  # In code units, which are bytes in UTF-8.
    uint32_t encoding


cdef inline TextView view_string(PyObject* text) noexcept nogil:
    return TextView(
        <const char*>PyUnicode_DATA(text), PyUnicode_GET_LENGTH(text), PyUnicode_KIND(text)
    )


cdef inline int get_unit_shift(uint32_t encoding) noexcept nogil:
    """Return log2 of the bytes in a code unit."""
    return encoding >> 1


cdef inline Py_ssize_t decode_utf8(TextView text, uint32_t* characters) noexcept nogil:
    """Write the code points of `text`, and return their count, or -1 if it is not valid UTF-8."""
    cdef const uint8_t* source = <const uint8_t*>text.data
    cdef size_t i = 0, count = 0, size, end
    cdef uint32_t character
    while i < text.length:
        character = source[i]
        i += 1
        if character >= 0x80:
            size = 1 + (character >= 0xE0) + (character >= 0xF0)  # Continuation bytes.
            end = i + size
            if not 0xC2 <= character <= 0xF4 or end > text.length:
                return -1
            character &= 0x3F >> size
            while i < end:
                if source[i] & 0xC0 != 0x80:
                    return -1
                character = (character << 6) | (source[i] & 0x3F)
                i += 1
            if character < (0x10000 if size == 3 else 0x800 if size == 2 else 0x80):
                return -1
            if 0xD800 <= character < 0xE000 or character > 0x10FFFF:
                return -1
        characters[count] = character
        count += 1
    return count


cdef inline uint32_t get_code_unit(TextView text, size_t i) noexcept nogil:
    if text.encoding <= 1:
        return (<const uint8_t*>text.data)[i]
    if text.encoding == 2:
        return (<const uint16_t*>text.data)[i]
    return (<const uint32_t*>text.data)[i]


cdef inline uint32_t peek_character(TextView text, size_t i) noexcept nogil:
    """Return the character at code unit `i`, without validation. 0 for 4 bytes of UTF-8."""
    cdef const uint8_t* source = <const uint8_t*>text.data + i
    cdef uint32_t unit = get_code_unit(text, i)
    if text.encoding != UTF8 or unit < 0x80:
        return unit
    if unit & 0xF0 == 0xE0 and i + 2 < text.length:
        return ((unit & 0x0F) << 12) | ((source[1] & 0x3F) << 6) | (source[2] & 0x3F)
    if unit & 0xE0 == 0xC0 and i + 1 < text.length:
        return ((unit & 0x1F) << 6) | (source[1] & 0x3F)
    return 0
