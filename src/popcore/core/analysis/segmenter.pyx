"""Segmentation of unspaced text by a Viterbi search over words, suffixes and unknown letters.

The segment table maps each frequent word to its costs. A suffix of nouns is stored with
SUFFIX_MARKER appended, and SUFFIX_MARKER alone maps to the SegmenterSettings.
"""

from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t

from popcore.core.analysis.scanner cimport DIGIT, FOREIGN, MAX_SPAN_LENGTH, ScanBuffer
from popcore.core.common.hash_table cimport HashTableC, finish_lookup, lookup_batch, start_lookup
from popcore.core.common.hashing cimport BASE, update_rolling_hash


cdef enum:
    MARKER = 45  # A hyphen, which is in no span.
    MAX_SUFFIX = 5
    MAX_NAME_LENGTH = 12  # With its suffix.
    LETTERS_PER_BOUNDARY = 6  # The weight of a word boundary as evidence of omitted spaces.
    UNKNOWN = CONNECTIVE + 1  # The state within a word that the table lacks. It acts as NOUN.
    STATE_COUNT = UNKNOWN + 1
    UNREACHED = 0x7FFFFFFF


cdef enum Boundary:
    # What precedes a segment.
    NO_BOUNDARY
    COMPOUND_BOUNDARY  # Without a space, the two segments would form one key.
    WORD_BOUNDARY


cdef struct PathNode:
    # The last segment of the best path to a position and a state.
    uint32_t cost
    uint8_t length
    uint8_t previous_state
    uint8_t boundary


MAX_WORD_LENGTH = MAX_SEGMENT_LENGTH
MAX_SUFFIX_LENGTH = MAX_SUFFIX
SUFFIX_MARKER = chr(MARKER)


cdef inline uint32_t get_cost(uint32_t value, uint32_t index) noexcept nogil:
    return (value >> (COST_BITS * index)) & ((1 << COST_BITS) - 1)


cdef bint read_settings(const HashTableC* table, SegmenterSettings* settings) noexcept nogil:
    """Fill `settings`, and return whether `table` has costs. That of a version 1 file has none."""
    cdef uint32_t value = finish_lookup(start_lookup(table, MARKER))
    settings[0] = SegmenterSettings(
        get_cost(value, 0),
        get_cost(value, 1),
        get_cost(value, 2),
        get_cost(value, 3),
        get_cost(value, 4),
    )
    return (value & HAS_COSTS) != 0


cdef inline void relax_node(
    PathNode* node, uint32_t cost, size_t length, uint32_t previous_state, Boundary boundary
) noexcept nogil:
    if cost < node.cost:
        node[0] = PathNode(cost, length, previous_state, boundary)


cdef inline bint is_indivisible(const uint16_t* char_flags, size_t length) noexcept nogil:
    """Return whether `length` letters are all digits or foreign, and so are never split."""
    cdef size_t i
    for i in range(length):
        if not char_flags[i] & (DIGIT | FOREIGN):
            return False
    return True


cdef inline size_t get_suffix_count(size_t position, size_t word_count) noexcept nogil:
    return min(word_count, <size_t>MAX_SUFFIX) if position else 0


cdef void lookup_segments(
    const HashTableC* table,
    const uint64_t* prefix_hashes,
    const uint16_t* char_flags,
    size_t length,
    uint32_t* values,
) noexcept nogil:
    """Look up the words and then the suffixes that start at each position, shortest first."""
    cdef uint64_t[MAX_SEARCH_LENGTH * (MAX_SEGMENT_LENGTH + MAX_SUFFIX)] hashes
    cdef uint64_t scaled_prefix
    cdef size_t position, i, word_count, suffix_count, count = 0
    for position in range(length):
        if position and is_indivisible(char_flags + position - 1, 2):
            continue
        word_count = min(length - position, <size_t>MAX_SEGMENT_LENGTH)
        scaled_prefix = prefix_hashes[position]
        for i in range(word_count):
            scaled_prefix *= BASE
            hashes[count + i] = prefix_hashes[position + i + 1] - scaled_prefix
        suffix_count = get_suffix_count(position, word_count)
        for i in range(suffix_count):
            hashes[count + word_count + i] = update_rolling_hash(hashes[count + i], MARKER)
        count += word_count + suffix_count
    lookup_batch(table, hashes, count, values)


cdef inline void extend_with_word(
    PathNode* nodes, uint32_t value, size_t length, uint32_t boundary_cost
) noexcept nogil:
    """Extend the paths in `nodes`, which has STATE_COUNT items a position, by a stored word."""
    cdef uint32_t state, cost, best_state = 0, best_cost = UNREACHED
    cdef Boundary boundary = WORD_BOUNDARY
    for state in range(STATE_COUNT):
        cost = nodes[state].cost + get_cost(value, NOUN if state == UNKNOWN else state)
        if cost < best_cost:
            best_cost, best_state = cost, state
    if not value & IS_PREDICATE:
        if best_state == UNKNOWN:
            boundary = COMPOUND_BOUNDARY if length > 1 else NO_BOUNDARY
        elif best_state <= MODIFIER:
            boundary = COMPOUND_BOUNDARY
    relax_node(
        &nodes[length * STATE_COUNT + get_segment_state(value)],
        best_cost + boundary_cost,
        length,
        best_state,
        boundary,
    )


