/* A tile of either product, whose sums stay in registers, for each instruction set. */
#include "bytes.h"

#ifdef BYTE_KERNELS
#include <immintrin.h>
#include <string.h>

#define VNNI __attribute__((target("avx512f,avx512bw,avx512vnni")))
#define INLINE static inline __attribute__((always_inline))
#define EACH(r, count) _Pragma("GCC unroll 8") for (int r = 0; r < count; r++)

INLINE int32_t word_at(const uint8_t *four) {
    int32_t word;
    memcpy(&word, four, QUAD);
    return word;
}

/* Adds four unsigned bytes times each lane's four signed ones. Written with the intrinsic, GCC
 * copies every sum to another register and back. */
VNNI INLINE void multiply(__m512i sums[2], const uint8_t *four, __m512i low, __m512i high) {
    __m512i spread = _mm512_set1_epi32(word_at(four));
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums[0]) : "v"(spread), "v"(low));
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums[1]) : "v"(spread), "v"(high));
}

#define EACH_VECTOR EACH(r, ROWS) EACH(half, 2)

VNNI static void convolve_vnni(Shape s, const uint8_t *const *corners, const int8_t *weights,
                               int peak, Tile tile) {
    __m512i sums[ROWS][2];
    EACH_VECTOR sums[r][half] = _mm512_loadu_si512(tile[r] + half * LANES);
    for (size_t y = 0; y < 3; y++) {
        size_t at = y * (s.width + 2) * s.channels, end = at + 3 * s.channels;
        for (; at < end; at += QUAD, weights += 2 * VECTOR) {
            __m512i low = _mm512_loadu_si512(weights), high = _mm512_loadu_si512(weights + VECTOR);
            EACH(r, ROWS) multiply(sums[r], corners[r] + at, low, high);
        }
    }
    EACH_VECTOR _mm512_storeu_si512(tile[r] + half * LANES, sums[r][half]);
}

VNNI static void correlate_vnni(const uint8_t *spikes, const uint8_t *gradient, size_t plane,
                                const size_t *places, size_t count, int peak, Tile tile) {
    __m512i sums[ROWS][2];
    EACH_VECTOR sums[r][half] = _mm512_loadu_si512(tile[r] + half * LANES);
    for (size_t i = 0; i < count; i++) {
        const uint8_t *from = gradient + places[i], *seen = spikes + places[i];
        __m512i low = _mm512_load_si512(from), high = _mm512_load_si512(from + plane);
        EACH(r, ROWS) multiply(sums[r], seen + r * QUAD, low, high);
    }
    EACH_VECTOR _mm512_storeu_si512(tile[r] + half * LANES, sums[r][half]);
}

/* AVX2 has registers for a quarter of a tile, and multiplies bytes in twos, to 16 bits. With small
 * inputs, RUN such results can be added before they are widened, which halves the multiplying. */
enum { PART = ROWS / 2, RUN = BLOCK / QUAD, SMALL_PEAK = 16 };
#define EACH_PART \
    for (int first = 0; first < ROWS; first += PART) for (int half = 0; half < 2; half++)

KERNEL INLINE __m256i widened(__m256i twos) {
    return _mm256_madd_epi16(twos, _mm256_set1_epi16(1));
}

KERNEL INLINE void multiply_twos(bool small, __m256i sums[2], const uint8_t *four,
                                 const void *by) {
    __m256i spread = _mm256_set1_epi32(word_at(four));
    EACH(j, 2) {
        __m256i twos = _mm256_maddubs_epi16(spread, _mm256_loadu_si256((const __m256i *)by + j));
        sums[j] = small ? _mm256_add_epi16(sums[j], twos) : _mm256_add_epi32(sums[j], widened(twos));
        __asm__("" : "+x"(sums[j]));
    }
}

KERNEL INLINE void empty(bool small, __m256i sums[PART][2], Tile tile, int first, int half) {
    EACH(r, PART) EACH(j, 2) {
        __m256i *to = (__m256i *)(tile[first + r] + half * LANES) + j;
        *to = _mm256_add_epi32(*to, small ? widened(sums[r][j]) : sums[r][j]);
    }
}

KERNEL INLINE void convolve_twos(bool small, Shape s, const uint8_t *const *corners,
                                 const int8_t *weights, Tile tile) {
    const size_t length = 3 * s.channels, run = small ? RUN * QUAD : length;
    EACH_PART {
        const int8_t *by = weights + half * VECTOR;
        const uint8_t *own[PART];
        EACH(r, PART) own[r] = corners[first + r];
        for (size_t y = 0; y < 3; y++)
            for (size_t at = y * (s.width + 2) * s.channels, end = at + length; at < end;) {
                __m256i sums[PART][2] = {0};
                _Pragma("GCC unroll 2")
                for (const size_t stop = at + run; at < stop; at += QUAD, by += 2 * VECTOR)
                    EACH(r, PART) multiply_twos(small, sums[r], own[r] + at, by);
                empty(small, sums, tile, first, half);
            }
    }
}

KERNEL INLINE void correlate_twos(bool small, const uint8_t *spikes, const uint8_t *gradient,
                                  size_t plane, const size_t *places, size_t count, Tile tile) {
    EACH_PART for (size_t i = 0; i < count;) {
        const uint8_t *seen = spikes + first * QUAD, *by = gradient + half * plane;
        __m256i sums[PART][2] = {0};
        for (const size_t stop = small ? least(i + RUN, count) : count; i < stop; i++)
            EACH(r, PART) multiply_twos(small, sums[r], seen + places[i] + r * QUAD, by + places[i]);
        empty(small, sums, tile, first, half);
    }
}

KERNEL static void convolve_avx2(Shape s, const uint8_t *const *corners, const int8_t *weights,
                                 int peak, Tile tile) {
    if (peak <= SMALL_PEAK)
        convolve_twos(true, s, corners, weights, tile);
    else
        convolve_twos(false, s, corners, weights, tile);
}

KERNEL static void correlate_avx2(const uint8_t *spikes, const uint8_t *gradient, size_t plane,
                                  const size_t *places, size_t count, int peak, Tile tile) {
    if (peak <= SMALL_PEAK)
        correlate_twos(true, spikes, gradient, plane, places, count, tile);
    else
        correlate_twos(false, spikes, gradient, plane, places, count, tile);
}

const Products *bytes_products(void) {
    static const Products vnni = {convolve_vnni, correlate_vnni, 255 * 128};
    static const Products avx2 = {convolve_avx2, correlate_avx2, INT16_MAX / 2};
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vnni")) return &vnni;
    return __builtin_cpu_supports("avx2") ? &avx2 : NULL;
}
#else
const Products *bytes_products(void) { return NULL; }
#endif
