/* The kernels on 32-bit words, for microcontrollers. A vector is one word. */
#include "plan.h"

#define VECTOR_BYTES 4
#include "vector.h"
#include "plain.h"

enum { TILE = 16, WORDS = TILE / 4, WIDE_TILE = 8, MOST_TOTAL = 256, BELOW = 1 << 28 };

/* An input that is not zero. Its row of a tile's weights lies at `offset` plus a shift, and
   offsets start BELOW zero. */
typedef struct {
    uint32_t offset, value;
} event;

/* The weights lie as (tile, input, channel within the tile), each plus 128. */
typedef struct {
    const uint8_t *weights;
    size_t tile_bytes, channels;
} tiled;

#if defined __thumb2__ && defined __ARM_FEATURE_DSP
#include "cortex_m.h"
#else
/* Each sum is that in `from` plus every event's value times its weight. There is an event, the
   values add up to `total`, which is at most MOST_TOTAL, and `*end` may be changed meanwhile.

   One accumulator adds whole words and another their odd bytes, from which the even bytes' sums
   follow. Each of those sums has 16 bits. */
OUT_OF_LINE void add_events(tiled by, uint32_t shift, const event *first, event *end,
                            uint32_t total, const uint32_t *from, uint32_t *sums) {
    for (const uint32_t *last = sums + by.channels; sums < last; by.weights += by.tile_bytes) {
        uint32_t whole[WORDS] = {0}, odd[WORDS] = {0};
        for (const event *each = first; each < end; each++) {
            const uint32_t *row = (const uint32_t *)(by.weights + (each->offset + shift));
            UNROLL for (int i = 0; i < WORDS; i++) {
                whole[i] += row[i] * each->value;
                odd[i] += (row[i] >> 8 & 0x00ff00ff) * each->value;
            }
        }
        UNROLL for (int i = 0; i < WORDS; i++, from += 4, sums += 4) {
            uint32_t even = whole[i] - (odd[i] << 8), excess = 128 * total;
            sums[0] = from[0] + (even & 0xffff) - excess;
            sums[1] = from[1] + (odd[i] & 0xffff) - excess;
            sums[2] = from[2] + (even >> 16) - excess;
            sums[3] = from[3] + (odd[i] >> 16) - excess;
        }
    }
}

/* Each of WIDE_TILE sums is that in `from` plus the values up to `end` times its weights, which lie
   as (pair of values, sum, value within the pair). */
OUT_OF_LINE void add_pairs(const int16_t *values, const int16_t *end, const int16_t *weights,
                           const uint32_t *from, uint32_t *sums) {
    uint32_t own[WIDE_TILE];
    UNROLL for (int i = 0; i < WIDE_TILE; i++) own[i] = from[i];
    for (; values < end; values += 2, weights += 2 * WIDE_TILE)
        if (values[0] | values[1])
            UNROLL for (int i = 0; i < WIDE_TILE; i++)
                own[i] += values[0] * weights[2 * i] + values[1] * weights[2 * i + 1];
    UNROLL for (int i = 0; i < WIDE_TILE; i++) sums[i] = own[i];
}

INLINE uint32_t plus_bytes(uint32_t total, uint32_t word) {
    uint32_t halves = (word & 0x00ff00ff) + (word >> 8 & 0x00ff00ff);
    return total + (halves & 0xffff) + (halves >> 16);
}
#endif

#include "kernels.h"
#include "scalar_neurons.h"
#include "scalar_kernels.h"

static bool supported(void) { return true; }

const es_path es_scalar = {"scalar", VECTOR_BYTES, 0, supported, KERNELS};
