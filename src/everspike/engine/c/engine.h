/* The engine's C interface. It needs no heap, no operating system, and only memcpy and memset.

   A plan is a network as everspike.engine.packing lays it out for one path: constant bytes with no
   pointers, which are read in place. It is trusted like code: es_open checks its header alone. */
#ifndef EVERSPIKE_ENGINE_H
#define EVERSPIKE_ENGINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

typedef enum { ES_OK, ES_BAD_PLAN, ES_BAD_MEMORY } es_status;

/* The kernels for one instruction set. Each is one source file, and a build needs only one. */
typedef struct es_path es_path;
extern const es_path es_avx512, es_avx2, es_dotprod, es_portable, es_scalar;

/* The start of a plan. Its operations follow. */
typedef struct {
    uint32_t magic, bytes;
    uint32_t layout;              /* that of the path which it was packed for */
    uint32_t operations;
    uint32_t steps, span;         /* up to `span` steps pass through the network together */
    uint32_t frames, frame_bytes; /* a sample has one frame, or a frame a step */
    uint32_t features;
    uint32_t memory, cleared;     /* bytes that threads share, and that start each sample at zero */
    /* The readout: where in memory its pooled values and products lie, and where in the plan its
       weights and what each step adds to every product, or 0 for none. */
    uint32_t inputs, pooled, products, weights, tiles, tile_blocks, drift;
} es_plan;

typedef struct es_engine es_engine;
struct es_engine {
    const es_path *path;
    const es_plan *plan;
    uint8_t *memory, *scratch;
    uint32_t step, read; /* steps that have run, and that are in the products */
    /* Optional. Threads that share a sample each have an engine: see team.c. */
    int member, members;
    void (*meet)(const es_engine *engine);
    /* Optional. Called when an operation has written `frames` frames of bytes. */
    void (*observe)(const es_engine *engine, uint32_t operation, const uint8_t *bytes, int frames);
    void *team, *observer;
};

/* The working memory for that many threads. */
size_t es_memory_bytes(const es_path *path, const es_plan *plan, int threads);

/* The plan and the memory are aligned to 64 bytes, or to 4 for es_scalar, and outlive the engine.
   The memory may hold anything, and is free for other uses between samples. */
es_status es_open(es_engine *engine, const es_path *path, const void *plan, size_t plan_bytes,
                  void *memory, size_t memory_bytes);

/* Run one sample, laid out as (frame, height, width, channel). Returns es_products. */
const int32_t *es_run(es_engine *engine, const uint8_t *sample);

/* Or run it a span at a time. `frames` holds the frames of the next span, or the sample's only
   frame. es_advance returns false, and does nothing, if no step is left. */
void es_begin(es_engine *engine);
bool es_advance(es_engine *engine, const uint8_t *frames);

/* The readout's `features` products for the steps so far. They lie in the engine's memory. */
const int32_t *es_products(es_engine *engine);

#pragma GCC visibility pop

#endif
