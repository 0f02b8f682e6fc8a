/* Finishing: an operation's sums become currents, and those become spikes or rounded bytes. Every
   float operation that reaches a membrane is one of the reference's, in the same order. */

enum { MOST_PAIRS = 8, SHORT_BURST = 4 };

/* Up to MOST_PAIRS pairs of a result: successive channels of one pixel if `deep`, and otherwise
   the same channels of successive pixels. */
typedef struct {
    size_t pixel, channel, count;
    bool deep;
    size_t stride;            /* in vectors, from one pair to the next */
    const u32v *values[SPAN]; /* each step's first pair: integer sums, or currents */
} piece;

/* The constants of one pair of channels. A rounding's gain takes the threshold's place. */
typedef struct {
    f32v scale[2], bias[2], threshold[2], added_scale[2];
} neurons;

INLINE const neurons *neurons_of(const job *work, size_t channel) {
    return (const neurons *)constant(work, work->op->neurons) + channel / PAIR;
}

/* The vectors of floats that one pixel takes. */
INLINE size_t depth_of(shape of) { return round_up(of.channels, PAIR) / LANES; }

/* Store a pair's bytes, or as many as there are channels `left`. */
INLINE void store_pair(uint8_t *to, u8v bytes, size_t left) {
    if (__builtin_expect(left >= PAIR, true))
        __builtin_memcpy(to, &bytes, PAIR);
    else
        store_some(to, bytes, left);
}

INLINE f32v current_of(const neurons *own, int j, u32v sums) {
    return to_floats(sums) * own->scale[j] + own->bias[j];
}

/* With a threshold of 1, a current passes every whole level below it. */
INLINE u8v fire_unit(const f32v currents[2], u8v burst) {
    return least(narrow(ceiling(currents[0]), ceiling(currents[1]), -1), burst);
}

INLINE u8v round_pair(const neurons *own, const f32v currents[2]) {
    u32v whole[2];
    UNROLL for (int j = 0; j < 2; j++) {
        f32v amplified = currents[j] * own->threshold[j];
        whole[j] = nearest(lesser(greater(amplified, floats(-128)), floats(127)));
    }
    return narrow(whole[0], whole[1], 128);
}

/* The currents that vector j of a pair gets from added bytes. */
INLINE f32v added_current(const neurons *own, int j, const uint8_t *bytes, uint32_t zero) {
    return to_floats(widen(bytes + j * LANES) - zero) * own->added_scale[j];
}

/* One more than the number of k in 1..burst with membrane > k * threshold. For a long burst, the
   quotient names the nearest level, and only that one is in doubt. */
INLINE u32v next_level(f32v membrane, f32v threshold, int burst) {
    u32v level = (u32v){0} + 1;
    if (burst <= SHORT_BURST) {
        for (int k = 1; k <= burst; k++)
            level = count_where(above(membrane, (float)k * threshold), level);
        return level;
    }
    level = nearest(lesser(greater(membrane / threshold, floats(1)), floats(burst)));
    return count_where(above(membrane, to_floats(level) * threshold), level);
}

/* One step of a pair of neurons. */
INLINE u8v integrate(const int how, const neurons *own, const f32v currents[2], f32v membranes[2],
                     float leak, int burst) {
    lanes fired[2];
    u32v levels[2];
    UNROLL for (int j = 0; j < 2; j++) {
        f32v membrane = leak * membranes[j] + currents[j];
        if (how == ES_BURST) levels[j] = next_level(membrane, own->threshold[j], burst);
        fired[j] = above(membrane, own->threshold[j]);
        membranes[j] = zero_where(fired[j], membrane);
    }
    return how == ES_LIF ? narrow_outcomes(fired[0], fired[1]) : narrow(levels[0], levels[1], -1);
}

INLINE void make_bytes(const int how, const bool summed, const job *work, const piece *part) {
    const operation *op = work->op;
    const size_t channels = op->result.channels, depth = depth_of(op->result);
    const size_t frame_bytes = op->output.frame_bytes, stride = part->stride;
    const size_t end = part->count * stride, deep = part->deep, onward = deep ? PAIR : channels;
    const int steps = how == ES_UNIT ? 1 : how == ES_ROUND ? work->frames : work->steps;
    const int burst = op->burst;
    const float leak = op->leak;
    const neurons *own = neurons_of(work, part->channel);
    uint8_t *to = frame_of(work, op->output, 0) + part->pixel * channels + part->channel;
    size_t left = channels - part->channel;
    f32v *kept = NULL;
    if (how >= ES_LIF && op->membranes)
        kept = (f32v *)(work->memory + op->membranes) + part->pixel * depth + part->channel / LANES;

    for (size_t at = 0; at < end; at += stride, to += onward, own += deep, left -= deep * PAIR) {
        f32v membranes[2] = {0};
        if (kept) membranes[0] = kept[0], membranes[1] = kept[1];
        for (int step = 0; step < steps; step++) {
            const u32v *values = part->values[step] + at;
            f32v currents[2];
            UNROLL for (int j = 0; j < 2; j++)
                currents[j] = summed ? current_of(own, j, values[j]) : (f32v)values[j];
            u8v bytes;
            if (how == ES_UNIT)
                bytes = fire_unit(currents, (u8v){0} + (uint8_t)burst);
            else if (how == ES_ROUND)
                bytes = round_pair(own, currents);
            else
                bytes = integrate(how, own, currents, membranes, leak, burst);
            store_pair(to + step * frame_bytes, bytes, left);
        }
        if (kept) {
            kept[0] = membranes[0], kept[1] = membranes[1];
            kept += deep ? 2 : depth;
        }
    }
}

