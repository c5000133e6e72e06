from libc.stdint cimport uint32_t, uint64_t

from popcore.core.analysis.classifier cimport (
    LinearClassifier,
    LinearClassifierC,
    PackedFeatures,
    compute_logits,
    masked_argmax,
)
from popcore.core.analysis.scanner cimport ENDS_SENTENCE
from popcore.core.analysis.word_features cimport (
    BOUNDARY_MASK,
    BOUNDARY_SHIFT,
    LEMMA_ID_SHIFT,
    SUFFIX_CLASS_BITS,
    SUFFIX_CLASS_MASK,
    SUFFIX_CLASS_SHIFT,
    SUFFIX_ID_MASK,
    TAG_MASK,
)
from popcore.core.common.bits cimport select_bits, to_mask


cdef enum:
    MAX_DEPTH = 16  # On a full stack, the top word must take a head before another is pushed.
    DISTANCE_BITS = 3
    MAX_DISTANCE = (1 << DISTANCE_BITS) - 1  # The distance feature saturates here.
    RIGHT_CHILD_SHIFT = 16  # In StackEntry.child_classes.


cdef enum Transition:
    SHIFT  # Push the current word.
    LEFT_ARC  # Pop the top word as a dependent of the current word.
    RIGHT_ARC  # Pop the top word as a dependent of the word below it.


cdef struct StackEntry:
    uint32_t feature_bits
    uint32_t position
    uint32_t right_edge  # The position of its last descendant.
    uint32_t child_classes  # The suffix classes of its leftmost and rightmost dependents, or 0.


cdef struct ParserState:
    # Zeroed at the start. Positions continue across sentences.
    uint32_t position  # Of the current word.
    uint32_t depth
    uint32_t left_child_bits  # The feature bits of the current word's latest dependent, or 0.
    StackEntry stack[MAX_DEPTH + 1]  # Indexed from 1. Entry 0 stays zeroed.


cdef struct ParserRegisters:
    # The part of a ParserState that a transition changes, as a value that can be vectorised.
    uint32_t position
    uint32_t depth
    uint32_t left_child_bits
    StackEntry top


cdef struct Arc:
    uint32_t dependent
    uint32_t head


cdef struct PercolationMasks:
    # The feature bits that a head copies from its outermost dependent on each side.
    uint32_t left
    uint32_t right


cdef struct TransitionModelC:
    LinearClassifierC classifier
    PercolationMasks percolation


cdef class TransitionModel:
    cdef TransitionModelC c
    cdef LinearClassifier classifier


cdef inline uint32_t get_sentence_end_mask(uint32_t feature_bits) noexcept nogil:
    """Return all ones if the word ends a sentence, else 0."""
    return to_mask(((feature_bits >> BOUNDARY_SHIFT) & ENDS_SENTENCE) != 0)


cdef inline ParserRegisters load_registers(const ParserState* state) noexcept nogil:
    cdef ParserRegisters registers
    registers.position, registers.depth = state.position, state.depth
    registers.left_child_bits, registers.top = state.left_child_bits, state.stack[state.depth]
    return registers


cdef inline void store_registers(ParserState* state, ParserRegisters registers) noexcept nogil:
    state.position, state.depth = registers.position, registers.depth
    state.left_child_bits = registers.left_child_bits
    state.stack[registers.depth] = registers.top


cdef inline const StackEntry* get_second_entry(
    const ParserState* state, uint32_t depth
) noexcept nogil:
    """Return the entry below the top of a stack of `depth` entries."""
    return &state.stack[depth - (depth > 0)]


cdef inline uint32_t percolate_left_child(
    uint32_t left_child_bits, uint32_t current_bits, PercolationMasks percolation
) noexcept nogil:
    cdef uint32_t mask = percolation.left & to_mask(left_child_bits != 0)
    return select_bits(mask, left_child_bits, current_bits)


cdef inline PackedFeatures pack_parser_features(
    ParserRegisters registers,
    uint32_t second_bits,
    uint32_t current_bits,
    uint32_t next_bits,
    PercolationMasks percolation,
) noexcept nogil:
    """Pack the fields of PARSER_FIELDS. `second_bits` are those of the entry below the top."""
    cdef uint32_t left_class = (registers.left_child_bits & SUFFIX_CLASS_MASK) >> SUFFIX_CLASS_SHIFT
    cdef uint32_t child_classes = registers.top.child_classes
    cdef uint32_t right_class = child_classes >> (RIGHT_CHILD_SHIFT + SUFFIX_CLASS_SHIFT)
    cdef uint32_t structure = (
        min(registers.position - registers.top.right_edge, <uint32_t>MAX_DISTANCE)
        | (left_class << DISTANCE_BITS)
        | (right_class << (DISTANCE_BITS + SUFFIX_CLASS_BITS))
    )
    # These take the suffix class and lemma id fields of the second entry.
    second_bits &= TAG_MASK | SUFFIX_ID_MASK | BOUNDARY_MASK
    second_bits |= (child_classes & SUFFIX_CLASS_MASK) | (structure << LEMMA_ID_SHIFT)
    next_bits &= ~get_sentence_end_mask(current_bits)
    current_bits = percolate_left_child(registers.left_child_bits, current_bits, percolation)
    return PackedFeatures(
        registers.top.feature_bits | (<uint64_t>current_bits << 32),
        next_bits | (<uint64_t>second_bits << 32),
    )


