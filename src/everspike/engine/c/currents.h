/* The operations that make currents without weights. */

/* Finish currents that an earlier operation kept. With no source, there is only what is added. */
static void relay(const job *work) {
    static const f32v NONE[2 * MOST_PAIRS];
    const tensor source = work->op->sources[0];
    const size_t depth = depth_of(work->op->result), width = work->op->result.width;
    const size_t end = work->rows.end * width;
    for (size_t pixel = work->rows.first * width; pixel < end; pixel += MOST_PAIRS)
        for (size_t at = 0; at < depth; at += 2) {
            piece part = {pixel, at * LANES, smaller(MOST_PAIRS, end - pixel), false, 2};
            const f32v *first = NONE;
            if (source.offset) {
                first = (const f32v *)frame_of(work, source, 0) + pixel * depth + at;
                part.stride = depth;
            }
            set_frames(&part, work, first, source.frame_bytes / VECTOR_BYTES);
            finish_in_stages(false, work, &part);
        }
}

/* The largest currents in the window of pixel (y, x), for the pair at vector `at`. */
INLINE void pool_currents(const operation *op, const f32v *frame, size_t y, size_t x, f32v *most) {
    range rows = under(y, op->down, op->rows, op->padding, op->source.height);
    range columns = under(x, op->across, op->columns, op->padding, op->source.width);
    f32v first = floats(-__builtin_inff()), second = first;
    for (size_t row = rows.first; row < rows.end; row++)
        for (size_t column = columns.first; column < columns.end; column++) {
            const f32v *from = frame + (row * op->source.width + column) * depth_of(op->source);
            first = greater(first, from[0]), second = greater(second, from[1]);
        }
    most[0] = first, most[1] = second;
}

static void max_currents(const job *work) {
    const operation *op = work->op;
    const size_t width = op->result.width;
    f32v most[SPAN][2 * MOST_PAIRS];
    for (size_t y = work->rows.first; y < work->rows.end; y++)
        for (size_t x = 0; x < width; x += MOST_PAIRS)
            for (size_t at = 0; at < depth_of(op->result); at += 2) {
                piece part = {y * width + x, at * LANES, smaller(MOST_PAIRS, width - x), false, 2};
                for (int frame = 0; frame < work->frames; frame++) {
                    const f32v *from = (const f32v *)frame_of(work, op->sources[0], frame) + at;
                    for (size_t i = 0; i < part.count; i++)
                        pool_currents(op, from, y, x + i, most[frame] + 2 * i);
                }
                set_frames(&part, work, most, 2 * MOST_PAIRS);
                finish_in_stages(false, work, &part);
            }
}
