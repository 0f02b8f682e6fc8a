/* What a computer with an operating system adds to engine.h: batches, threads and records. */
#ifndef EVERSPIKE_HOST_H
#define EVERSPIKE_HOST_H

#include "plan.h"

#pragma GCC visibility push(hidden)

enum { ES_MOST_THREADS = 8 };

/* Where each record of an operation's bytes goes within a sample's, or -1 for nowhere. */
typedef struct {
    int64_t counts, trace, maps;
} es_places;

/* Samples, and where their results go. Any of `counts`, `trace` and `maps` may be NULL. */
typedef struct {
    size_t samples;
    const uint8_t *inputs;
    int32_t *products;
    const es_places *places; /* for each operation */
    int64_t *counts;         /* each sample's spikes by channel, added to what is there */
    size_t channels;
    uint8_t *trace; /* the last sample's signals */
    /* Sums over samples, from their traces: the readout's pooled values and how many are not zero,
       and then each signal's two maps of graph.cost.Traffic. */
    int64_t *maps;
    bool twin_steps; /* the twin runs for each step, and not just once */
} es_batch;

/* The paths that this CPU can run, best first, and NULL after the last. */
const es_path *es_supported_path(int index);

/* One thread's part of a batch. */
void es_run_batch(es_engine *engine, const es_batch *batch);

/* Up to `threads` threads share each sample. The engine's memory must be enough for them. */
void es_run_team(const es_engine *engine, const es_batch *batch, int threads);

#pragma GCC visibility pop

#endif
