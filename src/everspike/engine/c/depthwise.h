/* The depthwise kernel, a pair of channels at a time.

   Their padded rows are first stacked in fours, so that each lane holds four rows of one channel
   and a dot4 takes up to four taps. A window may start at any row of a stack, so the plan has the
   weights shifted for each of the four phases. */

INLINE size_t stack_width(const operation *op) { return op->source.width + 2 * op->padding; }

/* The stacks that a window takes at its worst phase. */
INLINE size_t most_stacks(const operation *op) { return divide_up(op->rows + 3, 4); }

/* The vectors that one frame's stacks take, with room for a last tile to read past them. */
INLINE size_t stacked_vectors(const operation *op) {
    size_t stacks = divide_up(op->source.height + 2 * op->padding, 4);
    return 2 * (stacks * stack_width(op) + DENSE_ROWS * op->across);
}

INLINE size_t depthwise_scratch(const operation *op, size_t frames) {
    return frames * stacked_vectors(op) * VECTOR_BYTES;
}

/* Stack the rows that this job's windows cover. */
INLINE void stack_rows(const job *work, int frame, size_t channel, u32v *stacks) {
    const operation *op = work->op;
    const size_t padding = op->padding, width = op->source.width, channels = op->source.channels;
    const size_t height = op->source.height, bottom = (work->rows.end - 1) * op->down + op->rows;
    const uint8_t *fill = (const uint8_t *)constant(work, op->fill) + channel;
    const uint8_t *from = frame_of(work, op->sources[0], frame) + channel;
    u32v margin[2];
    interleave((const uint8_t *[]){fill, fill, fill, fill}, 0, margin);
    size_t y = work->rows.first * op->down / 4 * 4;
    for (u32v *to = stacks + y / 4 * 2 * stack_width(op); y < bottom; y += 4) {
        const uint8_t *rows[4];
        UNROLL for (int i = 0; i < 4; i++)
            rows[i] = y + i - padding < height ? from + (y + i - padding) * width * channels : fill;
        for (size_t x = 0; x < padding; x++, to += 2) to[0] = margin[0], to[1] = margin[1];
        for (size_t x = 0; x < width; x++, to += 2) interleave(rows, x * channels, to);
        for (size_t x = 0; x < padding; x++, to += 2) to[0] = margin[0], to[1] = margin[1];
    }
}

/* One pair of channels, in tiles of `count` pixels along a row. */
INLINE void depthwise_pair(const int count, const bool small, const size_t across, const job *work,
                           size_t channel) {
    const operation *op = work->op;
    const size_t width = op->result.width, channels = op->result.channels, columns = op->columns;
    const size_t pitch = 2 * stack_width(op), phase_vectors = 2 * most_stacks(op) * columns;
    const size_t apart = stacked_vectors(op), rows = op->rows, down = op->down;
    const u16v *phases = (const u16v *)constant(work, op->dense) + channel / PAIR * 4 * phase_vectors;
    const u32v *start = (const u32v *)constant(work, op->start) + channel / LANES;
    const u16v *const stacks = (const u16v *)work->scratch;
    const neurons *constants = neurons_of(work, channel);
    const u8v burst = (u8v){0} + (uint8_t)op->burst;
    const int frames = work->frames;
    uint8_t *const direct = unit_output(work, channel);
    u32v sums[SPAN][2 * DENSE_ROWS];
    piece part = {.channel = channel, .stride = 2};
    set_frames(&part, work, sums, 2 * DENSE_ROWS);

    for (size_t y = work->rows.first, end = work->rows.end; y < end; y++)
        for (size_t x = 0; x < width; x += count) {
            const size_t top = y * down, pixel = y * width + x;
            const bool fires = direct && x + count <= width;
            for (int frame = 0; frame < frames; frame++) {
                const u16v *weights = phases + top % 4 * phase_vectors;
                const u16v *from = stacks + frame * apart + top / 4 * pitch + 2 * x * across;
                u32v first[DENSE_ROWS], second[DENSE_ROWS];
                UNROLL for (int i = 0; i < count; i++) first[i] = start[0], second[i] = start[1];
                for (size_t row = 0; row < top % 4 + rows; row += 4, from += pitch)
                    for (size_t column = 0; column < 2 * columns; column += 2, weights += 2)
                        UNROLL for (int i = 0; i < count; i++) {
                            const u16v *inputs = from + column + 2 * i * across;
                            first[i] = dot4(small, first[i], inputs[0], weights[0]);
                            second[i] = dot4(small, second[i], inputs[1], weights[1]);
                        }
                settle(count, first, second);
                if (fires)
                    fire_tile(count, constants, first, second, direct + pixel * channels, channels,
                              burst);
                else
                    UNROLL for (int i = 0; i < count; i++)
                        sums[frame][2 * i] = first[i], sums[frame][2 * i + 1] = second[i];
            }
            if (fires) continue;
            part.pixel = pixel;
            part.count = smaller(count, width - x);
            finish_sums(work, &part);
        }
}

static void depthwise(const job *work) {
    const operation *op = work->op;
    for (size_t channel = 0; channel < op->result.channels; channel += PAIR) {
        for (int frame = 0; frame < work->frames; frame++)
            stack_rows(work, frame, channel, (u32v *)work->scratch + frame * stacked_vectors(op));
        if (takes_sevens(op->result.width))
            depthwise_pair(DENSE_ROWS - 1, false, op->across, work, channel);
        else if (SMALL_PEAK > 0 && op->peak <= SMALL_PEAK)
            depthwise_pair(DENSE_ROWS, true, op->across, work, channel);
        else
            depthwise_pair(DENSE_ROWS, false, op->across, work, channel);
    }
}
