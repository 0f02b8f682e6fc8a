/* POSIX threads that share one sample. They live for one batch, and meet after every operation. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "host.h"

typedef struct {
    atomic_int size; /* zero until every thread that can start has started */
    atomic_int arrived, meetings;
    const es_batch *batch;
} team;

/* An operation is over in less time than it takes to wake a sleeping thread, so nobody sleeps. */
static void wait_for_change(atomic_int *value, int from) {
    enum { SPINS = 2000 };
    for (int spins = 0; *value == from; spins += spins < SPINS)
        if (spins == SPINS) sched_yield();
}

static void meet(const es_engine *engine) {
    team *all = engine->team;
    int meeting = all->meetings;
    if (++all->arrived == engine->members) {
        all->arrived = 0;
        all->meetings++;
    }
    wait_for_change(&all->meetings, meeting);
}

static void *take_part(void *argument) {
    es_engine *engine = argument;
    team *all = engine->team;
    wait_for_change(&all->size, 0);
    engine->members = all->size;
    es_run_batch(engine, all->batch);
    return NULL;
}

void es_run_team(const es_engine *engine, const es_batch *batch, int threads) {
    const size_t scratch = es_memory_bytes(engine->path, engine->plan, 1) - engine->plan->memory;
    team all = {.batch = batch};
    es_engine members[ES_MOST_THREADS];
    pthread_t helpers[ES_MOST_THREADS];
    int size = 0;
    /* If a helper cannot be had, the team is smaller. */
    for (; size < threads && size < ES_MOST_THREADS; size++) {
        es_engine *own = members + size;
        *own = *engine;
        own->scratch += size * scratch;
        own->member = size;
        own->meet = meet;
        own->team = &all;
        if (size > 0 && pthread_create(helpers + size, NULL, take_part, own)) break;
    }
    all.size = size;
    take_part(members);
    while (--size) pthread_join(helpers[size], NULL);
}
