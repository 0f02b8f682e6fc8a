/* The dense kernel: multiply every input, zero or not, by its weights. */

INLINE size_t groups_of(const operation *op) {
    return divide_up(op->columns * op->source.channels, 4);
}

/* Add one row of the kernel, in whole groups of four bytes. Weights beyond its end are zero. */
INLINE void add_row(const int count, const bool small, const uint8_t *const windows[], size_t offset,
                    size_t groups, const u16v *weights, u32v first[], u32v second[]) {
    const u16v *end = weights + 2 * groups;
#ifdef DOT4_BY_GROUP
    for (; weights + 8 <= end; weights += 8, offset += 16)
        UNROLL for (int i = 0; i < count; i++) {
            u16v inputs = (u16v)load(windows[i] + offset);
#define ADD_GROUP(group)                                       \
    DOT4_BY_GROUP(first[i], inputs, weights[2 * group], group); \
    DOT4_BY_GROUP(second[i], inputs, weights[2 * group + 1], group)
            ADD_GROUP(0);
            ADD_GROUP(1);
            ADD_GROUP(2);
            ADD_GROUP(3);
        }
    if (weights == end) return;
#endif
    do {
        OPAQUE(offset);
        UNROLL for (int i = 0; i < count; i++) {
            uint32_t group;
            memcpy(&group, windows[i] + offset, sizeof group);
            u16v inputs = (u16v)((u32v){0} + group);
            first[i] = dot4(small, first[i], inputs, weights[0]);
            second[i] = dot4(small, second[i], inputs, weights[1]);
        }
        offset += 4;
    } while ((weights += 2) < end);
}

/* One pair of channels for `total` pixels from `pixel` on. A tile is `count` windows that share
   each load of weights: all the frames of a few successive pixels. `corners` says where each is. */
INLINE void dense_pair(const int count, const bool small, const job *work, const uint8_t *rows,
                       const uint32_t *corners, size_t pixel, size_t total, size_t channel) {
    const operation *op = work->op;
    const size_t frames = work->frames, together = count / frames, groups = groups_of(op);
    const size_t pitch = row_bytes(padded_shape(op, 1)), height = op->rows * pitch;
    const size_t vector = channel / LANES;
    const u16v *own = (const u16v *)constant(work, op->dense) + vector * op->rows * groups;
    const u32v *start = (const u32v *)constant(work, op->start) + vector;
    const outlet out = outlet_of(work, channel);
    u32v sums[2 * DENSE_ROWS];
    piece part = {.channel = channel, .stride = 2 * frames};
    set_frames(&part, work, sums, 2);

    for (size_t end = pixel + total; pixel < end; pixel += together, corners += together * frames) {
        const uint8_t *windows[DENSE_ROWS];
        u32v first[DENSE_ROWS], second[DENSE_ROWS];
        UNROLL for (int i = 0; i < count; i++) {
            windows[i] = rows + corners[i], first[i] = start[0], second[i] = start[1];
            OPAQUE(windows[i]);
        }
        const u16v *weights = own;
        size_t offset = 0;
        do {
            add_row(count, small, windows, offset, groups, weights, first, second);
            weights += 2 * groups;
        } while ((offset += pitch) < height);
        settle(count, first, second);

        if (out.to && pixel + count <= end) {
            let_out(count, out, pixel, first, second);
            continue;
        }
        UNROLL for (int i = 0; i < count; i++) sums[2 * i] = first[i], sums[2 * i + 1] = second[i];
        part.pixel = pixel;
        part.count = smaller(together, end - pixel);
        finish_sums(work, &part);
    }
}

OUT_OF_LINE void choose_dense(const job *work, const uint8_t *rows, const uint32_t *corners,
                              size_t pixel, size_t total, size_t channel) {
    if (work->frames == 1 && takes_sevens(total))
        dense_pair(DENSE_ROWS - 1, false, work, rows, corners, pixel, total, channel);
    else if (SMALL_PEAK > 0 && work->op->peak <= SMALL_PEAK)
        dense_pair(DENSE_ROWS, true, work, rows, corners, pixel, total, channel);
    else
        dense_pair(DENSE_ROWS, false, work, rows, corners, pixel, total, channel);
}

/* The rows of the result that are done together: few enough that their source stays in the cache,
   and enough to repay fetching the weights again. */
INLINE size_t band_rows(const operation *op, size_t frames) {
    enum { BAND_BYTES = 20 << 10, LEAST_WINDOWS = 192 };
    size_t cached = BAND_BYTES / (frames * op->down * row_bytes(op->source));
    size_t rows = larger(cached, divide_up(LEAST_WINDOWS, frames * op->result.width));
    return divide_up(op->result.height, divide_up(op->result.height, rows));
}

INLINE size_t corner_bytes(const operation *op, size_t frames, size_t rows) {
    return round_up((frames * rows * op->result.width + DENSE_ROWS) * sizeof(uint32_t), 64);
}

INLINE size_t dense_scratch(const operation *op, size_t frames) {
    size_t rows = band_rows(op, frames);
    return corner_bytes(op, frames, rows) + padded_bytes(op, frames, rows);
}

/* Where each window of a band starts, pixel after pixel. A last tile's spare windows repeat one. */
static void list_corners(const job *work, size_t rows, size_t frame_bytes, uint32_t *restrict to) {
    const operation op = *work->op;
    const size_t down = op.down * row_bytes(padded_shape(&op, 1)), frames = work->frames;
    const size_t width = op.result.width, across = op.across * op.source.channels;
    for (size_t y = 0; y < rows; y++, to += frames * width)
        for (size_t frame = 0; frame < frames; frame++)
            for (size_t x = 0; x < width; x++)
                to[x * frames + frame] = y * down + x * across + frame * frame_bytes;
    memset(to, 0, DENSE_ROWS * sizeof *to);
}

static void convolve_dense(const job *work) {
    const operation *op = work->op;
    const size_t most = band_rows(op, work->frames), width = op->result.width;
    uint32_t *corners = (uint32_t *)work->scratch;
    uint8_t *room = work->scratch + corner_bytes(op, work->frames, most);
    for (size_t y = work->rows.first, listed = 0; y < work->rows.end; y += most) {
        size_t rows = smaller(most, work->rows.end - y);
        padded band = pad(work, (range){y, y + rows}, room);
        if (rows != listed) list_corners(work, listed = rows, band.frame_bytes, corners);
        for (size_t channel = 0; channel < op->result.channels; channel += PAIR)
            choose_dense(work, band.rows, corners, y * width, rows * width, channel);
    }
}
