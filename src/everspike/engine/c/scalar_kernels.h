/* The operations with weights, for a processor without vectors, in little memory: nothing is padded,
   and each convolution has its weights once: for following events, or as words if it reads a picture.

   Scratch memory holds what sums start from, a row of sums for each frame, and then a list. */

enum { READ_OUT_EVENTS = 128 }; /* the readout's inputs that are listed at once */

/* Where a column starts among all the events of a band of rows, and the sum of the values before. */
typedef struct {
    uint32_t events, total;
} mark;

INLINE size_t inputs_of(const operation *op) { return op->rows * op->columns * op->source.channels; }
INLINE size_t padded_width(const operation *op) { return op->source.width + 2 * op->padding; }
INLINE size_t row_sums(const operation *op) { return op->result.width * sums_of(op); }

/* Any number of events, in runs whose values are within MOST_TOTAL. */
OUT_OF_LINE void add_runs(const tiled *by, uint32_t shift, event *first, event *end, uint32_t total,
                          const uint32_t *from, uint32_t *sums) {
    for (; total > MOST_TOTAL; from = sums) {
        event *next = first;
        int32_t room = MOST_TOTAL;
        while ((room -= next->value) >= 0) next++;
        const uint32_t part = MOST_TOTAL - room - next->value;
        add_events(*by, shift, first, next, part, from, sums);
        first = next, total -= part;
    }
    if (total)
        add_events(*by, shift, first, end, total, from, sums);
    else
        for (size_t i = 0; i < by->channels; i += WORDS)
            UNROLL for (int j = 0; j < WORDS; j++) sums[i + j] = from[i + j];
}

/* Append the events among one pixel's values, which start at a word if `in_words`. */
INLINE event *list_pixel(const bool in_words, event *next, const uint8_t *values, size_t count,
                         uint32_t offset, uint32_t *total) {
    const uint8_t *end = values + count;
    if (in_words) {
        do {
            const uint32_t word = (*(const u32v *)values)[0];
            if (!word) continue;
            *total = plus_bytes(*total, word);
            UNROLL for (int i = 0; i < 4; i++)
                if (word >> 8 * i & 255) *next++ = (event){offset + i * TILE, word >> 8 * i & 255};
        } while (offset += 4 * TILE, (values += 4) < end);
    } else {
        do
            if (*values) *total += *values, *next++ = (event){offset, *values};
        while (offset += TILE, ++values < end);
    }
    return next;
}

/* The rows under a row of windows. */
typedef struct {
    const uint8_t *first, *fill; /* the first that is in the source, and what padding holds or NULL */
    size_t above, inside, below; /* how many are padding, in the source, and padding */
    size_t channels, pitch, row_offset;
} band;

/* Append a column's events. `x` counts from the source's edge, and `inside` says if it is there. */
OUT_OF_LINE event *list_column(const band *rows, size_t x, bool inside, uint32_t offset, event *next,
                               uint32_t *sum) {
    const size_t channels = rows->channels, pitch = rows->pitch, row_offset = rows->row_offset;
    uint32_t total = *sum;
    if (rows->fill)
        for (size_t row = 0; row < rows->above + rows->inside + rows->below; row++)
            if (!inside || row - rows->above >= rows->inside)
                next = list_pixel(false, next, rows->fill, channels, offset + row * row_offset, &total);
    if (inside) {
        const uint8_t *values = rows->first + x * channels;
        size_t left = rows->inside;
        offset += rows->above * row_offset;
        if (channels % 4 == 0)
            for (; left--; values += pitch, offset += row_offset)
                next = list_pixel(true, next, values, channels, offset, &total);
        else
            for (; left--; values += pitch, offset += row_offset)
                next = list_pixel(false, next, values, channels, offset, &total);
    }
    *sum = total;
    return next;
}

/* The band's columns are listed once, from the left, so that each window is a stretch of the list.
   When the list is full, the columns that are still needed move to its start. */
