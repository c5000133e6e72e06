"""The character classes of `str` and `re`. They only read static tables, so they need no GIL."""

from libc.stdint cimport uint32_t


cdef extern from "Python.h":
    bint is_alphanumeric "Py_UNICODE_ISALNUM"(uint32_t character) noexcept nogil
    bint is_decimal "Py_UNICODE_ISDECIMAL"(uint32_t character) noexcept nogil
    bint is_space "Py_UNICODE_ISSPACE"(uint32_t character) noexcept nogil
    uint32_t to_lower "Py_UNICODE_TOLOWER"(uint32_t character) noexcept nogil


cdef inline bint is_word_character(uint32_t character) noexcept nogil:
    return character == c"_" or is_alphanumeric(character)
