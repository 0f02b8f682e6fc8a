/* Kernels on planes of bytes. Filters run down the columns, where they vectorise; a transposed
 * plane gives the other direction. Those that return int give 0, or -1 if memory ran out. */
#include <stddef.h>
#include <stdint.h>

#if defined(__x86_64__) && defined(__GLIBC__)
#define KERNEL __attribute__((target_clones("avx2", "default")))
#else
#define KERNEL
#endif

#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))

typedef struct {
    uint8_t *bytes;
    ptrdiff_t rows, columns;
} plane;

static inline uint8_t *row_of(plane p, ptrdiff_t y) { return p.bytes + y * p.columns; }

static inline uint8_t *nearest_row(plane p, ptrdiff_t y) {
    return row_of(p, LESSER(GREATER(y, 0), p.rows - 1));
}

#pragma GCC visibility push(hidden)

/* filters.c. Resampling, reducing and blurring round as Pillow's do. */
void transpose(plane from, plane to);
int resample_down(plane from, plane to, float start, float end, int cubic);
int reduce(plane from, plane to, int channels, int across, int down);
int blur_down(plane from, plane to, int radius);
/* Row y becomes the extreme of `window` rows from y - `before`. Rows outside the plane hold
 * `fill`, or repeat the nearest one if that is negative. */
int extreme_down(plane from, plane to, int window, int before, int fill, int largest);

/* ink.c */
int64_t cubed_difference(plane first, plane second);
void darkness(plane pixels, plane paper, float *dark);
int ranked(const float *values, ptrdiff_t count, int rank, float *value);
void stretch(const float *dark, plane ink, float peak);
int outline(plane ink, double *area, double *length);
/* How many rows, and how many columns, hold ink. */
int inked_lines(plane ink, ptrdiff_t lines[2]);
/* `box` is left, top, right and bottom of the ink within `radii` of its middle, or all 0. */
int bounds(plane ink, double radii, ptrdiff_t box[4]);

#pragma GCC visibility pop
