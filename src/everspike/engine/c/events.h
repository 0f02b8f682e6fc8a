/* The event kernel: add a row of weights for each input that is not zero. */

enum { TILE_BLOCKS = 4 }; /* the most blocks that stay in registers */

INLINE uint32_t value_of(uint32_t event) { return event & 255; }

INLINE const u16v *row_of(const int blocks, uintptr_t weights, uint32_t event) {
    return (const u16v *)weights + (size_t)(event >> 8) * blocks;
}

/* The 16-bit sums of a tile's even and odd bytes. Sixteen bits hold 256 weights, so the functions
   that fill them stop before the values add up to more, and return the next event. */
typedef struct {
    u16v low[TILE_BLOCKS], high[TILE_BLOCKS];
} tile_sums;

/* Weights are read two to a word. `low` has added whole words, and `high` their high bytes: three
   operations a vector. Each low byte was packed as its weight plus 128. */
INLINE void separate(const int blocks, uint32_t total, tile_sums *own) {
    UNROLL for (int i = 0; i < blocks; i++)
        own->low[i] -= (own->high[i] << 8) + (uint16_t)(128 * total);
}

INLINE const uint32_t *add_spikes(const int blocks, uintptr_t weights, const uint32_t *event,
                                  const uint32_t *end, tile_sums *own) {
    const uint32_t total = smaller(end - event, 256);
    for (end = event + total; event < end; event++)
        UNROLL for (int i = 0; i < blocks; i++) {
            const u16v both = in_register(((const u16v *)(weights + *event))[i]);
            own->low[i] += both;
            own->high[i] += high_bytes(both);
        }
    separate(blocks, total, own);
    return event;
}

#ifdef HAS_TWOS
enum { IN_TWOS = true };

/* Two events share each multiplication, and their weights are all signed. Of every four bytes,
   `low` ends with the sums of the first two, and `high` with those of the others. */
INLINE void add_two(const int blocks, uintptr_t weights, uint32_t one, uint32_t other,
                    tile_sums *own) {
    const u16v values = (u16v){0} + (uint16_t)(value_of(one) | other << 8);
    UNROLL for (int i = 0; i < blocks; i++) {
        const u16v a = in_register(row_of(blocks, weights, one)[i]);
        const u16v b = in_register(row_of(blocks, weights, other)[i]);
        own->low[i] += twos(values, zip(a, b, 0));
        own->high[i] += twos(values, zip(a, b, 1));
    }
}

INLINE const uint32_t *add_values(const int blocks, uintptr_t weights, const uint32_t *event,
                                  const uint32_t *end, tile_sums *own) {
    const uint32_t *const first = event;
    uint32_t total = 0;
    for (; event + 1 < end && (total += value_of(event[0]) + value_of(event[1])) <= 256; event += 2)
        add_two(blocks, weights, event[0], event[1], own);
    if (event < end && (event == first || total + value_of(*event) <= 256))
        add_two(blocks, weights, *event, *event & ~255u, own), event++;
    UNROLL for (int i = 0; i < blocks; i++) unzip_lanes(own->low + i, own->high + i);
    return event;
}
#else
enum { IN_TWOS = false };

INLINE const uint32_t *add_values(const int blocks, uintptr_t weights, const uint32_t *event,
                                  const uint32_t *end, tile_sums *own) {
    uint32_t total = 0;
    for (; event < end && total + value_of(*event) <= 256; event++) {
        const u16v value = (u16v){0} + (uint16_t)value_of(*event);
        total += value_of(*event);
        UNROLL for (int i = 0; i < blocks; i++) {
            const u16v both = in_register(row_of(blocks, weights, *event)[i]);
            own->low[i] += both * value;
            own->high[i] += high_bytes_times(both, value);
        }
    }
    separate(blocks, total, own);
    return event;
}
#endif

/* Write `start` plus the events' rows to `sums`, for a tile of `blocks` blocks. */
INLINE void add_events(const int blocks, const bool valued, uintptr_t weights,
                       const uint32_t *event, const uint32_t *end, const u32v *start, u32v *sums) {
    do {
        tile_sums own = {0};
        event = valued ? add_values(blocks, weights, event, end, &own)
                       : add_spikes(blocks, weights, event, end, &own);
        const int j = valued && IN_TWOS ? 2 : 1, k = 3 - j;
        UNROLL for (int i = 0; i < blocks; i++) {
            sums[4 * i + 0] = start[4 * i + 0] + low_words(own.low[i]);
            sums[4 * i + j] = start[4 * i + j] + low_words(own.high[i]);
            sums[4 * i + k] = start[4 * i + k] + high_words(own.low[i]);
            sums[4 * i + 3] = start[4 * i + 3] + high_words(own.high[i]);
        }
        start = sums;
    } while (event < end);
}

static const u32v NO_SUMS[4 * TILE_BLOCKS];

INLINE size_t window_size(const operation *op) {
    return op->rows * op->columns * op->source.channels;
}

