/* Check a network, and lay its weights out for one path's kernels. */
#include <stdlib.h>
#include <sys/mman.h>

#include "plan.h"

/* The limits of everspike.network.graph. Within them no size or index here can overflow. */
enum { MAX_STEPS = 64, MAX_SIDE = 4096, MAX_CHANNELS = 16384, MAX_KERNEL = 15 };
static const double MAX_ACTIVITY = 1 << 28;

static const path *const PATHS[] = {
#ifdef __x86_64__
    &es_avx512,
    &es_avx2,
#endif
    &es_portable,
};

static const path *supported_path(int index) {
    for (size_t i = 0; i < sizeof PATHS / sizeof *PATHS; i++)
        if (PATHS[i]->supported() && index-- == 0) return PATHS[i];
    return NULL;
}

const char *es_path_name(int index) {
    const path *found = supported_path(index);
    return found ? found->name : NULL;
}

static bool within(int value, int low, int high) { return low <= value && value <= high; }

/* In floating point, for sizes that are not yet known to fit an integer. */
static double activity_of(shape of) { return (double)of.height * of.width * of.channels; }

static bool measure_layer(layer *out, const es_conv *conv, shape source, int peak) {
    if (!within(conv->rows, 1, MAX_KERNEL) || !within(conv->columns, 1, MAX_KERNEL) ||
        conv->inputs != source.channels || !within(conv->outputs, 1, MAX_CHANNELS) ||
        !within(conv->pool_height, 1, source.height) ||
        !within(conv->pool_width, 1, source.width) ||
        conv->pool_height * conv->pool_width > 255 / peak ||
        !within(conv->stride, 1, MAX_KERNEL) || !within(conv->burst, 1, 255) ||
        !within(conv->padding, 0, smaller(conv->rows, conv->columns) - 1))
        return false;
    shape padded = {source.height / conv->pool_height + 2 * conv->padding,
                    source.width / conv->pool_width + 2 * conv->padding, source.channels};
    *out = (layer){
        .source = source,
        .padded = padded,
        .output = {(padded.height - conv->rows) / conv->stride + 1,
                   (padded.width - conv->columns) / conv->stride + 1, conv->outputs},
        .rows = conv->rows,
        .columns = conv->columns,
        .pool_height = conv->pool_height,
        .pool_width = conv->pool_width,
        .stride = conv->stride,
        .padding = conv->padding,
        .burst = conv->burst,
        .leak = conv->leak,
        .peak = peak * conv->pool_height * conv->pool_width,
        .groups = divide_up(conv->columns * conv->inputs, 4),
    };
    return padded.height >= conv->rows && padded.width >= conv->columns &&
           activity_of(padded) <= (double)(SIZE_MAX / 256);
}

/* Fill in every shape and size, or return false if the network is inconsistent. */
static bool measure(es_plan *plan, const es_network *network) {
    shape source = plan->input = (shape){network->height, network->width, network->channels};
    int peak = network->peak;
    plan->frames = network->frames;
    plan->steps = network->steps;
    if (!within(source.height, 1, MAX_SIDE) || !within(source.width, 1, MAX_SIDE) ||
        !within(source.channels, 1, MAX_CHANNELS) || !within(peak, 1, 255) ||
        !within(plan->steps, 1, MAX_STEPS) || (plan->frames != 1 && plan->frames != plan->steps))
        return false;

    double activity = activity_of(source);
    for (int i = 0; i < plan->depth; i++) {
        if (!measure_layer(&plan->layers[i], &network->layers[i], source, peak)) return false;
        source = plan->layers[i].output;
        peak = plan->layers[i].burst;
        activity += activity_of(source);
        if (activity * plan->steps > MAX_ACTIVITY) return false;
        plan->sizes.counts += source.channels * sizeof(int64_t);
        plan->sizes.trace += plan->steps * volume(source);
    }

    const es_readout *readout = &network->readout;
    if (!within(readout->pool_height, 1, source.height) ||
        !within(readout->pool_width, 1, source.width) ||
        !within(readout->inputs, 1, MAX_EVENT - 1) || !within(readout->outputs, 1, MAX_CHANNELS))
        return false;
    plan->pool_height = readout->pool_height;
    plan->pool_width = readout->pool_width;
    plan->features = readout->outputs;
    plan->sizes.input = plan->frames * volume(plan->input);
    plan->sizes.products = plan->features * sizeof(int32_t);
    shape pooled = {source.height / plan->pool_height, source.width / plan->pool_width,
                    source.channels};
    return volume(pooled) == (size_t)readout->inputs;
}

/* Zeroed, and aligned so that no vector straddles two cache lines. */
static void *allocate(size_t count, size_t size) {
    enum { HUGE_PAGE = 2 << 20 };
    if (count > SIZE_MAX / size) return NULL;
    size_t bytes = count * size, huge = bytes / HUGE_PAGE * HUGE_PAGE;
    void *memory;
    if (posix_memalign(&memory, huge ? HUGE_PAGE : 64, bytes)) return NULL;
#ifdef MADV_HUGEPAGE
    /* Events jump about in their weights, and on small pages would keep missing the TLB. */
    if (huge) madvise(memory, huge, MADV_HUGEPAGE);
#endif
    return memset(memory, 0, bytes);
}

