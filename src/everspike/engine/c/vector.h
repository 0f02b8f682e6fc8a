/* Vectors of VECTOR_BYTES bytes, in the notation that GCC and Clang share.

   Each path's file sets that width, includes this, defines the few operations that the notation
   cannot express well (plain.h documents them), and then includes its kernels. */
#define INLINE static inline __attribute__((always_inline))
#define OUT_OF_LINE static __attribute__((noinline))
#if defined __clang__ && VECTOR_BYTES > 4
/* Given a count, Clang keeps the sums of a short loop in memory. */
#define UNROLL _Pragma("clang loop unroll(full)")
#else
#define UNROLL _Pragma("GCC unroll 8")
#endif
#define VECTOR __attribute__((vector_size(VECTOR_BYTES), may_alias))

/* Sums are unsigned, since they rely on wrapping. Signed views are for shifts and conversions. */
typedef uint8_t u8v VECTOR;
typedef uint16_t u16v VECTOR;
typedef uint32_t u32v VECTOR;
typedef int16_t i16v VECTOR;
typedef int32_t i32v VECTOR;
typedef float f32v VECTOR;

enum { LANES = VECTOR_BYTES / 4, PAIR = 2 * LANES };

INLINE u8v load(const void *from) {
    u8v value;
    __builtin_memcpy(&value, from, sizeof value);
    return value;
}

INLINE void store(void *to, u8v value) { __builtin_memcpy(to, &value, sizeof value); }

INLINE f32v floats(float value) { return value - (f32v){0}; }
INLINE f32v to_floats(u32v sums) { return __builtin_convertvector((i32v)sums, f32v); }

/* Stop an x86 compiler from loading a vector again for each instruction that uses it. */
INLINE u16v in_register(u16v value) {
#if defined __x86_64__ && VECTOR_BYTES >= 16
    __asm__("" : "+v"(value));
#endif
    return value;
}

/* Hide where a value came from. Otherwise GCC carries a second copy of each sum round its loop,
   for the signed view that follows it, and gives each window an address computation of its own. */
#ifdef __x86_64__
#define OPAQUE_VECTOR(value) __asm__("" : "+v"(value))
#elif defined __aarch64__
#define OPAQUE_VECTOR(value) __asm__("" : "+w"(value))
#else
#define OPAQUE_VECTOR(value) (void)(value)
#endif
#define OPAQUE(value) __asm__("" : "+r"(value))

/* The signed halves of each element, widened in place. */
INLINE u16v low_bytes(u16v words) { return (u16v)((i16v)(words << 8) >> 8); }
INLINE u16v high_bytes(u16v words) { return (u16v)((i16v)words >> 8); }
INLINE u32v low_words(u16v words) { return (u32v)((i32v)((u32v)words << 16) >> 16); }
INLINE u32v high_words(u16v words) { return (u32v)((i32v)words >> 16); }
