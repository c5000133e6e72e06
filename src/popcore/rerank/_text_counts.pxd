"""Counts of the characters, words and repeated word bigrams of the candidates of a list.

The first candidate is scanned in full, with a checkpoint after each space. The others are scanned
only between the checkpoints of the prefix and the suffix that they share with it.
"""

from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

from popcore.core.analysis.text_view cimport UTF8, TextView, get_code_unit, get_unit_shift
from popcore.core.common.buffer cimport ByteBuffer
from popcore.core.common.hashing cimport GOLDEN_RATIO, combine_hash, mix_hash
from popcore.rerank._characters cimport is_alphanumeric, is_space, is_word_character, to_lower

ctypedef fused code_unit:
    uint8_t
    uint16_t
    uint32_t


cdef enum:
    # A character class is these flags, with the lower case of the character above them.
    WORD = 1
    ALPHANUMERIC = 2
    SPACE = 4
    UNSTABLE = 8  # Normalisation may change a text that has this character.
    APOSTROPHE = 16  # Unstable in a detached clitic.
    FLAG_BITS = 8

    MIN_DISTINCT_CONSONANTS = 5  # Exempts interjections such as "hmm" and "tsk tsk".


cdef struct TextCounts:
    # All but `repeated_bigrams` are additive over the parts of a text that is split after spaces.
    uint32_t code_units
    uint32_t characters
    uint32_t alphanumerics
    uint32_t words  # Separated by whitespace.
    uint32_t runs  # Of word characters. A bigram is a pair of them.
    uint32_t unstable_characters
    uint32_t repeated_bigrams


cdef inline uint32_t classify_character(uint32_t character) noexcept nogil:
    if 0xAC00 <= character <= 0xD7A3 or 0x4E00 <= character <= 0x9FFF:  # Hangul and Han.
        return (character << FLAG_BITS) | WORD | ALPHANUMERIC
    cdef bint is_stable = character < 0x300 or 0x2010 <= character <= 0x20BF
    return (
        (to_lower(character) << FLAG_BITS)
        | (WORD if is_word_character(character) else 0)
        | (ALPHANUMERIC if is_alphanumeric(character) else 0)
        | (SPACE if is_space(character) else 0)
        | (UNSTABLE if character in (c"&", c"@") or not is_stable else 0)
        | (APOSTROPHE if character == c"'" or character == 0x2019 else 0)
    )


cdef inline bint is_detached(TextView text, size_t i) noexcept nogil:
    """Return whether the apostrophe at code unit `i` follows " " or " n"."""
    if i and get_code_unit(text, i - 1) | 0x20 == c"n":
        i -= 1
    return i and get_code_unit(text, i - 1) == c" "


cdef inline size_t scan_units(
    const code_unit* units,
    TextView text,
    size_t end,
    const uint32_t* ascii_classes,
    TextCounts* counts,
    uint64_t* run_hashes,
    TextCounts* checkpoints,
) noexcept nogil:
    cdef size_t i = counts.code_units, start, checkpoint_count = 0
    cdef uint32_t skipped_count = counts.code_units - counts.characters
    cdef uint32_t alphanumerics = counts.alphanumerics, words = counts.words, runs = counts.runs
    cdef uint32_t unstable_count = counts.unstable_characters
    cdef uint32_t character, flags, previous_flags = SPACE
    cdef uint64_t run_hash = 0
    while i < end:
        start, character = i, units[i]
        i += 1
        if character < 0x80:
            flags = ascii_classes[character]
        else:
            if text.encoding == UTF8:
                character &= 0x1F >> ((character >= 0xE0) + (character >= 0xF0))
                while i < end and i - start < 4 and units[i] & 0xC0 == 0x80:
                    character = (character << 6) | (units[i] & 0x3F)
                    i += 1
                skipped_count += i - start - 1
            flags = classify_character(character)
        if flags & (UNSTABLE | APOSTROPHE):
            unstable_count += (flags & UNSTABLE) != 0 or is_detached(text, start)
        run_hashes[runs] = run_hash
        runs += previous_flags & ~flags & WORD
        run_hash = ((run_hash ^ flags) * GOLDEN_RATIO) & -<uint64_t>(flags & WORD)
        alphanumerics += (flags & ALPHANUMERIC) != 0
        words += (previous_flags & ~flags & SPACE) != 0
        previous_flags = flags
        if checkpoints and character == c" ":
            checkpoints[checkpoint_count] = TextCounts(
                i, i - skipped_count, alphanumerics, words, runs, unstable_count, 0
            )
            checkpoint_count += 1
    run_hashes[runs] = run_hash
    runs += previous_flags & WORD
    counts[0] = TextCounts(i, i - skipped_count, alphanumerics, words, runs, unstable_count, 0)
    return checkpoint_count


cdef inline size_t scan_text(
    TextView text,
    size_t end,
    const uint32_t* ascii_classes,
    TextCounts* counts,
    uint64_t* run_hashes,
    TextCounts* checkpoints,
) noexcept nogil:
    """Advance `counts` from its checkpoint to code unit `end`, hashing each lower-cased run.

    Unless `checkpoints` is NULL, write one after each space, and return their count.
    """
    if text.encoding <= 1:
        return scan_units(
            <const uint8_t*>text.data, text, end, ascii_classes, counts, run_hashes, checkpoints
        )
    if text.encoding == 2:
        return scan_units(
            <const uint16_t*>text.data, text, end, ascii_classes, counts, run_hashes, checkpoints
        )
    return scan_units(
        <const uint32_t*>text.data, text, end, ascii_classes, counts, run_hashes, checkpoints
    )


