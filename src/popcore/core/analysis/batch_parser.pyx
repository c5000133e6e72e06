"""The SIMD parser: each lane parses a range of words, and all lanes step together.

A transition depends on the previous one of its lane, but not on other lanes. Loading the stacks,
classifying and storing are separate loops, so the arithmetic is vectorised and no load waits for
the address of a store.

Texts without a base are parsed first. Each other text then starts from its leader's stack before
their first difference, and copies the leader's heads once the two stacks are equal again.
"""

from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memcpy, memset

from popcore.core.analysis.classifier cimport (
    COLUMN_LENGTH,
    FeatureColumns,
    compute_column_logits,
    masked_argmax,
    set_features,
)
from popcore.core.analysis.parser cimport (
    MAX_DEPTH,
    MAX_DISTANCE,
    Arc,
    ParserRegisters,
    ParserState,
    PercolationMasks,
    StackEntry,
    apply_transition,
    get_allowed_transitions,
    get_second_entry,
    get_sentence_end_mask,
    load_registers,
    pack_parser_features,
    parse_word,
    store_registers,
)
from popcore.core.common.affixes cimport count_common_prefix, count_common_suffix
from popcore.core.common.bits cimport count_blocks
from popcore.core.common.buffer cimport ByteBuffer
from popcore.core.common.simd cimport SHOULD_USE_AVX2, SIMD_WIDTH, avx2_void


cdef enum:
    LANE_COUNT = COLUMN_LENGTH
    MAX_SCALAR_LANES = 2  # The scalar parser finishes this many lanes sooner.
    MAX_RANGE_LENGTH = 64  # A longer text is divided among lanes, at the ends of sentences.
    REJOIN_INTERVAL = 2  # Words between two comparisons of a stack with the leader's.

cdef bint use_avx2 = SHOULD_USE_AVX2


cdef struct Snapshot:
    # The stack after a word was pushed. An entry does not change while another is above it, so the
    # snapshots of the entries' own positions chain to the bottom.
    StackEntry top
    StackEntry second
    uint32_t depth


cdef struct EntryColumns:
    # A StackEntry for each lane, as a structure of arrays.
    uint32_t feature_bits[LANE_COUNT]
    uint32_t positions[LANE_COUNT]
    uint32_t right_edges[LANE_COUNT]
    uint32_t child_classes[LANE_COUNT]


cdef struct Lanes:
    ParserState* states[LANE_COUNT]  # Only their stacks are current.
    uint32_t texts[LANE_COUNT]
    uint32_t ends[LANE_COUNT]
    # The ParserRegisters.
    uint32_t positions[LANE_COUNT]
    uint32_t depths[LANE_COUNT]
    uint32_t left_child_bits[LANE_COUNT]
    EntryColumns tops
    # The other inputs of a transition.
    EntryColumns seconds
    uint32_t current_bits[LANE_COUNT]
    uint32_t next_bits[LANE_COUNT]
    FeatureColumns features
    uint32_t logits[LANE_COUNT]
    # The position before it, and the arc that it sets.
    uint32_t previous_positions[LANE_COUNT]
    uint32_t dependents[LANE_COUNT]
    int32_t distances[LANE_COUNT]


cdef struct ParserQueue:
    ParserInput texts
    Snapshot* snapshots  # By word. NULL if no text has a base.
    bint parses_leaders
    size_t next_text
    size_t next_position  # In a long leader.


cdef inline StackEntry get_entry(const EntryColumns* entries, size_t i) noexcept nogil:
    return StackEntry(
        entries.feature_bits[i],
        entries.positions[i],
        entries.right_edges[i],
        entries.child_classes[i],
    )


cdef inline void set_entry(EntryColumns* entries, size_t i, StackEntry entry) noexcept nogil:
    entries.feature_bits[i], entries.positions[i] = entry.feature_bits, entry.position
    entries.right_edges[i], entries.child_classes[i] = entry.right_edge, entry.child_classes


cdef inline ParserRegisters get_registers(const Lanes* lanes, size_t i) noexcept nogil:
    cdef ParserRegisters registers
    registers.position, registers.depth = lanes.positions[i], lanes.depths[i]
    registers.left_child_bits, registers.top = lanes.left_child_bits[i], get_entry(&lanes.tops, i)
    return registers