cdef inline void extend_with_unknown(
    PathNode* nodes, SegmenterSettings settings, uint32_t boundary_cost
) noexcept nogil:
    """Extend the paths in `nodes` by one letter of an unknown word."""
    cdef PathNode* target = &nodes[STATE_COUNT + UNKNOWN]
    cdef uint32_t state
    cdef uint32_t cost = settings.unknown_word_cost + settings.unknown_letter_cost + boundary_cost
    relax_node(target, nodes[UNKNOWN].cost + settings.unknown_letter_cost, 1, UNKNOWN, NO_BOUNDARY)
    relax_node(target, nodes[<int>NOUN].cost + cost, 1, NOUN, NO_BOUNDARY)
    relax_node(target, nodes[<int>MODIFIER].cost + cost, 1, MODIFIER, COMPOUND_BOUNDARY)
    for state in range(<uint32_t>PHRASE_END, UNKNOWN):
        relax_node(target, nodes[state].cost + cost, 1, state, WORD_BOUNDARY)


cdef const PathNode* find_best_node(const PathNode* nodes) noexcept nogil:
    """Return the cheapest of the STATE_COUNT `nodes` of one position."""
    cdef size_t state, best_state = 0
    for state in range(STATE_COUNT):
        if nodes[state].cost < nodes[best_state].cost:
            best_state = state
    return &nodes[best_state]


cdef bint has_unknown_word(const PathNode* nodes, size_t length) noexcept nogil:
    """Return whether the best path has a letter that no stored segment covers."""
    cdef const PathNode* node = find_best_node(&nodes[length * STATE_COUNT])
    while length and node != &nodes[length * STATE_COUNT + UNKNOWN]:
        length -= node.length
        node = &nodes[length * STATE_COUNT + node.previous_state]
    return length != 0


cdef size_t trace_path(
    const PathNode* nodes, size_t length, Boundary min_boundary, uint8_t* word_lengths
) noexcept nogil:
    """Write the lengths of the best path's words, last first, and return their count."""
    cdef const PathNode* node = find_best_node(&nodes[length * STATE_COUNT])
    cdef size_t position = length, word_end = length, count = 0
    while position:
        position -= node.length
        if (
            node.boundary >= min_boundary
            or not position
            or word_end - position > MAX_SPAN_LENGTH - MAX_SEGMENT_LENGTH
            and length > MAX_SPAN_LENGTH
        ):
            word_lengths[count] = word_end - position
            word_end = position
            count += 1
        node = &nodes[position * STATE_COUNT + node.previous_state]
    return count


cdef size_t find_word_lengths(
    const HashTableC* table,
    SegmenterSettings settings,
    const ScanBuffer* buffer,
    size_t start,
    size_t length,
    uint8_t* word_lengths,
) noexcept nogil:
    """Segment `length` letters, at most MAX_SEARCH_LENGTH, and return the number of words.

    `word_lengths` receives their lengths, last first. None exceeds MAX_SPAN_LENGTH.
    """
    cdef uint32_t[MAX_SEARCH_LENGTH * (MAX_SEGMENT_LENGTH + MAX_SUFFIX)] values
    cdef PathNode[(MAX_SEARCH_LENGTH + 1) * STATE_COUNT] lattice
    cdef PathNode* nodes
    cdef const uint32_t* word_values = values
    cdef const uint32_t* suffix_values
    cdef size_t position, i, word_count, suffix_count
    cdef uint32_t noun_state
    cdef uint32_t boundary_cost = settings.short_boundary_cost * (length < settings.min_long_length)
    cdef const uint16_t* char_flags = buffer.char_flags + start
    if length <= MAX_SPAN_LENGTH and is_indivisible(char_flags, length):
        word_lengths[0] = length
        return 1
    lookup_segments(table, buffer.prefix_hashes + start, char_flags, length, values)
    for i in range((length + 1) * STATE_COUNT):
        lattice[i].cost = UNREACHED
    lattice[<int>PHRASE_END].cost = 0
    for position in range(length):
        nodes = &lattice[position * STATE_COUNT]
        if position and is_indivisible(char_flags + position - 1, 2):
            relax_node(
                &nodes[STATE_COUNT + UNKNOWN], nodes[UNKNOWN].cost + 1, 1, UNKNOWN, NO_BOUNDARY
            )
            continue
        word_count = min(length - position, <size_t>MAX_SEGMENT_LENGTH)
        suffix_count = get_suffix_count(position, word_count)
        suffix_values = word_values + word_count
        noun_state = UNKNOWN if nodes[UNKNOWN].cost < nodes[<int>NOUN].cost else <uint32_t>NOUN
        extend_with_unknown(nodes, settings, boundary_cost)
        for i in range(word_count):
            if word_values[i]:
                extend_with_word(nodes, word_values[i], i + 1, boundary_cost)
        for i in range(suffix_count):
            if suffix_values[i]:
                relax_node(
                    &nodes[(i + 1) * STATE_COUNT + get_segment_state(suffix_values[i])],
                    nodes[noun_state].cost + get_cost(suffix_values[i], NOUN),
                    i + 1,
                    noun_state,
                    NO_BOUNDARY,
                )
        word_values = suffix_values + suffix_count
    word_count = trace_path(lattice, length, WORD_BOUNDARY, word_lengths)
    # One boundary next to an unknown word is more probably an accident within a name.
    if word_count == 2 and length <= MAX_NAME_LENGTH and has_unknown_word(lattice, length):
        word_lengths[0] = length
        return 1
    # Compounds are split only on evidence that the writer omits spaces, so long names stay whole.
    if length + LETTERS_PER_BOUNDARY * (word_count - 1) >= settings.min_unspaced_length:
        return trace_path(lattice, length, COMPOUND_BOUNDARY, word_lengths)
    return word_count
