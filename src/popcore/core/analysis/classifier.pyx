"""A linear classifier over hashed feature conjunctions, which makes every analyser decision."""

from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy

from popcore.core.common.hashing cimport BASE, mix_hash, prefetch
from popcore.core.common.bits cimport count_blocks
from popcore.core.common.simd cimport (
    SHOULD_USE_AVX2,
    SIMD_WIDTH,
    Vector,
    avx2_void,
    keep_scalar,
    vector_add,
    vector_add64,
    vector_and,
    vector_broadcast,
    vector_get_even,
    vector_get_odd,
    vector_load,
    vector_merge_high,
    vector_multiply,
    vector_multiply_even,
    vector_shift_right,
    vector_store,
)

import numpy as np

cdef bint use_avx2 = SHOULD_USE_AVX2
USES_AVX2 = use_avx2


cdef inline avx2_void store_row_indices(
    const Vector* parts, const Vector* multipliers, const Vector* shifts, uint32_t* indices
) noexcept nogil:
    """`get_row_index` in each lane, from four masked `parts`.

    Only the high half of the 64-bit hash is needed. Two of its six products carry into that half.
    """
    cdef Vector even = vector_add64(
        vector_multiply_even(parts[0], multipliers[0]),
        vector_multiply_even(parts[2], multipliers[2]),
    )
    cdef Vector odd = vector_add64(
        vector_multiply_even(vector_get_odd(parts[0]), vector_get_odd(multipliers[0])),
        vector_multiply_even(vector_get_odd(parts[2]), vector_get_odd(multipliers[2])),
    )
    even = vector_add64(even, vector_get_even(multipliers[0]))
    odd = vector_add64(odd, vector_get_odd(multipliers[0]))
    cdef Vector hashes = vector_add(
        vector_add(
            vector_multiply(parts[0], multipliers[1]), vector_multiply(parts[1], multipliers[0])
        ),
        vector_add(
            vector_multiply(parts[2], multipliers[3]), vector_multiply(parts[3], multipliers[2])
        ),
    )
    hashes = vector_add(hashes, vector_add(vector_merge_high(even, odd), multipliers[1]))
    vector_store(indices, vector_shift_right(hashes, shifts[0]))


cdef avx2_void compute_row_indices_avx2(
    const LinearClassifierC* classifier, PackedFeatures features, uint32_t* indices
) noexcept nogil:
    """Write the row index of each template. Each lane has one template."""
    cdef const TemplateColumns* templates = &classifier.columns
    cdef uint32_t[4] values = [
        <uint32_t>features.low, features.low >> 32, <uint32_t>features.high, features.high >> 32
    ]
    cdef Vector[4] parts, multipliers
    cdef Vector shifts = vector_broadcast(classifier.shift - 32)
    cdef size_t k, block, start
    for block in range(count_blocks(classifier.template_count, SIMD_WIDTH)):
        start = block * SIMD_WIDTH
        for k in range(4):
            parts[k] = vector_and(
                vector_broadcast(values[k]), vector_load(&templates.masks[k][start])
            )
            multipliers[k] = vector_load(&templates.multipliers[k][start])
        store_row_indices(parts, multipliers, &shifts, indices + start)


cdef avx2_void compute_column_indices_avx2(
    const LinearClassifierC* classifier,
    const FeatureColumns* features,
    size_t count,
    uint32_t* indices,
) noexcept nogil:
    """Write COLUMN_LENGTH row indices for each template. Each lane has one input."""
    cdef const TemplateColumns* templates = &classifier.columns
    cdef Vector[4] masks, parts, multipliers
    cdef Vector shifts = vector_broadcast(classifier.shift - 32)
    cdef size_t k, template, block, start
    for template in range(<size_t>classifier.template_count):
        for k in range(4):
            masks[k] = vector_broadcast(templates.masks[k][template])
            multipliers[k] = vector_broadcast(templates.multipliers[k][template])
        for block in range(count_blocks(count, SIMD_WIDTH)):
            start = block * SIMD_WIDTH
            for k in range(4):
                parts[k] = vector_and(vector_load(&features.parts[k][start]), masks[k])
            store_row_indices(parts, multipliers, &shifts, indices + start)
        indices += COLUMN_LENGTH


cdef inline void sum_rows(
    const LinearClassifierC* classifier, const uint32_t* indices, uint32_t* logits
) noexcept nogil:
    """Write the logits of SIMD_WIDTH inputs. Scalar loads are faster than a gather instruction."""
    cdef const uint32_t* rows = classifier.rows
    cdef uint32_t[SIMD_WIDTH] sums
    cdef const uint32_t* end = indices + <size_t>classifier.template_count * COLUMN_LENGTH
    cdef size_t lane
    for lane in range(SIMD_WIDTH):
        sums[lane] = 0
    while indices != end:
        for lane in range(SIMD_WIDTH):
            sums[lane] = keep_scalar(sums[lane] + rows[indices[lane]])
        indices += <size_t>COLUMN_LENGTH
    for lane in range(SIMD_WIDTH):
        logits[lane] = sums[lane]


