/* Arm's MPS2 board with a Cortex-M4 (AN386): its start-up, serial port and counter. */
#define STORE 0x21000000 /* the PSRAM */
#include "memory_store.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define UART_DATA REGISTER(0x40004000)
#define UART_STATE REGISTER(0x40004004)
#define UART_CONTROL REGISTER(0x40004008)
#define UART_CLEAR REGISTER(0x4000400c)
#define UART_DIVIDER REGISTER(0x40004010)
#define COUNTER REGISTER(0x40028018)
#define ENABLE_INTERRUPTS REGISTER(0xe000e100)
#define CLEAR_PENDING REGISTER(0xe000e280)
#define COPROCESSORS REGISTER(0xe000ed88)

enum { SENDING = 1, RECEIVED = 2, WAKE_ON_RECEIVING = 8, UART_INTERRUPT = 1 };
enum { HERTZ = 25000000, BAUD = 115200, UNUSED = 0x5a };

/* From mps2.ld. */
extern uint8_t stack_start[], stack_end[], data_source[], data_start[], data_end[], bss_end[];

/* It sleeps while it waits. Interrupts are masked, so one only wakes the processor. */
bool board_read(void *to, size_t bytes) {
    for (uint8_t *byte = to; bytes--; byte++) {
        for (;;) {
            UART_CLEAR = RECEIVED, CLEAR_PENDING = UART_INTERRUPT;
            if (UART_STATE & RECEIVED) break;
            __asm__ volatile("wfi");
        }
        *byte = (uint8_t)UART_DATA;
    }
    return true;
}

void board_write(const char *text, size_t bytes) {
    while (bytes--) {
        while (UART_STATE & SENDING) continue;
        UART_DATA = (uint8_t)*text++;
    }
}

/* In nanoseconds, of which QEMU counts one for each instruction. */
uint32_t board_ticks(void) { return COUNTER * (1000000000 / HERTZ); }

size_t board_stack_bytes(void) {
    const uint8_t *byte = stack_start;
    while (*byte == UNUSED) byte++;
    return (size_t)(stack_end - byte);
}

/* Ask QEMU, or a debugger, to end the run. */
static void stop(bool failed) {
    register uint32_t request __asm__("r0") = 0x18, reason __asm__("r1") = failed ? 0x20023 : 0x20026;
    for (;;) __asm__ volatile("bkpt 0xab" : : "r"(request), "r"(reason) : "memory");
}

static void fault(void) { stop(true); }

int main(void);

void reset(void) {
    COPROCESSORS |= 15 << 20; /* the floating-point unit */
    __asm__ volatile("dsb; isb; cpsid i" : : : "memory");
    memcpy(data_start, data_source, (size_t)(data_end - data_start));
    memset(data_end, 0, (size_t)(bss_end - data_end));
    memset(stack_start, UNUSED, (size_t)(stack_end - stack_start) - 64);
    UART_DIVIDER = HERTZ / BAUD;
    UART_CONTROL = SENDING | RECEIVED | WAKE_ON_RECEIVING;
    ENABLE_INTERRUPTS = UART_INTERRUPT;
    stop(main() != 0);
}

__attribute__((section(".vectors"), used)) static const struct {
    void *stack;
    void (*handlers[3])(void);
} VECTORS = {stack_end, {reset, fault, fault}};
