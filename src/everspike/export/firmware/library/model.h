/* The constant data that an export writes into model.c. */
#ifndef EVERSPIKE_MODEL_H
#define EVERSPIKE_MODEL_H

#include "bank.h"
#include "everspike.h"
#include "hashes.h"

enum { ES_IDENTITY_BYTES = 32, ES_EXAMPLE_WEIGHT = 256 };

typedef struct {
    const void *start;
    size_t bytes;
} es_constant;

typedef struct {
    const uint8_t *identity;
    const uint32_t *plan;
    size_t plan_bytes;
    const int64_t *shift; /* what an adaptation adds to each feature, or NULL */
    es_head head;
    const int16_t *rivals;
    size_t rival_count;
    float rival_weight, noise;

    /* The exported classes, sorted by name. */
    const char *const *names;
    const int16_t *directions;
    const float *gains;
    const uint32_t *examples;
    const int64_t *totals, *weights; /* of examples and verdicts together */
    const es_digest *digests;
    const uint32_t *digest_starts; /* one for each class, and the last one's end */

    const es_constant *constants; /* every array, until one that is NULL */
    uint32_t checksum;
} es_model;

extern const es_model es_exported;

#if defined EVERSPIKE_SOUND
#include "sound.h"
extern const es_sound es_input;
#elif defined EVERSPIKE_EVENTS
#include "event_frames.h"
extern const es_event_format es_input;
#else
typedef struct {
    bool invert, mirror;
    uint8_t paper[3];
} es_image_format;
extern const es_image_format es_input;
#endif

#endif
