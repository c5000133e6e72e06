"""Cython declarations of popcore.h, which documents them."""

from libc.stdint cimport uint32_t, uint64_t


cdef extern from "popcore.h":
    const uint32_t POPCORE_API_VERSION
    const char* POPCORE_CAPSULE

    ctypedef struct popcore_api:
        uint32_t version
        uint32_t word_count
        size_t state_size
        void (*start)(const popcore_api*, void*) noexcept nogil
        double (*advance)(const popcore_api*, const void*, uint32_t, void*) noexcept nogil
        int (*advance_beam)(
            const popcore_api*, const void*, size_t, const uint32_t*, size_t, double*
        ) noexcept nogil
        double (*finish)(const popcore_api*, const void*) noexcept nogil
        uint64_t (*hash_context)(const popcore_api*, const void*) noexcept nogil
        int (*same_context)(const popcore_api*, const void*, const void*) noexcept nogil
