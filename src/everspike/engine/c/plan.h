/* A plan's operations, and what the runner and the kernels share. engine/packing.py writes these.

   Bytes lie as (frame, row, column, channel), and signed ones are stored plus 128. Currents and
   membranes are floats in the same order, with the channels rounded up to whole pairs. A pair is
   two vectors of 32-bit lanes, and a block is two pairs: as many channels as a vector has bytes. */
#ifndef EVERSPIKE_PLAN_H
#define EVERSPIKE_PLAN_H

#include <string.h>

#include "engine.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "The kernels read bytes as little-endian words."
#endif

#pragma GCC visibility push(hidden)

enum {
    MAGIC = 0x31505345, /* "ESP1" */
    SPAN = 4,           /* the most steps that pass through the network together */
};

/* The operations. Those up to ES_SPIKE_PRODUCT make currents, and then finish them. */
enum {
    ES_CONVOLVE,
    ES_DEPTHWISE,
    ES_RELAY,
    ES_MAX_CURRENTS,
    ES_SPIKE_PRODUCT,
    ES_LOAD,
    ES_ADD_BYTES,
    ES_SUM_BYTES,
    ES_MAX_BYTES,
    ES_GATHER,
    ES_KINDS
};

/* How currents become bytes. ES_UNIT is one step of neurons whose thresholds are all 1. */
enum { ES_NO_BYTES, ES_ROUND, ES_UNIT, ES_LIF, ES_BURST };

/* Where a signal lies in memory, with 0 for none. Every step sees a still signal's only frame. */
typedef struct {
    uint32_t offset, frame_bytes;
} tensor;

typedef struct {
    uint32_t height, width, channels;
} shape;

typedef struct {
    uint32_t kind, still;  /* a still operation works on one frame, in the first span alone */
    tensor sources[3];
    tensor added_currents, added_bytes; /* either may add to the operation's own currents */
    tensor currents, output;            /* where to keep currents, and where to write bytes */
    shape source, result;
    uint32_t rows, columns, down, across, padding; /* the window, and its strides */
    uint32_t peak;                                 /* the largest byte in the source */
    uint32_t finish, burst, added_zero;
    uint32_t membranes; /* in memory, or 0 if no other span needs them */
    uint32_t tiles, tile_blocks, heads; /* with no tiles, `events` is for the quad kernel */
    union {
        uint32_t run;   /* groups whose products the dense kernel may add up in 16 bits, or 0 */
        uint32_t radix; /* by which the quad kernel may join two steps' inputs, or 0 */
    };
    /* Offsets in the plan, with 0 for none. engine/weights.py gives their layouts. */
    uint32_t dense, events, start, fill, neurons;
    float leak, scale;
} operation;

typedef struct {
    size_t first, end;
} range;

/* One thread's part of one operation, for one span of one sample. */
typedef struct {
    const operation *op;
    const uint8_t *plan, *input;
    uint8_t *memory, *scratch;
    range rows;        /* of the result */
    int frames, steps; /* of the currents, and of the spikes */
} job;

struct es_path {
    const char *name;
    /* The bytes in a vector, plus ES_FLIPPED if the dense kernels take 128 from each input,
       ES_RUNS if they use an operation's `run`, and ES_QUADS if there is a quad kernel. */
    uint32_t layout;
    /* What a dot4 costs, in units of adding one vector of weights for one spike. */
    float dot_cost;
    bool (*supported)(void);
    void (*run[ES_KINDS])(const job *work);
    /* Add those tiles of the pooled values times the readout's weights to the products. */
    void (*read_out)(const es_engine *engine, range tiles);
    /* The scratch memory of an operation, or with NULL of the readout. */
    size_t (*scratch_bytes)(const es_plan *plan, const operation *op);
};

enum { ES_FLIPPED = 256, ES_RUNS = 512, ES_QUADS = 1024 };

static inline size_t pixels(shape of) { return (size_t)of.height * of.width; }
static inline size_t volume(shape of) { return pixels(of) * of.channels; }
static inline size_t row_bytes(shape of) { return (size_t)of.width * of.channels; }
static inline size_t divide_up(size_t value, size_t by) { return (value + by - 1) / by; }
static inline size_t round_up(size_t value, size_t to) { return divide_up(value, to) * to; }
static inline size_t smaller(size_t a, size_t b) { return a < b ? a : b; }
static inline size_t larger(size_t a, size_t b) { return a > b ? a : b; }

static inline const operation *operations_of(const es_plan *plan) {
    return (const operation *)(plan + 1);
}

static inline const void *constant(const job *work, uint32_t offset) { return work->plan + offset; }

static inline uint8_t *frame_of(const job *work, tensor of, size_t frame) {
    return work->memory + of.offset + frame * of.frame_bytes;
}

/* The rows or columns of the source, out of `count`, under the window at `position`. */
static inline range under(size_t position, size_t stride, size_t window, size_t padding,
                          size_t count) {
    size_t start = position * stride;
    return (range){larger(start, padding) - padding, smaller(start + window - padding, count)};
}

#pragma GCC visibility pop

#endif
