#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pictures.h"

enum { TILE = 16, CHUNK = 32, WEIGHT_BITS = 22 };

static inline void interleave_halves(const uint8_t *restrict from, uint8_t *restrict to) {
    for (int i = 0; i < TILE * TILE / 2; i++)
        to[2 * i] = from[i], to[2 * i + 1] = from[TILE * TILE / 2 + i];
}

KERNEL void transpose(plane from, plane to) {
    if (from.rows < TILE || from.columns < TILE) {
        for (ptrdiff_t y = 0; y < from.rows; y++)
            for (ptrdiff_t x = 0; x < from.columns; x++) row_of(to, x)[y] = row_of(from, y)[x];
        return;
    }
    for (ptrdiff_t column = 0; column < from.columns; column += TILE)
        for (ptrdiff_t row = 0; row < from.rows; row += TILE) {
            /* The last tile overlaps the one before it. Four perfect shuffles transpose a tile. */
            ptrdiff_t y = LESSER(row, from.rows - TILE), x = LESSER(column, from.columns - TILE);
            uint8_t a[TILE * TILE], b[TILE * TILE];
            for (int i = 0; i < TILE; i++) memcpy(a + i * TILE, row_of(from, y + i) + x, TILE);
            interleave_halves(a, b), interleave_halves(b, a);
            interleave_halves(a, b), interleave_halves(b, a);
            for (int i = 0; i < TILE; i++) memcpy(row_of(to, x + i) + y, a + i * TILE, TILE);
        }
}

static inline double tap(double distance, int cubic) {
    double x = fabs(distance);
    if (!cubic) return x < 1 ? 1 - x : 0;
    if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
    return x < 2 ? (((x - 5) * x + 8) * x - 4) * -0.5 : 0;
}

static inline void weigh(const uint8_t *restrict from, ptrdiff_t stride, const int32_t *weights,
                         int taps, uint8_t *restrict to, int count) {
    int32_t sums[CHUNK];
    for (int x = 0; x < count; x++) sums[x] = 1 << (WEIGHT_BITS - 1);
    for (int k = 0; k < taps; k++, from += stride)
        for (int x = 0; x < count; x++) sums[x] += from[x] * weights[k];
    for (int x = 0; x < count; x++) to[x] = LESSER(GREATER(sums[x] >> WEIGHT_BITS, 0), 255);
}

KERNEL int resample_down(plane from, plane to, float start, float end, int cubic) {
    double step = (double)(end - start) / to.rows, scale = GREATER(step, 1);
    double reach = (cubic ? 2 : 1) * scale, inverse = 1 / scale;
    size_t most = 2 * (size_t)reach + 4;
    double *exact = malloc(most * (sizeof(double) + sizeof(int32_t)));
    if (!exact) return -1;
    int32_t *weights = (int32_t *)(exact + most);
    for (ptrdiff_t y = 0; y < to.rows; y++) {
        double centre = start + (y + 0.5) * step, total = 0;
        ptrdiff_t first = GREATER((ptrdiff_t)(centre - reach + 0.5), 0);
        int taps = LESSER((ptrdiff_t)(centre + reach + 0.5), from.rows) - first;
        for (int k = 0; k < taps; k++)
            total += exact[k] = tap((k + first - centre + 0.5) * inverse, cubic);
        for (int k = 0; k < taps; k++) {
            double weight = (total ? exact[k] / total : exact[k]) * (1 << WEIGHT_BITS);
            weights[k] = (int32_t)(weight + (weight < 0 ? -0.5 : 0.5));
        }
        const uint8_t *source = row_of(from, first);
        if (to.columns < CHUNK) {
            weigh(source, from.columns, weights, taps, row_of(to, y), to.columns);
            continue;
        }
        for (ptrdiff_t column = 0; column < to.columns; column += CHUNK) {
            ptrdiff_t x = LESSER(column, to.columns - CHUNK);
            weigh(source + x, from.columns, weights, taps, row_of(to, y) + x, CHUNK);
        }
    }
    free(exact);
    return 0;
}

static inline void average_across(const uint32_t *restrict sums, uint8_t *restrict to,
                                  ptrdiff_t boxes, int channels, int across, int down) {
    uint32_t area = across * down, share = (uint32_t)(0x1p24f / area);
    for (ptrdiff_t box = 0; box < boxes; box++, sums += across * channels, to += channels) {
        uint32_t totals[3] = {area / 2, area / 2, area / 2};
        for (int x = 0; x < across; x++)
            for (int c = 0; c < channels; c++) totals[c] += sums[x * channels + c];
        for (int c = 0; c < channels; c++) to[c] = totals[c] * share >> 24;
    }
}

