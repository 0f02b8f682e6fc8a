/* The dense kernel: multiply every input, zero or not, by its weights. */

/* Half a block's sums for each window. A row of the kernel is read in whole groups of four bytes;
   the weights beyond its end are zero. */
static __attribute__((noinline)) void dense_half(const layer *of, const u16v *weights,
                                                 const uint8_t *const windows[DENSE_ROWS],
                                                 u32v *sums) {
    u32v first[DENSE_ROWS] = {0}, second[DENSE_ROWS] = {0};
    size_t pitch = row_bytes(of->padded), length = 4 * (size_t)of->groups;
    size_t offset = 0, row_end = length;
    const u16v *end = weights + 2 * (size_t)of->rows * of->groups;
    for (; weights < end; weights += 2) {
        UNROLL for (int i = 0; i < DENSE_ROWS; i++) {
            uint32_t group;
            memcpy(&group, windows[i] + offset, sizeof group);
            u16v inputs = (u16v)((u32v){0} + group);
            first[i] = dot4(first[i], inputs, weights[0]);
            second[i] = dot4(second[i], inputs, weights[1]);
        }
        if ((offset += 4) == row_end) {
            row_end += pitch;
            offset = row_end - length;
        }
    }
    UNROLL for (int i = 0; i < DENSE_ROWS; i++) {
        sums[4 * i] = first[i];
        sums[4 * i + 1] = second[i];
    }
}

/* The windows that share each load of weights are all the frames of a few successive pixels. */
static void convolve_dense(const job *work) {
    const layer *of = work->layer;
    const int frames = work->frames, together = DENSE_ROWS / frames;
    size_t half = 2 * (size_t)of->rows * of->groups, total = work->rows.end * of->output.width;
    for (int block = 0; block < of->blocks; block++) {
        const u16v *weights = (const u16v *)of->dense + 2 * block * half;
        size_t y = work->rows.first, x = 0;
        for (size_t first = y * of->output.width; first < total; first += together) {
            int count = smaller(together, total - first), used = 0;
            const uint8_t *windows[DENSE_ROWS];
            for (int i = 0; i < count; i++) {
                size_t corner = (y * of->padded.width + x) * of->stride * of->padded.channels;
                for (int frame = 0; frame < frames; frame++)
                    windows[used++] = work->padded + frame * volume(of->padded) + corner;
                if (++x == (size_t)of->output.width) x = 0, y++;
            }
            while (used < DENSE_ROWS) windows[used++] = work->padded;

            u32v sums[4 * DENSE_ROWS];
            dense_half(of, weights, windows, sums);
            dense_half(of, weights + half, windows, sums + 2);
            for (int i = 0; i < count; i++) {
                const u32v *by_step[SPAN];
                UNROLL for (int step = 0; step < SPAN; step++)
                    by_step[step] = sums + 4 * (i * frames + (step < frames ? step : 0));
                fire(work, first + i, block, by_step);
            }
        }
    }
}
