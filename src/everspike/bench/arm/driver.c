/* Run the engine where there is no Python. With no arguments, list the paths of this CPU.

       driver PATH THREADS SAMPLES < plan, places, spike channels, one sample

   That runs the sample SAMPLES times, and writes each run's products and then its spike counts. */
#include <stdio.h>
#include <stdlib.h>

#include "host.h"

static void *take(size_t bytes) {
    void *room = aligned_alloc(64, round_up(bytes, 64));
    if (!room || fread(room, 1, bytes, stdin) != bytes) exit(2);
    return room;
}

static uint32_t take_number(void) { return *(uint32_t *)take(sizeof(uint32_t)); }

int main(int count, char **arguments) {
    const es_path *path;
    for (int i = 0; (path = es_supported_path(i)); i++) {
        if (count != 4)
            printf("%s %u %f\n", path->name, path->layout, path->dot_cost);
        else if (!strcmp(path->name, arguments[1]))
            break;
    }
    if (!path) return count == 4;

    int threads = atoi(arguments[2]);
    size_t plan_bytes = take_number();
    const es_plan *plan = take(plan_bytes);
    size_t bytes = es_memory_bytes(path, plan, threads);
    es_engine engine;
    if (es_open(&engine, path, plan, plan_bytes, aligned_alloc(64, round_up(bytes, 64)), bytes))
        return 3;
    es_batch batch = {.samples = 1, .products = calloc(plan->features, sizeof(int32_t))};
    batch.places = take(plan->operations * sizeof(es_places));
    batch.channels = take_number();
    batch.inputs = take(plan->frames * plan->frame_bytes);
    for (int left = atoi(arguments[3]); left--;) {
        if (batch.channels) batch.counts = calloc(batch.channels, sizeof(int64_t));
        es_run_team(&engine, &batch, threads);
        fwrite(batch.products, sizeof(int32_t), plan->features, stdout);
        if (batch.channels) fwrite(batch.counts, sizeof(int64_t), batch.channels, stdout);
    }
    return 0;
}
