/* popcore's incremental scores, for decoders in C, C++ or Cython.
 *
 * Scorer.capsule(words) returns a capsule named POPCORE_CAPSULE that points to a popcore_api.
 * It is valid while the capsule lives. No function needs the GIL or allocates, and threads may
 * share it. A word's id is its index in `words`.
 *
 * A state is `state_size` bytes, aligned as a double, that the caller owns and may memcpy.
 * It belongs to the popcore_api that started it.
 */
#ifndef POPCORE_H
#define POPCORE_H

#include <stddef.h>
#include <stdint.h>

/* Later versions only add fields at the end. Require api->version >= POPCORE_API_VERSION. */
#define POPCORE_API_VERSION 1
#define POPCORE_CAPSULE "popcore.api"

typedef struct popcore_api popcore_api;

struct popcore_api {
    uint32_t version;
    uint32_t word_count;
    size_t state_size;

    /* Writes the state of an empty text. */
    void (*start)(const popcore_api *api, void *state);

    /* Writes the state after a word to `next_state`, which may be `state`, and returns the delta.
     * For an id out of range, the state is unchanged and the delta is NaN. */
    double (*advance)(const popcore_api *api, const void *state, uint32_t word, void *next_state);

    /* The deltas that `advance` would return, for states that are contiguous and a row of `width`
     * words each. Returns 0, or -1 without writing if an id is out of range. */
    int (*advance_beam)(const popcore_api *api, const void *states, size_t state_count,
                        const uint32_t *words, size_t width, double *deltas);

    /* The closing delta. */
    double (*finish)(const popcore_api *api, const void *state);

    /* For merging hypotheses: these ignore a state's accumulated score. */
    uint64_t (*hash_context)(const popcore_api *api, const void *state);
    int (*same_context)(const popcore_api *api, const void *first, const void *second);
};

#endif
