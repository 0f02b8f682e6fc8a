/* Every operation. A path defines convolve, depthwise, read_out and weighted_scratch after this. */
#include "neurons.h"
#include "bytes.h"
#include "currents.h"
#include "spike_product.h"

/* The scratch memory of a convolution, or with NULL of the readout. */
static size_t weighted_scratch(const es_plan *plan, const operation *op);

static size_t scratch_bytes(const es_plan *plan, const operation *op) {
    if (!op) return plan->weights ? weighted_scratch(plan, NULL) : 0;
    if (op->kind == ES_CONVOLVE || op->kind == ES_DEPTHWISE) return weighted_scratch(plan, op);
    return op->kind == ES_SPIKE_PRODUCT ? spike_product_scratch(plan, op) : 0;
}

/* The end of an es_path. */
#define KERNELS                             \
    {                                       \
        [ES_CONVOLVE] = convolve,           \
        [ES_DEPTHWISE] = depthwise,         \
        [ES_RELAY] = relay,                 \
        [ES_MAX_CURRENTS] = max_currents,   \
        [ES_SPIKE_PRODUCT] = spike_product, \
        [ES_LOAD] = load_input,             \
        [ES_ADD_BYTES] = add_bytes,         \
        [ES_SUM_BYTES] = sum_bytes,         \
        [ES_MAX_BYTES] = max_bytes,         \
        [ES_GATHER] = gather,               \
    },                                      \
    read_out, scratch_bytes