OUT_OF_LINE void sum_row(const job *work, const band *rows, const uint32_t *starts, uint32_t *sums,
                         mark *marks) {
    const operation *op = work->op;
    const tiled by = {constant(work, op->events), inputs_of(op) * TILE, sums_of(op)};
    const size_t columns = op->columns, column_offset = rows->channels * TILE;
    event *const list = (event *)(marks + padded_width(op) + 1), *next = list;
    const event *const full = list + inputs_of(op) - op->rows * rows->channels;
    uint32_t total = 0, dropped = 0;
    marks[0] = (mark){0, 0};
    for (size_t left = 0, listed = 0, x = op->result.width; x--; left += op->across, sums += by.channels) {
        if (listed < left) listed = left, marks[left] = (mark){next - list + dropped, total};
        for (; listed < left + columns; listed++) {
            if (next > full) {
                const event *kept = list + (marks[left].events - dropped), *end = next;
                for (next = list; kept < end; next++, kept++) {
                    *next = *kept;
                    __asm__(""); /* A small C library's memmove goes a byte at a time. */
                }
                dropped = marks[left].events;
            }
            const size_t across = listed - op->padding;
            next = list_column(rows, across, across < op->source.width,
                               listed * column_offset - BELOW, next, &total);
            marks[listed + 1] = (mark){next - list + dropped, total};
        }
        add_runs(&by, BELOW - left * column_offset, list + (marks[left].events - dropped), next,
                 total - marks[left].total, starts, sums);
    }
}

/* The band as 16-bit words, a column after another, so that each window is one stretch. */
static void widen_band(const operation *op, const band *rows, int16_t *to) {
    const size_t channels = rows->channels, column = op->rows * channels, width = padded_width(op);
    for (size_t row = 0; row < op->rows; row++)
        for (size_t channel = 0; channel < channels; channel++) {
            int16_t *next = to + row * channels + channel, *const end = next + width * column;
            const int16_t fill = rows->fill ? rows->fill[channel] : 0;
            if (row - rows->above < rows->inside) {
                const uint8_t *from = rows->first + (row - rows->above) * rows->pitch + channel;
                for (size_t x = op->padding; x--; next += column) *next = fill;
                for (size_t x = op->source.width; x--; next += column, from += channels) *next = *from;
            }
            for (; next < end; next += column) *next = fill;
        }
    to[width * column] = 0;
}

/* A picture's values are so many and so large that following them as events would cost more. */
OUT_OF_LINE void multiply_row(const job *work, const int16_t *window, const uint32_t *starts,
                              uint32_t *sums) {
    const operation *op = work->op;
    const size_t pairs = divide_up(inputs_of(op), 2), channels = sums_of(op);
    const size_t onward = op->across * op->rows * op->source.channels;
    const int16_t *weights = constant(work, op->dense);
    for (size_t x = op->result.width; x--; window += onward, sums += channels)
        for (size_t first = 0; first < channels; first += WIDE_TILE)
            add_pairs(window, window + 2 * pairs, weights + 2 * pairs * first, starts + first,
                      sums + first);
}

static void convolve(const job *work) {
    const operation *op = work->op;
    uint32_t *starts = (uint32_t *)work->scratch, *sums = starts + sums_of(op);
    band rows = {.fill = op->fill ? constant(work, op->fill) : NULL};
    rows.channels = op->source.channels, rows.pitch = row_bytes(op->source);
    rows.row_offset = op->columns * rows.channels * TILE;
    make_starts(work, starts);
    for (size_t y = work->rows.first; y < work->rows.end; y++) {
        const size_t top = y * op->down, edge = op->padding, bottom = edge + op->source.height;
        rows.above = smaller(edge - smaller(top, edge), op->rows);
        rows.below = smaller(larger(top + op->rows, bottom) - bottom, op->rows);
        rows.inside = op->rows - rows.above - rows.below;
        for (int frame = 0; frame < work->frames; frame++) {
            rows.first = frame_of(work, op->sources[0], frame);
            if (rows.inside) rows.first += (top + rows.above - edge) * rows.pitch;
            void *room = sums + work->frames * row_sums(op);
            if (op->dense) {
                widen_band(op, &rows, room);
                multiply_row(work, room, starts, sums + frame * row_sums(op));
            } else {
                sum_row(work, &rows, starts, sums + frame * row_sums(op), room);
            }
        }
        finish_row(work, y, starts, sums);
    }
}

