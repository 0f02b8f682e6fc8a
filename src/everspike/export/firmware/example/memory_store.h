/* A store in the memory at STORE, for boards that QEMU gives no flash. */
#include <string.h>

#include "board.h"

static uint8_t *slot_at(int slot) { return (uint8_t *)STORE + slot * SLOT_BYTES; }

static bool read_slot(void *context, int slot, size_t offset, void *to, size_t bytes) {
    (void)context;
    return memcpy(to, slot_at(slot) + offset, bytes);
}

static bool write_slot(void *context, int slot, size_t offset, const void *from, size_t bytes) {
    (void)context;
    return memcpy(slot_at(slot) + offset, from, bytes);
}

static bool erase_slot(void *context, int slot) {
    (void)context;
    return memset(slot_at(slot), 0xff, EVERSPIKE_SLOT_BYTES);
}

const everspike_store board_store = {read_slot, write_slot, erase_slot, SLOT_BYTES, NULL};