cdef inline void set_registers(Lanes* lanes, size_t i, ParserRegisters registers) noexcept nogil:
    lanes.positions[i], lanes.depths[i] = registers.position, registers.depth
    lanes.left_child_bits[i] = registers.left_child_bits
    set_entry(&lanes.tops, i, registers.top)


cdef inline void take_snapshot(
    const ParserState* state, uint32_t depth, Snapshot* snapshot
) noexcept nogil:
    snapshot.top, snapshot.second = state.stack[depth], get_second_entry(state, depth)[0]
    snapshot.depth = depth


cdef inline void step_lanes(const ParserQueue* queue, Lanes* lanes, size_t count) noexcept nogil:
    """Apply one transition in each of the first `count` lanes."""
    cdef PercolationMasks percolation = queue.texts.model.percolation
    cdef size_t i, padded_count = count_blocks(count, SIMD_WIDTH) * SIMD_WIDTH
    cdef const uint32_t* feature_bits = queue.texts.feature_bits
    cdef int32_t* heads = queue.texts.heads
    cdef ParserRegisters registers
    cdef StackEntry* top
    cdef Arc arc
    cdef int transition
    for i in range(count):
        set_entry(&lanes.seconds, i, get_second_entry(lanes.states[i], lanes.depths[i])[0])
        lanes.current_bits[i] = feature_bits[lanes.positions[i]]
        lanes.next_bits[i] = feature_bits[lanes.positions[i] + 1]
    for i in range(padded_count):
        set_features(
            &lanes.features,
            i,
            pack_parser_features(
                get_registers(lanes, i),
                lanes.seconds.feature_bits[i],
                lanes.current_bits[i],
                lanes.next_bits[i],
                percolation,
            ),
        )
    compute_column_logits(&queue.texts.model.classifier, &lanes.features, count, lanes.logits)
    for i in range(padded_count):
        registers = get_registers(lanes, i)
        lanes.previous_positions[i] = registers.position
        transition = masked_argmax(lanes.logits[i], get_allowed_transitions(registers.depth))
        arc = apply_transition(
            &registers, get_entry(&lanes.seconds, i), transition, lanes.current_bits[i], percolation
        )
        set_registers(lanes, i, registers)
        lanes.dependents[i], lanes.distances[i] = arc.dependent, arc.head - arc.dependent
    for i in range(count):
        top = &lanes.states[i].stack[lanes.depths[i]]
        top[0] = get_entry(&lanes.tops, i)
        heads[lanes.dependents[i]] = lanes.distances[i]
    if queue.snapshots and queue.parses_leaders:
        for i in range(count):  # The word's last transition pushes it, and so is the one recorded.
            take_snapshot(
                lanes.states[i], lanes.depths[i], &queue.snapshots[lanes.previous_positions[i]]
            )


cdef avx2_void step_lanes_avx2(const ParserQueue* queue, Lanes* lanes, size_t count) noexcept nogil:
    step_lanes(queue, lanes, count)


cdef void run_scalar_lane(const ParserQueue* queue, Lanes* lanes, size_t i) noexcept nogil:
    """Advance lane `i` to its end with the scalar parser."""
    cdef ParserState* state = lanes.states[i]
    cdef const uint32_t* bits
    cdef Arc[MAX_DEPTH] arcs
    cdef Arc arc
    store_registers(state, get_registers(lanes, i))
    while state.position < lanes.ends[i]:
        bits = &queue.texts.feature_bits[state.position]
        for arc in arcs[:parse_word(queue.texts.model, state, bits[0], bits[1], arcs) - arcs]:
            queue.texts.heads[arc.dependent] = arc.head - arc.dependent
        if queue.snapshots and queue.parses_leaders:
            take_snapshot(state, state.depth, &queue.snapshots[state.position - 1])
    set_registers(lanes, i, load_registers(state))


cdef inline uint32_t load_snapshot(
    const Snapshot* snapshots, size_t position, StackEntry* stack
) noexcept nogil:
    """Write the stack as it was after the word at `position` was pushed, and return its depth."""
    cdef uint32_t level = snapshots[position].depth
    stack[level] = snapshots[position].top
    while level > 1:
        stack[level - 1] = snapshots[stack[level].position].second
        level -= 1
    return snapshots[position].depth


