/* A convolution's source with its padding, for the kernels that do not check bounds. */

/* The padded rows under some rows of the result. */
typedef struct {
    const uint8_t *rows;
    size_t frame_bytes;
} padded;

INLINE shape padded_shape(const operation *op, size_t result_rows) {
    return (shape){(result_rows - 1) * op->down + op->rows, op->source.width + 2 * op->padding,
                   op->source.channels};
}

/* The scratch memory that `pad` takes. */
INLINE size_t padded_bytes(const operation *op, size_t frames, size_t result_rows) {
    return op->padding ? round_up(frames * volume(padded_shape(op, result_rows)), 64) + 64 : 0;
}

/* Copy whole vectors, and so perhaps more than `count` bytes. */
INLINE void spill(uint8_t *to, const uint8_t *from, size_t count) {
    for (size_t i = 0; i < count; i += VECTOR_BYTES) store(to + i, load(from + i));
}

/* Writes go in rising order, so whatever a vector spills is overwritten. */
static padded pad(const job *work, range rows, uint8_t *room) {
    const operation op = *work->op;
    const size_t top = rows.first * op.down, length = row_bytes(op.source);
    if (!op.padding)
        return (padded){frame_of(work, op.sources[0], 0) + top * length, op.sources[0].frame_bytes};
    const shape band = padded_shape(&op, rows.end - rows.first);
    const size_t margin = op.padding * band.channels, pitch = row_bytes(band);
    const uint8_t *fill = constant(work, op.fill);
    uint8_t *to = room;
    for (int frame = 0; frame < work->frames; frame++)
        for (size_t y = top; y < top + band.height; y++, to += pitch) {
            if (y < op.padding || y >= op.padding + op.source.height) {
                spill(to, fill, pitch);
                continue;
            }
            spill(to, fill, margin);
            spill(to + margin, frame_of(work, op.sources[0], frame) + (y - op.padding) * length,
                  length);
            spill(to + margin + length, fill, margin);
        }
    return (padded){room, volume(band)};
}
