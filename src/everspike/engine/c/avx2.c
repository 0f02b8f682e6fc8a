/* The kernels for AVX2. plain.h, narrow.h and portable.c document the operations. */
#include "plan.h"

#ifdef __x86_64__
#include <immintrin.h>

static bool supported(void) {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
           __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("popcnt");
}

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,bmi,bmi2,popcnt"))), apply_to = function)
#else
#pragma GCC target("avx2,bmi,bmi2,popcnt")
#endif

#define VECTOR_BYTES 32
#include "vector.h"

#define OWN_CONVERSIONS
#include "plain.h"

enum { DENSE_ROWS = 4, SMALL_PEAK = 128 };
#define DOT_COST 0.8f

INLINE u8v least(u8v a, u8v b) { return (u8v)_mm256_min_epu8((__m256i)a, (__m256i)b); }
INLINE u8v greatest(u8v a, u8v b) { return (u8v)_mm256_max_epu8((__m256i)a, (__m256i)b); }
INLINE f32v lesser(f32v a, f32v b) { return _mm256_min_ps(a, b); }
INLINE f32v greater(f32v a, f32v b) { return _mm256_max_ps(a, b); }
INLINE u32v nearest(f32v values) { return (u32v)_mm256_cvtps_epi32(values); }
INLINE u32v ceiling(f32v values) { return nearest(_mm256_ceil_ps(values)); }

INLINE u32v widen(const uint8_t *bytes) {
    return (u32v)_mm256_cvtepu8_epi32(_mm_loadu_si128((const __m128i *)bytes));
}

INLINE u8v in_order(__m256i packed) {
    return (u8v)_mm256_permutevar8x32_epi32(packed, (__m256i)(u32v){0, 4, 1, 5});
}

INLINE u8v narrow(u32v a, u32v b, int offset) {
    __m256i words = _mm256_packs_epi32((__m256i)a, (__m256i)b);
    if (offset) words = _mm256_adds_epi16(words, _mm256_set1_epi16(offset));
    return in_order(_mm256_packus_epi16(words, words));
}

INLINE u8v narrow_outcomes(lanes a, lanes b) {
    __m256i words = _mm256_packs_epi32((__m256i)a, (__m256i)b);
    return in_order(_mm256_packs_epi16(words, words)) & 1;
}

INLINE __m256i two_rows(const uint8_t *first, const uint8_t *second) {
    __m256i high = _mm256_cvtepu8_epi16(_mm_loadu_si128((const __m128i *)second));
    return _mm256_cvtepu8_epi16(_mm_loadu_si128((const __m128i *)first)) | high << 8;
}

INLINE void interleave(const uint8_t *const rows[4], size_t offset, u32v *pair) {
    __m256i upper = two_rows(rows[0] + offset, rows[1] + offset);
    __m256i lower = two_rows(rows[2] + offset, rows[3] + offset);
    __m256i low = _mm256_unpacklo_epi16(upper, lower), high = _mm256_unpackhi_epi16(upper, lower);
    pair[0] = (u32v)_mm256_permute2x128_si256(low, high, 0x20);
    pair[1] = (u32v)_mm256_permute2x128_si256(low, high, 0x31);
}

INLINE uint64_t nonzero_bits(const uint8_t *bytes) {
    uint32_t low = _mm256_movemask_epi8((__m256i)(load(bytes) == 0));
    uint32_t high = _mm256_movemask_epi8((__m256i)(load(bytes + 32) == 0));
    return ~((uint64_t)high << 32 | low);
}

INLINE uint32_t lowest_bit(uint64_t bits) { return _tzcnt_u64(bits); }

#define HAS_DOT2
INLINE u32v dot2(u32v sums, u16v inputs, u16v weights) {
    sums += (u32v)_mm256_madd_epi16((__m256i)inputs, (__m256i)weights);
    OPAQUE_VECTOR(sums);
    return sums;
}

/* Each word's two unsigned inputs times its two signed weights. Large inputs would saturate it. */
#define HAS_TWOS
INLINE u16v twos(u16v inputs, u16v weights) {
    return (u16v)_mm256_maddubs_epi16((__m256i)inputs, (__m256i)weights);
}

/* In every 16 bytes, one half of `a` and the same half of `b`, byte by byte in turn. */
INLINE u16v zip(u16v a, u16v b, const int half) {
    return (u16v)(half ? _mm256_unpackhi_epi8((__m256i)a, (__m256i)b)
                       : _mm256_unpacklo_epi8((__m256i)a, (__m256i)b));
}

/* In every 16 bytes, `a` gets the even lanes of both, and `b` the odd ones. */
INLINE void unzip_lanes(u16v *a, u16v *b) {
    const f32v first = (f32v)*a, second = (f32v)*b;
    *a = (u16v)_mm256_shuffle_ps(first, second, 0x88);
    *b = (u16v)_mm256_shuffle_ps(first, second, 0xDD);
}

INLINE u32v dot4(const bool small, u32v sums, u16v inputs, u16v weights) {
    if (small) return dot2(sums, twos(inputs, weights), (u16v){0} + 1);
    return dot2(dot2(sums, inputs & 255, low_bytes(weights)), inputs >> 8, high_bytes(weights));
}

#include "vector_kernels.h"

#ifdef __clang__
#pragma clang attribute pop
#endif

const es_path es_avx2 = {"avx2", VECTOR_BYTES + ES_RUNS, DOT_COST, supported, KERNELS};
#endif