/* Its weights lie as in the graph. */
static void depthwise_pixel(const job *work, int frame, size_t y, size_t x, uint32_t *restrict sums) {
    const operation *op = work->op;
    const size_t channels = op->source.channels;
    const int8_t *weights = constant(work, op->dense);
    for (size_t row = 0; row < op->rows; row++)
        for (size_t column = 0; column < op->columns; column++, weights += channels) {
            size_t down = y * op->down + row - op->padding;
            size_t across = x * op->across + column - op->padding;
            const uint8_t *values = constant(work, op->fill);
            if (down < op->source.height && across < op->source.width)
                values = frame_of(work, op->sources[0], frame) +
                         (down * op->source.width + across) * channels;
            else if (!op->fill)
                continue;
            for (size_t i = 0; i < channels; i++) sums[i] += values[i] * weights[i];
        }
}

static void depthwise(const job *work) {
    const operation *op = work->op;
    uint32_t *starts = (uint32_t *)work->scratch, *row = starts + sums_of(op);
    make_starts(work, starts);
    for (size_t y = work->rows.first; y < work->rows.end; y++) {
        uint32_t *sums = row;
        for (int frame = 0; frame < work->frames; frame++)
            for (size_t x = 0; x < op->result.width; x++, sums += sums_of(op))
                depthwise_pixel(work, frame, y, x, memcpy(sums, starts, sums_of(op) * sizeof *sums));
        finish_row(work, y, starts, row);
    }
}

/* An event's value is a byte, so a count that is larger goes through as several digits. */
static void read_out(const es_engine *engine, range tiles) {
    const es_plan *plan = engine->plan;
    const uint32_t *pooled = (const uint32_t *)(engine->memory + plan->pooled);
    const size_t tile_bytes = TILE * plan->inputs, channels = TILE * (tiles.end - tiles.first);
    const uint8_t *weights = (const uint8_t *)plan + plan->weights + tiles.first * tile_bytes;
    uint32_t *products = (uint32_t *)(engine->memory + plan->products) + TILE * tiles.first;
    event *list = (event *)engine->scratch;
    uint32_t *sums = (uint32_t *)(list + READ_OUT_EVENTS + 1);
    for (size_t first = 0; channels && first < plan->inputs; first += READ_OUT_EVENTS)
        for (uint32_t shift = 0, left = 1; left; shift += 8) {
            const tiled by = {weights + first * TILE, tile_bytes, channels};
            event *end = list;
            uint32_t total = left = 0;
            for (size_t i = 0; i < smaller(READ_OUT_EVENTS, plan->inputs - first); i++) {
                const uint32_t rest = pooled[first + i] >> shift;
                if (rest & 255) *end++ = (event){i * TILE - BELOW, rest & 255}, total += rest & 255;
                left |= rest >> 8;
            }
            if (!shift) {
                add_runs(&by, BELOW, list, end, total, products, products);
                continue;
            }
            memset(sums, 0, channels * sizeof *sums);
            add_runs(&by, BELOW, list, end, total, sums, sums);
            for (size_t i = 0; i < channels; i++) products[i] += sums[i] << shift;
        }
}

static size_t weighted_scratch(const es_plan *plan, const operation *op) {
    if (!op) return (READ_OUT_EVENTS + 1) * sizeof(event) + plan->tiles * TILE * sizeof(uint32_t);
    const size_t sums = sums_of(op) + (op->still ? 1 : plan->span) * row_sums(op);
    const size_t list = (padded_width(op) + 1) * sizeof(mark) + (inputs_of(op) + 1) * sizeof(event);
    const size_t words = (padded_width(op) * op->rows * op->source.channels + 1) * sizeof(int16_t);
    return sums * sizeof(uint32_t) + (op->kind != ES_CONVOLVE ? 0 : op->dense ? words : list);
}
