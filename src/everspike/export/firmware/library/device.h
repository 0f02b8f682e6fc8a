/* What lies in the caller's memory, and what everspike.c shares with the one kind of input. */
#ifndef EVERSPIKE_DEVICE_H
#define EVERSPIKE_DEVICE_H

#include "classes.h"
#include "engine.h"

#if defined EVERSPIKE_SOUND
typedef struct {
    es_hearing ear;
    es_peaks peaks;
    int16_t lowest, highest;
    float memory[EVERSPIKE_HEARING_FLOATS];
} es_sensor;
#elif defined EVERSPIKE_EVENTS
#if EVERSPIKE_SMALL_EVENTS != defined ES_SMALL_EVENTS
#error "Define ES_SMALL_EVENTS for every file if EVERSPIKE_SMALL_EVENTS is 1, and otherwise for none."
#endif
typedef struct {
    es_event_stream stream;
    int64_t origin, now; /* of the events' times within the stream, and the latest of those times */
    uint32_t clock;      /* the caller's time that `now` stands for */
    es_event events[EVERSPIKE_VALUES];
} es_sensor;
#else
typedef struct {
    bool averaged; /* the features are the mean over the sample's views already */
} es_sensor;
#endif

typedef enum { ES_IDLE, ES_RECORDING, ES_RECORDED, ES_LISTENING } es_activity;

struct everspike {
    es_activity activity;
    everspike_status sample_fault, store_fault;
    size_t values; /* that are held of the sample, or of a stream of events */
    es_slots slots;
    es_engine engine;
    es_classes classes;
    es_query query;
    int64_t features[EVERSPIKE_FEATURES];
    es_sensor sensor;
    uint8_t frames[EVERSPIKE_FRAME_BYTES];
    /* The front end, the network and the bank take turns. */
    union {
        uint64_t words[EVERSPIKE_WORKING_BYTES / 8];
        es_workings bank;
    } work;
};

/* Each kind of input defines these: start a sample, add to it, and make its frames. */
void es_input_start(everspike *model);
everspike_status es_input_add(everspike *model, const everspike_value *values, size_t count);
everspike_status es_input_frames(everspike *model);
/* Turn the features of an example's frames into those that its class stores. */
void es_input_views(everspike *model);

/* The frames' integer features are added to the model's. */
void es_add_features(everspike *model);
/* The frames' answer and its label. There must be a class. */
int32_t es_classify(everspike *model, everspike_answer *answer);
bool es_has_class(const everspike *model);

#endif
