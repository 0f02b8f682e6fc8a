/* Pictures at the model's size. */
#include <string.h>

#include "device.h"

enum { PITCH = EVERSPIKE_WIDTH * EVERSPIKE_CHANNELS };

void es_input_start(everspike *model) { model->sensor.averaged = false; }

everspike_status es_input_add(everspike *model, const uint8_t *values, size_t count) {
    if (count) memcpy(model->frames + model->values, values, count);
    return EVERSPIKE_OK;
}

everspike_status es_input_frames(everspike *model) {
    if (model->values < EVERSPIKE_VALUES) return EVERSPIKE_NO_SAMPLE;
    for (size_t i = 0; es_input.invert && i < EVERSPIKE_VALUES; i++) {
        const int paper = es_input.paper[i % EVERSPIKE_CHANNELS], ink = paper - model->frames[i];
        model->frames[i] = ink > 0 ? ink * 255 / paper : 0;
    }
    return EVERSPIKE_OK;
}

static void turn_over(uint8_t *frame) {
    for (uint8_t *row = frame; row < frame + EVERSPIKE_VALUES; row += PITCH)
        for (size_t x = 0; x < EVERSPIKE_WIDTH / 2 * EVERSPIKE_CHANNELS; x += EVERSPIKE_CHANNELS)
            for (size_t channel = 0; channel < EVERSPIKE_CHANNELS; channel++) {
                uint8_t *left = row + x + channel, value = *left;
                uint8_t *right = row + PITCH - EVERSPIKE_CHANNELS - x + channel;
                *left = *right, *right = value;
            }
}

/* The mean with the mirror image's features, with halves rounded to even. */
void es_input_views(everspike *model) {
    if (!es_input.mirror || model->sensor.averaged) return;
    model->sensor.averaged = true;
    turn_over(model->frames);
    es_add_features(model);
    turn_over(model->frames);
    for (size_t i = 0; i < EVERSPIKE_FEATURES; i++) {
        const int64_t sum = model->features[i];
        model->features[i] = (sum >> 1) + (sum & sum >> 1 & 1);
    }
}
