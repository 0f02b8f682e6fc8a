/* The quad kernel, for a span of several steps. It takes the inputs that are not zero in some step,
   four at a time, and zips their rows of weights for a dot4. So a row is fetched once, whatever its
   input does from step to step.

   With a radix M, three products serve four steps. Product i takes step i's inputs plus M times
   step i + 1's, which still fit a byte. So with the steps' sums S, P[i] = S[i] + M S[i + 1], and

       P[2] / M - P[1] / M^2 + P[0] / M^3 = S[3] + S[0] / M^3.

   Packing gives a radix only if that must round to S[3]. The other sums follow exactly. */

INLINE bool takes_quads(const operation *op) { return op->events && !op->tiles; }

enum { LIST_AHEAD = 16 }; /* how far past a list's end its offsets may be read */

/* The active inputs of a source's row, in whole quads for each pixel. A quad has the offsets of its
   four rows of weights, and a word of its four values for each product. Pixel x of the padded row
   runs from starts[x] to starts[x + 1]. */
typedef struct {
    uint32_t *offsets, *values, *starts;
} quads;

/* Where a row's lists lie. There is a slot for each row under the kernel. */
INLINE quads quad_slot(const operation *op, uintptr_t room, size_t slot) {
    const size_t list = (row_bytes(op->source) + LANES + LIST_AHEAD) * sizeof(uint32_t);
    room += slot * (2 * list + round_up(padded_shape(op, 1).width + 1, LANES) * sizeof(uint32_t));
    return (quads){(uint32_t *)room, (uint32_t *)(room + list), (uint32_t *)(room + 2 * list)};
}

INLINE size_t quads_scratch(const operation *op) {
    return (uintptr_t)quad_slot(op, 0, op->rows).offsets;
}

/* The source's channels are whole pairs, and its padding is zero. */
static void list_quads(const job *work, size_t y, quads row) {
    const operation op = *work->op;
    const uint8_t *frames[SPAN];
    UNROLL for (int i = 0; i < SPAN; i++)
        frames[i] = frame_of(work, op.sources[0], i < work->frames ? i : 0);
    size_t used = *row.starts = 0, at = (y - op.padding) * row_bytes(op.source);
    u32v offsets = (LANE_NUMBERS + op.padding * op.source.channels) * VECTOR_BYTES;
    for (size_t x = 0; x < op.source.width + 2 * op.padding; row.starts[++x] = used) {
        if (x - op.padding >= op.source.width || y - op.padding >= op.source.height) continue;
        const u32v spare = offsets;
        for (size_t end = at + op.source.channels; at < end; at += PAIR) {
            u32v pair[2];
            interleave(frames, at, pair);
            UNROLL for (int j = 0; j < 2; j++, offsets += LANES * VECTOR_BYTES) {
                const lanes active = nonzero_lanes(pair[j]);
                store(row.offsets + used, (u8v)compress(active, offsets));
                store(row.values + used, (u8v)compress(active, pair[j]));
                used += __builtin_popcount(active);
            }
        }
        /* Values of zero fill the last quad up. */
        memcpy(row.offsets + used, &spare, 4 * sizeof(uint32_t));
        memset(row.values + used, 0, 4 * sizeof(uint32_t));
        used = round_up(used, 4);
    }
    for (size_t i = 0; i < used; i += LANES) {
        const u32v values = (u32v)load(row.values + i);
        store(row.values + i, (u8v)transpose_words(values + (values >> 8) * op.radix));
    }
}

/* A block's four vectors of sums, for each step or product. */
typedef u32v block_sums[SPAN][4];

/* A quad's row i. Loads are scarce, so each fetches two offsets. */
INLINE const u16v *quad_row(uintptr_t weights, const uint32_t *offsets, const int i) {
    uint64_t two;
    memcpy(&two, offsets + i / 2 * 2, sizeof two);
    return (const u16v *)(weights + (uint32_t)(two >> i % 2 * 32));
}

