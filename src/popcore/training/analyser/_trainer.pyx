"""Softmax regression trained with AdaGrad. An example may have several correct classes."""

from libc.math cimport expf, sqrtf
from libc.stdint cimport INT16_MAX, int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from popcore.core.analysis.classifier cimport (
    CANDIDATE_COUNT,
    MAX_TEMPLATES,
    LinearClassifier,
    LinearClassifierC,
    PackedFeatures,
    get_row_index,
)
from popcore.core.analysis.parser cimport (
    LEFT_ARC,
    RIGHT_ARC,
    SHIFT,
    ParserState,
    PercolationMasks,
    extract_state_features,
    get_allowed_transitions,
    update_parser_state,
)

import numpy as np


cdef enum:
    MAX_LOGIT = 30  # Logits are clipped to this magnitude, so that `expf` stays finite.


cdef struct TrainingRow:
    float margins[CANDIDATE_COUNT - 1]  # The weight of each class from 1 up, relative to class 0.
    float squared_gradient_sums[CANDIDATE_COUNT - 1]


cdef inline bint has_bit(int mask, int index) noexcept nogil:
    return (mask >> index) & 1


cdef int get_oracle_transitions(
    const ParserState* parser, const int32_t* heads, int32_t length
) noexcept nogil:
    """Return the bit mask of the allowed transitions that make the fewest gold arcs unreachable.

    This is Goldberg and Nivre's dynamic oracle. `heads` has `length` gold head indices.
    """
    cdef int32_t current = parser.position, top = parser.stack[parser.depth].position
    cdef int32_t below = -1
    if parser.depth > 1:
        below = parser.stack[parser.depth - 1].position
    cdef int32_t i, stack_word, buffer_dependent_count = 0
    cdef int32_t[CANDIDATE_COUNT] costs
    for i in range(current, length):
        buffer_dependent_count += heads[i] == top
    costs[<int>LEFT_ARC] = buffer_dependent_count + (heads[top] > current or heads[top] == below)
    costs[<int>RIGHT_ARC] = buffer_dependent_count + (heads[top] >= current)
    costs[<int>SHIFT] = heads[current] < 0
    for i in range(1, <int32_t>parser.depth + 1):
        stack_word = parser.stack[i].position
        costs[<int>SHIFT] += heads[stack_word] == current
        costs[<int>SHIFT] += heads[current] == stack_word and stack_word != top

    cdef int allowed_mask = get_allowed_transitions(
        parser.depth
    ), oracle_mask = 0, min_cost = length + 2
    for i in range(CANDIDATE_COUNT):
        if has_bit(allowed_mask, i) and costs[i] <= min_cost:
            oracle_mask = (1 << i) | (oracle_mask if costs[i] == min_cost else 0)
            min_cost = costs[i]
    return oracle_mask


