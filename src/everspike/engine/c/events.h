/* The event kernel: add a row of weights for each input that is not zero. */

/* Write `start` plus the events' rows to `sums`, for a tile of `blocks` blocks.

   Weights are read two to a word. One accumulator adds whole words and another their high bytes,
   so the low bytes' sum is the first less 256 times the second: three operations a vector. Sixteen
   bits hold 256 weights, so the accumulators are emptied before the values add up to more. */
INLINE void add_events(const int blocks, const bool valued, uintptr_t weights,
                       const uint32_t *event, const uint32_t *end, const u32v *start, u32v *sums) {
    do {
        u16v whole[TILE_BLOCKS] = {0}, high[TILE_BLOCKS] = {0};
        uint32_t total = 0;
        if (valued) {
            for (; event < end && total + (*event & 255) <= 256; event++) {
                const u16v *row = (const u16v *)weights + (size_t)(*event >> 8) * blocks;
                u16v value = (u16v){0} + (uint16_t)(*event & 255);
                total += *event & 255;
                UNROLL for (int i = 0; i < blocks; i++) {
                    u16v words = in_register(row[i]);
                    whole[i] += words * value;
                    high[i] += high_bytes_times(words, value);
                }
            }
        } else {
            total = smaller(end - event, 256);
            for (const uint32_t *stop = event + total; event < stop; event++) {
                const u16v *row = (const u16v *)(weights + *event);
                UNROLL for (int i = 0; i < blocks; i++) {
                    u16v words = in_register(row[i]);
                    whole[i] += words;
                    high[i] += high_bytes(words);
                }
            }
        }
        UNROLL for (int i = 0; i < blocks; i++) {
            /* Each low byte was packed as its weight plus 128. */
            u16v low = whole[i] - (high[i] << 8) - (uint16_t)(128 * total);
            sums[4 * i + 0] = start[4 * i + 0] + low_words(low);
            sums[4 * i + 1] = start[4 * i + 1] + low_words(high[i]);
            sums[4 * i + 2] = start[4 * i + 2] + high_words(low);
            sums[4 * i + 3] = start[4 * i + 3] + high_words(high[i]);
        }
        start = sums;
    } while (event < end);
}

static const u32v NO_SUMS[4 * TILE_BLOCKS];

/* One tile of output row `y`. */
INLINE void convolve_band(const int blocks, const bool valued, const job *work, lists band,
                          size_t y, int tile) {
    /* The plane that each plane's sums are added to, for a full span. */
    static const int PARENT[PLANES] = {-1, 0, 0, 1, 2, 1, 2};
    const layer *of = work->layer;
    const int frames = work->frames, planes = plane_count(work);
    size_t tile_bytes = blocks * VECTOR_BYTES;
    uintptr_t weights = (uintptr_t)of->events.weights + tile * of->events.inputs * tile_bytes;
    int count = smaller(blocks, of->blocks - tile * blocks);

    for (size_t x = 0; x < (size_t)of->output.width; x++) {
        /* Events count from the band's left edge, and weights from the window's. */
        size_t left = x * of->stride, skipped = left * of->rows * of->padded.channels;
        const uint32_t *starts = band.starts + left;
        u32v room[PLANES][4 * TILE_BLOCKS];
        const u32v *sums[PLANES];
        for (int plane = 0; plane < planes; plane++, starts += of->padded.width) {
            sums[plane] = planes == PLANES && plane > 0 ? sums[PARENT[plane]] : NO_SUMS;
            if (starts[0] == starts[of->columns]) continue;
            add_events(blocks, valued, weights - skipped * tile_bytes, band.events + starts[0],
                       band.events + starts[of->columns], sums[plane], room[plane]);
            sums[plane] = room[plane];
        }
        for (int block = 0; block < count; block++) {
            const u32v *by_step[SPAN];
            UNROLL for (int step = 0; step < SPAN; step++)
                by_step[step] = sums[planes - frames + (step < frames ? step : 0)] + 4 * block;
            fire(work, y * of->output.width + x, tile * blocks + block, by_step);
        }
    }
}

/* Call `function` with `blocks` as a constant, so that its accumulators stay in registers. */
#define WITH_BLOCKS(blocks, function, ...)           \
    switch (blocks) {                                \
    case 1: function(1, __VA_ARGS__); break;         \
    case 2: function(2, __VA_ARGS__); break;         \
    case 3: function(3, __VA_ARGS__); break;         \
    default: function(TILE_BLOCKS, __VA_ARGS__);     \
    }

INLINE void convolve_events(const job *work, const bool valued) {
    const layer *of = work->layer;
    uint32_t unit = valued ? 256 : of->events.tile_blocks * VECTOR_BYTES;
    for (size_t y = work->rows.first, listed = 0; y < work->rows.end; y++) {
        size_t top = y * of->stride;
        for (listed = larger(listed, top); listed < top + of->rows; listed++)
            list_row(work, listed, unit, valued);
        lists band = merge_band(work, top, unit);
        for (int tile = 0; tile < of->events.tiles; tile++)
            WITH_BLOCKS(of->events.tile_blocks, convolve_band, valued, work, band, y, tile)
    }
}

static void multiply(const event_weights *of, range tiles, const uint8_t *values,
                     uint32_t *events, uint32_t *sums) {
    const uint32_t *end = list_values(events, values, of->inputs, 256, true);
    size_t tile_bytes = of->tile_blocks * VECTOR_BYTES;
    for (size_t tile = tiles.first; tile < tiles.end; tile++) {
        uintptr_t weights = (uintptr_t)of->weights + tile * of->inputs * tile_bytes;
        u32v *into = (u32v *)(sums + tile * tile_bytes);
        WITH_BLOCKS(of->tile_blocks, add_events, true, weights, events, end, NO_SUMS, into)
    }
}
