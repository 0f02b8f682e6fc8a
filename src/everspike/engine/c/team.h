/* Threads that share one sample. They live for one call and meet after every layer. */
#ifndef EVERSPIKE_TEAM_H
#define EVERSPIKE_TEAM_H

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

enum { MAX_TEAM = 8 };

typedef struct {
    atomic_int size; /* zero until every thread that can start has started */
    atomic_int arrived, meetings;
} team;

/* A layer is over in less time than it takes to wake a sleeping thread, so nobody sleeps. */
static inline void wait_for_change(atomic_int *value, int from) {
    while (*value == from) sched_yield();
}

static inline void meet(team *all) {
    int meeting = all->meetings;
    if (++all->arrived == all->size) {
        all->arrived = 0;
        all->meetings++;
    }
    wait_for_change(&all->meetings, meeting);
}

#endif
