from libc.stdint cimport int16_t, int32_t, uint32_t, uint64_t


cdef enum:
    CANDIDATE_COUNT = 3  # Every decision is among at most this many candidates.
    MAX_TEMPLATES = 24
    COLUMN_LENGTH = 32  # Inputs that are classified together.
    FORBIDDEN_SHIFT = 20  # 1 << FORBIDDEN_SHIFT exceeds any difference of two logits.


cdef struct PackedFeatures:
    # The input of one decision, as 128 bits of fields.
    uint64_t low
    uint64_t high


cdef struct FeatureTemplate:
    # A conjunction of fields: their masks, and the multipliers that hash them to a row.
    uint64_t low_mask
    uint64_t low_multiplier
    uint64_t high_mask
    uint64_t high_multiplier


cdef struct FeatureColumns:
    # COLUMN_LENGTH PackedFeatures, split into their 32-bit parts from the lowest up.
    uint32_t parts[4][COLUMN_LENGTH]


cdef struct TemplateColumns:
    # All templates, split likewise.
    uint32_t masks[4][MAX_TEMPLATES]
    uint32_t multipliers[4][MAX_TEMPLATES]


cdef struct LinearClassifierC:
    # A row packs two int16 weights, for candidates 1 and 2 relative to candidate 0, so one 32-bit
    # addition updates both logits.
    const uint32_t* rows
    int shift
    int template_count
    FeatureTemplate templates[MAX_TEMPLATES]
    TemplateColumns columns


cdef class LinearClassifier:
    cdef LinearClassifierC c
    cdef readonly object masks
    cdef readonly object rows


cdef uint32_t compute_logits(
    const LinearClassifierC* classifier, PackedFeatures features
) noexcept nogil

cdef void prefetch_rows(const LinearClassifierC* classifier, PackedFeatures features) noexcept nogil

cdef void compute_column_logits(
    const LinearClassifierC* classifier, FeatureColumns* features, size_t count, uint32_t* logits
) noexcept nogil

cdef void compute_logits_batch(
    const LinearClassifierC* classifier,
    const PackedFeatures* features,
    size_t count,
    uint32_t* logits,
) noexcept nogil


cdef inline size_t get_row_index(
    FeatureTemplate template, int shift, PackedFeatures features
) noexcept nogil:
    return (
        (features.low & template.low_mask) * template.low_multiplier
        + (features.high & template.high_mask) * template.high_multiplier
        + template.low_multiplier
    ) >> shift


cdef inline void set_features(
    FeatureColumns* columns, size_t i, PackedFeatures features
) noexcept nogil:
    columns.parts[0][i], columns.parts[1][i] = <uint32_t>features.low, features.low >> 32
    columns.parts[2][i], columns.parts[3][i] = <uint32_t>features.high, features.high >> 32


cdef inline int get_allowed_candidates(const uint32_t* candidates) noexcept nogil:
    """Return a bit for each non-zero candidate."""
    return (candidates[0] != 0) | ((candidates[1] != 0) << 1) | ((candidates[2] != 0) << 2)


cdef inline int masked_argmax(uint32_t logits, int allowed) noexcept nogil:
    """Return the best candidate whose bit is set in `allowed`. Ties go to the lowest index."""
    cdef int32_t logit1 = <int16_t>logits
    cdef int32_t logit2 = <int16_t>((logits - logit1) >> 16)
    cdef int32_t logit0 = -((~allowed & 1) << FORBIDDEN_SHIFT)
    logit1 -= (~allowed & 2) << FORBIDDEN_SHIFT
    logit2 -= (~allowed & 4) << FORBIDDEN_SHIFT
    cdef int is_candidate2 = logit2 > max(logit0, logit1)
    return ((logit1 > logit0) & ~is_candidate2) | (is_candidate2 << 1)
