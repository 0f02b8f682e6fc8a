/* Drives an exported model of pictures over a flash that fails. It aborts if a rule is broken. */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "everspike.h"
#include "model.h"

static uint8_t flash[2][EVERSPIKE_SLOT_BYTES], before[2][EVERSPIKE_SLOT_BYTES];
static long power = -1; /* the bytes that can still change, or -1 for any number */
static bool unreadable, worn;
static void *memory;

/* The byte at which the power goes is left half changed. */
static bool change(uint8_t *byte, uint8_t value) {
    if (power == 0) *byte = (*byte & 0x55) | (value & 0xaa);
    if (power == 0) return false;
    *byte = value, power -= power > 0;
    return true;
}

static bool read_slot(void *context, int slot, size_t offset, void *to, size_t bytes) {
    assert(offset + bytes <= sizeof flash[0]);
    memcpy(to, flash[slot] + offset, bytes);
    return !unreadable;
}

static bool write_slot(void *context, int slot, size_t offset, const void *from, size_t bytes) {
    assert(offset % 32 == 0 && bytes % 32 == 0 && offset + bytes <= sizeof flash[0]);
    for (size_t i = 0; i < bytes; i++) {
        assert(flash[slot][offset + i] == 0xff);
        if (worn && offset + i == 70) continue;
        if (!change(flash[slot] + offset + i, ((const uint8_t *)from)[i])) return false;
    }
    return true;
}

static bool erase_slot(void *context, int slot) {
    for (size_t i = 0; i < sizeof flash[0]; i++)
        if (!change(flash[slot] + i, 0xff)) return false;
    return true;
}

static everspike_store store = {read_slot, write_slot, erase_slot, sizeof flash[0], NULL};

static everspike *opened(everspike_status expected) {
    everspike *model;
    assert(everspike_open(&model, memory, EVERSPIKE_MEMORY_BYTES, &store) == expected);
    return model;
}

static everspike_status teach(everspike *model, const char *name, unsigned seed) {
    uint8_t pixels[EVERSPIKE_VALUES];
    for (size_t i = 0; i < sizeof pixels; i++) pixels[i] = (seed = seed * 1103515245 + 12345) >> 16;
    assert(everspike_record(model, pixels, sizeof pixels) == EVERSPIKE_OK);
    return name ? everspike_learn(model, name) : everspike_predict(model, &(everspike_answer){0});
}

/* Of every name and count, and every score of one picture. */
static uint32_t classes_of(everspike *model) {
    uint32_t crc = 0;
    everspike_class each;
    teach(model, NULL, 99);
    for (size_t n = 0; everspike_class_at(model, n, &each) == EVERSPIKE_OK; n++) {
        crc = es_crc(es_crc(crc, each.name, strlen(each.name)), &each.examples, 4);
        crc = es_crc(crc, &each.score, 4);
    }
    return crc;
}

/* Cut the power at every byte of a save, and return how many those were. */
static long cut_everywhere(const char *name, unsigned seed) {
    memcpy(before, flash, sizeof flash);
    const uint32_t old = classes_of(opened(EVERSPIKE_OK));
    everspike *model = opened(EVERSPIKE_OK);
    assert(teach(model, name, seed) == EVERSPIKE_OK);
    const uint32_t new = classes_of(model);
    void *taught = memcpy(malloc(EVERSPIKE_MEMORY_BYTES), memory, EVERSPIKE_MEMORY_BYTES);
    assert(old != new);
    for (long bytes = 0;; bytes++) {
        memcpy(memory, taught, EVERSPIKE_MEMORY_BYTES), memcpy(flash, before, sizeof flash);
        power = bytes;
        const everspike_status status = everspike_save(model);
        power = -1;
        const uint32_t found = classes_of(opened(EVERSPIKE_OK));
        assert(found == new || (found == old && status == EVERSPIKE_STORE_FAILED));
        if (status == EVERSPIKE_OK) return free(taught), bytes;
    }
}

static void damage_every_byte(uint32_t older, uint32_t latest) {
    size_t reported = 0;
    for (uint8_t *byte = flash[0]; byte < flash[0] + sizeof flash[0]; byte++) {
        everspike *model;
        *byte ^= 16;
        everspike_status status = everspike_open(&model, memory, EVERSPIKE_MEMORY_BYTES, &store);
        assert(status == EVERSPIKE_OK || status == EVERSPIKE_DAMAGED_STORE);
        assert(classes_of(model) == (status ? older : latest));
        reported += status != EVERSPIKE_OK;
        *byte ^= 16;
    }
    assert(reported > 2 * 8 * EVERSPIKE_FEATURES);
}

int main(void) {
    everspike *model;
    memory = malloc(EVERSPIKE_MEMORY_BYTES);
    everspike_status status = everspike_open(&model, memory, EVERSPIKE_MEMORY_BYTES, NULL);
    if (status) return puts(everspike_message(status)), free(memory), model != NULL;
    assert(everspike_save(model) == EVERSPIKE_STORE_FAILED);
    assert(everspike_predict(model, &(everspike_answer){0}) == EVERSPIKE_NO_SAMPLE);
    assert(teach(model, NULL, 0) == EVERSPIKE_NO_CLASS && teach(model, "", 0) == EVERSPIKE_BAD_NAME);
    assert(everspike_open(&model, memory, EVERSPIKE_MEMORY_BYTES - 1, &store) == EVERSPIKE_SHORT_MEMORY);
    assert(everspike_open(&model, (char *)memory + 4, SIZE_MAX, &store) == EVERSPIKE_SHORT_MEMORY && !model);

    /* Into a slot that was never erased, into the other, and over an older save. */
    long cuts = cut_everywhere("first", 1);
    cuts += cut_everywhere("second", 2);
    const uint32_t older = classes_of(opened(EVERSPIKE_OK));
    cuts += cut_everywhere("first", 3);
    const uint32_t latest = classes_of(opened(EVERSPIKE_OK));
    damage_every_byte(older, latest);

    /* A store that could not be read is not written over, and a bad write is noticed. */
    unreadable = true, model = opened(EVERSPIKE_STORE_FAILED), unreadable = false;
    assert(everspike_save(model) == EVERSPIKE_STORE_FAILED);
    worn = true, model = opened(EVERSPIKE_OK);
    for (int attempt = 0; attempt < 2; attempt++) assert(everspike_save(model) == EVERSPIKE_STORE_FAILED);
    assert(classes_of(opened(EVERSPIKE_DAMAGED_STORE)) == latest);
    worn = false;
    assert(everspike_save(model) == EVERSPIKE_OK && classes_of(opened(EVERSPIKE_OK)) == latest);

    /* No room: for a class, for an example, and in a slot. */
    assert(teach(model, "third", 4) == EVERSPIKE_FULL);
    for (unsigned n = 3; n < EVERSPIKE_EXAMPLES; n++) assert(teach(model, "first", 10 + n) == EVERSPIKE_OK);
    assert(teach(model, "second", 5) == EVERSPIKE_FULL && everspike_save(model) == EVERSPIKE_OK);
    assert(everspike_erase(model) == EVERSPIKE_OK);
    store.slot_bytes = 128, model = opened(EVERSPIKE_OK);
    assert(teach(model, "first", 1) == EVERSPIKE_OK && everspike_save(model) == EVERSPIKE_FULL);
    free(memory);
    printf("%ld cuts\n", cuts);
}