cdef class ClassifierTrainer:
    """Trains a linear classifier with the feature templates and row count of `untrained`."""

    cdef LinearClassifier untrained
    cdef float[:, ::1] rows  # One TrainingRow for each row of `untrained`.
    cdef float learning_rate

    def __cinit__(self, LinearClassifier untrained not None, float learning_rate):
        self.untrained, self.learning_rate = untrained, learning_rate
        column_count = sizeof(TrainingRow) // sizeof(float)
        self.rows = np.zeros((len(untrained.rows), column_count), np.float32)

    cdef int update_weights(
        self, PackedFeatures context, int allowed_mask, int correct_mask, bint explore
    ) noexcept nogil:
        """Apply one AdaGrad update, and return the class with the highest logit before it.

        The class is from `allowed_mask` if `explore` is true, and from `correct_mask` otherwise.
        """
        cdef const LinearClassifierC* classifier = &self.untrained.c
        cdef TrainingRow* active_rows[MAX_TEMPLATES]
        cdef TrainingRow* row
        cdef float[CANDIDATE_COUNT] logits = [0, 0, 0]
        cdef float[CANDIDATE_COUNT] exp_logits = [0, 0, 0]
        cdef float allowed_sum = 0, correct_sum = 0, target, gradient
        cdef int i, k, best_class = -1
        cdef int candidate_mask = allowed_mask if explore else correct_mask
        cdef size_t row_index
        for i in range(classifier.template_count):
            row_index = get_row_index(classifier.templates[i], classifier.shift, context)
            active_rows[i] = <TrainingRow*>&self.rows[row_index, 0]
            for k in range(1, CANDIDATE_COUNT):
                logits[k] += active_rows[i].margins[k - 1]
        for k in range(CANDIDATE_COUNT):
            if has_bit(allowed_mask, k):
                exp_logits[k] = expf(min(max(logits[k], -<float>MAX_LOGIT), <float>MAX_LOGIT))
            allowed_sum += exp_logits[k]
            correct_sum += exp_logits[k] if has_bit(correct_mask, k) else 0
            if has_bit(candidate_mask, k):
                if best_class < 0 or exp_logits[k] > exp_logits[best_class]:
                    best_class = k
        for k in range(1, CANDIDATE_COUNT):
            target = exp_logits[k] / correct_sum if has_bit(correct_mask, k) else 0
            gradient = target - exp_logits[k] / allowed_sum
            for i in range(classifier.template_count):
                row = active_rows[i]
                row.squared_gradient_sums[k - 1] += gradient * gradient
                row.margins[k - 1] += (
                    self.learning_rate * gradient / sqrtf(1 + row.squared_gradient_sums[k - 1])
                )
        return best_class

    def fit_examples(
        self,
        const uint64_t[:, ::1] contexts not None,
        const uint8_t[::1] allowed_masks not None,
        const uint8_t[::1] correct_masks not None,
    ):
        """Train for one epoch on `contexts`, given bit masks of the allowed and correct classes.

        An example with no class that is both allowed and correct is skipped.
        """
        cdef Py_ssize_t i, count = contexts.shape[0]
        if contexts.shape[1] != 2:
            raise ValueError(f"contexts must have 2 columns, got {contexts.shape[1]}")
        if len(allowed_masks) != count:
            raise ValueError(f"allowed_masks must have {count} elements, got {len(allowed_masks)}")
        if len(correct_masks) != count:
            raise ValueError(f"correct_masks must have {count} elements, got {len(correct_masks)}")
        cdef const PackedFeatures* context
        with nogil:
            for i in range(count):
                if correct_masks[i] & allowed_masks[i]:
                    context = <const PackedFeatures*>&contexts[i, 0]
                    self.update_weights(context[0], allowed_masks[i], correct_masks[i], True)

    def fit_tree(
        self,
        const uint32_t[::1] feature_bits not None,
        const int32_t[::1] heads not None,
        (uint32_t, uint32_t) percolation_masks,
        bint explore,
    ):
        """Parse one sentence, and update the weights at each transition.

        Args:
            feature_bits: The packed features of each word.
            heads: The index of each word's gold head, or -1 for a root.
            percolation_masks: The bits that a head inherits from a left and a right dependent.
            explore: Whether to apply the predicted transition instead of the oracle's, which
                trains the parser to recover from its errors.
        """
        cdef ParserState parser
        cdef PercolationMasks masks = PercolationMasks(percolation_masks[0], percolation_masks[1])
        cdef int32_t i, length = min(len(feature_bits), len(heads))
        cdef uint32_t next_bits
        cdef int transition
        memset(&parser, 0, sizeof(ParserState))
        while (i := parser.position) < length:
            transition = SHIFT
            if parser.depth:
                next_bits = feature_bits[min(i + 1, length - 1)]
                transition = self.update_weights(
                    extract_state_features(&parser, feature_bits[i], next_bits, masks),
                    get_allowed_transitions(parser.depth),
                    get_oracle_transitions(&parser, &heads[0], length),
                    explore,
                )
            update_parser_state(&parser, transition, feature_bits[i], masks)

    def quantize_weights(self):
        """Return the trained classifier, scaled so that a sum of MAX_TEMPLATES rows fits int16."""
        margins = np.asarray(self.rows)[:, :CANDIDATE_COUNT - 1]
        scale = (INT16_MAX // MAX_TEMPLATES) / max(float(np.abs(margins).max()), 1)
        low_half, high_half = np.rint(margins * scale).astype(np.int32).T
        return LinearClassifier(
            self.untrained.masks, (low_half + (high_half << 16)).view(np.uint32)
        )
