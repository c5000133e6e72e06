"""AVX2 intrinsics, and the run-time choice between them and portable code."""

from libc.stdint cimport uint32_t


cdef extern from *:
    """
    #include <stdlib.h>
    #if defined(__x86_64__) && defined(__GNUC__)
    #include <immintrin.h>
    #define AVX2_TARGET __attribute__((target("avx2,bmi,bmi2"), flatten))
    #define AVX2(name, ...) _mm256_##name(__VA_ARGS__)
    #define keep_scalar(x) ({ uint32_t scalar = (x); __asm__("" : "+r"(scalar)); scalar; })
    #define CPU_HAS_AVX2 (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"))
    #else  /* The AVX2 functions still compile, and are never called. */
    typedef int __m256i;
    #define AVX2_TARGET
    #define AVX2(name, ...) 0
    #define keep_scalar(x) (x)
    #define CPU_HAS_AVX2 0
    #endif
    #define SHOULD_USE_AVX2 (CPU_HAS_AVX2 && !getenv("POPCORE_PORTABLE"))
    #define vector_load(p) AVX2(loadu_si256, (const __m256i *)(p))
    #define vector_store(p, a) (void)AVX2(storeu_si256, (__m256i *)(p), a)
    #define vector_broadcast(x) AVX2(set1_epi32, x)
    #define vector_and(a, b) AVX2(and_si256, a, b)
    #define vector_add(a, b) AVX2(add_epi32, a, b)
    #define vector_add64(a, b) AVX2(add_epi64, a, b)
    #define vector_multiply(a, b) AVX2(mullo_epi32, a, b)
    #define vector_multiply_even(a, b) AVX2(mul_epu32, a, b)
    #define vector_shift_right(a, counts) AVX2(srlv_epi32, a, counts)
    #define vector_get_even(a) AVX2(blend_epi32, a, AVX2(set1_epi32, 0), 0xAA)
    #define vector_get_odd(a) AVX2(srli_epi64, a, 32)
    #define vector_merge_high(even, odd) AVX2(blend_epi32, vector_get_odd(even), odd, 0xAA)
    #define vector_match_bytes(a, b) (unsigned)AVX2(movemask_epi8, AVX2(cmpeq_epi8, a, b))
    """
    # Eight 32-bit lanes. The "64", "even" and "odd" operations see four 64-bit lanes.
    ctypedef struct Vector "__m256i":
        pass
    # A function with this return type may use AVX2, as may all that is inlined into it.
    ctypedef void avx2_void "AVX2_TARGET void"

    # False if the environment has POPCORE_PORTABLE. Read it once, when a module is imported.
    const bint SHOULD_USE_AVX2

    # Returns `value`, and stops the compiler from vectorising the loop that computes it.
    uint32_t keep_scalar(uint32_t value) noexcept nogil

    Vector vector_load(const void* source) noexcept nogil
    void vector_store(void* target, Vector a) noexcept nogil
    Vector vector_broadcast(uint32_t value) noexcept nogil
    Vector vector_and(Vector a, Vector b) noexcept nogil
    Vector vector_add(Vector a, Vector b) noexcept nogil
    Vector vector_add64(Vector a, Vector b) noexcept nogil
    Vector vector_multiply(Vector a, Vector b) noexcept nogil
    Vector vector_multiply_even(Vector a, Vector b) noexcept nogil
    Vector vector_shift_right(Vector a, Vector counts) noexcept nogil
    Vector vector_get_even(Vector a) noexcept nogil
    Vector vector_get_odd(Vector a) noexcept nogil
    Vector vector_merge_high(Vector even, Vector odd) noexcept nogil
    uint32_t vector_match_bytes(Vector a, Vector b) noexcept nogil


cdef enum:
    SIMD_WIDTH = 8  # The 32-bit lanes of a Vector.