KERNEL int reduce(plane from, plane to, int channels, int across, int down) {
    uint32_t *restrict sums = malloc(from.columns * sizeof *sums);
    if (!sums) return -1;
    ptrdiff_t whole = from.columns / channels / across, rest = from.columns / channels % across;
    for (ptrdiff_t y = 0; y < to.rows; y++) {
        int rows = LESSER(down, from.rows - y * down);
        memset(sums, 0, from.columns * sizeof *sums);
        for (int k = 0; k < rows; k++) {
            const uint8_t *restrict source = row_of(from, y * down + k);
            for (ptrdiff_t x = 0; x < from.columns; x++) sums[x] += source[x];
        }
        uint8_t *target = row_of(to, y);
        if (channels == 3) average_across(sums, target, whole, 3, across, rows);
        else if (across == 2) average_across(sums, target, whole, 1, 2, rows);
        else average_across(sums, target, whole, 1, across, rows);
        if (rest)
            average_across(sums + whole * across * channels, target + whole * channels, 1,
                           channels, rest, rows);
    }
    free(sums);
    return 0;
}

KERNEL int blur_down(plane from, plane to, int radius) {
    uint32_t *restrict sums = calloc(from.columns, sizeof *sums);
    if (!sums) return -1;
    /* What the rounded share leaves over goes to the two rows just outside the box. */
    uint32_t size = 2 * radius + 1, share = (uint32_t)(0x1p24f / size);
    uint32_t rim = ((1 << 24) - size * share) / 2;
    for (ptrdiff_t y = -radius; y <= radius; y++) {
        const uint8_t *restrict source = nearest_row(from, y);
        for (ptrdiff_t x = 0; x < from.columns; x++) sums[x] += source[x];
    }
    for (ptrdiff_t y = 0; y < from.rows; y++) {
        const uint8_t *above = nearest_row(from, y - radius - 1);
        const uint8_t *first = nearest_row(from, y - radius);
        const uint8_t *below = nearest_row(from, y + radius + 1);
        uint8_t *restrict target = row_of(to, y);
        for (ptrdiff_t x = 0; x < from.columns; x++) {
            target[x] = (sums[x] * share + (above[x] + below[x]) * rim + (1 << 23)) >> 24;
            sums[x] += below[x] - first[x];
        }
    }
    free(sums);
    return 0;
}

/* `to` may be `a`: a pick changes nothing when repeated, so the last chunk may overlap. */
static inline void pick(uint8_t *to, const uint8_t *a, const uint8_t *b, ptrdiff_t count,
                        int largest) {
    if (count < CHUNK) {
        for (ptrdiff_t x = 0; x < count; x++) to[x] = (a[x] > b[x]) == largest ? a[x] : b[x];
        return;
    }
    for (ptrdiff_t column = 0; column < count; column += CHUNK) {
        ptrdiff_t x = LESSER(column, count - CHUNK);
        uint8_t picked[CHUNK];
        if (largest)
            for (int i = 0; i < CHUNK; i++) picked[i] = GREATER(a[x + i], b[x + i]);
        else
            for (int i = 0; i < CHUNK; i++) picked[i] = LESSER(a[x + i], b[x + i]);
        memcpy(to + x, picked, CHUNK);
    }
}

/* Van Herk's method: a window is the end of one block of rows and the start of the next, so it
 * costs three picks at any size. */
KERNEL int extreme_down(plane from, plane to, int window, int before, int fill, int largest) {
    ptrdiff_t count = from.columns;
    uint8_t *outside = malloc(2 * count);
    if (!outside) return -1;
    uint8_t *running = outside + count;
    memset(outside, fill, count);
#define SOURCE(y) (fill >= 0 && ((y) < 0 || (y) >= from.rows) ? outside : nearest_row(from, (y)))
    for (ptrdiff_t block = 0; block < to.rows; block += window) {
        ptrdiff_t next = block + window;
        const uint8_t *so_far = SOURCE(next - 1 - before);
        for (ptrdiff_t y = next - 1; y >= block; y--) {
            uint8_t *target = y < to.rows ? row_of(to, y) : running;
            pick(target, so_far, SOURCE(y - before), count, largest);
            so_far = target;
        }
        so_far = SOURCE(next - before);
        for (ptrdiff_t y = block + 1; y < LESSER(next, to.rows); y++) {
            pick(running, so_far, SOURCE(y + window - 1 - before), count, largest);
            pick(row_of(to, y), row_of(to, y), so_far = running, count, largest);
        }
    }
#undef SOURCE
    free(outside);
    return 0;
}
