/* A computer as the board: standard input and output, and the file store.bin. */
#include <stdio.h>

#include "board.h"

bool board_read(void *to, size_t bytes) { return fread(to, 1, bytes, stdin) == bytes; }

void board_write(const char *text, size_t bytes) {
    fwrite(text, 1, bytes, stdout);
    if (bytes && text[bytes - 1] == '\n') fflush(stdout);
}

uint32_t board_ticks(void) { return 0; }
size_t board_stack_bytes(void) { return 0; }

static FILE *store_at(int slot, size_t offset) {
    static FILE *file;
    if (!file) file = fopen("store.bin", "r+b");
    if (!file) file = fopen("store.bin", "w+bx");
    return file && !fseek(file, (long)(slot * SLOT_BYTES + offset), SEEK_SET) ? file : NULL;
}

static bool read_slot(void *context, int slot, size_t offset, void *to, size_t bytes) {
    FILE *file = store_at(slot, offset);
    (void)context;
    if (!file) return false;
    for (size_t i = fread(to, 1, bytes, file); i < bytes; i++) ((uint8_t *)to)[i] = 0xff;
    return !ferror(file);
}

static bool write_slot(void *context, int slot, size_t offset, const void *from, size_t bytes) {
    FILE *file = store_at(slot, offset);
    (void)context;
    return file && fwrite(from, 1, bytes, file) == bytes && !fflush(file);
}

static bool erase_slot(void *context, int slot) {
    FILE *file = store_at(slot, 0);
    (void)context;
    for (size_t i = 0; file && i < EVERSPIKE_SLOT_BYTES; i++) fputc(0xff, file);
    return file && !fflush(file) && !ferror(file);
}

const everspike_store board_store = {read_slot, write_slot, erase_slot, SLOT_BYTES, NULL};
