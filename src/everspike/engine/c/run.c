/* Take a sample through a plan's operations, a span of steps at a time, and read it out. */
#include "plan.h"

static size_t vector_bytes(const es_path *path) { return path->layout % ES_FLIPPED; }

size_t es_memory_bytes(const es_path *path, const es_plan *plan, int threads) {
    size_t scratch = path->scratch_bytes(plan, NULL), vector = vector_bytes(path);
    for (uint32_t i = 0; i < plan->operations; i++)
        scratch = larger(scratch, path->scratch_bytes(plan, operations_of(plan) + i));
    /* The kernels may read whole vectors past the end of anything. */
    return plan->memory + threads * round_up(scratch + 8 * vector, vector);
}

es_status es_open(es_engine *engine, const es_path *path, const void *bytes, size_t plan_bytes,
                  void *memory, size_t memory_bytes) {
    const es_plan *plan = bytes;
    if ((uintptr_t)bytes % vector_bytes(path) || plan_bytes < sizeof *plan ||
        plan->magic != MAGIC || plan->bytes != plan_bytes || plan->layout != path->layout)
        return ES_BAD_PLAN;
    if ((uintptr_t)memory % vector_bytes(path) || memory_bytes < es_memory_bytes(path, plan, 1))
        return ES_BAD_MEMORY;
    *engine = (es_engine){.path = path, .plan = plan, .memory = memory, .members = 1};
    engine->scratch = engine->memory + plan->memory;
    engine->step = engine->read = plan->steps;
    return ES_OK;
}

static void meet(const es_engine *engine) {
    if (engine->members > 1) engine->meet(engine);
}

/* This thread's part of `count` rows or tiles. */
static range share(const es_engine *engine, size_t count) {
    return (range){count * engine->member / engine->members,
                   count * (engine->member + 1) / engine->members};
}

void es_begin(es_engine *engine) {
    engine->step = engine->read = 0;
    if (engine->member == 0) memset(engine->memory, 0, engine->plan->cleared);
    meet(engine);
}

bool es_advance(es_engine *engine, const uint8_t *frames) {
    const es_plan *plan = engine->plan;
    int steps = smaller(plan->span, plan->steps - engine->step);
    if (steps == 0) return false;
    job work = {.plan = (const uint8_t *)plan, .input = frames, .steps = steps};
    work.memory = engine->memory;
    work.scratch = engine->scratch;
    for (uint32_t i = 0; i < plan->operations; i++) {
        const operation *op = work.op = operations_of(plan) + i;
        if (op->still && engine->step > 0) continue;
        work.frames = op->still ? 1 : steps;
        work.rows = share(engine, op->result.height);
        if (work.rows.first < work.rows.end) engine->path->run[op->kind](&work);
        meet(engine);
        if (engine->observe && op->output.offset) {
            int written = op->finish >= ES_UNIT ? steps : work.frames;
            if (engine->member == 0)
                engine->observe(engine, i, frame_of(&work, op->output, 0), written);
            meet(engine);
        }
    }
    engine->step += steps;
    return true;
}

/* Move the pooled values into the products. Signed bytes were pooled plus 128, and so drift. */
const int32_t *es_products(es_engine *engine) {
    const es_plan *plan = engine->plan;
    uint32_t *pooled = (uint32_t *)(engine->memory + plan->pooled);
    uint32_t *products = (uint32_t *)(engine->memory + plan->products);
    if (plan->weights) engine->path->read_out(engine, share(engine, plan->tiles));
    meet(engine);
    if (engine->member == 0) {
        const uint32_t *drift = (const uint32_t *)((const uint8_t *)plan + plan->drift);
        size_t features = plan->features, steps = engine->step - engine->read;
        if (plan->weights) memset(pooled, 0, plan->inputs * sizeof *pooled);
        if (plan->drift)
            for (size_t i = 0; i < features; i++) products[i] += steps * drift[i];
    }
    engine->read = engine->step;
    meet(engine);
    return (const int32_t *)products;
}

const int32_t *es_run(es_engine *engine, const uint8_t *sample) {
    const es_plan *plan = engine->plan;
    size_t frame_bytes = plan->frames > 1 ? plan->frame_bytes : 0;
    es_begin(engine);
    while (es_advance(engine, sample + engine->step * frame_bytes)) continue;
    return es_products(engine);
}
