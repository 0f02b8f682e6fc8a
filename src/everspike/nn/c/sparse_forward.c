/* The forward pass.
 *
 * The weights from a block of input channels to one tile of outputs stay in L1 while a few
 * images go by. A window of 3x3 output pixels slides along each row in registers, so a spike is
 * read once for nine multiply-adds.
 */
#include "sparse.h"

#ifdef SPARSE_KERNELS

enum {
    BLOCK = L1_VECTORS / TAPS, /* input channels in a block */
    CHANNEL_BYTES = TAPS * sizeof(__m512),
    CHUNK_PIXELS = 1024, /* enough to repay loading a block; few enough that lists stay in L2 */
    PREFETCH_PIXELS = 8
};

/* The spikes of one block of channels, pixel after pixel. */
typedef struct {
    uint8_t *counts;   /* of each pixel */
    uint32_t *offsets; /* of each spike's weights within the block, in bytes */
    float *values;
} List;

/* One thread's memory. Block b's list starts `b * pixels` counts and `b * capacity` spikes in. */
typedef struct {
    size_t pixels, capacity;
    List lists;
    __m512 *partial; /* one tile of the output, summed over the blocks so far */
    __m512 *carry;   /* for each column, two output rows that await further input rows */
} Scratch;

static List block_list(const Scratch *scratch, size_t block) {
    return (List){scratch->lists.counts + block * scratch->pixels,
                  scratch->lists.offsets + block * scratch->capacity,
                  scratch->lists.values + block * scratch->capacity};
}

AVX512 static void build_lists(const Scratch *scratch, const uint16_t *masks, const float *values,
                               size_t pixels, size_t inputs) {
    const __m512i first_offsets =
        _mm512_mullo_epi32(lane_numbers(), _mm512_set1_epi32(CHANNEL_BYTES));
    size_t lengths[MAX_EXTENT / BLOCK] = {0};
    for (size_t pixel = 0; pixel < pixels; pixel++) {
        for (size_t block = 0; block * BLOCK < inputs; block++) {
            List list = block_list(scratch, block);
            size_t length = lengths[block];
            __m512i offsets = first_offsets;
            for (size_t left = smaller(BLOCK, inputs - block * BLOCK); left; left -= LANES) {
                __mmask16 mask = *masks++;
                int count = __builtin_popcount(mask);
                _mm512_storeu_si512(list.offsets + length,
                                    _mm512_maskz_compress_epi32(mask, offsets));
                _mm512_storeu_ps(list.values + length,
                                 _mm512_maskz_loadu_ps((1u << count) - 1, values));
                offsets = _mm512_add_epi32(offsets, _mm512_set1_epi32(LANES * CHANNEL_BYTES));
                values += count;
                length += count;
            }
            list.counts[pixel] = length - lengths[block];
            lengths[block] = length;
        }
    }
}

/* Where finished pixels go, in order: `target` gets their sum with `earlier`, if there is one. */
typedef struct {
    const __m512 *earlier;
    float *target;
    size_t stride;
} Sink;

AVX512 static inline void emit(Sink *sink, __m512 sum) {
    if (sink->earlier)
        sum = _mm512_add_ps(sum, *sink->earlier++);
    /* The hardware does not prefetch the output's long strides. */
    __builtin_prefetch(sink->target + PREFETCH_PIXELS * sink->stride, 1);
    _mm512_storeu_ps(sink->target, sum);
    sink->target += sink->stride;
}

/* A column leaves the window. Kernel row 2 feeds the output row above, which is now complete. */
AVX512 static inline void retire(const __m512 *window, __m512 *carry, bool top_row, Sink *sink) {
    if (!top_row)
        emit(sink, _mm512_add_ps(window[8], carry[0]));
    carry[0] = _mm512_add_ps(window[5], carry[1]);
    carry[1] = window[2];
}

/* Apply one block of weights to some images. `window` is laid out like the kernel, so at input
 * column x its columns 0, 1 and 2 belong to output columns x + 1, x and x - 1. */
