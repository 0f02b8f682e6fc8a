/* The kernels for AVX-512 with VNNI. plain.h, narrow.h and portable.c document the operations. */
#include "plan.h"

#ifdef __x86_64__
#include <immintrin.h>

static bool supported(void) {
    return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vnni") &&
           __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
}

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx512bw,avx512vnni,bmi,bmi2,popcnt"))), \
                             apply_to = function)
#else
#pragma GCC target("avx512bw,avx512vnni,bmi,bmi2,popcnt")
#endif

#define VECTOR_BYTES 64
#include "vector.h"

enum { DENSE_ROWS = 8, SMALL_PEAK = 0 };
#define DOT_COST 0.27f

typedef __mmask16 lanes;
INLINE lanes above(f32v a, f32v b) { return _mm512_cmp_ps_mask(a, b, _CMP_GT_OQ); }
INLINE u32v count_where(lanes where, u32v counts) {
    __m512i own = (__m512i)counts;
    return (u32v)_mm512_mask_add_epi32(own, where, own, _mm512_set1_epi32(1));
}
INLINE f32v zero_where(lanes where, f32v values) {
    return _mm512_mask_mov_ps(values, where, _mm512_setzero_ps());
}

INLINE void store_some(void *to, u8v value, size_t count) {
    _mm512_mask_storeu_epi8(to, _bzhi_u64(-1, count), (__m512i)value);
}

INLINE u8v least(u8v a, u8v b) { return (u8v)_mm512_min_epu8((__m512i)a, (__m512i)b); }
INLINE u8v greatest(u8v a, u8v b) { return (u8v)_mm512_max_epu8((__m512i)a, (__m512i)b); }
INLINE f32v lesser(f32v a, f32v b) { return _mm512_min_ps(a, b); }
INLINE f32v greater(f32v a, f32v b) { return _mm512_max_ps(a, b); }
INLINE u32v nearest(f32v values) { return (u32v)_mm512_cvtps_epi32(values); }

INLINE u32v ceiling(f32v values) {
    return (u32v)_mm512_cvt_roundps_epi32(values, _MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC);
}

INLINE u32v widen(const uint8_t *bytes) {
    return (u32v)_mm512_cvtepu8_epi32(_mm_loadu_si128((const __m128i *)bytes));
}

INLINE u8v narrow(u32v a, u32v b, int offset) {
    __m512i words = _mm512_packs_epi32((__m512i)a, (__m512i)b);
    if (offset) words = _mm512_adds_epi16(words, _mm512_set1_epi16(offset));
    u32v order = {0, 4, 8, 12, 1, 5, 9, 13};
    return (u8v)_mm512_permutexvar_epi32((__m512i)order, _mm512_packus_epi16(words, words));
}

/* With the intrinsic, GCC clears the mask's upper half a second time. */
INLINE u8v narrow_outcomes(lanes a, lanes b) {
    __mmask64 both;
    __asm__("kunpckwd %2, %1, %0" : "=k"(both) : "k"(b), "k"(a));
    return (u8v)_mm512_maskz_mov_epi8(both, _mm512_set1_epi8(1));
}

INLINE __m512i two_rows(const uint8_t *first, const uint8_t *second) {
    __m512i low = _mm512_castsi256_si512(_mm256_loadu_si256((const __m256i *)first));
    return _mm512_inserti64x4(low, _mm256_loadu_si256((const __m256i *)second), 1);
}

/* In every 16 bytes, word i gets byte i of each word. */
INLINE u32v transpose_words(u32v words) {
    __m512i order = _mm512_set4_epi32(0x0f0b0703, 0x0e0a0602, 0x0d090501, 0x0c080400);
    return (u32v)_mm512_shuffle_epi8((__m512i)words, order);
}

/* Bring four channels of each row into each 16 bytes, and transpose those. */
INLINE void interleave(const uint8_t *const rows[4], size_t offset, u32v *pair) {
    __m512i upper = two_rows(rows[0] + offset, rows[1] + offset);
    __m512i lower = two_rows(rows[2] + offset, rows[3] + offset);
    u32v order = {0, 8, 16, 24, 1, 9, 17, 25, 2, 10, 18, 26, 3, 11, 19, 27};
    UNROLL for (int j = 0; j < 2; j++) {
        __m512i squares = _mm512_permutex2var_epi32(upper, (__m512i)(order + 4 * j), lower);
        pair[j] = transpose_words((u32v)squares);
    }
}

INLINE uint64_t nonzero_bits(const uint8_t *bytes) {
    return _mm512_test_epi8_mask((__m512i)load(bytes), (__m512i)load(bytes));
}

INLINE uint32_t lowest_bit(uint64_t bits) { return _tzcnt_u64(bits); }

INLINE u16v high_bytes_times(u16v words, u16v value) {
    return (u16v)_mm512_maddubs_epi16((__m512i)(value << 8), (__m512i)words);
}

/* With the intrinsic, GCC copies each sum to another register and back. */
INLINE u32v dot4(const bool small, u32v sums, u16v inputs, u16v weights) {
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(inputs), "v"(weights));
    return sums;
}

#define HAS_QUADS
static const u32v LANE_NUMBERS = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

INLINE lanes nonzero_lanes(u32v values) {
    return _mm512_test_epi32_mask((__m512i)values, (__m512i)values);
}

/* The chosen lanes come first, and anything after them. */
INLINE u32v compress(lanes where, u32v values) {
    return (u32v)_mm512_mask_compress_epi32((__m512i)values, where, (__m512i)values);
}

/* In every 16 bytes, lane i of row j gets byte 4j + i of each row. */
INLINE void zip_four(u16v rows[4]) {
    __m512i low[2], high[2];
    UNROLL for (int i = 0; i < 2; i++) {
        low[i] = _mm512_unpacklo_epi8((__m512i)rows[2 * i], (__m512i)rows[2 * i + 1]);
        high[i] = _mm512_unpackhi_epi8((__m512i)rows[2 * i], (__m512i)rows[2 * i + 1]);
    }
    rows[0] = (u16v)_mm512_unpacklo_epi16(low[0], low[1]);
    rows[1] = (u16v)_mm512_unpackhi_epi16(low[0], low[1]);
    rows[2] = (u16v)_mm512_unpacklo_epi16(high[0], high[1]);
    rows[3] = (u16v)_mm512_unpackhi_epi16(high[0], high[1]);
}

#include "vector_kernels.h"

#ifdef __clang__
#pragma clang attribute pop
#endif

const es_path es_avx512 = {"avx512", VECTOR_BYTES + ES_QUADS, DOT_COST, supported, KERNELS};
#endif