cdef inline size_t count_repeated_bigrams(
    const uint64_t* run_hashes, size_t run_count, uint64_t* table
) noexcept nogil:
    """Count the bigrams that equal an earlier one. `table` has `16 + 8 * run_count` slots."""
    cdef size_t i, slot, repeat_count = 0, capacity = 16
    cdef uint64_t key
    while capacity < 4 * run_count:
        capacity *= 2
    memset(table, 0, capacity * sizeof(uint64_t))
    for i in range(1, run_count):
        key = combine_hash(mix_hash(run_hashes[i - 1]), run_hashes[i]) | 1
        slot = (key >> 32) & (capacity - 1)
        while table[slot] and table[slot] != key:
            slot = (slot + 1) & (capacity - 1)
        repeat_count += table[slot] == key
        table[slot] = key
    return repeat_count


cdef inline (size_t, size_t) measure_shared_affixes(TextView a, TextView b) noexcept nogil:
    """Return lower bounds on the code units of the shared prefix and suffix, without overlap."""
    if a.encoding != b.encoding:
        return 0, 0
    cdef int shift = get_unit_shift(a.encoding)
    cdef size_t prefix = 0, suffix = 0, size = <size_t>min(a.length, b.length) << shift
    cdef const char* a_end = a.data + (<size_t>a.length << shift)
    cdef const char* b_end = b.data + (<size_t>b.length << shift)
    while prefix + 8 <= size and not memcmp(a.data + prefix, b.data + prefix, 8):
        prefix += 8
    size -= prefix
    while suffix + 8 <= size and not memcmp(a_end - suffix - 8, b_end - suffix - 8, 8):
        suffix += 8
    return prefix >> shift, suffix >> shift


cdef inline int count_list_units(
    const TextView* texts,
    size_t text_count,
    const uint32_t* ascii_classes,
    TextCounts* results,
    ByteBuffer scratch,
) except -1 nogil:
    """Write the counts of each of `texts`. `ascii_classes` caches `classify_character`."""
    cdef size_t i, head, tail, prefix, suffix, end, max_run_count = 0
    for i in range(text_count):
        max_run_count = max(max_run_count, <size_t>texts[i].length // 2 + 2)
    cdef TextView base = texts[0]
    cdef uint64_t* base_hashes = <uint64_t*>scratch.reserve(
        (10 * max_run_count + 16) * sizeof(uint64_t) + (base.length + 2) * sizeof(TextCounts)
    )
    cdef uint64_t* run_hashes = base_hashes + max_run_count
    cdef uint64_t* table = run_hashes + max_run_count
    cdef TextCounts* checkpoints = <TextCounts*>(table + 8 * max_run_count + 16)
    checkpoints[0] = results[0] = TextCounts(0, 0, 0, 0, 0, 0, 0)
    cdef size_t last = 1 + scan_text(
        base, base.length, ascii_classes, results, base_hashes, checkpoints + 1
    )
    cdef TextCounts counts, skipped, total = results[0]
    checkpoints[last] = total
    results[0].repeated_bigrams = count_repeated_bigrams(base_hashes, total.runs, table)
    for i in range(1, text_count):
        prefix, suffix = measure_shared_affixes(base, texts[i])
        head, tail = 0, last
        while head + 1 < last and checkpoints[head + 1].code_units <= prefix:
            head += 1
        while checkpoints[tail - 1].code_units > base.length - suffix:  # Its space is shared.
            tail -= 1
        counts, skipped = checkpoints[head], checkpoints[tail]
        memcpy(run_hashes, base_hashes, counts.runs * sizeof(uint64_t))
        end = texts[i].length - (base.length - skipped.code_units)
        scan_text(texts[i], end, ascii_classes, &counts, run_hashes, NULL)
        memcpy(
            run_hashes + counts.runs,
            base_hashes + skipped.runs,
            (total.runs - skipped.runs) * sizeof(uint64_t),
        )
        counts.code_units = texts[i].length
        counts.characters += total.characters - skipped.characters
        counts.alphanumerics += total.alphanumerics - skipped.alphanumerics
        counts.words += total.words - skipped.words
        counts.runs += total.runs - skipped.runs
        counts.unstable_characters += total.unstable_characters - skipped.unstable_characters
        counts.repeated_bigrams = count_repeated_bigrams(run_hashes, counts.runs, table)
        results[i] = counts
    return 0


cdef inline bint is_consonant_text(TextView text) noexcept nogil:
    """Return whether `text` is lower-case Latin consonants, after an optional capital.

    A model knows many short consonant strings as abbreviations, so `unknown` does not count them.
    """
    cdef size_t i, distinct_count = 0
    cdef uint32_t unit, letter_bits = 0
    for i in range(text.length):
        unit = get_code_unit(text, i)
        if c"a" <= unit <= c"z" and unit not in (c"a", c"e", c"i", c"o", c"u", c"y"):
            distinct_count += not ((letter_bits >> (unit - c"a")) & 1)
            letter_bits |= 1u << (unit - c"a")
        elif not i and c"A" <= unit <= c"Z":
            distinct_count += 1
        elif unit not in (c" ", c".", c",", c"!", c"?"):
            return False
    return distinct_count >= MIN_DISTINCT_CONSONANTS
