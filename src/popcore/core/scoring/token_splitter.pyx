"""Splits texts into hashed tokens, and reuses the tokens that a text shares with an earlier one.

A token ends at a space only if a letter follows, so its analysis depends on nothing outside it.
For example, `a cat , (or dog)` has the tokens `a`, `cat , (or` and `dog)`.
"""

cimport cython
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from popcore.core.analysis.batch_parser cimport TextLinks
from popcore.core.analysis.scanner cimport COMBINING, INVISIBLE, LETTER, NFC_MAYBE, CharClassTableC
from popcore.core.analysis.text_view cimport (
    UTF8,
    TextView,
    get_code_unit,
    get_unit_shift,
    peek_character,
)
from popcore.core.common.affixes cimport count_common_prefix, count_common_suffix
from popcore.core.common.bits cimport count_trailing_zeros, load_word, to_mask64
from popcore.core.common.buffer cimport ByteBuffer
from popcore.core.common.hashing cimport combine_hash, multiply_and_fold
from popcore.core.common.simd cimport (
    SHOULD_USE_AVX2,
    avx2_void,
    vector_broadcast,
    vector_load,
    vector_match_bytes,
)

import os


cdef extern from *:
    # All that a function with this return type calls is inlined into it.
    ctypedef void flattened_void "__attribute__((flatten)) void"


cdef enum:
    CHUNK = 16  # Code units that are hashed without a loop.
    MAX_HASHED_LENGTH = 96
    PADDING = 64  # After each plane, so that whole vectors can be read.
    # A block ends at the first text without a base after either count, or at 4 times either count.
    BLOCK_NEW_TOKENS = 3072
    BLOCK_TOKENS = 12288
    BLOCK_WHOLE_LENGTH = 16384  # Code units.
    RECENT_BASES = 2  # The previous texts that are tried as a base, besides their leader.
    MIN_SHARED_FRACTION = 3  # A base shares at least 1 / this of a text.

cdef bint use_avx2 = SHOULD_USE_AVX2

# The CHUNK bytes at offset CHUNK - n are a mask of the first n.
cdef uint8_t[2 * CHUNK] chunk_masks
memset(chunk_masks, 0xFF, CHUNK)


cdef struct Overlap:
    size_t base
    size_t prefix  # Code units.
    size_t suffix


cdef avx2_void mark_spaces_avx2(const uint8_t* units, size_t length, uint64_t* bits) noexcept nogil:
    cdef size_t i
    for i in range((length + 63) >> 6):
        bits[i] = vector_match_bytes(vector_load(units + 64 * i), vector_broadcast(0x20202020))
        bits[i] |= <uint64_t>vector_match_bytes(
            vector_load(units + 64 * i + 32), vector_broadcast(0x20202020)
        ) << 32


cdef inline void mark_spaces(const uint8_t* units, size_t length, uint64_t* bits) noexcept nogil:
    """Set bit i of `bits` if byte i is a space. `units` is followed by PADDING zeros."""
    cdef size_t i
    if use_avx2:
        mark_spaces_avx2(units, length, bits)
        return
    memset(bits, 0, 8 * ((length + 63) >> 6))
    for i in range(length):
        bits[i >> 6] |= <uint64_t>(units[i] == 0x20) << (i & 63)


cdef inline bint is_split_point(
    const CharClassTableC* char_table, TextView text, size_t i
) noexcept nogil:
    """Return whether code unit `i` is a space before a letter that normalisation preserves."""
    if i + 1 >= text.length or get_code_unit(text, i) != 0x20:
        return False
    cdef uint16_t flags = char_table.classes[char_table.class_ids[peek_character(
        text, i + 1
    )]].flags
    return (flags & (LETTER | COMBINING | NFC_MAYBE | INVISIBLE)) == LETTER


