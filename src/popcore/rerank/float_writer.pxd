"""Fixed-point formatting of one double, several times faster than Python's or printf's."""

from libc.math cimport fabs, rint
from libc.stdint cimport uint64_t
from libc.stdio cimport snprintf


cdef enum:
    MAX_FLOAT_WIDTH = 320  # Bytes for any double with 6 decimals, plus one separator.


cdef inline char* write_float(char* out, double value, int decimals) noexcept nogil:
    """Write `value` as "%.*f" does, and return the end pointer. `decimals` must be 0 or 6."""
    cdef double scaled = fabs(value) * (1e6 if decimals else 1), rounded = rint(scaled)
    # Scaling is inexact, so snprintf formats values that are out of range or near a rounding tie.
    if not (1 <= scaled < 1e11 and fabs(scaled - rounded) < 0.499):
        return out + snprintf(out, MAX_FLOAT_WIDTH, "%.*f", decimals, value)
    cdef char[24] digits
    cdef uint64_t quotient = <uint64_t>rounded
    cdef int digit_count = 0
    while quotient or digit_count <= decimals:
        digits[digit_count] = c"0" + (quotient % 10)
        quotient //= 10
        digit_count += 1
    out = write_character_if(out, c"-", value < 0)
    while digit_count:
        out = write_character_if(out, c".", digit_count == decimals)
        digit_count -= 1
        out[0] = digits[digit_count]
        out += 1
    return out


cdef inline char* write_character_if(char* out, char character, bint condition) noexcept nogil:
    """Branch-free append: always store `character`, but advance only if `condition` is 1."""
    out[0] = character
    return out + condition
