/* Recordings and streams of camera events. */
#include <string.h>

#include "device.h"

/* An event may be this many microseconds late. An earlier time is that of a clock that wrapped. */
#define LATEST (UINT32_C(1) << 24)

/* The working memory holds a count for each pixel, and then for each cell of one frame or all. */
enum {
    PIXEL_WORDS = (EVERSPIKE_SENSOR_WIDTH * EVERSPIKE_SENSOR_HEIGHT * sizeof(es_pixel) + 7) / 8,
    ALL_FRAMES = 8 * PIXEL_WORDS + EVERSPIKE_FRAME_BYTES * sizeof(es_cell) <= EVERSPIKE_WORKING_BYTES,
};

static es_pixel *pixels_of(everspike *model) { return (es_pixel *)model->work.words; }

static void draw(everspike *model, const es_event *events, size_t count) {
    es_cell *cells = (es_cell *)(model->work.words + PIXEL_WORDS);
    es_frames(&es_input, events, count, pixels_of(model), cells, ALL_FRAMES, model->frames);
}

static bool is_inside(const everspike_value *event) {
    return event->x < EVERSPIKE_SENSOR_WIDTH && event->y < EVERSPIKE_SENSOR_HEIGHT;
}

void es_input_start(everspike *model) { (void)model; }

/* Late events are sorted in. */
everspike_status es_input_add(everspike *model, const everspike_value *given, size_t count) {
    es_sensor *own = &model->sensor;
    if (count && !model->values) own->clock = given->time;
    for (size_t held = model->values; count--; given++, held++) {
        if (!is_inside(given)) return EVERSPIKE_OFF_SENSOR;
        const int32_t time = (int32_t)(given->time - own->clock);
        es_event *place = own->events + held;
        for (; place > own->events && place[-1].t > time; place--) place[0] = place[-1];
        *place = (es_event){time, given->x, given->y, given->on != 0};
    }
    return EVERSPIKE_OK;
}

everspike_status es_input_frames(everspike *model) {
    if (!model->values) return EVERSPIKE_NO_SAMPLE;
    es_mark_hot(&es_input, model->sensor.events, model->values, pixels_of(model));
    draw(model, model->sensor.events, model->values);
    return EVERSPIKE_OK;
}

void es_input_views(everspike *model) { (void)model; }

/* Answer for the windows that are complete at `now`, and drop the events that none will need. */
static void scan(everspike *model, int64_t now, everspike_heard *heard, void *context) {
    es_sensor *own = &model->sensor;
    es_window window;
    while (es_next_window(&es_input, &own->stream, own->events, model->values, now,
                          pixels_of(model), &window)) {
        everspike_answer answer;
        draw(model, own->events + window.first, window.end - window.first);
        es_classify(model, &answer);
        heard(context, &answer, (uint64_t)(own->origin + own->events[window.end - 1].t + 1) / 1000);
    }
    if (now == ES_STREAM_END) return;
    /* Times restart at the next window, so that they stay small. */
    const int64_t start = own->stream.keep_from;
    model->values -= window.first;
    for (size_t i = 0; i < model->values; i++) {
        es_event event = own->events[window.first + i];
        event.t = event.t < start ? -1 : (es_time)(event.t - start);
        own->events[i] = event;
    }
    own->origin += start, own->now -= start;
    own->stream.keep_from = 0, own->stream.last_end -= start;
}

void everspike_listen_until(everspike *model, uint32_t time, everspike_heard *heard, void *context) {
    es_sensor *own = &model->sensor;
    if (model->activity != ES_LISTENING || own->clock - time <= LATEST) return;
    own->now += time - own->clock, own->clock = time;
    if (own->now >= es_input.duration) scan(model, own->now, heard, context);
}

everspike_status everspike_listen(everspike *model, const everspike_value *given, size_t count,
                                  everspike_heard *heard, void *context) {
    es_sensor *own = &model->sensor;
    everspike_status status = EVERSPIKE_OK;
    if (model->activity != ES_LISTENING) {
        if (!es_has_class(model)) return EVERSPIKE_NO_CLASS;
        if (!count) return status;
        model->activity = ES_LISTENING, model->values = 0;
        own->stream = (es_event_stream){0, -es_input.duration};
        own->origin = own->now = 0, own->clock = given->time;
    }
    for (; count--; given++) {
        if (!is_inside(given)) {
            status = EVERSPIKE_OFF_SENSOR;
            continue;
        }
        everspike_listen_until(model, given->time, heard, context);
        if (model->values == EVERSPIKE_VALUES) scan(model, own->now, heard, context);
        if (model->values == EVERSPIKE_VALUES) /* That window is lost, and the stream goes on. */
            model->values = 0, status = EVERSPIKE_TOO_LONG;
        own->events[model->values++] = (es_event){own->now, given->x, given->y, given->on != 0};
    }
    return status;
}

void everspike_listen_end(everspike *model, everspike_heard *heard, void *context) {
    if (model->activity != ES_LISTENING) return;
    scan(model, ES_STREAM_END, heard, context);
    everspike_discard(model);
}
