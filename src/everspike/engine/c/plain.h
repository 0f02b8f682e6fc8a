/* The operations that every path defines, in plain C. This is what they mean. */

/* The outcome of a comparison in each 32-bit lane, and what can be done with it. */
typedef u32v lanes;
INLINE lanes above(f32v a, f32v b) { return (lanes)(a > b); }
INLINE u32v count_where(lanes where, u32v counts) { return counts - where; }
INLINE f32v zero_where(lanes where, f32v values) { return (f32v)(~where & (u32v)values); }

/* Store the first `count` bytes. */
INLINE void store_some(void *to, u8v value, size_t count) { memcpy(to, &value, count); }

#ifndef OWN_CONVERSIONS
#define EACH(type, count, expression)                       \
    type result = {0};                                      \
    for (int i = 0; i < count; i++) result[i] = expression; \
    return result

INLINE u8v least(u8v a, u8v b) { EACH(u8v, VECTOR_BYTES, a[i] < b[i] ? a[i] : b[i]); }
INLINE u8v greatest(u8v a, u8v b) { EACH(u8v, VECTOR_BYTES, a[i] > b[i] ? a[i] : b[i]); }
INLINE f32v lesser(f32v a, f32v b) { EACH(f32v, LANES, a[i] < b[i] ? a[i] : b[i]); }
INLINE f32v greater(f32v a, f32v b) { EACH(f32v, LANES, a[i] > b[i] ? a[i] : b[i]); }

/* Rounded up, for magnitudes below 2^30. */
INLINE u32v ceiling(f32v values) {
    u32v whole = (u32v)__builtin_convertvector(values, i32v);
    return count_where(above(values, to_floats(whole)), whole);
}

/* Rounded to the nearest, and halves to even, for magnitudes below 2^22. */
INLINE u32v nearest(f32v values) { return (u32v)(values + 0x1.8p23f) - 0x4b400000; }

/* A vector of lanes from as many bytes. */
INLINE u32v widen(const uint8_t *bytes) { EACH(u32v, LANES, bytes[i]); }

/* A pair's signed lanes plus a small `offset`, clipped to bytes, in the first half of a vector. */
INLINE uint8_t clipped(int32_t value) { return value < 0 ? 0 : value > 255 ? 255 : value; }
INLINE u8v narrow(u32v a, u32v b, int offset) {
    EACH(u8v, PAIR, clipped((i < LANES ? a : b)[i % LANES] + offset));
}

/* A pair's outcomes as bytes of 0 or 1, in the first half of a vector. */
INLINE u8v narrow_outcomes(lanes a, lanes b) {
    EACH(u8v, PAIR, (i < LANES ? a : b)[i % LANES] & 1);
}

/* A pair in which each lane holds its channel's byte from each of four rows. */
INLINE void interleave(const uint8_t *const rows[4], size_t offset, u32v *pair) {
    for (int j = 0; j < 2; j++, offset += LANES)
        pair[j] = widen(rows[0] + offset) | widen(rows[1] + offset) << 8 |
                  widen(rows[2] + offset) << 16 | widen(rows[3] + offset) << 24;
}
#endif
