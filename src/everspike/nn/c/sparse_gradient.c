/* The weight gradient.
 *
 * The batch is seen as one tall image, with a row of zeros after each image and a zero before
 * each row, so that no spike is a border case. One tile of the output gradient over a band of
 * those rows stays in L1, and each input channel walks its spikes in the band with the sums of
 * its nine taps in registers.
 */
#include "sparse.h"

#ifdef SPARSE_KERNELS
#include <string.h>

typedef struct {
    uint32_t offset; /* in the padded band, in bytes, of the pixel above and to the left */
    float value;
} Event;

/* One thread's memory. */
typedef struct {
    size_t capacity; /* of each channel's list */
    Event *events;
    Event **ends;   /* of each channel's list */
    uint32_t *keys; /* channel << 16 | position, for the spikes of one row */
    __m512 *band;   /* with a row more above and below */
} Scratch;

/* The batch's row that a row of the tall image shows, or -1 for padding. */
static ptrdiff_t source_row(Shape shape, ptrdiff_t tall_row) {
    ptrdiff_t period = shape.height + 1, image = tall_row / period;
    if (tall_row < 0 || image >= (ptrdiff_t)shape.images || tall_row % period == period - 1)
        return -1;
    return tall_row - image;
}

/* Sort a band's spikes by channel. Going through keys keeps unpredictable branches out. */
AVX512 static void build_lists(Shape shape, Spikes spikes, size_t first, size_t rows,
                               Scratch scratch) {
    const __m512i first_channels = _mm512_slli_epi32(lane_numbers(), 16);
    for (size_t channel = 0; channel < shape.inputs; channel++)
        scratch.ends[channel] = scratch.events + channel * scratch.capacity;
    for (size_t y = 0; y < rows; y++) {
        ptrdiff_t row = source_row(shape, first + y);
        if (row < 0)
            continue;
        const uint16_t *masks = spikes.masks + row * shape.width * shape.inputs / LANES;
        size_t count = 0;
        for (size_t x = 0; x < shape.width; x++) {
            __m512i position = _mm512_set1_epi32(y * (shape.width + 1) + x);
            __m512i keys = _mm512_add_epi32(first_channels, position);
            for (size_t channel = 0; channel < shape.inputs; channel += LANES) {
                __mmask16 mask = *masks++;
                _mm512_storeu_si512(scratch.keys + count, _mm512_maskz_compress_epi32(mask, keys));
                keys = _mm512_add_epi32(keys, _mm512_set1_epi32(LANES << 16));
                count += __builtin_popcount(mask);
            }
        }
        const float *values = spikes.values + spikes.row_starts[row];
        for (size_t i = 0; i < count; i++) {
            uint32_t key = scratch.keys[i];
            *scratch.ends[key >> 16]++ = (Event){(key & 0xffff) * sizeof(__m512), values[i]};
        }
    }
}

/* Copy one tile of the output gradient, which `gradient` points at, into the padded band. */
AVX512 static void pack_band(Shape shape, const float *gradient, ptrdiff_t first, ptrdiff_t rows,
                             __m512 *band) {
    for (ptrdiff_t y = -1; y <= rows; y++) {
        ptrdiff_t row = source_row(shape, first + y);
        *band++ = _mm512_setzero_ps();
        for (size_t x = 0; x < shape.width; x++)
            *band++ = row < 0 ? _mm512_setzero_ps()
                              : _mm512_loadu_ps(gradient + (row * shape.width + x) * shape.outputs);
    }
    *band = _mm512_setzero_ps();
}

/* Add a band's share to one tile of `totals`. Meanwhile fetch the tile of the output gradient at
 * `upcoming`, a few pixels for each channel: the hardware does not prefetch its long strides.
 * A prefetch past the end of the array is harmless. */
