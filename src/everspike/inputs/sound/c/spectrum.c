/* One frame of samples to the levels of its mel bands. */
#include <string.h>

#include "sound.h"

/* The even and odd samples are the real and imaginary parts of a transform of half the size.
 * This tapers them, and takes its first two stages as transforms of four points. */
static void begin(const es_sound *sound, const float *samples, float *restrict re,
                  float *restrict im) {
    const int32_t apart = sound->window / 4;
    for (int32_t group = 0; group < sound->window / 8; group++, re += 4, im += 4) {
        const float *x = samples + sound->order[group], *w = sound->taper + sound->order[group];
        float r[4], i[4];
        for (int n = 0; n < 4; n++) {
            r[n] = x[n * apart] * w[n * apart];
            i[n] = x[n * apart + 1] * w[n * apart + 1];
        }
        re[0] = (r[0] + r[2]) + (r[1] + r[3]), im[0] = (i[0] + i[2]) + (i[1] + i[3]);
        re[1] = (r[0] - r[2]) + (i[1] - i[3]), im[1] = (i[0] - i[2]) - (r[1] - r[3]);
        re[2] = (r[0] + r[2]) - (r[1] + r[3]), im[2] = (i[0] + i[2]) - (i[1] + i[3]);
        re[3] = (r[0] - r[2]) - (i[1] - i[3]), im[3] = (i[0] - i[2]) + (r[1] - r[3]);
    }
}

/* Four butterflies, which a processor with vectors takes at once. */
static void butterflies(float *restrict ar, float *restrict ai, float *restrict br,
                        float *restrict bi, const float *restrict wr, const float *restrict wi) {
    for (int k = 0; k < 4; k++) {
        const float r = br[k] * wr[k] - bi[k] * wi[k], i = br[k] * wi[k] + bi[k] * wr[k];
        br[k] = ar[k] - r, bi[k] = ai[k] - i;
        ar[k] += r, ai[k] += i;
    }
}

static void add_turned(float *restrict sum_re, float *restrict sum_im, const float *re,
                       const float *im, const float *wr, const float *wi, int32_t count) {
    for (int32_t k = 0; k < count; k++) {
        sum_re[k] += re[k] * wr[k] - im[k] * wi[k];
        sum_im[k] += re[k] * wi[k] + im[k] * wr[k];
    }
}

/* Part the two real transforms again and join them: bins 0 to `size`. */
static void find_power(const float *re, const float *im, const float *wr, const float *wi,
                       int32_t size, float *restrict power) {
    for (int32_t k = 0; k <= size; k++) {
        const float odd_re = im[k] + im[size - k], odd_im = re[size - k] - re[k];
        const float r = (re[k] + re[size - k]) + (odd_re * wr[k] - odd_im * wi[k]);
        const float i = (im[k] - im[size - k]) + (odd_re * wi[k] + odd_im * wr[k]);
        power[k] = r * r + i * i;
    }
}

/* 10 log10, to 0.0001 dB: with m near 1, ln m = 2 atanh((m - 1) / (m + 1)). */
static float decibels(float power) {
    const uint32_t root_half = 0x3F3504F3;
    uint32_t bits;
    float m;
    power += 1e-30f;
    memcpy(&bits, &power, sizeof bits);
    bits += 0x3F800000 - root_half;
    const int32_t exponent = (int32_t)(bits >> 23) - 127;
    bits = (bits & 0x7FFFFF) + root_half;
    memcpy(&m, &bits, sizeof m);
    const float t = (m - 1) / (m + 1), square = t * t;
    return 3.0103f * (float)exponent + t * (8.68589f + square * (2.8952966f + square * 1.737178f));
}

void es_sound_frame(const es_sound *sound, const float *samples, float *scratch, float *frame) {
    const int32_t size = sound->window / 2, part = size & -size, bands = sound->bands;
    float *re = scratch, *im = re + size + 1, *spare = im + size + 1;
    const float *twiddles = sound->twiddles;

    begin(sound, samples, re, im);
    for (int32_t half = 4; half < part; twiddles += 2 * half, half *= 2)
        for (int32_t block = 0; block < size; block += 2 * half)
            for (int32_t k = 0, a = block; k < half; k += 4, a += 4)
                butterflies(re + a, im + a, re + a + half, im + a + half, twiddles + k,
                            twiddles + half + k);
    if (part < size) { /* The size has an odd factor: join that many transforms. */
        float *sum_re = spare, *sum_im = spare + size + 1;
        for (int32_t to = 0; to < size; to += part) {
            memcpy(sum_re + to, re, (size_t)part * sizeof *re);
            memcpy(sum_im + to, im, (size_t)part * sizeof *im);
        }
        for (int32_t from = part; from < size; from += part, twiddles += 2 * size)
            for (int32_t to = 0; to < size; to += part)
                add_turned(sum_re + to, sum_im + to, re + from, im + from, twiddles + to,
                           twiddles + size + to, part);
        spare = re, re = sum_re, im = sum_im;
    }
    re[size] = re[0], im[size] = im[0];
    find_power(re, im, twiddles, twiddles + size + 1, size, spare);

    const float *weight = sound->weights;
    float largest = 0, loudness = 0;
    for (int32_t band = 0; band < bands; band++) {
        float sum = 0;
        for (int32_t bin = sound->spans[2 * band]; bin < sound->spans[2 * band + 1]; bin++)
            sum += *weight++ * spare[bin];
        frame[band] = sum;
        largest = sum > largest ? sum : largest;
        loudness += band >= sound->voice_band ? sum : 0;
    }
    frame[bands] = largest, frame[bands + 1] = loudness;
    for (int32_t index = 0; index < ES_FRAME_FLOATS(bands); index++)
        frame[index] = decibels(frame[index]);
}