AVX512 static void apply_block(List list, const char *weights, size_t images, size_t height,
                               size_t width, __m512 *carry, Sink sink) {
    for (size_t image = 0; image < images; image++) {
        for (size_t x = 0; x < width; x++)
            carry[2 * x + 1] = _mm512_setzero_ps();
        for (size_t y = 0; y < height; y++) {
            __m512 window[TAPS];
            for (int tap = 0; tap < TAPS; tap++)
                window[tap] = _mm512_setzero_ps();
            for (size_t x = 0; x < width; x++) {
                for (const float *end = list.values + *list.counts++; list.values < end;) {
                    __m512 value = _mm512_set1_ps(*list.values++);
                    const __m512 *taps = (const __m512 *)(weights + *list.offsets++);
                    IN_REGISTER(taps);
                    for (int tap = 0; tap < TAPS; tap++)
                        window[tap] = _mm512_fmadd_ps(value, taps[tap], window[tap]);
                }
                if (x > 0)
                    retire(window, carry + 2 * (x - 1), y == 0, &sink);
                for (int row = 0; row < TAPS; row += 3) {
                    window[row + 2] = window[row + 1];
                    window[row + 1] = window[row];
                    window[row] = _mm512_setzero_ps();
                }
            }
            retire(window, carry + 2 * (width - 1), y == 0, &sink);
        }
        for (size_t x = 0; x < width; x++)
            emit(&sink, carry[2 * x]);
    }
}

static void forward_chunk(Shape shape, Spikes spikes, const float *weights, float *output,
                          size_t first, size_t images, const Scratch *scratch) {
    size_t area = shape.height * shape.width;
    build_lists(scratch, spikes.masks + first * area * shape.inputs / LANES,
                spikes.values + spikes.row_starts[first * shape.height], images * area,
                shape.inputs);
    for (size_t out = 0; out < shape.outputs; out += LANES) {
        for (size_t in = 0; in < shape.inputs; in += BLOCK) {
            Sink sink = {in ? scratch->partial : NULL, (float *)scratch->partial, LANES};
            if (in + BLOCK >= shape.inputs) {
                sink.target = output + first * area * shape.outputs + out;
                sink.stride = shape.outputs;
            }
            const float *block = weights + (out * shape.inputs + in * LANES) * TAPS;
            apply_block(block_list(scratch, in / BLOCK), (const char *)block, images, shape.height,
                        shape.width, scratch->carry, sink);
        }
    }
}

static bool forward_images(Shape shape, Spikes spikes, const float *weights, float *output,
                           size_t first, size_t last) {
    size_t area = shape.height * shape.width, blocks = (shape.inputs + BLOCK - 1) / BLOCK;
    size_t chunk = (CHUNK_PIXELS + area - 1) / area, pixels = chunk * area;
    size_t capacity = pixels * BLOCK + LANES;
    Scratch scratch = {
        .pixels = pixels,
        .capacity = capacity,
        .lists = {allocate(blocks * pixels), allocate(blocks * capacity * sizeof(uint32_t)),
                  allocate(blocks * capacity * sizeof(float))},
        .partial = allocate(pixels * sizeof(__m512)),
        .carry = allocate(2 * shape.width * sizeof(__m512)),
    };
    bool ok = scratch.lists.counts && scratch.lists.offsets && scratch.lists.values &&
              scratch.partial && scratch.carry;
    for (size_t image = first; ok && image < last; image += chunk)
        forward_chunk(shape, spikes, weights, output, image, smaller(chunk, last - image),
                      &scratch);
    free(scratch.lists.counts);
    free(scratch.lists.offsets);
    free(scratch.lists.values);
    free(scratch.partial);
    free(scratch.carry);
    return ok;
}

bool sparse_forward(Shape shape, Spikes spikes, const float *weights, float *output,
                    size_t threads) {
    size_t parts = smaller(threads, shape.images);
    _Atomic bool ok = true;
    PARALLEL_FOR(threads)
    for (size_t part = 0; part < parts; part++) {
        if (!forward_images(shape, spikes, weights, output, cut(shape.images, part, parts),
                            cut(shape.images, part + 1, parts)))
            ok = false;
    }
    return ok;
}
#endif