static bool pack_events(event_weights *out, const es_conv *conv, size_t vector_bytes) {
    size_t blocks = divide_up(conv->outputs, vector_bytes);
    out->inputs = (size_t)conv->rows * conv->columns * conv->inputs;
    out->tiles = divide_up(blocks, TILE_BLOCKS);
    out->tile_blocks = divide_up(blocks, out->tiles);
    size_t tile_bytes = out->tile_blocks * vector_bytes;
    uint8_t *to = out->weights = allocate(out->inputs, out->tiles * tile_bytes);
    if (!to) return false;

    for (size_t first = 0; first < (size_t)conv->outputs; first += tile_bytes) {
        size_t count = smaller(tile_bytes, conv->outputs - first);
        for (int column = 0; column < conv->columns; column++)
            for (int row = 0; row < conv->rows; row++) {
                size_t tap = (size_t)(row * conv->columns + column) * conv->inputs;
                const uint8_t *from = (const uint8_t *)conv->weight + tap * conv->outputs + first;
                for (size_t input = 0; input < (size_t)conv->inputs; input++, to += tile_bytes) {
                    memcpy(to, from + input * conv->outputs, count);
                    /* A word's low byte has no sign, so it holds its weight plus 128. */
                    uint16_t *words = (uint16_t *)to;
                    for (size_t i = 0; i < tile_bytes / 2; i++) words[i] ^= 0x80;
                }
            }
    }
    return true;
}

static bool pack_dense(layer *out, const es_conv *conv, size_t vector_bytes) {
    size_t groups = (size_t)out->rows * out->groups, group_bytes = 2 * vector_bytes;
    int8_t *dense = out->dense = allocate(groups, 2 * out->blocks * group_bytes);
    if (!dense) return false;

    const int8_t *from = conv->weight;
    size_t outputs = conv->outputs;
    for (int row = 0; row < conv->rows; row++)
        for (int input = 0; input < conv->columns * conv->inputs; input++, from += outputs)
            for (size_t vector = 0; vector < 4 * (size_t)out->blocks; vector++) {
                size_t group = vector / 2 * groups + (size_t)row * out->groups + input / 4;
                int8_t *to = dense + group * group_bytes + vector % 2 * vector_bytes + input % 4;
                size_t first = vector / 4 * vector_bytes + vector % 4;
                for (size_t i = 0; i < vector_bytes && first + i < outputs; i += 4)
                    to[i] = from[first + i];
            }
    return true;
}

static bool pack_neurons(layer *out, const es_conv *conv, size_t vector_bytes) {
    out->neurons = allocate(3 * out->blocks * vector_bytes, sizeof(float));
    if (!out->neurons) return false;
    const char *parts[] = {conv->scale, conv->bias, conv->threshold};
    for (size_t part = 0; part < 3; part++)
        for (size_t channel = 0; channel < (size_t)conv->outputs; channel++) {
            float *block = out->neurons + (channel / vector_bytes * 3 + part) * vector_bytes;
            memcpy(block + slot_of(channel % vector_bytes, vector_bytes),
                   parts[part] + channel * sizeof(float), sizeof(float));
        }
    return true;
}

static bool pack(es_plan *plan, const es_network *network, es_kernel kernel) {
    size_t vector_bytes = plan->path->vector_bytes;
    for (int i = 0; i < plan->depth; i++) {
        layer *out = &plan->layers[i];
        const es_conv *conv = &network->layers[i];
        out->blocks = divide_up(conv->outputs, vector_bytes);
        out->kernel = row_bytes(out->padded) * out->rows < MAX_EVENT ? kernel : ES_DENSE;
        if (!pack_neurons(out, conv, vector_bytes) ||
            !pack_events(&out->events, conv, vector_bytes) || !pack_dense(out, conv, vector_bytes))
            return false;
    }
    const es_readout *readout = &network->readout;
    es_conv pointwise = {1, 1, readout->inputs, readout->outputs, .weight = readout->weight};
    return pack_events(&plan->readout, &pointwise, vector_bytes);
}

es_status es_pack(const es_network *network, const char *name, es_kernel kernel, es_plan **out) {
    const path *chosen;
    for (int i = 0; (chosen = supported_path(i)) && strcmp(chosen->name, name); i++) continue;
    if (!chosen || !within(kernel, ES_AUTO, ES_DENSE) || !within(network->depth, 1, ES_MAX_LAYERS))
        return ES_INVALID;

    es_plan *plan = calloc(1, sizeof *plan + network->depth * sizeof(layer));
    if (!plan) return ES_NO_MEMORY;
    plan->path = chosen;
    plan->depth = network->depth;
    es_status status = !measure(plan, network)        ? ES_INVALID
                       : !pack(plan, network, kernel) ? ES_NO_MEMORY
                                                      : ES_OK;
    if (status == ES_OK)
        *out = plan;
    else
        es_free_plan(plan);
    return status;
}

void es_free_plan(es_plan *plan) {
    for (int i = 0; i < plan->depth; i++) {
        free(plan->layers[i].events.weights);
        free(plan->layers[i].dense);
        free(plan->layers[i].neurons);
    }
    free(plan->readout.weights);
    free(plan);
}

es_sizes es_sample_sizes(const es_plan *plan) { return plan->sizes; }
