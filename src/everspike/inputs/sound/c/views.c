/* A `varied` example is taught as the mean of three pictures. Two move it, as a stream's windows do.
 * In the third a hiss covers its faint parts, so that it holds its own in noise against a class
 * that was taught there. The settings were chosen on validation speakers. */
#include <string.h>

#include "sound.h"

enum {
    MOVED = 2,    /* frames */
    HISS_DB = 29, /* below the loudest cell */
    GRAIN = 6,    /* levels either way. A smooth floor would resemble every steady sound. */
};

static void move(uint8_t *row, size_t width, bool later) {
    const size_t gap = width < MOVED ? width : MOVED;
    memmove(later ? row + gap : row, later ? row : row + gap, width - gap);
    memset(later ? row : row + width - gap, 0, gap);
}

static void cover(const es_sound *sound, uint8_t *picture) {
    const int32_t level = 255 - HISS_DB * 255 / sound->range_db;
    uint32_t state = 0;
    for (int32_t cell = 0; cell < sound->bands * sound->width; cell++) {
        state = state * 1664525u + 1013904223u;
        const int32_t hiss = level - GRAIN + (int32_t)((state >> 16) * (2 * GRAIN + 1) >> 16);
        if (picture[cell] < hiss) picture[cell] = (uint8_t)hiss;
    }
}

void es_view(const es_sound *sound, int32_t view, uint8_t *picture) {
    if (view == ES_VIEWS - 1)
        cover(sound, picture);
    else
        for (int32_t band = 0; band < sound->bands; band++)
            move(picture + band * sound->width, (size_t)sound->width, view);
}