cdef inline uint64_t hash_chunk(
    const uint8_t* units, size_t length, const uint64_t* seeds
) noexcept nogil:
    """Hash the first `length` <= CHUNK bytes. All zeros hash to 0, as does an absent plane."""
    cdef uint64_t low = load_word(units) & load_word(&chunk_masks[CHUNK - length])
    cdef uint64_t high = load_word(units + 8) & load_word(&chunk_masks[CHUNK - length + 8])
    return multiply_and_fold(low ^ seeds[0], high ^ seeds[1]) & to_mask64((low | high) != 0)


cdef inline uint64_t hash_token(
    const uint8_t* units,
    size_t length,
    size_t plane_size,
    uint32_t encoding,
    bint ends_text,
    const uint64_t* seeds,
) noexcept nogil:
    """Hash a token from its byte planes, so that the width of its str does not matter."""
    cdef uint64_t hash = 0, chunk_hash
    cdef size_t size, offset = 0
    if length > MAX_HASHED_LENGTH:
        return UNCACHED_HASH
    while True:
        size = min(length - offset, <size_t>CHUNK)
        chunk_hash = hash_chunk(units + offset, size, seeds)
        if encoding == UTF8:  # Differs from Latin-1 with the same bytes.
            chunk_hash += seeds[7]
        if encoding >= 2:
            chunk_hash += hash_chunk(units + plane_size + offset, size, seeds + 2)
        if encoding == 4:
            chunk_hash += hash_chunk(units + 2 * plane_size + offset, size, seeds + 4)
        offset += size
        if offset == length:
            return hash + chunk_hash + (2 * length + 2 + ends_text) * seeds[6]
        hash = combine_hash(hash, chunk_hash)


cdef inline Token* write_tokens(
    const CharClassTableC* char_table,
    TextView text,
    bint ends_text,
    const uint8_t* planes,
    size_t plane_size,
    const uint64_t* space_bits,
    const uint64_t* seeds,
    Token* token,
) noexcept nogil:
    """Write the tokens of `text`, and return their end."""
    cdef size_t i, end, length, start = 0
    cdef uint64_t bits
    cdef int shift = get_unit_shift(text.encoding)
    for i in range((text.length + 63) >> 6):
        bits = space_bits[i]
        while bits:
            end = 64 * i + count_trailing_zeros(bits)
            bits &= bits - 1
            if is_split_point(char_table, text, end):
                length = end - start
                token.hash = hash_token(planes + start, length, plane_size, text.encoding, 0, seeds)
                token.data, token.length = text.data + (start << shift), length
                token.encoding, token.ends_text = text.encoding, False
                token += 1
                start = end + 1
    length = text.length - start
    token.hash = hash_token(planes + start, length, plane_size, text.encoding, ends_text, seeds)
    token.data, token.length = text.data + (start << shift), length
    token.encoding, token.ends_text = text.encoding, ends_text
    return token + 1


cdef flattened_void dispatch_on_encoding(
    const CharClassTableC* table,
    TextView text,
    bint ends_text,
    const uint8_t* planes,
    size_t size,
    const uint64_t* bits,
    const uint64_t* seeds,
    Token** cursor,
) noexcept nogil:
    """Call `write_tokens` with a constant encoding, for which the compiler specialises it."""
    cdef uint64_t[8] local_seeds  # No store to a token can alias these.
    memcpy(local_seeds, seeds, sizeof(local_seeds))
    if text.encoding == 1:
        text = TextView(text.data, text.length, 1)
        cursor[0] = write_tokens(table, text, ends_text, planes, size, bits, local_seeds, cursor[0])
    elif text.encoding == 2:
        text = TextView(text.data, text.length, 2)
        cursor[0] = write_tokens(table, text, ends_text, planes, size, bits, local_seeds, cursor[0])
    elif text.encoding == UTF8:
        text = TextView(text.data, text.length, UTF8)
        cursor[0] = write_tokens(table, text, ends_text, planes, size, bits, local_seeds, cursor[0])
    else:
        cursor[0] = write_tokens(table, text, ends_text, planes, size, bits, local_seeds, cursor[0])


