/* Take steady noise out of an example's picture. A class that kept the noise would resemble every
 * other word that is said in it. The settings were chosen on validation speakers. */
#include "sound.h"

enum {
    HARMLESS_DB = 40,    /* Noise that lies this far below the loudest cell stays, */
    UNSTEADY_DB = 2,     /* and so does a floor that varies more, which is part of the sound. */
    STANDS_OUT_DB = 12,  /* Unless a word rises this far above it, the noise is the example. */
    NEAR_DB = 5,         /* A cell within this of the noise is lowered, */
    STEEPNESS = 10,      /* by this many decibels for each one that it lacks. */
    EDGE = 2,            /* Frames that reach beyond the recording. */
};

static int32_t levels(const es_sound *sound, int32_t decibels) {
    return decibels * 255 / sound->range_db;
}

/* The lowest sum that so many of the columns do not pass. */
static int32_t ranked(const uint16_t *sums, int32_t columns, int32_t count) {
    int32_t limit = 0;
    for (int32_t bit = 1 << 14; bit; bit >>= 1) {
        int32_t within = 0;
        for (int32_t column = 0; column < columns; column++) within += sums[column] < limit + bit;
        if (within < count) limit += bit;
    }
    return limit;
}

int32_t es_noise_floor(const es_sound *sound, const uint8_t *picture, uint8_t *floor) {
    const int32_t bands = sound->bands, width = sound->width;
    uint16_t sums[ES_MOST_WIDTH];
    int32_t first = width, end = 0;
    for (int32_t column = 0; column < width; column++) {
        sums[column] = 0;
        for (int32_t band = 0; band < bands; band++) sums[column] += picture[band * width + column];
        if (sums[column]) first = first < column ? first : column, end = column + 1;
    }
    first += EDGE, end -= EDGE;
    const int32_t quarter = (end - first) / 4;
    if (quarter < 4) return 0;
    const int32_t quiet = ranked(sums + first, end - first, quarter);
    const int32_t quietest = ranked(sums + first, end - first, quarter / 4 + 1);
    if (quiet - quietest > bands * levels(sound, UNSTEADY_DB)) return 0;

    int32_t total = 0, standing = 0;
    for (int32_t band = 0; band < bands; band++) {
        const uint8_t *row = picture + band * width;
        int32_t sum = 0, count = 0;
        for (int32_t column = first; column < end; column++)
            if (sums[column] <= quiet) sum += row[column], count++;
        total += floor[band] = (uint8_t)(sum / count);
        const int32_t above = floor[band] + levels(sound, STANDS_OUT_DB);
        for (int32_t column = first; column < end; column++) standing += row[column] > above;
    }
    const int32_t depth = (255 * bands - total) * sound->range_db / (255 * bands);
    return total && depth < HARMLESS_DB && standing >= bands ? depth + !depth : 0;
}

void es_clean(const es_sound *sound, const uint8_t *floor, uint8_t *picture) {
    const int32_t width = sound->width;
    for (int32_t band = 0; band < sound->bands; band++) {
        uint8_t *row = picture + band * width;
        const int32_t near = levels(sound, NEAR_DB);
        const int32_t enough = floor[band] + (near < floor[band] ? near : floor[band]);
        for (int32_t column = 0, before = row[0]; column < width; column++) {
            /* With its neighbours, so that the noise's own peaks do not survive as specks. */
            const int32_t own = row[column], around = before + row[column + (column + 1 < width)];
            const int32_t lack = 4 * enough - 2 * own - around;
            const int32_t left = lack > 0 ? own - STEEPNESS * lack / 4 : own;
            before = own, row[column] = (uint8_t)(left > 0 ? left : 0);
        }
    }
}
