"""String and sequence hashes, and the prefetch that hides the latency of looking them up.

A string hashes as a polynomial in BASE, modulo 2**64. Given the hash of each prefix of a text,
any stem, suffix, or stem with another suffix hashes with one multiplication.
"""

from libc.stdint cimport uint32_t, uint64_t


cdef extern from *:
    void prefetch "__builtin_prefetch"(const void* address) noexcept nogil

    ctypedef uint64_t uint128_t "unsigned __int128"

    const uint64_t BASE "0xD6E8FEB86659FD93ULL"
    const uint64_t GOLDEN_RATIO "0x9E3779B97F4A7C15ULL"


cdef inline uint64_t update_rolling_hash(uint64_t prefix_hash, uint32_t character) noexcept nogil:
    return prefix_hash * BASE + character


cdef inline uint32_t get_last_character(const uint64_t* prefix_hashes) noexcept nogil:
    """Invert `update_rolling_hash`: the character between prefix_hashes[0] and prefix_hashes[1]."""
    return <uint32_t>(prefix_hashes[1] - prefix_hashes[0] * BASE)


cdef inline uint64_t mix_hash(uint64_t value) noexcept nogil:
    """A bijection in which each half of the result depends on all bits of `value`."""
    value *= GOLDEN_RATIO
    return value ^ (value >> 32)


cdef inline uint64_t combine_hash(uint64_t sequence_hash, uint64_t item) noexcept nogil:
    """Append `item` to a hashed sequence. Unlike a polynomial, it has no patterned collisions."""
    return mix_hash(sequence_hash ^ item)


cdef inline uint64_t multiply_and_fold(uint64_t a, uint64_t b) noexcept nogil:
    """Hash two words as the XOR of the halves of their product."""
    cdef uint128_t product = <uint128_t>a * b
    return <uint64_t>product ^ <uint64_t>(product >> 64)
