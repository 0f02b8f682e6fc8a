/* Turn frames of bytes into lists of events.

   An event names a row of weights. Where inputs are 0 or 1 it is that row's offset in bytes.
   Otherwise it is the row's index times 256, plus the input's value.

   A neuron with a steady input fires at every step or at every other one, so a full span's four
   frames are first split into seven planes:

       0     what all four steps have in common
       1, 2  what else steps 0 and 2, and steps 1 and 3, have in common
       3..6  the rest of each step

   Each step is the sum of three planes, and the weights for a shared spike are added only once.
   The frames of a shorter span are its planes. */

enum { PLANES = 7 };

INLINE int plane_count(int frames) { return frames == SPAN ? PLANES : frames; }

/* Split one vector of each of four frames. */
INLINE void split(const uint8_t *from, size_t frame_bytes, uint8_t *to, size_t plane_bytes) {
    u8v frames[SPAN];
    UNROLL for (int i = 0; i < SPAN; i++) frames[i] = load(from + i * frame_bytes);
    u8v pairs[2] = {least(frames[0], frames[2]), least(frames[1], frames[3])};
    u8v common = least(pairs[0], pairs[1]);
    store(to, common);
    UNROLL for (int i = 0; i < 2; i++) store(to + (1 + i) * plane_bytes, pairs[i] - common);
    UNROLL for (int i = 0; i < SPAN; i++)
        store(to + (3 + i) * plane_bytes, frames[i] - pairs[i % 2]);
}

/* Append the events among `count` values, and return the list's new end. An event is its value's
   index times `unit`, plus the value if `valued`. */
INLINE uint32_t *list_values(uint32_t *events, const uint8_t *values, size_t count, uint32_t unit,
                             bool valued) {
    for (size_t first = 0; first < count; first += 64) {
        uint64_t bits = nonzero_bits(values + first);
        if (count - first < 64) bits &= (1ull << (count - first)) - 1;
        if (!bits) continue;
        uint32_t *end = events + __builtin_popcountll(bits);
        /* Writing eight at a time, needed or not, is cheaper than mispredicting how many. */
        do {
            UNROLL for (int i = 0; i < 8; i++, bits &= bits - 1) {
                uint32_t index = first + lowest_bit(bits);
                *events++ = index * unit + (valued ? values[index] : 0);
            }
        } while (bits);
        events = end;
    }
    return events;
}

/* Lists for each pixel of each plane, end to end. List i runs from starts[i] to starts[i + 1]. */
typedef struct {
    uint32_t *events, *starts;
} lists;

/* A job's source and its scratch memory: a slot of lists for each row under the kernel, and then
   one for the band. */
typedef struct {
    padded source;
    size_t rows, width, channels; /* the kernel's rows, and a padded row's shape */
    int frames;
    uint8_t *planes;
    lists slots;
    size_t event_room, start_room;
} lister;

/* Lay a lister out from `room`, and return the bytes that it takes. */
INLINE size_t lay_out_lister(lister *own, const operation *op, int frames, uintptr_t room) {
    shape row = padded_shape(op, 1);
    *own = (lister){.rows = op->rows, row.width, row.channels, frames, (uint8_t *)room};
    own->event_room = plane_count(frames) * row_bytes(row) + 128;
    own->start_room = plane_count(frames) * row.width + 1;
    size_t starts = PLANES * round_up(row_bytes(row), 64) + 128;
    size_t events = starts + round_up((op->rows + 1) * own->start_room * sizeof(uint32_t), 64);
    own->slots = (lists){(uint32_t *)(room + events), (uint32_t *)(room + starts)};
    return events + round_up(2 * op->rows * own->event_room * sizeof(uint32_t), 64);
}

INLINE lists slot(const lister *own, size_t index) {
    return (lists){own->slots.events + index * own->event_room,
                   own->slots.starts + index * own->start_room};
}

INLINE void list_row(const lister *own, size_t y, uint32_t unit, bool valued) {
    const size_t pitch = own->width * own->channels;
    const uint8_t *planes = own->source.rows + y * pitch;
    size_t plane_bytes = own->source.frame_bytes;
    if (own->frames == SPAN) {
        plane_bytes = round_up(pitch, 64);
        for (size_t i = 0; i < pitch; i += VECTOR_BYTES)
            split(planes + i, own->source.frame_bytes, own->planes + i, plane_bytes);
        planes = own->planes;
    }
    lists row = slot(own, y % own->rows);
    uint32_t *end = row.events;
    *row.starts = 0;
    for (int plane = plane_count(own->frames); plane--; planes += plane_bytes)
        for (size_t x = 0; x < own->width; x++) {
            end = list_values(end, planes + x * own->channels, own->channels, unit, valued);
            *++row.starts = end - row.events;
        }
}

/* Merge the listed rows from `top` down, column by column. Each window in the band is then one run
   of events, and so one loop with one mispredicted exit. */
INLINE lists merge_band(const lister *own, size_t top, uint32_t unit) {
    const int rows = own->rows, width = own->width;
    const uint32_t tap = own->channels * unit;
    lists sources[rows], band = slot(own, rows);
    for (int row = 0; row < rows; row++) sources[row] = slot(own, (top + row) % rows);

    uint32_t used = *band.starts = 0;
    for (int plane = plane_count(own->frames), list = 0; plane--;) {
        /* Whole planes are empty after a layer whose input is still. */
        uint32_t total = 0;
        for (int row = 0; row < rows; row++)
            total += sources[row].starts[list + width] - sources[row].starts[list];
        if (total == 0) {
            for (int x = 0; x < width; x++) band.starts[++list] = used;
            continue;
        }
        u32v offset = {0};
        for (int x = 0; x < width; x++, band.starts[++list] = used)
            for (int row = 0; row < rows; row++, offset += tap) {
                const uint32_t *starts = sources[row].starts + list;
                const uint32_t *from = sources[row].events + starts[0];
                uint32_t count = starts[1] - starts[0], *to = band.events + used;
                size_t done = 0;
                do {
                    UNROLL for (int i = 0; i < 16; i += LANES, done += LANES)
                        store(to + done, (u8v)((u32v)load(from + done) + offset));
                } while (done < count);
                used += count;
            }
    }
    return band;
}
