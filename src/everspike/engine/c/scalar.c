/* The kernels in plain C on 32-bit words, for microcontrollers. A vector is one word. */
#include "plan.h"

#define VECTOR_BYTES 4
#include "vector.h"
#include "plain.h"

enum { TILE = 16, WORDS = TILE / 4 };

/* Add each event's value times its row of TILE weights to `sums`.

   One accumulator adds whole words and another their odd bytes, from which the even bytes' sums
   follow. Each sum has 16 bits, so they are emptied before the values add up to more than 257. */
OUT_OF_LINE void add_events(const uint8_t *weights, const uint32_t *event, const uint32_t *end,
                            uint32_t *sums) {
    while (event < end) {
        uint32_t whole[WORDS] = {0}, odd[WORDS] = {0}, total = 0;
        for (; event < end && total + (*event & 255) <= 257; event++) {
            const uint32_t *row = (const uint32_t *)weights + (*event >> 8) * WORDS;
            uint32_t value = *event & 255;
            total += value;
            UNROLL for (int i = 0; i < WORDS; i++) {
                whole[i] += row[i] * value;
                odd[i] += (row[i] >> 8 & 0x00ff00ff) * value;
            }
        }
        UNROLL for (int i = 0; i < WORDS; i++) {
            uint32_t even = whole[i] - (odd[i] << 8), excess = 128 * total;
            sums[4 * i + 0] += (even & 0xffff) - excess;
            sums[4 * i + 1] += (odd[i] & 0xffff) - excess;
            sums[4 * i + 2] += (even >> 16) - excess;
            sums[4 * i + 3] += (odd[i] >> 16) - excess;
        }
    }
}

#include "scalar_kernels.h"

static bool supported(void) { return true; }

const es_path es_scalar = {"scalar", VECTOR_BYTES, 0, supported, KERNELS};
