/* Camera events to a network's frames, in C11 with no heap and no global state.
 *
 * The caller owns all memory. Events must be in time order and inside the sensor. To follow a
 * stream, append events to a buffer and call es_next_window until it returns false, passing each
 * window to es_frames; then drop the first `window.first` events of the buffer.
 */
#ifndef EVERSPIKE_EVENT_FRAMES_H
#define EVERSPIKE_EVENT_FRAMES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* ES_SMALL_EVENTS halves the memory and gives the same frames, for at most 32,767 events at a
 * time, frames of at most 131,072 pixels, and times below 2^31 microseconds. */
#ifdef ES_SMALL_EVENTS
typedef int32_t es_time;
typedef uint16_t es_pixel;
typedef uint32_t es_cell;
#else
typedef int64_t es_time;
typedef uint32_t es_pixel;
typedef uint64_t es_cell;
#endif

#pragma pack(push, 1)
typedef struct {
    es_time t; /* microseconds */
    uint16_t x, y;
    uint8_t p; /* 1 for ON, 0 for OFF */
} es_event;
#pragma pack(pop)

typedef struct {
    uint32_t sensor_width, sensor_height;
    uint32_t width, height, frames; /* frames are no larger than the sensor */
    bool by_time;                   /* frames of equal time, and not of equal count */
    int64_t duration;               /* of a window of a stream, in microseconds */
    uint32_t typical_events;        /* in a training recording */
} es_event_format;

/* A stream starts as {0, -duration}, with its first event at time 0. A caller that takes the same
 * amount off every time in its buffer takes it off these too. */
typedef struct {
    int64_t keep_from; /* no window starts before this */
    int64_t last_end;
} es_event_stream;

typedef struct {
    size_t first, end; /* places in the buffer */
} es_window;

/* The time to give es_next_window once the stream has ended. */
#define ES_STREAM_END INT64_MAX

/* Set in `pixels` where a pixel is hot. The other bits count its events. */
#define ES_HOT ((es_pixel)1 << (8 * sizeof(es_pixel) - 1))

/* Fill `pixels` (one for each of the sensor's) for a whole recording. Returns the number of events
 * that are not from hot pixels, which is at least 1 if `count` is. */
size_t es_mark_hot(const es_event_format *format, const es_event *events, size_t count,
                   es_pixel *pixels);

/* Find the next window that is complete at time `now`, and fill `pixels` for it. If there is none,
 * returns false, and `window->first` is the first event that a later call needs. */
bool es_next_window(const es_event_format *format, es_event_stream *stream, const es_event *events,
                    size_t count, int64_t now, es_pixel *pixels, es_window *window);

/* Write (frames, height, width, 2) bytes, OFF before ON, given the `pixels` of these events.
 * `cells` has room for 2 * height * width values, or with `all_frames` for `frames` times as many,
 * which saves counting each frame several times. */
void es_frames(const es_event_format *format, const es_event *events, size_t count,
               const es_pixel *pixels, es_cell *cells, bool all_frames, uint8_t *frames);

#endif
