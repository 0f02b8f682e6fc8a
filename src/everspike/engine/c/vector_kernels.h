/* The operations of a path with vectors of 16 bytes or more. A convolution has several kernels. */
#include "kernels.h"
#include "padding.h"
#include "tiles.h"
#include "dense.h"
#include "depthwise.h"
#include "lists.h"
#include "events.h"
#ifdef HAS_QUADS
#include "quads.h"
#endif

/* Events for each input position, over all planes, from a sample of the source's frames. */
static float event_density(const job *work) {
    /* An odd stride varies the channels, and about 2,000 values are enough for a choice. */
    const operation *op = work->op;
    size_t bytes = volume(op->source), stride = 64 * (bytes / 2048 | 1), events = 0, seen = 0;
    for (size_t first = 0; first + 64 <= bytes; first += stride, seen += 64) {
        uint8_t buffer[PLANES * 64];
        const uint8_t *planes = frame_of(work, op->sources[0], 0) + first;
        size_t plane_bytes = op->sources[0].frame_bytes;
        if (work->frames == SPAN) {
            for (int i = 0; i < 64; i += VECTOR_BYTES)
                split(planes + i, plane_bytes, buffer + i, 64);
            planes = buffer;
            plane_bytes = 64;
        }
        for (int plane = 0; plane < plane_count(work->frames); plane++)
            events += __builtin_popcountll(nonzero_bits(planes + plane * plane_bytes));
    }
    float padded_pixels = (op->source.height + 2.0f * op->padding) * padded_shape(op, 1).width;
    return seen ? pixels(op->source) / padded_pixels * events / seen : work->frames;
}

/* Compare the kernels' costs for one output pixel, in units of adding one vector of weights for
   one spike. The constants are fitted to timings. Either answer gives the same spikes. */
static bool events_are_cheaper(const job *work) {
    const operation *op = work->op;
    size_t blocks = divide_up(op->result.channels, VECTOR_BYTES);
    /* A value costs a multiplication, and large ones empty the accumulators more often. */
    float per_event = op->peak == 1 ? 1 : (IN_TWOS ? 0.8f : 1.2f) + op->peak / 64.0f;
    float overhead = op->peak > 1 && IN_TWOS ? 1.3f : 0.5f;
    float listing = 10.0f * divide_up(op->source.channels, 64) * op->down * op->across;
    float events = event_density(work) * window_size(op) * (blocks * per_event + overhead) +
                   plane_count(work->frames) * (listing + 20 * op->tiles);
    const float dot = op->run > 1 ? DOT_COST * (0.5f + 0.5f / op->run) : DOT_COST;
    return events < dot * depth_of(op->result) * op->rows * groups_of(op) * work->frames;
}

static void convolve(const job *work) {
    const operation *op = work->op;
#ifdef HAS_QUADS
    if (takes_quads(op)) {
        convolve_quads(work);
        return;
    }
#endif
    if (!op->events || (op->dense && !events_are_cheaper(work)))
        convolve_dense(work);
    else if (op->peak > 1)
        convolve_events(work, true);
    else
        convolve_events(work, false);
}

static size_t weighted_scratch(const es_plan *plan, const operation *op) {
    if (!op) return read_out_scratch(plan);
#ifdef HAS_QUADS
    if (takes_quads(op)) return quads_scratch(op);
#endif
    size_t most = 0;
    /* The last span may be a shorter one. */
    for (size_t frames = 1; frames <= (op->still ? 1 : plan->span); frames++) {
        if (op->kind == ES_DEPTHWISE)
            most = depthwise_scratch(op, frames);
        else if (op->dense)
            most = larger(most, lay_out_dense(op, frames).end);
        if (op->events) most = larger(most, events_scratch(op, frames));
    }
    return most;
}
