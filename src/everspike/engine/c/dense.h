/* The dense kernel: multiply every input, zero or not, by its weights. */

INLINE size_t groups_of(const operation *op) {
    return divide_up(op->columns * op->source.channels, 4);
}

/* How inputs are multiplied: as bytes, widened to words with their weights, or as bytes whose
   products are small enough for runs of one group or more. */
enum { BYTES = -1, WORDS, SMALL_BYTES, SHORT_RUN = 4, LONG_RUN = 8 };

INLINE int form_of(const operation *op) {
#ifdef HAS_TWOS
    return op->run;
#elif defined HAS_DOT2
    return WORDS;
#else
    return BYTES;
#endif
}

INLINE u32v dot(const int form, u32v sums, u16v inputs, u16v weights) {
#ifdef HAS_DOT2
    if (form == WORDS) return dot2(sums, inputs, weights);
#endif
    return dot4(form == SMALL_BYTES, sums, inputs, weights);
}

/* Some rows of the result. Windows are read in groups of four bytes, whatever those hold. */
typedef struct {
    const uint8_t *inputs;
    const uint32_t *corners; /* where each window starts among them */
    size_t pitch, groups;    /* from one of a window's rows to the next, and in each */
    size_t pixel, pixels;
} dense_band;

INLINE u16v group_at(const uint8_t *bytes) {
    uint32_t group;
    memcpy(&group, bytes, sizeof group);
    return (u16v)((u32v){0} + group);
}

#ifdef HAS_TWOS
/* Widening a sum takes a multiplication too, so it is done once for each run. */
INLINE void add_run(const int run, const uint8_t *const windows[], size_t offset,
                    const u16v *weights, u32v first[], u32v second[]) {
    u16v sums[DENSE_ROWS][2] = {0};
    UNROLL for (int group = 0; group < run; group++)
        UNROLL for (int i = 0; i < DENSE_ROWS; i++) {
            const u16v inputs = group_at(windows[i] + offset + 4 * group);
            UNROLL for (int j = 0; j < 2; j++) {
                sums[i][j] += twos(inputs, weights[2 * group + j]);
                OPAQUE_VECTOR(sums[i][j]);
            }
        }
    UNROLL for (int i = 0; i < DENSE_ROWS; i++) {
        first[i] = dot2(first[i], sums[i][0], (u16v){0} + 1);
        second[i] = dot2(second[i], sums[i][1], (u16v){0} + 1);
    }
}
#endif

/* Add one row of the kernel. Weights beyond its end are zero. */
INLINE void add_row(const int count, const int form, const uint8_t *const windows[], size_t offset,
                    size_t groups, const u16v *weights, u32v first[], u32v second[]) {
    const u16v *end = weights + 2 * groups;
#ifdef HAS_TWOS
    if (form >= SHORT_RUN) {
        do {
            OPAQUE(offset);
            add_run(form, windows, offset, weights, first, second);
            offset += 4 * form;
        } while ((weights += 2 * form) < end);
        return;
    }
#endif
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
            const u16v inputs = group_at(windows[i] + offset);
            first[i] = dot(form, first[i], inputs, weights[0]);
            second[i] = dot(form, second[i], inputs, weights[1]);
        }
        offset += 4;
    } while ((weights += 2) < end);
}

/* One pair of channels. A tile is `count` windows that share each load of weights: all the frames
   of a few successive pixels. */
