/* Event-driven 3x3 convolution (stride 1, padding 1) for training.
 *
 * Both kernels spend one load on every multiply-add, so they beat a dense convolution only
 * while those loads hit the L1 cache. Each therefore works on LANES outputs at a time (a tile)
 * and cuts the array that it reads at random into blocks of about L1_VECTORS vectors.
 */
#ifndef EVERSPIKE_SPARSE_H
#define EVERSPIKE_SPARSE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

enum {
    LANES = 16,       /* floats in a vector */
    TAPS = 9,         /* weights between one input channel and one output channel */
    L1_VECTORS = 576, /* 36 KB of a 48 KB cache; the rest is for what streams past */
    MAX_EXTENT = 8192 /* of channels and of width, so that both fit a 16-bit key */
};

typedef struct {
    size_t images, height, width, inputs, outputs;
} Shape;

/* A channels-last tensor without its zeros. */
typedef struct {
    const uint16_t *masks;    /* a bit for each element, set where it is not zero */
    const float *values;      /* those elements, in order */
    const size_t *row_starts; /* the index in `values` at which each image row starts */
} Spikes;

#if defined(__x86_64__) && defined(__GNUC__)
#define SPARSE_KERNELS 1
#include <immintrin.h>
#define AVX512 __attribute__((target("avx512f,popcnt,prfchw")))

#ifdef _OPENMP
#define PRAGMA(text) _Pragma(#text)
#define PARALLEL_FOR(threads) PRAGMA(omp parallel for schedule(static) num_threads(threads))
#else
#define PARALLEL_FOR(threads)
#endif

static inline size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

/* Where part `part` starts when `total` items are cut into `parts` nearly equal runs. */
static inline size_t cut(size_t total, size_t part, size_t parts) { return total * part / parts; }

/* Memory aligned to a cache line, or NULL. */
static inline void *allocate(size_t bytes) { return aligned_alloc(64, (bytes / 64 + 1) * 64); }

AVX512 static inline __m512i lane_numbers(void) {
    return _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
}

/* Stop the compiler from addressing through base plus index, with which a multiply-add from
 * memory takes two issue slots. */
#define IN_REGISTER(pointer) __asm__("" : "+r"(pointer))

/* Fill `masks` and the start of `values`, which is as long as `dense`. Returns how many values. */
size_t sparse_compress(const float *dense, size_t vectors, uint16_t *masks, float *values,
                       size_t threads);

/* Fill `row_starts`, whose last of `rows + 1` entries is the number of values. */
void sparse_index_rows(const uint16_t *masks, size_t rows, size_t row_masks, size_t *row_starts);

/* Weights and their gradient are [outputs / LANES][inputs][3][3][LANES]; the output and its
 * gradient are channels-last. Both functions return false when memory runs out. */
bool sparse_forward(Shape shape, Spikes spikes, const float *weights, float *output,
                    size_t threads);
bool sparse_weight_gradient(Shape shape, Spikes spikes, const float *output_gradient,
                            float *weight_gradient, size_t threads);

#endif
#endif
