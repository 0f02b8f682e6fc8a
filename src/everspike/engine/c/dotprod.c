/* The kernels for Arm's dot-product instructions, as in a Raspberry Pi 5 or Apple's processors. */
#include "plan.h"

#ifdef __aarch64__
#include <arm_neon.h>

#ifdef __linux__
#include <sys/auxv.h>
static bool supported(void) { return getauxval(AT_HWCAP) & HWCAP_ASIMDDP; }
#elif defined __ARM_FEATURE_DOTPROD
static bool supported(void) { return true; }
#else
static bool supported(void) { return false; }
#endif

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("dotprod"))), apply_to = function)
#elif !defined __ARM_FEATURE_DOTPROD
#pragma GCC target("arch=armv8.2-a+dotprod")
#endif

#define VECTOR_BYTES 16
#include "vector.h"
#include "narrow.h"

enum { DENSE_ROWS = 8, SMALL_PEAK = 0 };
#define DOT_COST 0.4f

/* The instruction takes two signed operands, so inputs lose 128. The sums start with it. */
INLINE u32v dot4(const bool small, u32v sums, u16v inputs, u16v weights) {
    __asm__("sdot %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(inputs ^ 0x8080), "w"(weights));
    return sums;
}

/* A dot4 with one group of `inputs` in every lane, which saves loading each group on its own. */
#define DOT4_BY_GROUP(sums, inputs, weights, group) \
    __asm__("sdot %0.4s, %1.16b, %2.4b[" #group "]" \
            : "+w"(sums) : "w"(weights), "w"(inputs ^ 0x8080))

#include "vector_kernels.h"

#ifdef __clang__
#pragma clang attribute pop
#endif

const es_path es_dotprod = {"dotprod", VECTOR_BYTES + ES_FLIPPED, DOT_COST, supported, KERNELS};
#endif
