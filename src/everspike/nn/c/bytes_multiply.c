/* The convolution and its weights' gradient, tile by tile. */
#include "bytes.h"

#ifdef BYTE_KERNELS
#include <immintrin.h>
#include <stdlib.h>
#include <string.h>

enum { PIXELS_IN_CACHE = 256 };

KERNEL void bytes_convolve(Shape s, const uint8_t *bytes, int peak, size_t outputs,
                           const int8_t *weights, const int32_t *start, const float *scale,
                           float *out, int threads) {
    const Products *products = bytes_products();
#pragma omp parallel for num_threads(threads)
    for (size_t first = 0; first < pixel_count(s); first += PIXELS_IN_CACHE) {
        size_t count = least(PIXELS_IN_CACHE, pixel_count(s) - first);
        const uint8_t *corners[PIXELS_IN_CACHE];
        for (size_t i = 0; i < PIXELS_IN_CACHE; i++) {
            size_t pixel = first + least(i, count - 1), row = pixel / s.width;
            size_t corner = (row + row / s.height * 2) * (s.width + 2) + pixel % s.width;
            corners[i] = bytes + corner * s.channels;
        }
        for (size_t c = 0; c < outputs; c += BLOCK)
            for (size_t i = 0; i < count; i += ROWS) {
                Tile sums;
                for (size_t r = 0; r < ROWS; r++) memcpy(sums[r], start + c, sizeof sums[r]);
                products->convolve(s, corners + i, weights + c * TAPS * s.channels, peak, sums);
                for (size_t r = 0; r < least(ROWS, count - i); r++) {
                    float *to = out + (first + i + r) * outputs + c;
#pragma omp simd
                    for (size_t j = 0; j < BLOCK; j++) to[j] = (float)sums[r][j] * scale[c + j];
                }
            }
    }
}

/* The weights' gradient sums over images, so it needs four of them in each lane:
 * (channel / LANES, image / QUAD, row, column, LANES, QUAD), with `zero` subtracted. */
KERNEL static uint8_t *interleave(Shape s, const uint8_t *bytes, uint8_t zero, int threads) {
    size_t groups = (s.images + QUAD - 1) / QUAD, area = bordered_area(s);
    uint8_t *packed = aligned_alloc(VECTOR, groups * area * s.channels * QUAD);
    if (!packed) return NULL;
#pragma omp parallel for num_threads(threads)
    for (size_t group = 0; group < groups; group++)
        for (size_t c = 0; c < s.channels; c += LANES)
            for (size_t pixel = 0; pixel < area; pixel++) {
                __m256i *to = (__m256i *)packed + 2 * ((c / LANES * groups + group) * area + pixel);
                __m256i low = {0}, high = {0};
                for (size_t i = 0; i < least(QUAD, s.images - group * QUAD); i++) {
                    const void *from = bytes + ((group * QUAD + i) * area + pixel) * s.channels + c;
                    __m128i own = _mm_sub_epi8(_mm_loadu_si128(from), _mm_set1_epi8(zero));
                    low |= _mm256_slli_epi32(_mm256_cvtepu8_epi32(own), 8 * i);
                    high |= _mm256_slli_epi32(_mm256_cvtepu8_epi32(_mm_srli_si128(own, 8)), 8 * i);
                }
                to[0] = low, to[1] = high;
            }
    return packed;
}

KERNEL bool bytes_correlate(Shape s, const uint8_t *spikes, int peak, size_t outputs,
                            const uint8_t *gradient, float *sums, int threads) {
    const Products *products = bytes_products();
    enum { CHUNK = PIXELS_IN_CACHE / 2 };
    uint8_t *seen = interleave(s, spikes, 0, threads);
    uint8_t *slopes = interleave((Shape){s.images, s.height, s.width, outputs}, gradient, MIDDLE,
                                 threads);
    size_t groups = (s.images + QUAD - 1) / QUAD, pixels = groups * s.height * s.width;
    size_t plane = groups * bordered_area(s) * VECTOR, row = (s.width + 2) * VECTOR;
    bool done = seen && slopes;
    memset(sums, 0, TAPS * s.channels * outputs * sizeof *sums);
#pragma omp parallel for num_threads(threads)
    for (size_t c = 0; c < (done ? outputs : 0); c += BLOCK)
        for (size_t first = 0; first < pixels; first += CHUNK) {
            size_t places[CHUNK], count = least(CHUNK, pixels - first);
            for (size_t i = 0; i < count; i++) {
                size_t y = (first + i) / s.width;
                places[i] = (y + y / s.height * 2) * row + (first + i) % s.width * VECTOR;
            }
            for (size_t input = 0; input < s.channels; input += ROWS)
                for (size_t tap = 0; tap < TAPS; tap++) {
                    const uint8_t *own = seen + input / LANES * plane + input % LANES * QUAD;
                    Tile tile = {0};
                    products->correlate(own + tap / 3 * row + tap % 3 * VECTOR,
                                        slopes + c / LANES * plane + row + VECTOR, plane, places,
                                        count, peak, tile);
                    for (size_t r = 0; r < ROWS; r++) {
                        float *to = sums + (tap * s.channels + input + r) * outputs + c;
#pragma omp simd
                        for (size_t j = 0; j < BLOCK; j++) to[j] += (float)tile[r][j];
                    }
                }
        }
    free(seen);
    free(slopes);
    return done;
}
#endif
