/* A 3x3 convolution and its gradients in bytes, with AVX-512 VNNI or AVX2.
 *
 * Floats are (image, row, column, channel). Bytes have that layout with a border of one pixel.
 * Sums are exact integers, so no result depends on the number of threads. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__x86_64__) && defined(__GNUC__)
#define BYTE_KERNELS
/* All but the products are plain loops, which the compiler turns into vectors. */
#define KERNEL __attribute__((target("avx2")))
#endif

/* Channels come in whole blocks, and one instruction multiplies four bytes in each lane. */
enum { LANES = 16, BLOCK = 32, QUAD = 4, TAPS = 9, MAX_CHANNELS = 4096, MAX_SIDE = 4096 };
/* A gradient is stored as an unsigned byte, with this for zero. */
enum { MIDDLE = 128 };
/* Both products work on a tile of ROWS by BLOCK sums. */
enum { ROWS = 8, VECTOR = LANES * QUAD };
typedef int32_t Tile[ROWS][BLOCK] __attribute__((aligned(VECTOR)));

typedef struct {
    size_t images, height, width, channels;
} Shape;

/* One instruction set's products. `peak` is the largest unsigned byte. */
typedef struct {
    /* Add BLOCK outputs of the ROWS pixels whose windows begin at `corners`. */
    void (*convolve)(Shape s, const uint8_t *const *corners, const int8_t *weights, int peak,
                     Tile sums);
    /* Add the products of ROWS inputs and BLOCK outputs, over the pixels at `places`. The second
     * half of the outputs lies `plane` bytes after the first. */
    void (*correlate)(const uint8_t *spikes, const uint8_t *gradient, size_t plane,
                      const size_t *places, size_t count, int peak, Tile sums);
    /* The largest product of a signed and an unsigned byte that they can take. */
    int most;
} Products;

/* Those of this CPU, or NULL. */
const Products *bytes_products(void);

static inline size_t least(size_t a, size_t b) { return a < b ? a : b; }

static inline size_t pixel_count(Shape s) { return s.images * s.height * s.width; }

static inline size_t bordered_area(Shape s) { return (s.height + 2) * (s.width + 2); }

/* bytes = spikes * levels. Returns the largest, or -1 unless all are whole, from 0 to 255. */
int bytes_from_spikes(Shape shape, const float *spikes, float levels, uint8_t *bytes, int threads);

/* largest = the greatest magnitude in each channel. */
void bytes_largest(Shape shape, const float *values, float *largest, int threads);

/* bytes = floor(gradient * factor + noise) + MIDDLE, with noise uniform in [0, 1). The noise
 * depends only on `seed` and on an element's place, so each image needs its own `places` entry. */
void bytes_from_gradient(Shape shape, const float *gradient, const float *factor, uint32_t seed,
                         const int64_t *places, uint8_t *bytes, int threads);

/* out = (the convolution of `bytes` with `weights` + start) * scale. The weights are laid out as
 * (output / BLOCK, tap, input / QUAD, BLOCK, QUAD). */
void bytes_convolve(Shape shape, const uint8_t *bytes, int peak, size_t outputs,
                    const int8_t *weights, const int32_t *start, const float *scale, float *out,
                    int threads);

/* sums (tap, input, output) = the sum over pixels of the tap's spike times the gradient.
 * False if memory runs out. */
bool bytes_correlate(Shape shape, const uint8_t *spikes, int peak, size_t outputs,
                     const uint8_t *gradient, float *sums, int threads);