INLINE void add_quads(const int products, bool afar, uintptr_t weights, quads row, size_t at,
                      size_t end, block_sums sums) {
    for (; at < end; at += 4) {
        u16v four[4];
        UNROLL for (int i = 0; i < 4; i++)
            four[i] = in_register(*quad_row(weights, row.offsets + at, i));
        if (afar)
            UNROLL for (int i = 0; i < 4; i++)
                __builtin_prefetch(quad_row(weights, row.offsets + at + LIST_AHEAD, i));
        zip_four(four);
        UNROLL for (int i = 0; i < products; i++) {
            const u16v inputs = (u16v)((u32v){0} + row.values[at + i]);
            UNROLL for (int j = 0; j < 4; j++)
                sums[i][j] = dot4(false, sums[i][j], inputs, four[j]);
        }
    }
}

/* Turn three products into four sums. */
INLINE void part_steps(uint32_t radix, block_sums sums) {
    const float share = 1.0f / radix;
    UNROLL for (int j = 0; j < 4; j++) {
        f32v earlier = to_floats(sums[0][j]) * (share * share) - to_floats(sums[1][j]) * share;
        sums[3][j] = nearest((to_floats(sums[2][j]) + earlier) * share);
        UNROLL for (int i = 2; i >= 0; i--) sums[i][j] -= radix * sums[i + 1][j];
    }
}

/* One block of channels, for `count` pixels from `x` on. */
INLINE void add_windows(const int products, const operation op, uintptr_t weights,
                        const quads *rows, size_t x, size_t count, block_sums *to) {
    const size_t tap_bytes = op.source.channels * VECTOR_BYTES;
    /* Prefetching pays only if the weights are too many for the first cache. */
    const bool afar = window_size(&op) * VECTOR_BYTES > 64 << 10;
    for (size_t left = x * op.across; count--; left += op.across, to++) {
        block_sums sums = {0};
        /* Offsets count from the row's left edge, and weights from the window's. */
        for (size_t y = 0; y < op.rows; y++)
            add_quads(products, afar, weights + (y * op.columns - left) * tap_bytes, rows[y],
                      rows[y].starts[left], rows[y].starts[left + op.columns], sums);
        UNROLL for (int i = 0; i < products; i++) settle(2, sums[i], sums[i] + 2);
        if (products < SPAN) part_steps(op.radix, sums);
        UNROLL for (int i = 0; i < SPAN; i++)
            UNROLL for (int j = 0; j < 4; j++) (*to)[i][j] = sums[i][j];
    }
}

OUT_OF_LINE void choose_quads(const operation *op, uintptr_t weights, const quads *rows, size_t x,
                              size_t count, block_sums *to) {
    if (op->radix)
        add_windows(SPAN - 1, *op, weights, rows, x, count, to);
    else
        add_windows(SPAN, *op, weights, rows, x, count, to);
}

static void convolve_quads(const job *work) {
    const operation *op = work->op;
    const size_t width = op->result.width, channels = op->result.channels;
    const uintptr_t weights = (uintptr_t)constant(work, op->events);
    block_sums sums[MOST_PAIRS];
    quads rows[op->rows];
    for (size_t y = work->rows.first, listed = 0; y < work->rows.end; y++) {
        for (size_t i = 0, row = y * op->down; i < op->rows; i++, row++) {
            rows[i] = quad_slot(op, (uintptr_t)work->scratch, row % op->rows);
            if (row >= listed) list_quads(work, row, rows[i]), listed = row + 1;
        }
        for (size_t channel = 0; channel < channels; channel += VECTOR_BYTES)
            for (size_t x = 0; x < width; x += MOST_PAIRS) {
                const size_t count = smaller(MOST_PAIRS, width - x);
                choose_quads(op, weights + window_size(op) * channel, rows, x, count, sums);
                piece part = {y * width + x, channel, count, false, 4 * SPAN};
                for (int j = 0; j < 4 && part.channel < channels; j += 2, part.channel += PAIR) {
                    set_frames(&part, work, sums[0][0] + j, 4);
                    finish_sums(work, &part);
                }
            }
    }
}
