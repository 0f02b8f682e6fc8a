/* Vectors of VECTOR_BYTES bytes, in the notation that GCC and Clang share.

   Each path's file sets that width, includes this, defines the few operations that the notation
   cannot express well (portable.c documents them), and then includes kernels.h. */
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 8")
#define VECTOR __attribute__((vector_size(VECTOR_BYTES), may_alias))

/* Sums are unsigned, since they rely on wrapping. Signed views are for shifts and conversions. */
typedef uint8_t u8v VECTOR;
typedef uint16_t u16v VECTOR;
typedef uint32_t u32v VECTOR;
typedef int16_t i16v VECTOR;
typedef int32_t i32v VECTOR;
typedef float f32v VECTOR;

enum { LANES = VECTOR_BYTES / 4 };

INLINE u8v load(const void *from) {
    u8v value;
    memcpy(&value, from, sizeof value);
    return value;
}

INLINE void store(void *to, u8v value) { memcpy(to, &value, sizeof value); }

/* Stop an x86 compiler from loading a vector again for each instruction that uses it. */
INLINE u16v in_register(u16v value) {
#ifdef __x86_64__
    __asm__("" : "+v"(value));
#endif
    return value;
}

/* The signed halves of each element, widened in place. */
INLINE u16v low_bytes(u16v words) { return (u16v)((i16v)(words << 8) >> 8); }
INLINE u16v high_bytes(u16v words) { return (u16v)((i16v)words >> 8); }
INLINE u32v low_words(u16v words) { return (u32v)((i32v)((u32v)words << 16) >> 16); }
INLINE u32v high_words(u16v words) { return (u32v)((i32v)words >> 16); }
