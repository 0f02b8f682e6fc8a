/* What the paths with 16-byte vectors share: NEON on Arm, SSE2 on x86, and plain C elsewhere. */
#if defined __aarch64__ || defined __SSE2__
#define OWN_CONVERSIONS
#endif
#include "plain.h"

#ifdef __aarch64__
INLINE u8v least(u8v a, u8v b) { return vminq_u8(a, b); }
INLINE u8v greatest(u8v a, u8v b) { return vmaxq_u8(a, b); }
INLINE f32v lesser(f32v a, f32v b) { return vminq_f32(a, b); }
INLINE f32v greater(f32v a, f32v b) { return vmaxq_f32(a, b); }
INLINE u32v ceiling(f32v values) { return (u32v)vcvtpq_s32_f32(values); }
INLINE u32v nearest(f32v values) { return (u32v)vcvtnq_s32_f32(values); }
INLINE u32v widen(const uint8_t *from) { return vmovl_u16(vget_low_u16(vmovl_u8(vld1_u8(from)))); }

INLINE u8v narrow(u32v a, u32v b, int offset) {
    int16x8_t words = vqmovn_high_s32(vqmovn_s32((i32v)a), (i32v)b);
    if (offset) words = vqaddq_s16(words, vdupq_n_s16(offset));
    return vcombine_u8(vqmovun_s16(words), vdup_n_u8(0));
}

INLINE u8v narrow_outcomes(lanes a, lanes b) {
    u8v words = (u8v)vuzp1q_u16((u16v)a, (u16v)b);
    return (u8v)vuzp1q_u8(words, words) & 1;
}

INLINE void interleave(const uint8_t *const rows[4], size_t offset, u32v *pair) {
    u16v upper = (u16v)vzip1q_u8(load(rows[0] + offset), load(rows[1] + offset));
    u16v lower = (u16v)vzip1q_u8(load(rows[2] + offset), load(rows[3] + offset));
    pair[0] = (u32v)vzip1q_u16(upper, lower);
    pair[1] = (u32v)vzip2q_u16(upper, lower);
}

#elif defined __SSE2__
INLINE u8v least(u8v a, u8v b) { return (u8v)_mm_min_epu8((__m128i)a, (__m128i)b); }
INLINE u8v greatest(u8v a, u8v b) { return (u8v)_mm_max_epu8((__m128i)a, (__m128i)b); }
INLINE f32v lesser(f32v a, f32v b) { return _mm_min_ps(a, b); }
INLINE f32v greater(f32v a, f32v b) { return _mm_max_ps(a, b); }
INLINE u32v nearest(f32v values) { return (u32v)_mm_cvtps_epi32(values); }

INLINE u32v ceiling(f32v values) {
    u32v whole = nearest(values);
    return count_where(above(values, to_floats(whole)), whole);
}

INLINE u32v widen(const uint8_t *bytes) {
    __m128i zero = {0};
    return (u32v)_mm_unpacklo_epi16(_mm_unpacklo_epi8((__m128i)load(bytes), zero), zero);
}

INLINE u8v narrow(u32v a, u32v b, int offset) {
    __m128i words = _mm_packs_epi32((__m128i)a, (__m128i)b);
    if (offset) words = _mm_adds_epi16(words, _mm_set1_epi16(offset));
    return (u8v)_mm_packus_epi16(words, words);
}

INLINE u8v narrow_outcomes(lanes a, lanes b) {
    __m128i words = _mm_packs_epi32((__m128i)a, (__m128i)b);
    return (u8v)_mm_packs_epi16(words, words) & 1;
}

INLINE __m128i two_rows(const uint8_t *first, const uint8_t *second) {
    return _mm_unpacklo_epi8((__m128i)load(first), (__m128i)load(second));
}

INLINE void interleave(const uint8_t *const rows[4], size_t offset, u32v *pair) {
    __m128i upper = two_rows(rows[0] + offset, rows[1] + offset);
    __m128i lower = two_rows(rows[2] + offset, rows[3] + offset);
    pair[0] = (u32v)_mm_unpacklo_epi16(upper, lower);
    pair[1] = (u32v)_mm_unpackhi_epi16(upper, lower);
}
#endif

/* A bit for each of 64 bytes that is not zero. */
INLINE uint64_t nonzero_bits(const uint8_t *bytes) {
    typedef uint64_t u64v VECTOR;
    uint64_t bits = 0;
    UNROLL for (int i = 0; i < 64; i += VECTOR_BYTES) {
#ifdef __SSE2__
        bits |= (uint64_t)(uint16_t)~_mm_movemask_epi8((__m128i)(u64v)(load(bytes + i) == 0)) << i;
#else
        /* Each byte keeps its own bit, and multiplying adds the eight into the top byte. */
        u64v own = (u64v)(load(bytes + i) != 0) & 0x8040201008040201;
        UNROLL for (int j = 0; j < 2; j++) bits |= own[j] * 0x0101010101010101 >> 56 << (i + 8 * j);
#endif
    }
    return bits;
}

/* The index of the lowest bit that is set, or anything up to 64 if none is. */
INLINE uint32_t lowest_bit(uint64_t bits) { return __builtin_ctzll(bits | 1ull << 63); }

/* Each word's signed high byte times `value`, which is below 256. */
INLINE u16v high_bytes_times(u16v words, u16v value) { return high_bytes(words) * value; }
