#include "event_frames.h"

#include <string.h>

enum { HOT_RATIO = 4, HOT_MINIMUM = 16, FEWEST_SUSPECTS = 32, MAX_FRAMES = 64 };

static size_t pixel_of(const es_event_format *f, const es_event *e) {
    return (size_t)e->y * f->sensor_width + e->x;
}

static bool is_hot(const es_event_format *f, const es_pixel *pixels, const es_event *e) {
    return pixels && pixels[pixel_of(f, e)] & ES_HOT;
}

/* The value of a given rank among those above 0, found a byte at a time from the top. */
typedef struct {
    uint64_t value;
    size_t rank;
    int shift;
    uint32_t tally[256];
} Selection;

static void select_start(Selection *s, uint64_t largest, size_t rank) {
    *s = (Selection){.rank = rank};
    while (largest >> s->shift > 255) s->shift += 8;
}

static void select_offer(Selection *s, uint64_t value) {
    uint64_t top = value >> s->shift;
    s->tally[top & 255] += value && top >> 8 == s->value;
}

/* Call after offering every value. True if they must all be offered again. */
static bool select_again(Selection *s) {
    unsigned byte = 0;
    while (s->rank >= s->tally[byte]) s->rank -= s->tally[byte++];
    s->value = s->value << 8 | byte;
    memset(s->tally, 0, sizeof s->tally);
    return (s->shift -= 8) >= 0;
}

/* Hot pixels. */

/* Whether no neighbour comes near this pixel's count. Far enough over the limit, one may: hot
 * pixels also come in pairs. */
static bool stands_out(const es_event_format *f, const es_pixel *pixels, size_t at, uint64_t limit) {
    uint32_t own = pixels[at], x = at % f->sensor_width, y = at / f->sensor_width, busy = 0;
    for (uint32_t j = y - (y > 0); j <= y + 1 && j < f->sensor_height; j++)
        for (uint32_t i = x - (x > 0); i <= x + 1 && i < f->sensor_width; i++)
            busy += HOT_RATIO * (uint32_t)(pixels[(size_t)j * f->sensor_width + i] & ~ES_HOT) >= own;
    return busy - 1 <= (own > HOT_RATIO * limit);
}

/* The busiest tenth of the active pixels may be hot, and in any case the busiest `suspects`. */
static size_t mark_hot(const es_event_format *f, const es_event *events, size_t count,
                       size_t suspects, es_pixel *pixels) {
    size_t area = (size_t)f->sensor_width * f->sensor_height, active = 0;
    es_pixel largest = 0;
    memset(pixels, 0, area * sizeof *pixels);
    for (size_t i = 0; i < count; i++) {
        es_pixel seen = ++pixels[pixel_of(f, events + i)];
        active += seen == 1;
        if (seen > largest) largest = seen;
    }
    if (largest <= HOT_MINIMUM) return count;

    uint64_t limit = HOT_MINIMUM;
    if (active > suspects) {
        size_t rank = (size_t)((active - 1) * 0.9), below = active - 1 - suspects;
        Selection usual;
        select_start(&usual, largest, rank < below ? rank : below);
        do
            for (size_t i = 0; i < area; i++)
                if (pixels[i]) select_offer(&usual, pixels[i]);
        while (select_again(&usual));
        if (HOT_RATIO * usual.value > limit) limit = HOT_RATIO * usual.value;
    }
    for (size_t i = 0; largest > limit && i < area; i++)
        if (pixels[i] > limit && stands_out(f, pixels, i, limit)) {
            count -= pixels[i];
            pixels[i] |= ES_HOT;
        }
    return count;
}

size_t es_mark_hot(const es_event_format *format, const es_event *events, size_t count,
                   es_pixel *pixels) {
    return mark_hot(format, events, count, 0, pixels);
}

/* Frames. */

typedef struct {
    const es_event_format *format;
    const es_event *events;
    const es_pixel *pixels;
    es_cell *cells;
    bool all_frames;
    size_t size, starts[MAX_FRAMES + 1];
} Binning;

