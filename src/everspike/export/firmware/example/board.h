/* What the example needs of a board. To move it to yours, write these. */
#ifndef BOARD_H
#define BOARD_H

#include "everspike.h"

/* The serial port. board_read waits for all the bytes, and returns false if they will never come. */
bool board_read(void *to, size_t bytes);
void board_write(const char *text, size_t bytes);

/* Whole sectors, so that an export with more room finds the slots where they were. */
#define SLOT_BYTES ((EVERSPIKE_SLOT_BYTES + 0x7ffff) / 0x80000 * 0x80000)
extern const everspike_store board_store;

/* A clock that may wrap. Under QEMU's -icount shift=0, it counts instructions. */
uint32_t board_ticks(void);

/* The most stack that has been used, or 0 if that is not known. */
size_t board_stack_bytes(void);

#endif