INLINE void dense_pair(const int count, const int form, const job *work, dense_band band,
                       const u16v *own, size_t channel) {
    const operation *op = work->op;
    const size_t frames = work->frames, together = count / frames, height = op->rows * band.pitch;
    const u32v *start = (const u32v *)constant(work, op->start) + channel / LANES;
    const outlet out = outlet_of(work, channel);
    u32v sums[2 * DENSE_ROWS];
    piece part = {.channel = channel, .stride = 2 * frames};
    set_frames(&part, work, sums, 2);

    for (size_t pixel = band.pixel, end = pixel + band.pixels; pixel < end; pixel += together) {
        const uint8_t *windows[DENSE_ROWS];
        u32v first[DENSE_ROWS], second[DENSE_ROWS];
        UNROLL for (int i = 0; i < count; i++) {
            windows[i] = band.inputs + band.corners[i], first[i] = start[0], second[i] = start[1];
            OPAQUE(windows[i]);
        }
        band.corners += together * frames;
        const u16v *weights = own;
        size_t offset = 0;
        do {
            add_row(count, form, windows, offset, band.groups, weights, first, second);
            weights += 2 * band.groups;
        } while ((offset += band.pitch) < height);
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

OUT_OF_LINE void choose_dense(const job *work, const dense_band *band, const u16v *weights,
                              size_t channel) {
    const int form = form_of(work->op);
    if (form == WORDS)
        dense_pair(DENSE_ROWS, WORDS, work, *band, weights, channel);
    else if (form == SMALL_BYTES)
        dense_pair(DENSE_ROWS, SMALL_BYTES, work, *band, weights, channel);
#ifdef HAS_TWOS
    else if (form == SHORT_RUN)
        dense_pair(DENSE_ROWS, SHORT_RUN, work, *band, weights, channel);
    else if (form == LONG_RUN)
        dense_pair(DENSE_ROWS, LONG_RUN, work, *band, weights, channel);
#endif
    else if (work->frames == 1 && takes_sevens(band->pixels))
        dense_pair(DENSE_ROWS - 1, BYTES, work, *band, weights, channel);
    else
        dense_pair(DENSE_ROWS, BYTES, work, *band, weights, channel);
}

/* Words for each frame of a padded band of `count` bytes. */
static padded widen_inputs(padded band, size_t count, int frames, uint16_t *restrict room) {
    for (int frame = 0; frame < frames; frame++)
        for (size_t i = 0; i < count; i++)
            room[frame * count + i] = band.rows[frame * band.frame_bytes + i];
    return (padded){(const uint8_t *)room, 2 * count};
}

/* Words for one pair's weights, with `groups` of two in each row of the kernel. */
static const u16v *widen_weights(const operation *op, const u16v *from, size_t groups, u16v *room) {
    u16v *to = room;
    for (size_t row = 0; row < op->rows; row++, to += 2 * groups)
        for (size_t group = 0; group < groups; group += 2, from += 2)
            UNROLL for (int j = 0; j < 2; j++) {
                u32v even = (u32v)low_bytes(from[j]), odd = (u32v)high_bytes(from[j]);
                to[2 * group + j] = (u16v)((even & 0xffff) | odd << 16);
                to[2 * group + 2 + j] = (u16v)(even >> 16 | (odd & 0xffff0000));
            }
    return room;
}

/* The rows of the result that are done together: few enough that their source stays in the cache,
   and enough to repay fetching the weights again. */
INLINE size_t band_rows(const operation *op, size_t frames) {
    enum { BAND_BYTES = 20 << 10, LEAST_WINDOWS = 192 };
    size_t cached = BAND_BYTES / (frames * op->down * row_bytes(op->source));
    size_t rows = larger(cached, divide_up(LEAST_WINDOWS, frames * op->result.width));
    return divide_up(op->result.height, divide_up(op->result.height, rows));
}

/* Where each part of the scratch memory starts. The corners come first. */
typedef struct {
    size_t padded, inputs, weights, end;
} dense_room;

INLINE dense_room lay_out_dense(const operation *op, size_t frames) {
    const size_t rows = band_rows(op, frames), words = form_of(op) == WORDS;
    dense_room at;
    at.padded = round_up((frames * rows * op->result.width + DENSE_ROWS) * sizeof(uint32_t), 64);
    at.inputs = at.padded + padded_bytes(op, frames, rows);
    at.weights = at.inputs + words * round_up(2 * frames * volume(padded_shape(op, rows)), 64);
    at.end = at.weights + words * 4 * op->rows * groups_of(op) * VECTOR_BYTES;
    return at;
}

/* Where each window of a band starts, pixel after pixel. A last tile's spare windows repeat one. */
static void list_corners(const job *work, size_t rows, size_t pitch, size_t across,
                         size_t frame_bytes, uint32_t *restrict to) {
    const size_t down = work->op->down * pitch, frames = work->frames;
    const size_t width = work->op->result.width;
    for (size_t y = 0; y < rows; y++, to += frames * width)
        for (size_t frame = 0; frame < frames; frame++)
            for (size_t x = 0; x < width; x++)
                to[x * frames + frame] = y * down + x * across + frame * frame_bytes;
    memset(to, 0, DENSE_ROWS * sizeof *to);
}

static void convolve_dense(const job *work) {
    const operation *op = work->op;
    const bool words = form_of(op) == WORDS;
    const size_t most = band_rows(op, work->frames), width = op->result.width;
    const size_t pixel_bytes = op->source.channels << words;
    const dense_room at = lay_out_dense(op, work->frames);
    uint32_t *corners = (uint32_t *)work->scratch;
    u16v *widened = (u16v *)(work->scratch + at.weights);
    dense_band band = {.corners = corners, .pitch = padded_shape(op, 1).width * pixel_bytes};
    band.groups = divide_up(op->columns * pixel_bytes, 4);

    for (size_t y = work->rows.first, listed = 0; y < work->rows.end; y += most) {
        const size_t rows = smaller(most, work->rows.end - y);
        padded source = pad(work, (range){y, y + rows}, work->scratch + at.padded);
        if (words)
            source = widen_inputs(source, volume(padded_shape(op, rows)), work->frames,
                                  (uint16_t *)(work->scratch + at.inputs));
        if (rows != listed)
            list_corners(work, rows, band.pitch, op->across * pixel_bytes, source.frame_bytes,
                         corners);
        listed = rows;
        band.inputs = source.rows, band.pixel = y * width, band.pixels = rows * width;
        for (size_t channel = 0; channel < op->result.channels; channel += PAIR) {
            const u16v *weights = constant(work, op->dense);
            weights += channel / LANES * op->rows * groups_of(op);
            if (words) weights = widen_weights(op, weights, band.groups, widened);
            choose_dense(work, &band, weights, channel);
        }
    }
}