cdef inline bint equals_base(const ParserInput* texts, size_t text) noexcept nogil:
    """Return whether a text has the feature bits of its base, and so its heads."""
    cdef size_t start = texts.offsets[text], base_start = texts.offsets[texts.links[text].base]
    cdef size_t size = 4 * (texts.offsets[text + 1] - start)
    return size == 4 * (texts.offsets[texts.links[text].base + 1] - base_start) and size == (
        count_common_prefix(texts.feature_bits + start, texts.feature_bits + base_start, size)
    )


cdef void start_from_leader(
    const ParserQueue* queue, size_t text, ParserState* state, uint32_t* range_end
) noexcept nogil:
    """Copy the leader's heads and stack up to the first difference, and set the first range."""
    cdef const ParserInput* texts = &queue.texts
    cdef const uint32_t* bits = texts.feature_bits
    cdef size_t leader = texts.links[text].leader
    cdef size_t start = texts.offsets[text], end = texts.offsets[text + 1]
    cdef size_t leader_start = texts.offsets[leader], leader_end = texts.offsets[leader + 1]
    cdef size_t limit = min(end - start, leader_end - leader_start)
    cdef size_t prefix = count_common_prefix(bits + start, bits + leader_start, 4 * limit) // 4
    prefix -= prefix != 0  # A word's transitions depend on the next word too.
    limit -= prefix + (limit != 0)
    cdef size_t suffix = count_common_suffix(bits + end, bits + leader_end, 4 * limit) // 4
    cdef StackEntry* entry
    cdef uint32_t level
    range_end[0] = min(end - suffix + 1, end)
    state.position = start + prefix
    if not prefix:
        return
    memcpy(texts.heads + start, texts.heads + leader_start, 4 * prefix)
    state.depth = load_snapshot(queue.snapshots, leader_start + prefix - 1, state.stack)
    for level in range(1, state.depth + 1):  # These words do not have their final heads yet.
        entry = &state.stack[level]
        entry.position += start - leader_start
        entry.right_edge += start - leader_start
        texts.heads[entry.position] = (entry - 1).position - entry.position if level > 1 else 0


cdef bint rejoin_leader(
    const ParserQueue* queue,
    size_t text,
    const StackEntry* stack,
    uint32_t depth,
    uint32_t position,
) noexcept nogil:
    """If the stack at `position` in the shared suffix equals the leader's, finish the text."""
    cdef const ParserInput* texts = &queue.texts
    cdef int32_t* heads = texts.heads
    cdef uint32_t end = texts.offsets[text + 1]
    cdef uint32_t shift = end - texts.offsets[texts.links[text].leader + 1]
    cdef uint32_t i, level, head, leader_position = position - shift
    cdef StackEntry[MAX_DEPTH + 1] leader_stack
    if queue.snapshots[leader_position - 1].depth != depth:
        return False
    load_snapshot(queue.snapshots, leader_position - 1, leader_stack)
    for level in range(1, depth + 1):
        if (
            (stack[level].feature_bits ^ leader_stack[level].feature_bits)
            | (stack[level].child_classes ^ leader_stack[level].child_classes)
            | (
                min(position - stack[level].right_edge, <uint32_t>MAX_DISTANCE)
                ^ min(leader_position - leader_stack[level].right_edge, <uint32_t>MAX_DISTANCE)
            )
        ):
            return False
    for level in range(1, depth + 1):
        head = leader_stack[level].position + heads[leader_stack[level].position]
        if head >= leader_position:
            heads[stack[level].position] = head + shift - stack[level].position
    level = depth  # Later words can only attach to ever lower entries.
    for i in range(position, end):
        heads[i] = heads[i - shift]
        head = i - shift + heads[i]
        if head < leader_position:
            while level > 1 and leader_stack[level].position != head:
                level -= 1
            heads[i] = stack[level].position - i
    return True


