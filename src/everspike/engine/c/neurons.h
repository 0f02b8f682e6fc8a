/* The neurons: integer sums in, spikes out. */

/* Run one block of one pixel through the job's steps. `sums` points to each step's four vectors.
   Every float operation here is one of the reference's, in the same order. */
INLINE void fire(const job *work, size_t pixel, int block, const u32v *const sums[SPAN]) {
    const layer *of = work->layer;
    const f32v *scale = (const f32v *)of->neurons + 12 * block;
    const f32v *bias = scale + 4, *threshold = scale + 8;
    size_t place = 4 * (pixel * of->blocks + block), frame_bytes = volume(of->output);
    size_t channels = of->output.channels - block * VECTOR_BYTES;
    uint8_t *spikes = work->spikes + pixel * of->output.channels + block * VECTOR_BYTES;
    const float leak = of->leak;
    const int steps = work->steps, burst = of->burst;

    f32v membrane[4] = {0};
    if (work->membranes)
        UNROLL for (int j = 0; j < 4; j++) membrane[j] = ((f32v *)work->membranes)[place + j];
    if (work->held)
        UNROLL for (int j = 0; j < 4; j++) ((u32v *)work->held)[place + j] = sums[0][j];

    for (int step = 0; step < steps; step++, spikes += frame_bytes) {
        UNROLL for (int j = 0; j < 4; j++) {
            f32v current = __builtin_convertvector((i32v)sums[step][j], f32v) * scale[j] + bias[j];
            membrane[j] = leak * membrane[j] + current;
        }
        /* Vector j counts its spikes in byte j of each lane, which is their channel's place. */
        u32v fired = {0};
        for (int level = 2; level <= burst; level++)
            UNROLL for (int j = 0; j < 4; j++) {
                lanes over = above(membrane[j], (float)level * threshold[j]);
                fired = add_where(over, fired, 1 << 8 * j);
            }
        UNROLL for (int j = 0; j < 4; j++) {
            lanes over = above(membrane[j], threshold[j]);
            fired = add_where(over, fired, 1 << 8 * j);
            membrane[j] = zero_where(over, membrane[j]);
        }
        if (channels >= VECTOR_BYTES)
            store(spikes, (u8v)fired);
        else
            store_some(spikes, (u8v)fired, channels);
    }
    if (work->membranes)
        UNROLL for (int j = 0; j < 4; j++) ((f32v *)work->membranes)[place + j] = membrane[j];
}

static void refire(const job *work) {
    size_t width = work->layer->output.width, first = work->rows.first * width;
    const u32v *held = (const u32v *)work->held + 4 * first * work->layer->blocks;
    for (size_t pixel = first; pixel < work->rows.end * width; pixel++)
        for (int block = 0; block < work->layer->blocks; block++, held += 4)
            fire(work, pixel, block, (const u32v *[SPAN]){held, held, held, held});
}
