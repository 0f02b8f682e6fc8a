/* What scalar.c does in plain C, for the DSP instructions of Cortex-M4, M7 and M33. The loop over
   events needs all fourteen registers, which no compiler grants it. */
#include <arm_acle.h>

/* r2 points at a row of weights, and r3 is the value. r4 to r11 are each word's two accumulators. */
#define WORD(word, whole, odd, plus_whole, plus_odd, multiply) \
    multiply " " whole ", " word ", r3" plus_whole "\n"        \
    "uxtb16 " word ", " word ", ror #8\n"                      \
    multiply " " odd ", " word ", r3" plus_odd "\n"
#define FIRST(word, whole, odd) WORD(word, whole, odd, "", "", "mul")
#define NEXT(word, whole, odd) WORD(word, whole, odd, ", " whole, ", " odd, "mla")
#define ROW(EACH_WORD)                                                        \
    "ldrd r12, lr, [r2]\n" EACH_WORD("r12", "r4", "r5") EACH_WORD("lr", "r6", "r7") \
    "ldrd r12, lr, [r2, #8]\n" EACH_WORD("r12", "r8", "r9") EACH_WORD("lr", "r10", "r11")

/* Leave the even and the odd bytes' sums as signed halves, with the excess in r3 taken off. */
#define PART(whole, odd)                                  \
    "sub " whole ", " whole ", " odd ", lsl #8\n"         \
    "usub16 " whole ", " whole ", r3\n"                   \
    "usub16 " odd ", " odd ", r3\n"

/* Add those to four sums, from r1 to r2. */
#define EMPTY(even, odd)                    \
    "ldm r1!, {r0, r3, r12, lr}\n"          \
    "sxtah r0, r0, " even "\n"              \
    "sxtah r3, r3, " odd "\n"               \
    "add r12, r12, " even ", asr #16\n"     \
    "add lr, lr, " odd ", asr #16\n"        \
    "stm r2!, {r0, r3, r12, lr}\n"

#define UNUSED __attribute__((unused))

/* Every offset carries when it is added to `base`, and the offset 0 ends the events. */
__attribute__((naked, noinline)) static void add_tiles(
    UNUSED uintptr_t base, UNUSED const event *first, UNUSED const uint32_t *from,
    UNUSED uint32_t *sums, UNUSED uint32_t excess, UNUSED size_t tile_bytes,
    UNUSED const uint32_t *last) {
    __asm__ volatile(
        "push {r0-r11, lr}\n" /* The arguments now lie at sp + 0 to 12, and 52 to 60. */
        "1: ldrd r2, r3, [r1], #8\n"
        "add r2, r0\n"
        ROW(FIRST)
        "b 3f\n"
        "2:\n"
        ROW(NEXT)
        "3: ldrd r2, r3, [r1], #8\n"
        "adds r2, r2, r0\n"
        "bcs 2b\n"
        "ldr r3, [sp, #52]\n"
        PART("r4", "r5") PART("r6", "r7") PART("r8", "r9") PART("r10", "r11")
        "ldrd r1, r2, [sp, #8]\n"
        EMPTY("r4", "r5") EMPTY("r6", "r7") EMPTY("r8", "r9") EMPTY("r10", "r11")
        "ldrd r3, r4, [sp, #56]\n"
        "cmp r2, r4\n"
        "bhs 4f\n"
        "strd r1, r2, [sp, #8]\n"
        "ldrd r0, r1, [sp]\n"
        "add r0, r3\n"
        "str r0, [sp]\n"
        "b 1b\n"
        "4: add sp, #16\n"
        "pop {r4-r11, pc}\n");
}

INLINE void add_events(tiled by, uint32_t shift, const event *first, event *end, uint32_t total,
                       const uint32_t *from, uint32_t *sums) {
    const uint32_t kept = end->offset;
    end->offset = 0;
    add_tiles((uintptr_t)by.weights + shift, first, from, sums, total * 0x00800080, by.tile_bytes,
              sums + by.channels);
    end->offset = kept;
}

#define TWO_SUMS(first, second)                    \
    "ldrd r12, lr, [r2], #8\n"                     \
    "smlad " first ", r3, r12, " first "\n"        \
    "smlad " second ", r3, lr, " second "\n"

__attribute__((naked, noinline)) static void add_pairs(
    UNUSED const int16_t *values, UNUSED const int16_t *end, UNUSED const int16_t *weights,
    UNUSED const uint32_t *from, UNUSED uint32_t *sums) {
    __asm__ volatile(
        "push {r4-r11, lr}\n"
        "ldm r3, {r4-r11}\n"
        "1: ldr r3, [r0], #4\n" /* It need not be aligned. */
        "cbz r3, 2f\n"
        TWO_SUMS("r4", "r5") TWO_SUMS("r6", "r7") TWO_SUMS("r8", "r9") TWO_SUMS("r10", "r11")
        "cmp r0, r1\n"
        "blo 1b\n"
        "b 3f\n"
        "2: adds r2, #32\n"
        "cmp r0, r1\n"
        "blo 1b\n"
        "3: ldr r3, [sp, #36]\n"
        "stm r3, {r4-r11}\n"
        "pop {r4-r11, pc}\n");
}

INLINE uint32_t plus_bytes(uint32_t total, uint32_t word) { return __usada8(word, 0, total); }
