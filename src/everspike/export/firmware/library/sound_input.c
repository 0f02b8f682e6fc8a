/* Clips and streams of sound. */
#include <string.h>

#include "device.h"

enum { DITHER = 2 };

static void start(everspike *model, int32_t frames) {
    es_hear_start(&model->sensor.ear, &es_input, model->sensor.memory, frames);
}

void es_input_start(everspike *model) {
    start(model, ES_CLIP_FRAMES(es_input.window, es_input.hop, EVERSPIKE_VALUES));
    model->sensor.lowest = INT16_MAX, model->sensor.highest = INT16_MIN;
}

everspike_status es_input_add(everspike *model, const int16_t *samples, size_t count) {
    es_sensor *own = &model->sensor;
    for (size_t i = 0; i < count && own->highest - own->lowest <= DITHER; i++) {
        if (samples[i] < own->lowest) own->lowest = samples[i];
        if (samples[i] > own->highest) own->highest = samples[i];
    }
    for (size_t done = 0; done < count;)
        done += es_hear_int16(&own->ear, samples + done, count - done);
    return EVERSPIKE_OK;
}

everspike_status es_input_frames(everspike *model) {
    es_sensor *own = &model->sensor;
    const bool heard = model->values >= EVERSPIKE_RATE / 100 && own->highest - own->lowest > DITHER;
    return heard && es_clip_picture(&own->ear, model->frames) ? EVERSPIKE_OK : EVERSPIKE_NO_SAMPLE;
}

/* Each view spoils the picture, so it is drawn again, and last as its digest needs. */
void es_input_views(everspike *model) {
    uint8_t floor[ES_MOST_BANDS];
    const bool noisy = es_noise_floor(&es_input, model->frames, floor);
    const int32_t views = es_input.varied ? ES_VIEWS : 1;
    if (!noisy && views == 1) return;
    memset(model->features, 0, sizeof model->features);
    for (int32_t view = 0; view < views; view++) {
        if (noisy) es_clean(&es_input, floor, model->frames);
        if (views > 1) es_view(&es_input, view, model->frames);
        es_add_features(model);
        es_clip_picture(&model->sensor.ear, model->frames);
    }
    for (size_t i = 0; i < EVERSPIKE_FEATURES; i++) {
        const int64_t sum = model->features[i];
        model->features[i] = (sum + (sum < 0 ? -1 : 1) * (views / 2)) / views;
    }
}

/* With `ended`, there is no window, and the last peak need wait no longer. */
static void offer(everspike *model, bool ended, everspike_heard *heard, void *context) {
    es_sensor *own = &model->sensor;
    everspike_answer answer;
    everspike_class named;
    es_peak peak = {0}, word;
    const bool scored = !ended && es_window_picture(&own->ear, model->frames);
    if (scored) {
        peak.label = es_classify(model, &answer);
        peak.score = answer.score, peak.known = answer.known;
    }
    if (!es_peaks_offer(&own->peaks, &es_input, scored ? &peak : NULL, &word)) return;
    es_class_of(&model->classes, word.label, NULL, &named);
    answer = (everspike_answer){named.name, word.score, word.known};
    const uint64_t windows = own->ear.windows + ended - word.age;
    heard(context, &answer, windows * es_input.step * es_input.hop * 1000 / EVERSPIKE_RATE);
}

everspike_status everspike_listen(everspike *model, const int16_t *samples, size_t count,
                                  everspike_heard *heard, void *context) {
    if (model->activity != ES_LISTENING) {
        if (!es_has_class(model)) return EVERSPIKE_NO_CLASS;
        model->activity = ES_LISTENING;
        start(model, ES_STREAM_FRAMES(es_input.window, es_input.hop, es_input.width));
        es_peaks_start(&model->sensor.peaks);
    }
    for (size_t done = 0; done < count;) {
        done += es_hear_int16(&model->sensor.ear, samples + done, count - done);
        if (model->sensor.ear.due) offer(model, false, heard, context);
    }
    return EVERSPIKE_OK;
}

void everspike_listen_end(everspike *model, everspike_heard *heard, void *context) {
    if (model->activity != ES_LISTENING) return;
    while (es_hear_end(&model->sensor.ear)) offer(model, false, heard, context);
    offer(model, true, heard, context);
    everspike_discard(model);
}