/* One tile of output row `y`. */
INLINE void convolve_band(const int blocks, const bool valued, const job *work, lists band,
                          size_t y, int tile) {
    /* The plane that each plane's sums are added to, for a full span. */
    static const int PARENT[PLANES] = {-1, 0, 0, 1, 2, 1, 2};
    const operation *op = work->op;
    const int frames = work->frames, planes = plane_count(frames);
    const size_t tile_bytes = blocks * VECTOR_BYTES, channel = tile * tile_bytes;
    const size_t width = op->result.width, across = op->across, columns = op->columns;
    const size_t column_bytes = op->rows * op->source.channels * tile_bytes;
    const size_t padded_width = padded_shape(op, 1).width;
    uintptr_t weights = (uintptr_t)constant(work, op->events) + window_size(op) * channel;
    piece part = {y * width, channel, .deep = true, .stride = 2};
    part.count = divide_up(smaller(tile_bytes, op->result.channels - channel), PAIR);

    /* Events count from the band's left edge, and weights from the window's. */
    for (size_t left = 0; left < width * across; left += across, part.pixel++) {
        const uint32_t *starts = band.starts + left;
        u32v room[PLANES][4 * TILE_BLOCKS];
        const u32v *sums[PLANES];
        for (int plane = 0; plane < planes; plane++, starts += padded_width) {
            sums[plane] = planes == PLANES && plane > 0 ? sums[PARENT[plane]] : NO_SUMS;
            if (starts[0] == starts[columns]) continue;
            add_events(blocks, valued, weights - left * column_bytes, band.events + starts[0],
                       band.events + starts[columns], sums[plane], room[plane]);
            sums[plane] = room[plane];
        }
        UNROLL for (int step = 0; step < SPAN; step++)
            part.values[step] = sums[planes - frames + (step < frames ? step : 0)];
        finish_sums(work, &part);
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

INLINE size_t events_scratch(const operation *op, size_t frames) {
    lister own;
    return lay_out_lister(&own, op, frames, 0) + padded_bytes(op, frames, op->result.height);
}

INLINE void convolve_events(const job *work, const bool valued) {
    const operation *op = work->op;
    uint32_t unit = valued ? 256 : op->tile_blocks * VECTOR_BYTES;
    lister own;
    size_t used = lay_out_lister(&own, op, work->frames, (uintptr_t)work->scratch);
    own.source = pad(work, work->rows, work->scratch + used);
    for (size_t y = work->rows.first, listed = 0; y < work->rows.end; y++) {
        size_t top = (y - work->rows.first) * op->down;
        for (listed = larger(listed, top); listed < top + op->rows; listed++)
            list_row(&own, listed, unit, valued);
        lists band = merge_band(&own, top, unit);
        for (uint32_t tile = 0; tile < op->tiles; tile++)
            WITH_BLOCKS(op->tile_blocks, convolve_band, valued, work, band, y, tile)
    }
}

INLINE size_t read_out_scratch(const es_plan *plan) {
    return (plan->inputs + 8) * sizeof(uint32_t) + plan->inputs + 128;
}

/* A readout uses each row of weights once, so they come from afar, and with gaps between them. */
enum { AHEAD = 16 };

INLINE void prefetch_rows(uintptr_t weights, size_t tile_bytes, const uint32_t *event,
                          const uint32_t *end) {
    for (; event < end; event++)
        for (size_t i = 0; i < tile_bytes; i += 64)
            __builtin_prefetch((const void *)(weights + (*event >> 8) * tile_bytes + i), 0, 2);
}

/* The event kernel takes bytes, so a count that is larger goes through it as several digits. */
static void read_out(const es_engine *engine, range tiles) {
    const es_plan *plan = engine->plan;
    const size_t inputs = plan->inputs, tile_bytes = plan->tile_blocks * VECTOR_BYTES;
    const uint32_t *restrict pooled = (const uint32_t *)(engine->memory + plan->pooled);
    uint32_t *events = (uint32_t *)engine->scratch;
    uint8_t *restrict digits = (uint8_t *)(events + inputs + 8);
    for (uint32_t shift = 0, left = 1; left; shift += 8) {
        left = 0;
        for (size_t i = 0; i < inputs; i++) {
            digits[i] = pooled[i] >> shift;
            left |= pooled[i] >> shift >> 8;
        }
        const uint32_t *end = list_values(events, digits, inputs, 256, true);
        for (size_t tile = tiles.first; tile < tiles.end; tile++) {
            uintptr_t weights = (uintptr_t)plan + plan->weights + tile * inputs * tile_bytes;
            u32v sums[4 * TILE_BLOCKS];
            u32v *products = (u32v *)(engine->memory + plan->products) + tile * tile_bytes / LANES;
            memset(sums, 0, sizeof sums);
            for (const uint32_t *first = events, *last; first < end; first = last) {
                last = first + smaller(end - first, AHEAD);
                prefetch_rows(weights, tile_bytes, last, last + smaller(end - last, AHEAD));
                WITH_BLOCKS(plan->tile_blocks, add_events, true, weights, first, last, sums, sums)
            }
            for (size_t i = 0; i < tile_bytes / LANES; i++) products[i] += sums[i] << shift;
        }
    }
}
