/* What the dense and depthwise kernels share. They work on a tile: one pair of channels for a few
   pixels, whose sums stay in registers. */

/* Whether a row of pixels wastes less in tiles of seven than of eight, as ImageNet's sides do. */
INLINE bool takes_sevens(size_t count) {
    return DENSE_ROWS == 8 && round_up(count, 7) < round_up(count, 8);
}

/* Call this once a tile's sums are complete. */
INLINE void settle(const int count, u32v first[], u32v second[]) {
    UNROLL for (int i = 0; i < count; i++) {
        OPAQUE_VECTOR(first[i]);
        OPAQUE_VECTOR(second[i]);
    }
}

/* The commonest ways to finish a single step, which take whole tiles straight from registers. */
typedef struct {
    uint8_t *to;          /* the pair's bytes in the first pixel, or NULL if no such way suits */
    const uint8_t *added; /* likewise, or NULL if nothing is added */
    const neurons *own;
    size_t channels;
    uint32_t added_zero;
    uint8_t burst;        /* or 0 to round */
} outlet;

INLINE outlet outlet_of(const job *work, size_t channel) {
    const operation *op = work->op;
    bool rounds = op->finish == ES_ROUND && work->frames == 1;
    bool suits = op->finish == ES_UNIT ? is_direct(op) : rounds && !op->added_currents.offset;
    if (!suits || op->currents.offset || channel + PAIR > op->result.channels) return (outlet){0};
    return (outlet){frame_of(work, op->output, 0) + channel,
                    op->added_bytes.offset ? frame_of(work, op->added_bytes, 0) + channel : NULL,
                    neurons_of(work, channel), op->result.channels, op->added_zero, op->burst};
}

INLINE void let_out_as(const bool fires, const bool adds, const int count, outlet out, size_t pixel,
                       const u32v first[], const u32v second[]) {
    const neurons own = *out.own;
    size_t at = pixel * out.channels;
    UNROLL for (int i = 0; i < count; i++, at += out.channels) {
        f32v currents[2] = {current_of(&own, 0, first[i]), current_of(&own, 1, second[i])};
        if (adds)
            UNROLL for (int j = 0; j < 2; j++)
                currents[j] += added_current(&own, j, out.added + at, out.added_zero);
        if (fires)
            store_pair(out.to + at, fire_unit(currents, (u8v){0} + out.burst), PAIR);
        else
            store_pair(out.to + at, round_pair(&own, currents), PAIR);
    }
}

INLINE void let_out(const int count, outlet out, size_t pixel, const u32v first[],
                    const u32v second[]) {
    if (out.burst)
        let_out_as(true, false, count, out, pixel, first, second);
    else if (out.added)
        let_out_as(false, true, count, out, pixel, first, second);
    else
        let_out_as(false, false, count, out, pixel, first, second);
}
