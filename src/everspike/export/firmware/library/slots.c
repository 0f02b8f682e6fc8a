#include "slots.h"

#include <string.h>

#include "hashes.h"

enum { PIECE = 8 * ES_BLOCK, SEALED = 0x4c414553 /* "SEAL" */ };

static const char MAGIC[8] = "\x89" "ESPKv1\n";

typedef struct {
    char magic[8];
    uint32_t checksum; /* of the rest of the header, and the contents */
    uint32_t sequence, bytes, spare[3];
} header;

/* Erasing and writing each move bits one way, so neither can leave half a seal that is whole. */
typedef struct {
    uint32_t sequence, inverse, mark, spare[5];
} seal;

static uint32_t checksum_of(const header *head) {
    return es_crc(0, (const char *)head + offsetof(header, sequence),
                  sizeof *head - offsetof(header, sequence));
}

/* EVERSPIKE_DAMAGED_STORE here also stands for a slot that is blank or half written. */
static everspike_status check(const everspike_store *store, int slot, seal *end, header *head) {
    if (!store->read(store->context, slot, 0, end, sizeof *end) ||
        !store->read(store->context, slot, ES_BLOCK, head, sizeof *head))
        return EVERSPIKE_STORE_FAILED;
    if (memcmp(head->magic, MAGIC, sizeof MAGIC) || head->bytes > store->slot_bytes - ES_CONTENTS)
        return EVERSPIKE_DAMAGED_STORE;
    uint32_t checksum = checksum_of(head), piece[PIECE / 4];
    for (size_t done = 0; done < head->bytes; done += PIECE) {
        size_t bytes = head->bytes - done < PIECE ? head->bytes - done : PIECE;
        if (!store->read(store->context, slot, ES_CONTENTS + done, piece, bytes))
            return EVERSPIKE_STORE_FAILED;
        checksum = es_crc(checksum, piece, bytes);
    }
    return checksum == head->checksum ? EVERSPIKE_OK : EVERSPIKE_DAMAGED_STORE;
}

everspike_status es_slots_open(es_slots *slots) {
    uint32_t lost = 0;
    slots->latest = -1, slots->sequence = 0, slots->bytes = 0;
    if (!slots->store.read) return EVERSPIKE_OK;
    if (slots->store.slot_bytes < ES_CONTENTS) return EVERSPIKE_FULL;
    for (int slot = 0; slot < 2; slot++) {
        seal end;
        header head;
        everspike_status status = check(&slots->store, slot, &end, &head);
        if (status == EVERSPIKE_STORE_FAILED) return status;
        if (status == EVERSPIKE_OK && head.sequence > slots->sequence)
            slots->latest = slot, slots->sequence = head.sequence, slots->bytes = head.bytes;
        const bool sealed = end.mark == SEALED && end.sequence == ~end.inverse;
        if (status != EVERSPIKE_OK && sealed && end.sequence > lost) lost = end.sequence;
    }
    if (lost <= slots->sequence) return EVERSPIKE_OK;
    slots->sequence = lost;
    return EVERSPIKE_DAMAGED_STORE;
}

bool es_slots_read(const es_slots *slots, size_t offset, void *to, size_t bytes) {
    const everspike_store *store = &slots->store;
    return !bytes || store->read(store->context, slots->latest, ES_CONTENTS + offset, to, bytes);
}

static size_t in_blocks(size_t bytes) { return (bytes + ES_BLOCK - 1) / ES_BLOCK * ES_BLOCK; }

static bool write_parts(const everspike_store *store, int slot, const es_part *part, size_t bytes) {
    size_t taken = 0;
    for (size_t done = 0; done < bytes; done += PIECE) {
        _Alignas(8) uint8_t piece[PIECE] = {0};
        size_t size = bytes - done < PIECE ? bytes - done : PIECE;
        for (size_t filled = 0, more; filled < size; filled += more, taken += more) {
            while (taken == part->bytes) part++, taken = 0;
            more = size - filled < part->bytes - taken ? size - filled : part->bytes - taken;
            memcpy(piece + filled, (const uint8_t *)part->start + taken, more);
        }
        if (!store->write(store->context, slot, ES_CONTENTS + done, piece, in_blocks(size)))
            return false;
    }
    return true;
}

everspike_status es_slots_save(es_slots *slots, const es_part *parts, size_t count) {
    const everspike_store *store = &slots->store;
    const int slot = slots->latest == 0;
    if (!store->read) return EVERSPIKE_STORE_FAILED;
    _Alignas(8) header head = {.sequence = slots->sequence + 1};
    _Alignas(8) seal end = {head.sequence, ~head.sequence, SEALED, {0}};
    memcpy(head.magic, MAGIC, sizeof MAGIC);
    for (size_t i = 0; i < count; i++) head.bytes += parts[i].bytes;
    if (ES_CONTENTS + in_blocks(head.bytes) > store->slot_bytes) return EVERSPIKE_FULL;
    head.checksum = checksum_of(&head);
    for (size_t i = 0; i < count; i++)
        head.checksum = es_crc(head.checksum, parts[i].start, parts[i].bytes);

    /* Worn flash can take a write without keeping it, and the next save would erase the last. */
    header found;
    if (!store->erase(store->context, slot) || !write_parts(store, slot, parts, head.bytes) ||
        !store->write(store->context, slot, ES_BLOCK, &head, sizeof head) ||
        !store->write(store->context, slot, 0, &end, sizeof end) ||
        check(store, slot, &end, &found) != EVERSPIKE_OK || found.sequence != head.sequence)
        return EVERSPIKE_STORE_FAILED;
    slots->latest = slot, slots->sequence = head.sequence, slots->bytes = head.bytes;
    return EVERSPIKE_OK;
}

/* The older slot goes first, or a power cut could bring its classes back. */
everspike_status es_slots_erase(es_slots *slots) {
    const everspike_store *store = &slots->store;
    const int older = slots->latest == 0;
    if (!store->read) return EVERSPIKE_OK;
    if (!store->erase(store->context, older) || !store->erase(store->context, !older))
        return EVERSPIKE_STORE_FAILED;
    slots->latest = -1, slots->bytes = 0;
    return EVERSPIKE_OK;
}