cdef inline void write_planes(TextView text, uint8_t* planes, size_t plane_size) noexcept nogil:
    """Copy byte k of each code unit to plane k."""
    cdef size_t i, plane, length = text.length
    cdef const uint16_t* units = <const uint16_t*>text.data
    cdef uint8_t* high_plane = planes + plane_size
    if text.encoding <= 1:
        memcpy(planes, text.data, length)
    elif text.encoding == 2:
        for i in range(length):
            planes[i] = <uint8_t>units[i]
        for i in range(length):
            high_plane[i] = units[i] >> 8
    else:
        for plane in range(3):
            for i in range(length):
                planes[plane * plane_size + i] = (<const uint32_t*>text.data)[i] >> (8 * plane)
    memset(planes + length, 0, PADDING)


cdef inline void try_base(
    const TextView* texts, size_t i, size_t base, Overlap* best
) noexcept nogil:
    """Replace `best` if text `base` shares more with text `i`."""
    cdef TextView a = texts[i], b = texts[base]
    cdef int shift = get_unit_shift(a.encoding)
    cdef size_t limit = <size_t>min(a.length, b.length) << shift
    cdef const char* a_end = a.data + (<size_t>a.length << shift)
    cdef const char* b_end = b.data + (<size_t>b.length << shift)
    if a.encoding != b.encoding or limit < 8:
        return
    if load_word(a.data) != load_word(b.data) and load_word(a_end - 8) != load_word(b_end - 8):
        return
    cdef size_t prefix = count_common_prefix(a.data, b.data, limit) >> shift
    cdef size_t suffix = count_common_suffix(a_end, b_end, limit) >> shift
    if prefix + suffix > best.prefix + best.suffix:
        best[0] = Overlap(base, prefix, suffix)