/* Find the first event of each frame. False if there are only hot pixels. */
static bool divide(Binning *b, size_t count) {
    const es_event_format *f = b->format;
    const es_event *events = b->events;
    size_t kept = 0, first = 0, last = 0;
    for (size_t i = 0; i < count; i++)
        if (!is_hot(f, b->pixels, events + i)) {
            if (!kept++) first = i;
            last = i;
        }
    if (!kept) return false;
    if (kept == count) b->pixels = NULL;
    int64_t origin = events[first].t, span = (int64_t)events[last].t - origin + 1;
    size_t at = 0, passed = 0;
    for (uint32_t frame = 0; frame < f->frames; frame++) {
        if (f->by_time)
            for (int64_t t = origin + frame * span / f->frames; at < count && events[at].t < t;) at++;
        else
            for (size_t due = (uint64_t)frame * kept / f->frames; passed < due; at++)
                passed += !is_hot(f, b->pixels, events + at);
        b->starts[frame] = at;
    }
    b->starts[f->frames] = count;
    return true;
}

/* Each pixel is shared, in whole parts, between the cells that it overlaps. Giving it to one cell
 * would leave some cells with more pixels than others: stripes. */
static void count_frame(const Binning *b, uint32_t frame, es_cell *cells) {
    const es_event_format f = *b->format;
    bool is_scaled = f.width != f.sensor_width || f.height != f.sensor_height;
    memset(cells, 0, b->size * sizeof *cells);
    const es_event *end = b->events + b->starts[frame + 1];
    for (const es_event *e = b->events + b->starts[frame]; e < end; e++) {
        if (is_hot(&f, b->pixels, e)) continue;
        if (!is_scaled) {
            cells[2 * pixel_of(&f, e) + e->p] += f.width * f.height;
            continue;
        }
        uint32_t x = e->x * f.width, column = x / f.sensor_width;
        uint32_t y = e->y * f.height, row = y / f.sensor_height;
        uint32_t left = (column + 1) * f.sensor_width - x, top = (row + 1) * f.sensor_height - y;
        if (left > f.width) left = f.width;
        if (top > f.height) top = f.height;
        es_cell *cell = cells + 2 * (row * f.width + column) + e->p;
        uint32_t right = f.width - left, bottom = f.height - top;
        cell[0] += top * left;
        if (right) cell[2] += top * right;
        if (!bottom) continue;
        cell[2 * f.width] += bottom * left;
        if (right) cell[2 * f.width + 2] += bottom * right;
    }
}

static const es_cell *counted(const Binning *b, uint32_t frame, bool is_first_pass) {
    es_cell *cells = b->cells + (b->all_frames ? frame * b->size : 0);
    if (is_first_pass || !b->all_frames) count_frame(b, frame, cells);
    return cells;
}

/* The count in the cell of an average event, with the busiest hundredth of the cells capped. */
static double average_cell(const Binning *b) {
    uint32_t frames = b->format->frames;
    es_cell largest = 0;
    size_t active = 0;
    for (uint32_t frame = 0; frame < frames; frame++) {
        const es_cell *cells = counted(b, frame, true);
        for (size_t i = 0; i < b->size; i++) {
            active += cells[i] > 0;
            if (cells[i] > largest) largest = cells[i];
        }
    }
    Selection cap;
    select_start(&cap, largest, (size_t)((active - 1) * 0.99));
    do
        for (uint32_t frame = 0; frame < frames; frame++) {
            const es_cell *cells = counted(b, frame, false);
            for (size_t i = 0; i < b->size; i++)
                if (cells[i]) select_offer(&cap, cells[i]);
        }
    while (select_again(&cap));
    double sum = 0, squares = 0;
    for (uint32_t frame = 0; frame < frames; frame++) {
        const es_cell *cells = counted(b, frame, false);
        for (size_t i = 0; i < b->size; i++)
            if (cells[i]) {
                double value = (double)(cells[i] < cap.value ? cells[i] : cap.value);
                sum += value;
                squares += value * value;
            }
    }
    return squares / sum;
}

void es_frames(const es_event_format *format, const es_event *events, size_t count,
               const es_pixel *pixels, es_cell *cells, bool all_frames, uint8_t *frames) {
    Binning b = {format, events, pixels, cells, all_frames, 2 * format->width * format->height, {0}};
    memset(frames, 0, format->frames * b.size);
    if (!divide(&b, count)) return;
    double average = average_cell(&b);
    for (uint32_t frame = 0; frame < format->frames; frame++, frames += b.size) {
        const es_cell *counts = counted(&b, frame, false);
        for (size_t i = 0; i < b.size; i++)
            if (counts[i]) {
                /* An average event's cell is mid-grey. Rounding up leaves only empty cells at 0. */
                double level = (double)counts[i] / average * 127.5;
                uint8_t whole = level < 255 ? (uint8_t)level : 255;
                frames[i] = whole + (whole < 255 && whole < level);
            }
    }
}