AVX512 static void accumulate_band(Shape shape, Scratch scratch, __m512 *totals,
                                   const float *upcoming) {
    const size_t pitch = shape.width + 1, fetches = scratch.capacity / shape.inputs + 1;
    for (size_t channel = 0; channel < shape.inputs; channel++, totals += TAPS) {
        for (size_t i = 0; i < fetches; i++, upcoming += shape.outputs)
            _mm_prefetch(upcoming, _MM_HINT_T1);
        const Event *event = scratch.events + channel * scratch.capacity;
        const Event *end = scratch.ends[channel];
        if (event == end)
            continue;
        __m512 sums[TAPS];
        for (int tap = 0; tap < TAPS; tap++) {
            sums[tap] = _mm512_setzero_ps();
            __builtin_prefetch(totals + tap, 1);
        }
        for (; event < end; event++) {
            __m512 value = _mm512_set1_ps(event->value);
            const __m512 *pixels = (const __m512 *)((const char *)scratch.band + event->offset);
            /* The first tap pairs a spike with the output below and to the right of it. */
            for (int y = 0; y < 3; y++, pixels += pitch) {
                IN_REGISTER(pixels);
                for (int x = 0; x < 3; x++) {
                    int tap = TAPS - 1 - (3 * y + x);
                    sums[tap] = _mm512_fmadd_ps(value, pixels[x], sums[tap]);
                }
            }
        }
        for (int tap = 0; tap < TAPS; tap++)
            totals[tap] = _mm512_add_ps(totals[tap], sums[tap]);
    }
}

/* Set `totals` to the gradient that comes from rows `first` to `last` of the tall image. */
static bool gradient_of_rows(Shape shape, Spikes spikes, const float *gradient, __m512 *totals,
                             size_t first, size_t last) {
    size_t pitch = shape.width + 1;
    size_t band_rows = L1_VECTORS / pitch > 3 ? L1_VECTORS / pitch - 2 : 1;
    /* An odd number of cache lines a list spreads the lists over the cache's sets. */
    size_t capacity = (band_rows * shape.width + 7) / 8 * 8 | 8;
    Scratch scratch = {
        .capacity = capacity,
        .events = allocate(shape.inputs * capacity * sizeof(Event)),
        .ends = allocate(shape.inputs * sizeof(Event *)),
        .keys = allocate(shape.width * shape.inputs * sizeof(uint32_t)),
        .band = allocate(((band_rows + 2) * pitch + 1) * sizeof(__m512)),
    };
    bool ok = scratch.events && scratch.ends && scratch.keys && scratch.band;
    memset(totals, 0, shape.outputs * shape.inputs * TAPS * sizeof(float));
    for (size_t row = first; ok && row < last; row += band_rows) {
        size_t rows = smaller(band_rows, last - row);
        build_lists(shape, spikes, row, rows, scratch);
        for (size_t out = 0; out < shape.outputs; out += LANES) {
            size_t next_out = (out + LANES) % shape.outputs, next_row = next_out ? row : row + rows;
            size_t next_pixel = (next_row - next_row / (shape.height + 1)) * shape.width;
            pack_band(shape, gradient + out, row, rows, scratch.band);
            accumulate_band(shape, scratch, totals + out / LANES * shape.inputs * TAPS,
                            gradient + next_pixel * shape.outputs + next_out);
        }
    }
    free(scratch.events);
    free(scratch.ends);
    free(scratch.keys);
    free(scratch.band);
    return ok;
}

AVX512 static void add_vectors(__m512 *totals, const __m512 *terms, size_t count) {
    for (size_t i = 0; i < count; i++)
        totals[i] = _mm512_add_ps(totals[i], terms[i]);
}

bool sparse_weight_gradient(Shape shape, Spikes spikes, const float *output_gradient,
                            float *weight_gradient, size_t threads) {
    size_t rows = shape.images * (shape.height + 1), parts = smaller(threads, rows);
    size_t vectors = shape.outputs / LANES * shape.inputs * TAPS;
    /* Each part sums on its own and the sums are added in order, which makes runs repeatable. */
    __m512 *totals = (__m512 *)weight_gradient;
    __m512 *others = allocate((parts - 1) * vectors * sizeof(__m512));
    if (!others)
        return false;
    _Atomic bool ok = true;
    PARALLEL_FOR(threads)
    for (size_t part = 0; part < parts; part++) {
        if (!gradient_of_rows(shape, spikes, output_gradient,
                              part ? others + (part - 1) * vectors : totals, cut(rows, part, parts),
                              cut(rows, part + 1, parts)))
            ok = false;
    }
    PARALLEL_FOR(threads)
    for (size_t slice = 0; slice < parts; slice++) {
        size_t first = cut(vectors, slice, parts), last = cut(vectors, slice + 1, parts);
        for (size_t other = 0; other < parts - 1; other++)
            add_vectors(totals + first, others + other * vectors + first, last - first);
    }
    free(others);
    return ok;
}
#endif
