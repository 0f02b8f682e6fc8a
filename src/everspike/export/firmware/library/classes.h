/* A device's classes: the exported ones, which stay in flash, and what it was taught since. */
#ifndef EVERSPIKE_CLASSES_H
#define EVERSPIKE_CLASSES_H

#include "model.h"
#include "slots.h"

/* What the device itself did to one class. The store holds these bytes. */
typedef struct {
    char name[EVERSPIKE_NAME_BYTES];
    uint32_t examples;
    uint32_t forgot; /* the exported class of this name */
    int64_t total[EVERSPIKE_FEATURES];
} es_lesson;

/* Worked out from a lesson and its exported class. */
typedef struct {
    int16_t direction[EVERSPIKE_FEATURES];
    float gain;
    uint32_t examples;
} es_prototype;

/* Room for one class's arithmetic. */
typedef struct {
    int64_t total[EVERSPIKE_FEATURES];
    float vector[EVERSPIKE_FEATURES];
    int16_t rounded[EVERSPIKE_FEATURES];
} es_workings;

typedef struct {
    uint32_t lesson_count, digest_count;
    es_lesson lessons[EVERSPIKE_CLASSES];
    es_digest digests[EVERSPIKE_EXAMPLES]; /* one for each example, in the lessons' order */
    es_prototype prototypes[EVERSPIKE_CLASSES];
    bool changed[EVERSPIKE_EXPORTED + 1]; /* a lesson stands in for that exported class */
} es_classes;

typedef struct {
    int16_t direction[EVERSPIKE_FEATURES];
    float penalty;
} es_query;

void es_classes_clear(es_classes *classes);
everspike_status es_classes_load(es_classes *classes, const es_slots *slots, es_workings *work);
everspike_status es_classes_save(const es_classes *classes, es_slots *slots);

everspike_status es_classes_add(es_classes *classes, const char *name, es_digest digest,
                                const int64_t *features, es_workings *work);
everspike_status es_classes_remove(es_classes *classes, const char *name);

void es_query_of(const int64_t *features, es_query *query, es_workings *work);

/* Labels count the exported classes and then the lessons. False if this one is not in use.
   With no query, the score is 0. */
bool es_class_of(const es_classes *classes, size_t label, const es_query *query,
                 everspike_class *found);

/* The label with the best score, or -1 if there is no class. */
int32_t es_nearest(const es_classes *classes, const es_query *query, everspike_class *best);

#endif
