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
OUT_OF_LINE void stack_rows(const job *work, int frame, size_t channel, u32v *stacks) {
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

/* Add one stack's taps to a tile. With constant `columns` and `across`, neighbouring windows share
   their loads. */
INLINE void add_stack(const int count, const bool small, size_t columns, size_t across,
                      const u16v *from, const u16v *weights, u32v first[], u32v second[]) {
    for (size_t column = 0; column < columns; column++, from += 2, weights += 2)
        UNROLL for (int i = 0; i < count; i++) {
            first[i] = dot4(small, first[i], from[2 * i * across], weights[0]);
            second[i] = dot4(small, second[i], from[2 * i * across + 1], weights[1]);
        }
}

/* Every pair of channels, in tiles of `count` pixels along a row. */
INLINE void depthwise_tiles(const int count, const bool small, const size_t columns,
                            const size_t across, const job *work) {
    const operation *op = work->op;
    const size_t width = op->result.width, pitch = 2 * stack_width(op);
    const size_t apart = stacked_vectors(op), rows = op->rows, down = op->down;
    const size_t phase_vectors = 2 * most_stacks(op) * columns;
    const u16v *phases = constant(work, op->dense);
    const u32v *start = constant(work, op->start);
    u32v *const stacks = (u32v *)work->scratch, sums[SPAN][2 * DENSE_ROWS];
    const int frames = work->frames;
    piece part = {.stride = 2};
    set_frames(&part, work, sums, 2 * DENSE_ROWS);

    for (; part.channel < op->result.channels; part.channel += PAIR) {
        const outlet out = outlet_of(work, part.channel);
        for (int frame = 0; frame < frames; frame++)
            stack_rows(work, frame, part.channel, stacks + frame * apart);
        for (size_t y = work->rows.first, end = work->rows.end; y < end; y++)
            for (size_t x = 0, top = y * down; x < width; x += count) {
                const bool direct = out.to && x + count <= width;
                const u16v *corner = (u16v *)stacks + top / 4 * pitch + 2 * x * across;
                for (int frame = 0; frame < frames; frame++, corner += apart) {
                    const u16v *weights = phases + top % 4 * phase_vectors, *from = corner;
                    u32v first[DENSE_ROWS], second[DENSE_ROWS];
                    UNROLL for (int i = 0; i < count; i++)
                        first[i] = start[0], second[i] = start[1];
                    int left = top % 4 + rows;
                    do {
                        add_stack(count, small, columns, across, from, weights, first, second);
                        from += pitch, weights += 2 * columns;
                    } while ((left -= 4) > 0);
                    settle(count, first, second);
                    if (direct) {
                        let_out(count, out, y * width + x, first, second);
                        break;
                    }
                    UNROLL for (int i = 0; i < count; i++)
                        sums[frame][2 * i] = first[i], sums[frame][2 * i + 1] = second[i];
                }
                if (direct) continue;
                part.pixel = y * width + x;
                part.count = smaller(count, width - x);
                finish_sums(work, &part);
            }
        phases += 4 * phase_vectors, start += 2;
    }
}

static void depthwise(const job *work) {
    const operation *op = work->op;
    const bool sevens = takes_sevens(op->result.width);
    if (sevens && op->across == 1 && op->columns == 3)
        depthwise_tiles(DENSE_ROWS - 1, false, 3, 1, work);
    else if (sevens && op->across == 1 && op->columns == 5)
        depthwise_tiles(DENSE_ROWS - 1, false, 5, 1, work);
    else if (sevens)
        depthwise_tiles(DENSE_ROWS - 1, false, op->columns, op->across, work);
    else if (SMALL_PEAK > 0 && op->peak <= SMALL_PEAK)
        depthwise_tiles(DENSE_ROWS, true, op->columns, op->across, work);
    else
        depthwise_tiles(DENSE_ROWS, false, op->columns, op->across, work);
}