/* Windows of a stream. Every decision depends on the events alone, and waits until they have all
 * arrived, so the way that the stream is divided into chunks changes nothing. */

typedef struct {
    const es_event_format *format;
    const es_event *events;
    size_t end;
    const es_pixel *pixels; /* or NULL, where the hot pixels are not known */
} Activity;

/* The first event from `at` that counts as activity, if `before` is the last that was not hot.
 * One pixel firing again and again does not count. */
static size_t active_from(const Activity *a, size_t at, const es_event *before) {
    for (; at < a->end; at++) {
        const es_event *e = a->events + at;
        bool repeats = before && e->x == before->x && e->y == before->y;
        if (!repeats && !is_hot(a->format, a->pixels, e)) break;
    }
    return at;
}

static size_t first_active(const Activity *a, size_t at) {
    return active_from(a, at, at ? a->events + at - 1 : NULL);
}

static size_t skip_active(const Activity *a, size_t at, size_t steps) {
    for (; steps && at < a->end; steps--) at = active_from(a, at + 1, a->events + at);
    return at;
}

static size_t first_at(const es_event *events, size_t count, int64_t t) {
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (events[middle].t < t) low = middle + 1;
        else count = middle;
    }
    return low;
}

static size_t share_of_typical(const es_event_format *f, uint32_t parts) {
    return f->typical_events / parts > 2 ? f->typical_events / parts : 2;
}

/* The time of the first event from `from` that is followed by a quarter of the typical rate for a
 * sixteenth of a window, and by a fifth of it for half a window, or would be if the missing events
 * came right `now`. Noise fails the first test, and a click the second. Else `now`. */
static int64_t opening(const Activity *a, size_t from, int64_t now) {
    const es_event_format *f = a->format;
    size_t at = first_active(a, from);
    size_t burst = skip_active(a, at, share_of_typical(f, 64) - 1);
    size_t sustained = skip_active(a, at, share_of_typical(f, 10) - 1);
    for (; at < a->end; at = skip_active(a, at, 1)) {
        int64_t t = a->events[at].t;
        if ((burst < a->end ? a->events[burst].t : now) <= t + f->duration / 16 &&
            (sustained < a->end ? a->events[sustained].t : now) <= t + f->duration / 2)
            return t;
        burst = skip_active(a, burst, 1);
        sustained = skip_active(a, sustained, 1);
    }
    return now;
}

bool es_next_window(const es_event_format *f, es_event_stream *stream, const es_event *events,
                    size_t count, int64_t now, es_pixel *pixels, es_window *window) {
    const Activity all = {f, events, count, NULL};
    size_t enough = share_of_typical(f, 10);
    /* In a pause, hot pixels may be all that fires. */
    size_t suspects = FEWEST_SUSPECTS + (size_t)f->sensor_width * f->sensor_height / 1000;
    for (;;) {
        int64_t start = opening(&all, first_at(events, count, stream->keep_from), now);
        size_t first = first_at(events, count, start);
        stream->keep_from = start;
        if (start > now - f->duration) {
            /* One more event stays, because it decides whether the next counts as activity. */
            *window = (es_window){first - (first > 0), count};
            return false;
        }
        int64_t middle = start + f->duration / 2, end = start + f->duration;
        *window = (es_window){first, first_at(events, count, end)};
        size_t size = window->end - first, kept = mark_hot(f, events + first, size, suspects, pixels);
        /* If hot pixels fire often enough to have opened this window, look again without them. */
        const Activity real = {f, events, window->end, size - kept > enough / 2 ? pixels : NULL};
        if (real.pixels && (stream->keep_from = opening(&real, first, end)) > start) continue;

        size_t later = first_active(&real, first_at(events, count, middle));
        bool follows_on = start < stream->last_end + f->duration / 8;
        if (follows_on && skip_active(&real, later, enough - 1) == real.end) {
            stream->keep_from = middle; /* Only the tail of a recording that outlasted its window. */
            continue;
        }
        stream->keep_from = end;
        if (kept < enough) continue;
        stream->last_end = end;
        return true;
    }
}
