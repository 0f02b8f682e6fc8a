/* From floats to bordered bytes. */
#include "bytes.h"

#ifdef BYTE_KERNELS
#include <string.h>

/* Paints an image's border, and returns where its first pixel goes. */
static uint8_t *frame(Shape s, uint8_t *bytes, size_t image, int border) {
    size_t row = (s.width + 2) * s.channels;
    uint8_t *start = bytes + image * (s.height + 2) * row;
    memset(start, border, row);
    memset(start + (s.height + 1) * row, border, row);
    for (size_t y = 1; y <= s.height + 1; y++)
        memset(start + y * row - s.channels, border, 2 * s.channels);
    return start + row + s.channels;
}

KERNEL int bytes_from_spikes(Shape s, const float *spikes, float levels, uint8_t *bytes,
                             int threads) {
    size_t length = s.width * s.channels;
    int wrong = 0, peak = 0;
#pragma omp parallel for num_threads(threads) reduction(| : wrong) reduction(max : peak)
    for (size_t image = 0; image < s.images; image++) {
        const float *restrict from = spikes + image * s.height * length;
        uint8_t *restrict to = frame(s, bytes, image, 0);
        for (size_t y = 0; y < s.height; y++, from += length, to += length + 2 * s.channels)
            for (size_t i = 0; i < length; i++) {
                const float value = from[i] * levels;
                const int whole = (int)value & 255;
                wrong |= value != (float)whole;
                peak = whole > peak ? whole : peak;
                to[i] = (uint8_t)whole;
            }
    }
    return wrong ? -1 : peak;
}

/* Without their signs, floats are in the order of their bits. */
KERNEL void bytes_largest(Shape s, const float *values, float *largest, int threads) {
    typedef int32_t Bits __attribute__((may_alias));
    int32_t most[MAX_CHANNELS] = {0};
#pragma omp parallel for num_threads(threads) reduction(max : most[:s.channels])
    for (size_t pixel = 0; pixel < pixel_count(s); pixel++) {
        const Bits *from = (const Bits *)values + pixel * s.channels;
#pragma omp simd
        for (size_t c = 0; c < s.channels; c++) {
            const int32_t size = from[c] & INT32_MAX;
            most[c] = size > most[c] ? size : most[c];
        }
    }
    memcpy(largest, most, s.channels * sizeof *largest);
}

/* Two rounds of multiplying and shifting turn counters into random bits. */
static inline uint32_t scramble(uint32_t x) {
    x *= 0x9e3779b1u;
    x = (x ^ x >> 15) * 0x85ebca77u;
    return x ^ x >> 13;
}

KERNEL void bytes_from_gradient(Shape s, const float *gradient, const float *factor, uint32_t seed,
                                const int64_t *places, uint8_t *bytes, int threads) {
    size_t size = s.height * s.width * s.channels;
#pragma omp parallel for num_threads(threads)
    for (size_t image = 0; image < s.images; image++) {
        const float *restrict from = gradient + image * size, *restrict own = factor;
        uint8_t *restrict to = frame(s, bytes, image, MIDDLE);
        uint32_t counter = (uint32_t)(seed + (uint64_t)places[image] * size);
        const int channels = (int)s.channels;
        for (size_t y = 0; y < s.height; y++, to += 2 * channels)
            for (size_t x = 0; x < s.width; x++, from += channels, to += channels) {
                for (int c = 0; c < channels; c++) {
                    const float noise = (float)(int)(scramble(counter + c) >> 18);
                    const int whole = (int)(from[c] * own[c] + (noise * (1.f / (1 << 14)) + MIDDLE));
                    to[c] = (uint8_t)(whole < 255 ? whole : 255);
                }
                counter += channels;
            }
    }
}
#endif
