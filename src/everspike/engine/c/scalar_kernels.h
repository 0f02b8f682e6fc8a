/* The operations of a processor without vectors, in the least memory: nothing is padded, and each
   convolution has its weights once, for following events.

   A path defines TILE and add_events before including this. Weights lie as (tile, input, channel
   within the tile), each plus 128. An event is its input's index times 256, plus its value. */
#include "kernels.h"

enum { READ_OUT_EVENTS = 128 }; /* the readout's inputs that are listed at once */

/* Append the events among `count` values, of which the first is input `index`. */
INLINE uint32_t *list_values(uint32_t *events, const uint8_t *values, size_t count, size_t index) {
    uint32_t event = index << 8;
    for (const uint8_t *end = values + count; values < end; values++, event += 256)
        if (*values) *events++ = event | *values;
    return events;
}

/* List the window of pixel (y, x), and return the list's end. */
static uint32_t *list_window(const job *work, int frame, size_t y, size_t x, uint32_t *events) {
    const operation *op = work->op;
    const size_t channels = op->source.channels;
    const uint8_t *from = frame_of(work, op->sources[0], frame);
    for (size_t row = 0, index = 0; row < op->rows; row++)
        for (size_t column = 0; column < op->columns; column++, index += channels) {
            size_t down = y * op->down + row - op->padding;
            size_t across = x * op->across + column - op->padding;
            if (down < op->source.height && across < op->source.width)
                events = list_values(events, from + (down * op->source.width + across) * channels,
                                     channels, index);
            else if (op->fill)
                events = list_values(events, constant(work, op->fill), channels, index);
        }
    return events;
}

/* Scratch memory holds one pixel's sums for each frame, and then a list. */
INLINE size_t sums_of(const operation *op) { return round_up(op->result.channels, TILE); }

INLINE uint32_t *start_sums(const job *work, int frame) {
    const operation *op = work->op;
    uint32_t *sums = (uint32_t *)work->scratch + frame * sums_of(op);
    if (op->start) return memcpy(sums, constant(work, op->start), sums_of(op) * sizeof *sums);
    return memset(sums, 0, sums_of(op) * sizeof *sums);
}

static void finish_pixel(const job *work, size_t pixel) {
    const size_t channels = work->op->result.channels;
    for (size_t first = 0; first < channels; first += MOST_PAIRS * PAIR) {
        piece part = {pixel, first, smaller(MOST_PAIRS, divide_up(channels - first, PAIR)), true, 2};
        set_frames(&part, work, (uint32_t *)work->scratch + first, sums_of(work->op));
        finish_sums(work, &part);
    }
}

static void convolve(const job *work) {
    const operation *op = work->op;
    const size_t inputs = op->rows * op->columns * op->source.channels;
    const uint8_t *weights = constant(work, op->events);
    uint32_t *events = (uint32_t *)work->scratch + work->frames * sums_of(op);
    for (size_t y = work->rows.first; y < work->rows.end; y++)
        for (size_t x = 0; x < op->result.width; x++) {
            for (int frame = 0; frame < work->frames; frame++) {
                const uint32_t *end = list_window(work, frame, y, x, events);
                uint32_t *sums = start_sums(work, frame);
                for (size_t first = 0; first < op->result.channels; first += TILE)
                    add_events(weights + first * inputs, events, end, sums + first);
            }
            finish_pixel(work, y * op->result.width + x);
        }
}

/* Its weights lie as in the graph. */
static void depthwise_pixel(const job *work, int frame, size_t y, size_t x) {
    const operation *op = work->op;
    const size_t channels = op->source.channels;
    const int8_t *weights = constant(work, op->dense);
    uint32_t *restrict sums = start_sums(work, frame);
    for (size_t row = 0; row < op->rows; row++)
        for (size_t column = 0; column < op->columns; column++, weights += channels) {
            size_t down = y * op->down + row - op->padding;
            size_t across = x * op->across + column - op->padding;
            const uint8_t *values = constant(work, op->fill);
            if (down < op->source.height && across < op->source.width)
                values = frame_of(work, op->sources[0], frame) +
                         (down * op->source.width + across) * channels;
            else if (!op->fill)
                continue;
            for (size_t i = 0; i < channels; i++) sums[i] += values[i] * weights[i];
        }
}

static void depthwise(const job *work) {
    for (size_t y = work->rows.first; y < work->rows.end; y++)
        for (size_t x = 0; x < work->op->result.width; x++) {
            for (int frame = 0; frame < work->frames; frame++) depthwise_pixel(work, frame, y, x);
            finish_pixel(work, y * work->op->result.width + x);
        }
}

/* An event's value is a byte, so a count that is larger goes through as several digits. */
static void read_out(const es_engine *engine, range tiles) {
    const es_plan *plan = engine->plan;
    const uint32_t *pooled = (const uint32_t *)(engine->memory + plan->pooled);
    const uint8_t *weights = (const uint8_t *)plan + plan->weights;
    uint32_t *products = (uint32_t *)(engine->memory + plan->products);
    uint32_t *events = (uint32_t *)engine->scratch;
    for (size_t first = 0; first < plan->inputs; first += READ_OUT_EVENTS)
        for (uint32_t shift = 0, left = 1; left; shift += 8) {
            uint32_t *end = events;
            left = 0;
            for (size_t i = first; i < smaller(first + READ_OUT_EVENTS, plan->inputs); i++) {
                uint32_t rest = pooled[i] >> shift;
                if (rest & 255) *end++ = i << 8 | (rest & 255);
                left |= rest >> 8;
            }
            for (size_t tile = tiles.first; tile < tiles.end; tile++) {
                uint32_t sums[TILE] = {0};
                add_events(weights + tile * TILE * plan->inputs, events, end, sums);
                for (size_t i = 0; i < TILE; i++) products[tile * TILE + i] += sums[i] << shift;
            }
        }
}

static size_t weighted_scratch(const es_plan *plan, const operation *op) {
    if (!op) return READ_OUT_EVENTS * sizeof(uint32_t);
    size_t events = op->kind == ES_CONVOLVE ? op->rows * op->columns * op->source.channels : 0;
    return ((op->still ? 1 : plan->span) * sums_of(op) + events) * sizeof(uint32_t);
}
