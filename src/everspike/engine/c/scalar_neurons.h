/* Finishing a row of sums, which lie as (frame, pixel, channel). The usual neurons have loops of
   their own here, since neurons.h's selections cost a processor without vectors more than branches. */

enum { FAR = 1 << 29 }; /* beyond any sum of a sieved convolution */

INLINE size_t sums_of(const operation *op) { return round_up(op->result.channels, TILE); }

INLINE float channel_current(const neurons *pairs, size_t channel, uint32_t sum) {
    return current_of(pairs + channel / PAIR, channel % PAIR, (u32v){sum})[0];
}

/* Most neurons do not fire. A sieved convolution starts each sum so far down that those are left
   negative, and need no current. */
INLINE bool is_sieved(const operation *op) {
    return op->kind == ES_CONVOLVE && op->finish == ES_UNIT && is_direct(op) && !op->start &&
           op->result.channels % 4 == 0 &&
           op->rows * op->columns * op->source.channels < FAR / 128 / 256;
}

/* A sum at and below which the channel is silent. A current rises with it if the scale is positive. */
static int32_t silent_sum(const neurons *pairs, size_t channel) {
    const neurons *own = pairs + channel / PAIR;
    const float scale = own->scale[channel % PAIR][0], bias = own->bias[channel % PAIR][0];
    const float near = scale > 0 ? (1 - bias) / scale - 2 : -FAR;
    const int32_t sum = near > -FAR ? near < FAR ? (int32_t)near : FAR : -FAR;
    return channel_current(pairs, channel, sum) <= 1 ? sum : -FAR;
}

/* What each pixel's sums start from. */
static void make_starts(const job *work, uint32_t *starts) {
    const operation *op = work->op;
    const uint32_t *given = constant(work, op->start);
    const size_t sieved = is_sieved(op) ? op->result.channels : 0;
    for (size_t i = 0; i < sums_of(op); i++)
        starts[i] = i < sieved ? ~(uint32_t)silent_sum(neurons_of(work, 0), i) : op->start ? given[i] : 0;
}

/* A neuron passes every whole level below its current: as many as in the next float down. */
OUT_OF_LINE void fire_sieved(const job *work, size_t y, const uint32_t *starts, const uint32_t *row) {
    const operation *op = work->op;
    const size_t channels = op->result.channels, apart = sums_of(op);
    const uint32_t *end = row + op->result.width * apart;
    const int32_t burst = op->burst;
    for (size_t first = 0; first < channels; first += 4) {
        const neurons own[2] = {neurons_of(work, first)[0], neurons_of(work, first)[1]};
        const uint32_t start[4] = {starts[first], starts[first + 1], starts[first + 2], starts[first + 3]};
        uint8_t *to = frame_of(work, op->output, 0) + y * row_bytes(op->result) + first;
        for (const uint32_t *sums = row; sums < end; sums += apart, to += channels) {
            *(u8v *)to = (u8v){0};
            UNROLL for (int i = 0; i < 4; i++) {
                const uint32_t sum = sums[first + i];
                if ((int32_t)sum < 0) continue;
                const int32_t level = (int32_t)(channel_current(own, i, sum - start[i]) * 0x1.fffffep-1f);
                to[i] = level < 0 ? 0 : level < burst ? level : burst;
            }
        }
    }
}

/* Neurons with membranes, a channel at a time. */
INLINE void integrate_row(const int steps, const job *work, size_t y, const uint32_t *row) {
    const operation op = *work->op;
    const size_t channels = op.result.channels, width = op.result.width, apart = sums_of(&op);
    const size_t frame_sums = work->frames > 1 ? width * apart : 0, depth = depth_of(op.result);
    for (size_t channel = 0; channel < channels; channel++) {
        const neurons *pair = neurons_of(work, channel);
        const float scale = pair->scale[channel % PAIR][0], bias = pair->bias[channel % PAIR][0];
        const float threshold = pair->threshold[channel % PAIR][0];
        uint8_t *to = frame_of(work, op.output, 0) + y * width * channels + channel;
        float *kept = op.membranes ? (float *)(work->memory + op.membranes) + y * width * depth + channel : NULL;
        for (size_t x = 0; x < width; x++, to += channels) {
            float membrane = kept ? kept[x * depth] : 0;
            UNROLL for (int step = 0; step < steps; step++) {
                const int32_t sum = (int32_t)row[step * frame_sums + x * apart + channel];
                uint32_t level = 0;
                membrane = op.leak * membrane + ((float)sum * scale + bias);
                if (membrane > threshold) {
                    for (level = 1; level < op.burst && membrane > (float)(level + 1) * threshold;) level++;
                    membrane = 0;
                }
                to[step * op.output.frame_bytes] = (uint8_t)level;
            }
            if (kept) kept[x * depth] = membrane;
        }
    }
}

OUT_OF_LINE void finish_row(const job *work, size_t y, const uint32_t *starts, const uint32_t *row) {
    const operation *op = work->op;
    const size_t channels = op->result.channels, width = op->result.width, apart = sums_of(op);
    if (is_sieved(op)) {
        fire_sieved(work, y, starts, row);
    } else if (op->finish >= ES_LIF && is_direct(op)) {
        if (work->steps == SPAN)
            integrate_row(SPAN, work, y, row);
        else
            integrate_row(work->steps, work, y, row);
    } else {
        for (size_t x = 0; x < width; x++)
            for (size_t first = 0; first < channels; first += MOST_PAIRS * PAIR) {
                size_t pairs = smaller(MOST_PAIRS, divide_up(channels - first, PAIR));
                piece part = {y * width + x, first, pairs, true, 2, {0}};
                set_frames(&part, work, row + x * apart + first, width * apart);
                finish_sums(work, &part);
            }
    }
}
