/* One Everspike model, for a microcontroller: C11, with no heap and no operating system.

       static uint64_t memory[EVERSPIKE_MEMORY_BYTES / 8];
       everspike *model;
       everspike_open(&model, memory, sizeof memory, &store);

       everspike_record(model, values, count);    as often as it takes, for one sample
       everspike_learn(model, "lights on");       or everspike_predict(model, &answer)
       everspike_save(model);

       everspike_listen(model, values, count, on_answer, NULL);    for ever

   Calls on one model must not overlap, so do not make them from an interrupt or a callback. */
#ifndef EVERSPIKE_H
#define EVERSPIKE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* SETTINGS */

typedef enum {
    EVERSPIKE_OK,
    EVERSPIKE_SHORT_MEMORY,  /* less than EVERSPIKE_MEMORY_BYTES, or not aligned to 8 */
    EVERSPIKE_BAD_BUILD,     /* compile with -ffp-contract=off, and without -ffast-math */
    EVERSPIKE_DAMAGED_MODEL, /* the constant data fails its checksum */
    EVERSPIKE_DAMAGED_STORE, /* the last save fails its checksum: the one before it holds, if any */
    EVERSPIKE_OTHER_NETWORK, /* the store's classes were taught to another network */
    EVERSPIKE_STORE_FAILED,  /* there is no store, or one of its functions returned false */
    EVERSPIKE_FULL,          /* no room for another class or example, in memory or in a slot */
    EVERSPIKE_NO_SAMPLE,     /* nothing was recorded, or too little, or only silence */
    EVERSPIKE_TOO_LONG,      /* more than EVERSPIKE_VALUES */
    EVERSPIKE_OFF_SENSOR,    /* an event lies outside the sensor */
    EVERSPIKE_BAD_NAME,      /* empty, or EVERSPIKE_NAME_BYTES or longer */
    EVERSPIKE_NO_CLASS,      /* none of that name or number, or none at all */
    EVERSPIKE_REPEAT,        /* the class has that example already, so nothing has changed */
} everspike_status;

const char *everspike_message(everspike_status status);

/* Two slots of flash or the like. A save erases one and leaves the other alone, so they must not
   share a sector. Each write follows an erase, covers whole blocks of 32 bytes, and touches no
   block twice. Reads have any offset and length, and must also succeed on a half-written slot. */
typedef struct {
    bool (*read)(void *context, int slot, size_t offset, void *to, size_t bytes);
    bool (*write)(void *context, int slot, size_t offset, const void *from, size_t bytes);
    bool (*erase)(void *context, int slot);
    size_t slot_bytes; /* EVERSPIKE_SLOT_BYTES always suffices */
    void *context;
} everspike_store;

typedef struct everspike everspike;

/* Start with the exported classes and those in `store`, which may be NULL.

   *model is NULL if the memory, the build or the model is at fault. After any other error it works,
   but if the store's classes could not be read, then a save repeats that error and keeps them,
   until everspike_erase. */
everspike_status everspike_open(everspike **model, void *memory, size_t bytes,
                                const everspike_store *store);

#if defined EVERSPIKE_SOUND
typedef int16_t everspike_value; /* mono, at EVERSPIKE_RATE */
#elif defined EVERSPIKE_EVENTS
typedef struct {
    uint32_t time; /* microseconds, on a clock that may wrap */
    uint16_t x, y;
    uint8_t on;
} everspike_value;
#else
typedef uint8_t everspike_value; /* row by row, as grey or as R, G, B */
#endif

/* Add to a sample: one word, one recording of events, or one whole picture. It starts a new one
   after any of discard, predict, learn and listen. The next two report its error again. */
everspike_status everspike_record(everspike *model, const everspike_value *values, size_t count);
void everspike_discard(everspike *model);

typedef struct {
    const char *name; /* UTF-8. It lasts until the classes change */
    float score;
    bool known; /* the score reaches EVERSPIKE_THRESHOLD. False if the model has none */
} everspike_answer;

/* Both may be called on one sample, and the network then runs once. */
everspike_status everspike_predict(everspike *model, everspike_answer *answer);
everspike_status everspike_learn(everspike *model, const char *name);

/* Also hides an exported class. It ends a stream. */
everspike_status everspike_forget(everspike *model, const char *name);

/* Make what was learned and forgotten outlast the power. If that is cut meanwhile, the store holds
   either the earlier classes or these. */
everspike_status everspike_save(everspike *model);

/* Empty both slots of the store, and go back to the exported classes. */
everspike_status everspike_erase(everspike *model);

typedef struct {
    const char *name;
    uint32_t examples;
    float score; /* of the sample that was last predicted or learned, or else 0 */
} everspike_class;

/* Count `number` up from 0 until this gives EVERSPIKE_NO_CLASS. */
everspike_status everspike_class_at(const everspike *model, size_t number, everspike_class *found);

#ifndef EVERSPIKE_IMAGE
/* `milliseconds` run from the stream's start to the end of the window that gave the answer. */
typedef void everspike_heard(void *context, const everspike_answer *answer, uint64_t milliseconds);

/* Go on with a stream, in pieces of any size. `heard` is called for each word or stretch of
   activity, known or not. Recording a sample ends the stream. */
everspike_status everspike_listen(everspike *model, const everspike_value *values, size_t count,
                                  everspike_heard *heard, void *context);

/* End the stream, and report what it still holds. */
void everspike_listen_end(everspike *model, everspike_heard *heard, void *context);
#endif

#ifdef EVERSPIKE_EVENTS
/* Say that no event came until `time`, so that a window need not wait for the next one. */
void everspike_listen_until(everspike *model, uint32_t time, everspike_heard *heard, void *context);
#endif

#ifdef __cplusplus
}
#endif

#endif
