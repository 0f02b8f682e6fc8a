#include "bank.h"

#include <float.h>

/* Compile a function for each x86 vector width, where the loader can choose among them. */
#if defined(__x86_64__) && defined(__GLIBC__) && __GNUC__ >= 12
#define WIDEST __attribute__((target_clones("arch=x86-64-v4", "avx2", "default")))
#else
#define WIDEST
#endif

/* Newton's method falls towards the root from above, until rounding stops it. For value >= 1. */
static float root(float value) {
    float guess = value;
    for (;;) {
        float better = (guess + value / guess) / 2;
        if (!(better < guess)) return guess;
        guess = better;
    }
}

static int16_t rounded(float value) { return (int16_t)(value + (value < 0 ? -0.5f : 0.5f)); }

/* Scale the largest magnitude to 1. What is zero or not finite becomes all zeros, and gives 0. */
WIDEST static int rescale(float *vector, size_t size) {
    union { float real; int32_t bits; } each, peak = {0};
    for (size_t i = 0; i < size; i++) {
        each.real = vector[i];
        each.bits &= INT32_MAX; /* magnitudes sort as their bits do, with NaN above them all */
        peak.bits = each.bits > peak.bits ? each.bits : peak.bits;
    }
    int usable = peak.real >= FLT_MIN && peak.real <= FLT_MAX;
    for (size_t i = 0; usable && i < size; i++) vector[i] /= peak.real;
    for (size_t i = 0; !usable && i < size; i++) vector[i] = 0;
    return usable;
}

static void normalise(float *vector, size_t size) {
    if (!rescale(vector, size)) return;
    float squares = 0;
    for (size_t i = 0; i < size; i++) squares += vector[i] * vector[i];
    float shrink = 1 / root(squares);
    for (size_t i = 0; i < size; i++) vector[i] *= shrink;
}

WIDEST static void damp(const es_head *head, float *restrict vector, int16_t *restrict work) {
    size_t size = head->size, reach = (size_t)INT32_MAX / 128 / size - 1;
    float levels = (float)(reach < INT16_MAX ? reach : INT16_MAX);
    rescale(vector, size);
    for (size_t i = 0; i < size; i++) work[i] = rounded(vector[i] *= levels);
    for (size_t axis = 0; axis < head->rank; axis++) {
        const int8_t *row = head->axes + axis * size;
        int32_t sum = 0;
        for (size_t i = 0; i < size; i++) sum += (int16_t)row[i] * work[i];
        float share = (float)sum * head->damping[axis];
        for (size_t i = 0; i < size; i++) vector[i] -= share * (float)row[i];
    }
}

WIDEST static void affine(const es_head *head, const int64_t *total, float weight, float *vector) {
    for (size_t i = 0; i < head->size; i++)
        vector[i] = (float)total[i] * head->scale[i] + weight * head->bias[i];
}

void es_vector(const es_head *head, const int64_t *total, int64_t weight, float *vector,
               int16_t *work) {
    affine(head, total, (float)weight, vector);
    if (head->rank) damp(head, vector, work);
    normalise(vector, head->size);
}

void es_direction(float *vector, size_t size, int16_t *direction) {
    normalise(vector, size);
    for (size_t i = 0; i < size; i++) direction[i] = rounded(vector[i] * ES_GRID);
}

float es_gain(float noise, int64_t examples) {
    float share = noise / (float)examples;
    return root(1 + (share < 1 ? share : 1));
}

/* Unsigned, so that even damaged directions cannot overflow. */
WIDEST static float cosine(const int16_t *one, const int16_t *other, size_t size) {
    uint32_t sum = 0;
    for (size_t i = 0; i < size; i++) sum += (uint32_t)(one[i] * other[i]);
    return (float)(int32_t)sum / (ES_GRID * ES_GRID);
}

float es_penalty(const int16_t *sample, size_t size, const int16_t *rivals, size_t count,
                 float weight) {
    float best = 0;
    for (size_t rival = 0; rival < count; rival++) {
        float found = cosine(sample, rivals + rival * size, size);
        best = found > best ? found : best;
    }
    return weight * best;
}

float es_score(const int16_t *sample, size_t size, const int16_t *direction, float gain,
               float penalty) {
    return cosine(sample, direction, size) * gain - penalty;
}