cdef inline int get_allowed_transitions(uint32_t depth) noexcept nogil:
    return ((depth < MAX_DEPTH) << SHIFT) | ((depth > 0) << LEFT_ARC) | ((depth > 1) << RIGHT_ARC)


cdef inline Arc apply_transition(
    ParserRegisters* registers,
    StackEntry second,
    int transition,
    uint32_t current_bits,
    PercolationMasks percolation,
) noexcept nogil:
    """Apply an allowed `transition`, and return the arc that it sets.

    A pushed word depends on the entry below it, or on itself as a root, until a later arc
    overwrites that. So the end of a sentence needs no transitions. Masks replace branches, which
    the processor would mispredict about once a word.
    """
    cdef uint32_t left = to_mask(transition == LEFT_ARC), right = to_mask(transition == RIGHT_ARC)
    cdef uint32_t pops = left | right, position = registers.position
    cdef uint32_t depth = registers.depth + pops  # Adding a set mask subtracts 1.
    cdef uint32_t is_empty = to_mask(depth == 0)
    cdef uint32_t pushes = ~pops | is_empty  # On an empty stack, SHIFT is the only transition.
    cdef uint32_t continues = ~(pushes & get_sentence_end_mask(current_bits))
    cdef StackEntry top = registers.top
    second.feature_bits = select_bits(
        percolation.right & right, top.feature_bits, second.feature_bits
    )
    second.right_edge = select_bits(right, top.right_edge, second.right_edge)
    second.child_classes = select_bits(
        right << RIGHT_CHILD_SHIFT,
        (top.feature_bits & SUFFIX_CLASS_MASK) << RIGHT_CHILD_SHIFT,
        second.child_classes,
    )
    cdef uint32_t left_child_bits = select_bits(left, top.feature_bits, registers.left_child_bits)
    current_bits = percolate_left_child(left_child_bits, current_bits, percolation)
    registers.top.feature_bits = continues & select_bits(pushes, current_bits, second.feature_bits)
    registers.top.position = continues & select_bits(pushes, position, second.position)
    registers.top.right_edge = continues & select_bits(pushes, position, second.right_edge)
    registers.top.child_classes = continues & select_bits(
        pushes, left_child_bits & SUFFIX_CLASS_MASK, second.child_classes
    )
    registers.position = position - pushes
    registers.depth = continues & (depth - pushes)
    registers.left_child_bits = left_child_bits & ~pushes
    return Arc(
        select_bits(pops, top.position, position),
        select_bits(left | is_empty, position, select_bits(pops, second.position, top.position)),
    )


cdef inline PackedFeatures extract_state_features(
    const ParserState* state,
    uint32_t current_bits,
    uint32_t next_bits,
    PercolationMasks percolation,
) noexcept nogil:
    cdef uint32_t second_bits = get_second_entry(state, state.depth).feature_bits
    return pack_parser_features(
        load_registers(state), second_bits, current_bits, next_bits, percolation
    )


cdef inline Arc update_parser_state(
    ParserState* state, int transition, uint32_t current_bits, PercolationMasks percolation
) noexcept nogil:
    """`apply_transition` on a whole state."""
    cdef ParserRegisters registers = load_registers(state)
    cdef Arc arc = apply_transition(
        &registers, get_second_entry(state, state.depth)[0], transition, current_bits, percolation
    )
    store_registers(state, registers)
    return arc


cdef inline Arc* parse_word(
    const TransitionModelC* model,
    ParserState* state,
    uint32_t current_bits,
    uint32_t next_bits,
    Arc* arcs,
) noexcept nogil:
    """Apply up to MAX_DEPTH transitions, until the current word is pushed. Return the arcs' end."""
    cdef uint32_t position = state.position
    cdef PackedFeatures features
    cdef int transition
    while state.position == position:
        features = extract_state_features(state, current_bits, next_bits, model.percolation)
        transition = masked_argmax(
            compute_logits(&model.classifier, features), get_allowed_transitions(state.depth)
        )
        arcs[0] = update_parser_state(state, transition, current_bits, model.percolation)
        arcs += 1
    return arcs
