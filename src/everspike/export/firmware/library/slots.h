/* Bytes that survive a power cut: each save goes to the slot that does not hold the latest.

   A slot is a seal, a header and the contents. It counts if its checksum holds. The seal is written
   last, and only tells a finished save that was damaged since from one that was cut short.
   everspike/fleet/dumps.py reads the same layout. */
#ifndef EVERSPIKE_SLOTS_H
#define EVERSPIKE_SLOTS_H

#include "everspike.h"

enum { ES_BLOCK = 32, ES_CONTENTS = 2 * ES_BLOCK };

typedef struct {
    everspike_store store; /* with no functions if there is none */
    int latest;            /* the slot, or -1 */
    uint32_t sequence;     /* of the latest save */
    size_t bytes;          /* of its contents */
} es_slots;

typedef struct {
    const void *start;
    size_t bytes;
} es_part;

/* Find the latest whole save. EVERSPIKE_DAMAGED_STORE says that a later one was lost. */
everspike_status es_slots_open(es_slots *slots);
bool es_slots_read(const es_slots *slots, size_t offset, void *to, size_t bytes);
/* The contents are these parts, end to end. */
everspike_status es_slots_save(es_slots *slots, const es_part *parts, size_t count);
everspike_status es_slots_erase(es_slots *slots);

#endif