cdef inline void compute_row_indices(
    const LinearClassifierC* classifier, PackedFeatures features, uint32_t* indices
) noexcept nogil:
    cdef int k
    if use_avx2:
        compute_row_indices_avx2(classifier, features, indices)
    else:
        for k in range(classifier.template_count):
            indices[k] = get_row_index(classifier.templates[k], classifier.shift, features)


cdef void prefetch_rows(
    const LinearClassifierC* classifier, PackedFeatures features
) noexcept nogil:
    """Prefetch what `compute_logits` reads."""
    cdef uint32_t[MAX_TEMPLATES] indices
    cdef int k
    compute_row_indices(classifier, features, indices)
    for k in range(classifier.template_count):
        prefetch(&classifier.rows[indices[k]])


cdef uint32_t compute_logits(
    const LinearClassifierC* classifier, PackedFeatures features
) noexcept nogil:
    """Return the packed logits of one input."""
    cdef uint32_t[MAX_TEMPLATES] indices
    cdef uint32_t logits = 0
    cdef int k
    compute_row_indices(classifier, features, indices)
    for k in range(classifier.template_count):
        logits = keep_scalar(logits + classifier.rows[indices[k]])
    return logits


cdef void compute_column_logits(
    const LinearClassifierC* classifier, FeatureColumns* features, size_t count, uint32_t* logits
) noexcept nogil:
    """Write the logits of the first `count` inputs. `logits` has COLUMN_LENGTH elements."""
    cdef uint32_t[MAX_TEMPLATES * COLUMN_LENGTH] indices
    cdef size_t i
    if use_avx2:
        compute_column_indices_avx2(classifier, features, count, indices)
        for i in range(count_blocks(count, SIMD_WIDTH)):
            sum_rows(classifier, &indices[i * SIMD_WIDTH], logits + i * SIMD_WIDTH)
        return
    for i in range(count):
        logits[i] = compute_logits(
            classifier,
            PackedFeatures(
                features.parts[0][i] | (<uint64_t>features.parts[1][i] << 32),
                features.parts[2][i] | (<uint64_t>features.parts[3][i] << 32),
            ),
        )


cdef void compute_logits_batch(
    const LinearClassifierC* classifier,
    const PackedFeatures* features,
    size_t count,
    uint32_t* logits,
) noexcept nogil:
    """Write `compute_logits` of each of `count` inputs to `logits`."""
    cdef FeatureColumns columns
    cdef uint32_t[COLUMN_LENGTH] column_logits
    cdef size_t i, block, size, start
    for block in range(count_blocks(count, COLUMN_LENGTH)):
        start = block * COLUMN_LENGTH
        size = min(count - start, <size_t>COLUMN_LENGTH)
        for i in range(size):
            set_features(&columns, i, features[start + i])
        compute_column_logits(classifier, &columns, size, column_logits)
        memcpy(logits + start, column_logits, 4 * size)


cdef class LinearClassifier:
    """A classifier over borrowed arrays: two `masks` for each template, and 2**n `rows`."""

    def __cinit__(self, masks not None, rows not None):
        cdef const uint64_t[:, ::1] mask_view = masks
        cdef const uint32_t[::1] row_view = rows
        if not 2 <= len(rows) < 2**31 or len(rows).bit_count() != 1:
            raise ValueError(f"the length of rows must be 2**1 to 2**30, got {len(rows)}")
        if mask_view.shape[1] != 2 or len(masks) > MAX_TEMPLATES:
            raise ValueError(f"masks must have shape (0 to {MAX_TEMPLATES}, 2), got {masks.shape}")
        self.masks, self.rows = masks, rows
        self.c.rows = &row_view[0]
        self.c.shift = 65 - len(rows).bit_length()
        self.c.template_count = len(masks)
        cdef uint64_t multiplier = BASE
        cdef FeatureTemplate* template
        cdef int i, k
        for i in range(len(masks)):
            template = &self.c.templates[i]
            template.low_mask, template.high_mask = mask_view[i, 0], mask_view[i, 1]
            template.low_multiplier = multiplier = mix_hash(multiplier) | 1
            template.high_multiplier = multiplier = mix_hash(multiplier) | 1
            for k in range(2):
                self.c.columns.masks[k][i] = template.low_mask >> (32 * k)
                self.c.columns.masks[2 + k][i] = template.high_mask >> (32 * k)
                self.c.columns.multipliers[k][i] = template.low_multiplier >> (32 * k)
                self.c.columns.multipliers[2 + k][i] = template.high_multiplier >> (32 * k)

    @staticmethod
    def create_zeroed(templates, fields, bits):
        """Return a classifier with 2**`bits` zero rows.

        Each of `templates` is a space-separated list of names from `fields`, which maps each name
        to its width, from the lowest bit of PackedFeatures up.
        """
        field_masks, shift = {}, 0
        for name, width in fields.items():
            field_masks[name] = (2**width - 1) << shift
            shift += width
        masks = [sum([field_masks[name] for name in template.split()]) for template in templates]
        halves = [(mask % 2**64, mask >> 64) for mask in masks]
        return LinearClassifier(np.array(halves, np.uint64), np.zeros(2**bits, np.uint32))