cdef inline Overlap find_base(
    const TextView* texts, const TextLinks* links, size_t i
) noexcept nogil:
    """Return the recent text that shares most with text `i`; `i` itself if none shares enough."""
    cdef Overlap best = Overlap(i, texts[i].length // MIN_SHARED_FRACTION, 0)
    cdef size_t distance
    for distance in range(1, min(i, <size_t>RECENT_BASES) + 1):
        try_base(texts, i, i - distance, &best)
    if i > RECENT_BASES and links[i - RECENT_BASES].leader < i - RECENT_BASES:
        try_base(texts, i, links[i - RECENT_BASES].leader, &best)
    return best


cdef inline bint is_next_similar(const TextView* texts, size_t i, size_t count) noexcept nogil:
    cdef Overlap overlap = Overlap(i + 1, texts[i].length // MIN_SHARED_FRACTION, 0)
    if i + 1 < count:
        try_base(texts, i + 1, i, &overlap)
    return overlap.base == i


@cython.final
cdef class TokenSplitter:
    """One thread's splitter. Its hash seeds are random, so no input can be made to collide."""

    def __cinit__(self):
        cdef bytes random_bytes = os.urandom(sizeof(self.seeds))
        memcpy(self.seeds, <const char*>random_bytes, sizeof(self.seeds))
        self.seeds[6] |= 1
        self.planes, self.token_memory = ByteBuffer(), ByteBuffer()
        self.id_memory, self.layout_memory = ByteBuffer(), ByteBuffer()

    cdef int split_range(
        self, const CharClassTableC* char_table, TextView text, size_t start, size_t end
    ) except -1 nogil:
        """Append the tokens from code unit `start` up to `end`, which are both token boundaries."""
        cdef bint ends_text = end == text.length
        text.data += start << get_unit_shift(text.encoding)
        text.length = end - start
        cdef size_t plane_size = (text.length + PADDING + 7) & ~<size_t>7
        cdef uint8_t* planes = <uint8_t*>self.planes.reserve(4 * plane_size)
        cdef uint64_t* bits = <uint64_t*>(planes + 3 * plane_size)
        write_planes(text, planes, plane_size)
        mark_spaces(planes, text.length, bits)
        cdef Token* token = self.tokens + self.token_count
        cdef const uint64_t* seeds = self.seeds
        dispatch_on_encoding(char_table, text, ends_text, planes, plane_size, bits, seeds, &token)
        cdef size_t i, count = token - self.tokens - self.token_count
        cdef uint32_t* token_ids = self.token_ids + self.id_count
        cdef uint32_t first_id = self.token_count
        for i in range(count):
            token_ids[i] = first_id + i
        self.token_count += count
        self.id_count += count
        return 0

    cdef int split_with_base(
        self,
        const CharClassTableC* char_table,
        TextView text,
        TextLayout base,
        size_t prefix,
        size_t suffix,
    ) except -1 nogil:
        """Append the base's tokens within `prefix` and `suffix`, and split the text between."""
        cdef const Token* tokens = self.tokens
        cdef uint32_t* token_ids = self.token_ids
        cdef size_t first = base.token_start, last = base.token_end, count = self.id_count
        cdef size_t start = 0, tail = 0, size = 0  # Each token counts with one space.
        while first + 1 < last and start + tokens[token_ids[first]].length < prefix:
            size = tokens[token_ids[first]].length + 1
            token_ids[count] = token_ids[first]
            start, first, count = start + size, first + 1, count + 1
        if start and not is_split_point(char_table, text, start - 1):
            start, count = start - size, count - 1
        self.id_count = count
        suffix = min(suffix, text.length - start + (start != 0))
        while last > base.token_start + 1 and tail + tokens[token_ids[last - 1]].length < suffix:
            tail += tokens[token_ids[last - 1]].length + 1
            last -= 1
        if start + tail <= text.length:
            self.split_range(char_table, text, start, text.length - tail)
        memcpy(token_ids + self.id_count, token_ids + last, 4 * (base.token_end - last))
        self.id_count += base.token_end - last
        return 0

    cdef Py_ssize_t split_block(
        self,
        const CharClassTableC* char_table,
        const TextView* texts,
        size_t count,
        bint keeps_whole,
    ) except -1 nogil:
        """Split as many of `count` > 0 texts as make a block, and return their number.

        With `keeps_whole`, a text that resembles no neighbour becomes one uncached token.
        """
        cdef TextLayout* layout
        cdef Overlap overlap
        cdef size_t i, fill, max_new_count, whole_length = 0
        count = min(count, <size_t>(4 * BLOCK_TOKENS))
        self.layouts = <TextLayout*>self.layout_memory.reserve(
            count * (sizeof(TextLayout) + sizeof(TextLinks))
        )
        self.links = <TextLinks*>(self.layouts + count)
        self.token_count = self.id_count = self.has_bases = 0
        for i in range(count):
            overlap = find_base(texts, self.links, i)
            fill = max(self.token_count // BLOCK_NEW_TOKENS, self.id_count // BLOCK_TOKENS)
            fill += whole_length // BLOCK_WHOLE_LENGTH
            if fill >= (1 if overlap.base == i else 4):
                return i
            max_new_count = texts[i].length // 2 + 2
            self.tokens = <Token*>self.token_memory.reserve(
                (self.token_count + max_new_count) * sizeof(Token)
            )
            self.token_ids = <uint32_t*>self.id_memory.reserve(4 * (self.id_count + max_new_count))
            layout = &self.layouts[i]
            layout.token_start, self.links[i] = self.id_count, TextLinks(overlap.base, i)
            if overlap.base == i and keeps_whole and not is_next_similar(texts, i, count):
                self.tokens[self.token_count] = Token(
                    UNCACHED_HASH, texts[i].data, texts[i].length, texts[i].encoding, True
                )
                self.token_ids[self.id_count] = self.token_count
                self.token_count, self.id_count = self.token_count + 1, self.id_count + 1
                whole_length += texts[i].length
            elif overlap.base == i:
                self.split_range(char_table, texts[i], 0, texts[i].length)
            else:
                self.has_bases, self.links[i].leader = True, self.links[overlap.base].leader
                self.split_with_base(
                    char_table, texts[i], self.layouts[overlap.base], overlap.prefix, overlap.suffix
                )
            layout.token_end = self.id_count
        return count
