"""Branch-free helpers, for conditions that the processor would often mispredict."""

from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy


cdef inline uint32_t to_mask(uint32_t bit) noexcept nogil:
    """Return all ones if `bit` is 1, and 0 if it is 0."""
    return -bit


cdef inline uint64_t to_mask64(uint64_t bit) noexcept nogil:
    """Return all ones if `bit` is 1, and 0 if it is 0."""
    return -bit


cdef inline uint32_t select_bits(uint32_t mask, uint32_t if_set, uint32_t if_clear) noexcept nogil:
    """Take each bit from `if_set` where `mask` has it set, and from `if_clear` elsewhere."""
    return if_clear ^ ((if_clear ^ if_set) & mask)


cdef inline uint64_t select_bits64(
    uint64_t mask, uint64_t if_set, uint64_t if_clear
) noexcept nogil:
    """Take each bit from `if_set` where `mask` has it set, and from `if_clear` elsewhere."""
    return if_clear ^ ((if_clear ^ if_set) & mask)


cdef inline uint64_t get_low_bits(uint64_t value, int bit_count) noexcept nogil:
    return value & ((<uint64_t>1 << bit_count) - 1)


cdef extern from *:
    int count_trailing_zeros "__builtin_ctzll"(uint64_t value) noexcept nogil
    int count_leading_zeros "__builtin_clzll"(uint64_t value) noexcept nogil


cdef inline uint64_t load_word(const void* address) noexcept nogil:
    """Read 8 bytes at any alignment."""
    cdef uint64_t word
    memcpy(&word, address, 8)
    return word


cdef inline size_t count_blocks(size_t count, size_t block_size) noexcept nogil:
    return (count + block_size - 1) // block_size
