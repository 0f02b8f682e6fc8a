#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pictures.h"

enum { RUN = 64 };

KERNEL int64_t cubed_difference(plane first, plane second) {
    int64_t total = 0;
    for (ptrdiff_t start = 0, count = first.rows * first.columns; start < count; start += 128) {
        int32_t part = 0; /* 128 cubes of 255 fit. */
        for (ptrdiff_t i = start; i < LESSER(start + 128, count); i++) {
            int32_t difference = first.bytes[i] - second.bytes[i];
            part += difference * difference * difference;
        }
        total += part;
    }
    return total;
}

KERNEL void darkness(plane pixels, plane paper, float *restrict dark) {
    for (ptrdiff_t i = 0; i < pixels.rows * pixels.columns; i++)
        dark[i] = (float)(paper.bytes[i] - pixels.bytes[i]) / (float)(paper.bytes[i] + 32);
}

KERNEL int ranked(const float *values, ptrdiff_t count, int rank, float *value) {
    float *best = malloc(rank * sizeof *best); /* The largest so far, in rising order. */
    if (!best) return -1;
    for (int i = 0; i < rank; i++) best[i] = -INFINITY;
    for (ptrdiff_t start = 0; start < count; start += RUN) {
        ptrdiff_t end = LESSER(start + RUN, count);
        int larger = 0;
        for (ptrdiff_t i = start; i < end; i++) larger |= values[i] > best[0];
        for (ptrdiff_t i = start; larger && i < end; i++) {
            int place = 0;
            for (; place < rank && best[place] < values[i]; place++)
                if (place) best[place - 1] = best[place];
            if (place) best[place - 1] = values[i];
        }
    }
    *value = best[0];
    free(best);
    return 0;
}

KERNEL void stretch(const float *restrict dark, plane ink, float peak) {
    for (ptrdiff_t i = 0; i < ink.rows * ink.columns; i++) {
        int32_t level = (int32_t)((dark[i] / peak - 0.25f) / 0.4f * 255);
        ink.bytes[i] = LESSER(GREATER(level, 0), 255);
    }
}

KERNEL int outline(plane ink, double *area, double *length) {
    ptrdiff_t width = ink.columns + 4;
    uint8_t *framed = calloc(ink.rows + 4, width);
    if (!framed) return -1;
    for (ptrdiff_t y = 0; y < ink.rows; y++)
        memcpy(framed + (y + 2) * width + 2, row_of(ink, y), ink.columns);
    *area = *length = 0;
    for (ptrdiff_t start = width, end = (ink.rows + 3) * width; start < end; start += 256) {
        /* Slopes are summed as integers, which vectorises and gives one answer everywhere. */
        int32_t levels = 0, slopes = 0;
        for (ptrdiff_t i = start; i < LESSER(start + 256, end); i++) {
            float across = framed[i + 1] - framed[i - 1];
            float down = framed[i + width] - framed[i - width];
            slopes += (int32_t)(sqrtf(across * across + down * down) * 16384 + 0.5f);
            levels += framed[i];
        }
        *area += levels, *length += slopes / 32768.0;
    }
    free(framed);
    return 0;
}

KERNEL int inked_lines(plane ink, ptrdiff_t lines[2]) {
    uint8_t *restrict columns = calloc(ink.columns, 1);
    if (!columns) return -1;
    lines[0] = lines[1] = 0;
    for (ptrdiff_t y = 0; y < ink.rows; y++) {
        uint8_t any = 0, *restrict row = row_of(ink, y);
        for (ptrdiff_t x = 0; x < ink.columns; x++) any |= row[x], columns[x] |= row[x];
        lines[0] += any >> 7;
    }
    for (ptrdiff_t x = 0; x < ink.columns; x++) lines[1] += columns[x] >> 7;
    free(columns);
    return 0;
}

KERNEL int bounds(plane ink, double radii, ptrdiff_t box[4]) {
    size_t count = 0;
    for (ptrdiff_t i = 0; i < ink.rows * ink.columns; i++) count += ink.bytes[i] >> 7;
    memset(box, 0, 4 * sizeof *box);
    if (!count) return 0;
    int32_t(*points)[2] = malloc(count * sizeof *points);
    if (!points) return -1;
    size_t found = 0;
    for (ptrdiff_t y = 0; y < ink.rows; y++)
        for (ptrdiff_t start = 0; start < ink.columns; start += 8) {
            uint64_t eight = UINT64_MAX;
            if (start + 8 <= ink.columns) memcpy(&eight, row_of(ink, y) + start, 8);
            if (!(eight & 0x8080808080808080)) continue;
            for (ptrdiff_t x = start; x < LESSER(start + 8, ink.columns) && found < count; x++)
                points[found][0] = x, points[found][1] = y, found += row_of(ink, y)[x] >> 7;
        }
    /* Each round takes the middle and the radius of the ink that the round before kept. */
    double middle[2] = {0, 0}, limit = INFINITY;
    for (int64_t round = 0, before = 0; round <= 3; round++) {
        int64_t kept = 0, sums[2] = {0, 0};
        double squares = 0;
        ptrdiff_t left = ink.columns, top = ink.rows, right = 0, bottom = 0;
        for (size_t i = 0; i < found; i++) {
            ptrdiff_t x = points[i][0], y = points[i][1];
            double across = x - middle[0], down = y - middle[1];
            if (across * across + down * down > limit) continue;
            kept++, sums[0] += x, sums[1] += y, squares += (double)x * x + (double)y * y;
            left = LESSER(left, x), right = GREATER(right, x + 1);
            top = LESSER(top, y), bottom = y + 1;
        }
        middle[0] = (double)sums[0] / kept, middle[1] = (double)sums[1] / kept;
        limit = radii * radii * (squares / kept - middle[0] * middle[0] - middle[1] * middle[1]);
        box[0] = left, box[1] = top, box[2] = right, box[3] = bottom;
        if (kept == before && kept == (int64_t)found) break;
        before = kept;
    }
    free(points);
    return 0;
}