/* Whole pairs of LIF neurons whose steps are one full span, and so can be unrolled. `still` ones
   get the same current in each. */
INLINE void fire_span(const bool still, const job *work, const piece *part) {
    const operation *op = work->op;
    const size_t channels = op->result.channels, frame_bytes = op->output.frame_bytes;
    const piece all = *part;
    const size_t deep = all.deep, onward = deep ? PAIR : channels;
    const float leak = op->leak;
    const neurons *own = neurons_of(work, all.channel);
    uint8_t *to = frame_of(work, op->output, 0) + all.pixel * channels + all.channel;
    for (size_t i = 0, at = 0; i < all.count; i++, at += all.stride, to += onward, own += deep) {
        f32v currents[2], membranes[2] = {0};
        u8v bytes[SPAN];
        UNROLL for (int step = 0; step < SPAN; step++) {
            if (step == 0 || !still)
                UNROLL for (int j = 0; j < 2; j++)
                    currents[j] = current_of(own, j, all.values[step][at + j]);
            bytes[step] = integrate(ES_LIF, own, currents, membranes, leak, 1);
        }
        UNROLL for (int step = 0; step < SPAN; step++)
            store_pair(to + step * frame_bytes, bytes[step], PAIR);
    }
}

INLINE void choose_bytes(const bool summed, const job *work, const piece *part) {
    switch (work->op->finish) {
    case ES_ROUND: make_bytes(ES_ROUND, summed, work, part); break;
    case ES_UNIT: make_bytes(ES_UNIT, summed, work, part); break;
    case ES_LIF: make_bytes(ES_LIF, summed, work, part); break;
    case ES_BURST: make_bytes(ES_BURST, summed, work, part); break;
    }
}

/* Whether the operation neither adds to its currents nor keeps them. */
INLINE bool is_direct(const operation *op) {
    return !(op->added_currents.offset | op->added_bytes.offset | op->currents.offset);
}

/* Work out one frame's currents, with what is added to them, and keep them if they are needed. */
INLINE void make_currents(bool summed, const job *work, const piece *part, int frame, f32v *to) {
    const operation op = *work->op;
    const size_t depth = depth_of(op.result), deep = part->deep, stride = part->stride;
    const neurons *own = neurons_of(work, part->channel);
    const u32v *values = part->values[frame];
    const f32v *added = (const f32v *)frame_of(work, op.added_currents, frame);
    const uint8_t *bytes = frame_of(work, op.added_bytes, frame);
    f32v *kept = (f32v *)frame_of(work, op.currents, frame);
    size_t at = part->pixel * depth + part->channel / LANES;
    size_t byte = part->pixel * op.result.channels + part->channel;
    for (size_t left = part->count; left--; values += stride, to += 2, own += deep) {
        UNROLL for (int j = 0; j < 2; j++) {
            f32v current = summed ? current_of(own, j, values[j]) : (f32v)values[j];
            if (op.added_currents.offset) current += added[at + j];
            if (op.added_bytes.offset)
                current += added_current(own, j, bytes + byte, op.added_zero);
            if (op.currents.offset) kept[at + j] = current;
            to[j] = current;
        }
        at += deep ? 2 : depth;
        byte += deep ? PAIR : op.result.channels;
    }
}

/* Finish a piece of sums or of currents, whatever the operation asks for. */
OUT_OF_LINE void finish_in_stages(bool summed, const job *work, const piece *part) {
    f32v room[SPAN][2 * MOST_PAIRS];
    piece staged = {part->pixel, part->channel, part->count, part->deep, 2};
    if (summed || !is_direct(work->op)) {
        for (int frame = 0; frame < work->frames; frame++)
            make_currents(summed, work, part, frame, room[frame]);
        for (int step = 0; step < SPAN; step++)
            staged.values[step] = (const u32v *)room[step < work->frames ? step : 0];
        part = &staged;
    }
    choose_bytes(false, work, part);
}

OUT_OF_LINE void finish_sums(const job *work, const piece *part) {
    const operation *op = work->op;
    /* The scalar path has its own way, and no flash to spare for this one. */
    const bool one_span = LANES > 1 && work->steps == SPAN && !op->membranes;
    if (!is_direct(op))
        finish_in_stages(true, work, part);
    else if (op->finish != ES_LIF || !one_span || op->result.channels % PAIR)
        choose_bytes(true, work, part);
    else if (work->frames == 1)
        fire_span(true, work, part);
    else
        fire_span(false, work, part);
}

/* Point each step of a piece at its frame. They lie `apart` vectors from one another. */
INLINE void set_frames(piece *part, const job *work, const void *first, size_t apart) {
    UNROLL for (int step = 0; step < SPAN; step++)
        part->values[step] = (const u32v *)first + (step < work->frames ? step * apart : 0);
}
