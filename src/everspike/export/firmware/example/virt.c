/* QEMU's RISC-V board `virt`, with picolibc's start-up. */
#define STORE 0x82000000
#include "memory_store.h"

#define UART ((volatile uint8_t *)0x10000000)
#define POWER (*(volatile uint32_t *)0x100000)

enum { DATA = 0, STATE = 5, RECEIVED = 1, READY = 32, OFF = 0x5555, FAILED = 0x13333 };

bool board_read(void *to, size_t bytes) {
    for (uint8_t *byte = to; bytes--; byte++) {
        while (!(UART[STATE] & RECEIVED)) continue;
        *byte = UART[DATA];
    }
    return true;
}

void board_write(const char *text, size_t bytes) {
    while (bytes--) {
        while (!(UART[STATE] & READY)) continue;
        UART[DATA] = (uint8_t)*text++;
    }
}

uint32_t board_ticks(void) {
    uint32_t cycles;
    __asm__ volatile("rdcycle %0" : "=r"(cycles));
    return cycles;
}

size_t board_stack_bytes(void) { return 0; }

void _exit(int failed) {
    for (;;) POWER = failed ? FAILED : OFF;
}
