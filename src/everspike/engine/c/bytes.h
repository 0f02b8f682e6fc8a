/* The operations from bytes to bytes, and to the readout's pooled values. */

/* The bytes of a result's frame that are this job's. */
INLINE range own_bytes(const job *work) {
    size_t pitch = row_bytes(work->op->result);
    return (range){work->rows.first * pitch, work->rows.end * pitch};
}

static void load_input(const job *work) {
    const operation *op = work->op;
    range own = own_bytes(work);
    for (int frame = 0; frame < work->frames; frame++)
        memcpy(frame_of(work, op->output, frame) + own.first,
               work->input + frame * volume(op->result) + own.first, own.end - own.first);
}

static void add_bytes(const job *work) {
    const operation *op = work->op;
    range own = own_bytes(work);
    for (int frame = 0; frame < work->frames; frame++) {
        const uint8_t *first = frame_of(work, op->sources[0], frame);
        const uint8_t *second = frame_of(work, op->sources[1], frame);
        uint8_t *restrict to = frame_of(work, op->output, frame);
        for (size_t i = own.first; i < own.end; i++) to[i] = first[i] + second[i];
    }
}

/* One pixel's channels from a window of `height` by `width` pixels. */
INLINE void pool_pixel(const bool sum, shape source, const uint8_t *corner, size_t height,
                       size_t width, uint8_t *to, const uint8_t *end) {
    for (size_t i = 0; i < source.channels; i += VECTOR_BYTES) {
        u8v pooled = {0};
        for (size_t row = 0; row < height; row++)
            for (size_t column = 0; column < width; column++) {
                u8v bytes = load(corner + row * row_bytes(source) + column * source.channels + i);
                if (sum)
                    pooled += bytes;
                else
                    pooled = greatest(pooled, bytes);
            }
        /* Writes go in rising order, so whatever a vector spills before `end` is overwritten. */
        if (end - (to + i) >= VECTOR_BYTES)
            store(to + i, pooled);
        else
            store_some(to + i, pooled, end - (to + i));
    }
}

INLINE void pool_bytes(const bool sum, const job *work) {
    const operation op = *work->op;
    const range own = own_bytes(work);
    for (int frame = 0; frame < work->frames; frame++) {
        const uint8_t *from = frame_of(work, op.sources[0], frame);
        uint8_t *to = frame_of(work, op.output, frame) + own.first, *end = to + own.end - own.first;
        for (size_t y = work->rows.first; y < work->rows.end; y++) {
            range rows = under(y, op.down, op.rows, op.padding, op.source.height);
            for (size_t x = 0; x < op.result.width; x++, to += op.source.channels) {
                range columns = under(x, op.across, op.columns, op.padding, op.source.width);
                size_t height = rows.end - rows.first, width = columns.end - columns.first;
                const uint8_t *corner =
                    from + rows.first * row_bytes(op.source) + columns.first * op.source.channels;
                if (height == 2 && width == 2)
                    pool_pixel(sum, op.source, corner, 2, 2, to, end);
                else
                    pool_pixel(sum, op.source, corner, height, width, to, end);
            }
        }
    }
}

static void sum_bytes(const job *work) { pool_bytes(true, work); }
static void max_bytes(const job *work) { pool_bytes(false, work); }

/* Add every step's windows to the readout's pooled values, which lie where currents would. */
static void gather(const job *work) {
    const operation op = *work->op;
    const size_t channels = op.source.channels, pitch = row_bytes(op.source);
    for (int step = 0; step < work->steps; step++)
        for (size_t y = work->rows.first; y < work->rows.end; y++) {
            const uint8_t *from = frame_of(work, op.sources[0], step) + y * op.rows * pitch;
            uint32_t *to = (uint32_t *)frame_of(work, op.currents, 0) + y * row_bytes(op.result);
            for (size_t x = 0; x < op.result.width; x++, to += channels) {
                for (size_t i = 0; i < channels; i += LANES) {
                    u32v sums = (u32v)load(to + i);
                    for (size_t row = 0; row < op.rows; row++)
                        for (size_t column = 0; column < op.columns; column++)
                            sums += widen(from + row * pitch + column * channels + i);
                    if (channels - i >= LANES)
                        store(to + i, (u8v)sums);
                    else
                        store_some(to + i, (u8v)sums, (channels - i) * sizeof *to);
                }
                from += op.columns * channels;
            }
        }
}
