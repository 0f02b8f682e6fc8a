/* The kernels in 16-byte vectors, for any processor that runs an operating system. */
#include "plan.h"

#ifdef __aarch64__
#include <arm_neon.h>
#elif defined __SSE2__
#include <emmintrin.h>
#endif

#define VECTOR_BYTES 16
#include "vector.h"
#include "narrow.h"

/* Windows that the dense kernels work on at once, and the largest input that a `small` dot4 takes,
   with 0 if there is no such thing. */
enum { DENSE_ROWS = 4, SMALL_PEAK = 0 };
#ifdef __SSE2__
#define DOT_COST 1.0f

/* Add to each lane its two signed words of weights times those of `inputs`. A path has this if it
   is quicker than half a dot4. */
#define HAS_DOT2
INLINE u32v dot2(u32v sums, u16v inputs, u16v weights) {
    sums += (u32v)_mm_madd_epi16((__m128i)inputs, (__m128i)weights);
    OPAQUE_VECTOR(sums);
    return sums;
}
#else
#define DOT_COST 3.5f
#endif

/* Add to each lane its four signed weights times the four unsigned bytes of `inputs`. */
INLINE u32v dot4(const bool small, u32v sums, u16v inputs, u16v weights) {
#ifdef __SSE2__
    return dot2(dot2(sums, inputs & 255, low_bytes(weights)), inputs >> 8, high_bytes(weights));
#else
    u16v even = (inputs & 255) * low_bytes(weights), odd = (inputs >> 8) * high_bytes(weights);
    return sums + low_words(even) + high_words(even) + low_words(odd) + high_words(odd);
#endif
}

#include "vector_kernels.h"

static bool supported(void) { return true; }

const es_path es_portable = {"portable", VECTOR_BYTES, DOT_COST, supported, KERNELS};
