/* Q (K^T V), for each head and frame. Scratch memory holds K^T V for each frame, a row for each
   channel of K, and then one token's currents for each frame. */

INLINE size_t head_size(const operation *op) { return op->source.channels / op->heads; }

INLINE size_t table_bytes(const operation *op) {
    return round_up(op->source.channels * head_size(op) * sizeof(uint32_t), VECTOR_BYTES);
}

INLINE size_t spike_product_scratch(const es_plan *plan, const operation *op) {
    return plan->span * (table_bytes(op) + depth_of(op->result) * VECTOR_BYTES);
}

/* Each spike of K adds its token's part of V to its row of the table. */
INLINE void make_table(const job *work, int frame, uint32_t *restrict table) {
    const operation *op = work->op;
    const size_t size = head_size(op), channels = op->source.channels, end = volume(op->source);
    const uint8_t *restrict key = frame_of(work, op->sources[1], frame);
    const uint8_t *restrict value = frame_of(work, op->sources[2], frame);
    memset(table, 0, table_bytes(op));
    for (size_t token = 0; token < end; token += channels)
        for (size_t head = 0; head < channels; head += size)
            for (size_t row = head; row < head + size; row++) {
                uint16_t spikes = key[token + row];
                if (!spikes) continue;
                for (size_t i = 0; i < size; i++)
                    table[row * size + i] += (uint16_t)(spikes * value[token + head + i]);
            }
}

/* Each spike of Q adds its row of the table to its head's sums. */
INLINE void attend(const operation *op, const uint8_t *restrict query,
                   const uint32_t *restrict table, uint32_t *restrict sums) {
    const size_t size = head_size(op), channels = op->source.channels;
    for (size_t head = 0; head < channels; head += size)
        for (size_t row = head; row < head + size; row++) {
            uint32_t spikes = query[row];
            if (!spikes) continue;
            for (size_t i = 0; i < size; i++) sums[head + i] += spikes * table[row * size + i];
        }
}

static void spike_product(const job *work) {
    const operation *op = work->op;
    const size_t depth = depth_of(op->result), width = op->result.width, apart = table_bytes(op);
    u32v *token = (u32v *)(work->scratch + work->frames * apart);
    for (int frame = 0; frame < work->frames; frame++)
        make_table(work, frame, (uint32_t *)(work->scratch + frame * apart));
    for (size_t pixel = work->rows.first * width; pixel < work->rows.end * width; pixel++) {
        memset(token, 0, work->frames * depth * VECTOR_BYTES);
        for (int frame = 0; frame < work->frames; frame++)
            attend(op, frame_of(work, op->sources[0], frame) + pixel * op->source.channels,
                   (uint32_t *)(work->scratch + frame * apart),
                   (uint32_t *)(token + frame * depth));
        for (size_t i = 0; i < work->frames * depth; i++)
            token[i] = (u32v)(to_floats(token[i]) * op->scale);
        for (size_t at = 0; at < depth; at += 2 * MOST_PAIRS) {
            piece part = {pixel, at * LANES, smaller(MOST_PAIRS, (depth - at) / 2), true, 2};
            set_frames(&part, work, token + at, depth);
            finish_in_stages(false, work, &part);
        }
    }
}