cdef bint start_next_range(ParserQueue* queue, Lanes* lanes, size_t i) noexcept nogil:
    """Give lane `i` the next range of this pass, or return False if there is none."""
    cdef const ParserInput* texts = &queue.texts
    cdef ParserState* state = lanes.states[i]
    cdef size_t text, start, end
    cdef bint is_leader
    while True:
        text = queue.next_text
        if text == texts.text_count:
            return False
        start, end = max(<size_t>texts.offsets[text], queue.next_position), texts.offsets[text + 1]
        queue.next_text += 1
        is_leader = not texts.links or texts.links[text].base == text
        if is_leader == queue.parses_leaders and start < end:
            if is_leader or not equals_base(texts, text):
                break
    state.position, state.depth, state.left_child_bits = start, 0, 0
    state.stack[0] = StackEntry(0, 0, 0, 0)
    lanes.texts[i], lanes.ends[i] = text, end
    if not is_leader:
        start_from_leader(queue, text, state, &lanes.ends[i])
    elif end - start > MAX_RANGE_LENGTH:
        start += MAX_RANGE_LENGTH // 4
        while start < end and not get_sentence_end_mask(texts.feature_bits[start - 1]):
            start += 1
        queue.next_text, queue.next_position, lanes.ends[i] = text, start, start
    set_registers(lanes, i, load_registers(state))
    return True


cdef inline bint continue_lane(ParserQueue* queue, Lanes* lanes, size_t i) noexcept nogil:
    """Give lane `i`, which is at its end, more words. Return False if there are none."""
    cdef uint32_t position = lanes.positions[i], end = queue.texts.offsets[lanes.texts[i] + 1]
    if not queue.parses_leaders and position < end:
        if not rejoin_leader(
            queue, lanes.texts[i], lanes.states[i].stack, lanes.depths[i], position
        ):
            lanes.ends[i] = min(position + REJOIN_INTERVAL, end)
            return True
    return start_next_range(queue, lanes, i)


cdef void run_pass(ParserQueue* queue, bint parses_leaders) noexcept nogil:
    cdef ParserState[LANE_COUNT] states
    cdef Lanes lanes
    cdef size_t i, active_count = 0
    queue.parses_leaders, queue.next_text, queue.next_position = parses_leaders, 0, 0
    memset(&lanes, 0, sizeof(Lanes))
    while active_count < LANE_COUNT:
        lanes.states[active_count] = &states[active_count]
        if not start_next_range(queue, &lanes, active_count):
            break
        active_count += 1
    while active_count > MAX_SCALAR_LANES:
        if use_avx2:
            step_lanes_avx2(queue, &lanes, active_count)
        else:
            step_lanes(queue, &lanes, active_count)
        for i in reversed(range(active_count)):
            if lanes.positions[i] == lanes.ends[i] and not continue_lane(queue, &lanes, i):
                active_count -= 1
                lanes.states[i] = lanes.states[active_count]
                lanes.texts[i], lanes.ends[i] = lanes.texts[active_count], lanes.ends[active_count]
                set_registers(&lanes, i, get_registers(&lanes, active_count))
    for i in range(active_count):
        run_scalar_lane(queue, &lanes, i)
        while continue_lane(queue, &lanes, i):
            run_scalar_lane(queue, &lanes, i)


cdef int parse_batch(ParserInput texts, ByteBuffer scratch) except -1 nogil:
    """Write `texts.heads`."""
    cdef ParserQueue queue = ParserQueue(texts, NULL, True, 0, 0)
    cdef size_t text, start
    # A LEFT_ARC that empties the stack also pushes a root, for which it sets no arc.
    memset(texts.heads, 0, 4 * texts.offsets[texts.text_count])
    if texts.links:
        queue.snapshots = <Snapshot*>scratch.reserve(
            texts.offsets[texts.text_count] * sizeof(Snapshot)
        )
    run_pass(&queue, True)
    if not texts.links:
        return 0
    run_pass(&queue, False)
    for text in range(texts.text_count):
        if texts.links[text].base != text and equals_base(&texts, text):
            start = texts.offsets[text]
            memcpy(
                texts.heads + start,
                texts.heads + texts.offsets[texts.links[text].base],
                4 * (texts.offsets[text + 1] - start),
            )
    return 0
