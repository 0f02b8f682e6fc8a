/* Run a batch of samples, and record what their spikes did. */
#include "host.h"

static const es_path *const PATHS[] = {
#ifdef __x86_64__
    &es_avx512,
    &es_avx2,
#endif
#ifdef __aarch64__
    &es_dotprod,
#endif
    &es_portable,
    &es_scalar,
};

const es_path *es_supported_path(int index) {
    for (size_t i = 0; i < sizeof PATHS / sizeof *PATHS; i++)
        if (PATHS[i]->supported() && index-- == 0) return PATHS[i];
    return NULL;
}

static void count_spikes(int64_t *restrict counts, const uint8_t *restrict spikes, size_t count,
                         size_t channels) {
    /* 256 bytes cannot overflow a 16-bit sum, and narrow sums vectorise well. */
    enum { CHUNK = 256 };
    for (size_t first = 0; first < channels; first += CHUNK)
        for (size_t start = 0; start < count; start += CHUNK) {
            size_t width = smaller(CHUNK, channels - first);
            uint16_t sums[CHUNK] = {0};
            for (size_t pixel = start; pixel < smaller(start + CHUNK, count); pixel++)
                for (size_t i = 0; i < width; i++) sums[i] += spikes[pixel * channels + first + i];
            for (size_t i = 0; i < width; i++) counts[first + i] += sums[i];
        }
}

static void observe(const es_engine *engine, uint32_t index, const uint8_t *bytes, int frames) {
    const es_batch *sample = engine->observer;
    const operation *op = operations_of(engine->plan) + index;
    const es_places at = sample->places[index];
    const shape of = op->result;
    if (sample->counts && at.counts >= 0)
        count_spikes(sample->counts + at.counts, bytes, frames * pixels(of), of.channels);
    if (sample->trace && at.trace >= 0)
        memcpy(sample->trace + at.trace + engine->step * volume(of), bytes, frames * volume(of));
}

/* Add one signal's trace to its maps. That spends it: later frames merge into the first. */
static void map_signal(int64_t *maps, uint8_t *trace, shape of, size_t frames, bool twin_steps) {
    const size_t count = pixels(of), channels = of.channels, bytes = volume(of);
    for (size_t frame = frames; frame--;) {
        const uint8_t *restrict values = trace + frame * bytes;
        for (size_t pixel = 0; pixel < count; pixel++) {
            uint32_t sum = 0;
            for (size_t i = 0; i < channels; i++) sum += values[pixel * channels + i];
            maps[pixel] += sum;
        }
    }
    for (size_t frame = 1; frame < frames && !twin_steps; frame++)
        for (size_t i = 0; i < bytes; i++) trace[i] |= trace[frame * bytes + i];
    for (size_t frame = twin_steps ? frames : 1; frame--;)
        for (size_t pixel = 0; pixel < count; pixel++) {
            const uint8_t *values = trace + frame * bytes + pixel * channels;
            uint16_t active = 0;
            for (size_t i = 0; i < channels; i++) active += values[i] != 0;
            maps[count + pixel] += active;
        }
}

static void map_sample(const es_engine *engine, const es_batch *batch) {
    const es_plan *plan = engine->plan;
    const uint32_t *pooled = (const uint32_t *)(engine->memory + plan->pooled);
    for (size_t i = 0; i < plan->inputs; i++) {
        batch->maps[0] += pooled[i];
        batch->maps[1] += pooled[i] != 0;
    }
    for (uint32_t i = 0; i < plan->operations; i++) {
        const operation *op = operations_of(plan) + i;
        const es_places at = batch->places[i];
        size_t frames = op->still && op->finish < ES_UNIT ? 1 : plan->steps;
        if (at.maps < 0) continue;
        map_signal(batch->maps + at.maps, batch->trace + at.trace, op->result, frames,
                   batch->twin_steps);
    }
}

void es_run_batch(es_engine *engine, const es_batch *batch) {
    const es_plan *plan = engine->plan;
    const size_t frame_bytes = plan->frames > 1 ? plan->frame_bytes : 0;
    es_batch sample = *batch;
    engine->observe = batch->counts || batch->trace ? observe : NULL;
    engine->observer = &sample;
    for (size_t i = 0; i < batch->samples; i++) {
        const uint8_t *input = batch->inputs + i * plan->frames * plan->frame_bytes;
        if (batch->counts) sample.counts = batch->counts + i * batch->channels;
        es_begin(engine);
        while (es_advance(engine, input + engine->step * frame_bytes)) continue;
        if (engine->member == 0 && batch->maps) map_sample(engine, batch);
        const int32_t *products = es_products(engine);
        size_t features = plan->features;
        if (engine->member == 0)
            memcpy(batch->products + i * features, products, features * sizeof *products);
    }
    engine->observe = NULL;
}
