/* Find the word in a clip, and draw it where the network expects it. */
#include "sound.h"

#define WORD_RANGE_DB 25.0f /* A word goes on down to this far below its peak, */
#define ABOVE_NOISE_DB 6.0f /* or to this far above the noise. */
#define NOISE_RANGE_DB 64.0f
#define END_SHARE 0.02f /* This share of its weight comes after its end. */

static float above(const es_hearing *ear, int32_t age, float edge) {
    const float *frame = es_heard(ear, age);
    const float excess = frame ? frame[ear->sound->bands + 1] - edge : 0;
    return excess > 0 ? excess : 0;
}

/* The loudness that a tenth of the frames stay below, by bisection, which needs no memory. */
static float noise_level(const es_hearing *ear) {
    float level = es_largest(ear, ear->sound->bands + 1, 0, ear->held - 1) - NOISE_RANGE_DB / 2;
    for (float change = NOISE_RANGE_DB / 4; change > 0.2f; change /= 2) {
        int32_t quieter = 0;
        for (int32_t age = 0; age < ear->held; age++) quieter += above(ear, age, level) == 0;
        level += quieter > ear->held / 10 ? -change : change;
    }
    return level;
}

/* Where `length` frames have the most decibels in all. By energy, a click would outweigh a word. */
static int32_t core_age(const es_hearing *ear, float noise, int32_t length) {
    int32_t best = 0;
    float most = -1;
    for (int32_t start = 0; start == 0 || start + length <= ear->held; start++) {
        float sum = 0;
        for (int32_t age = start; age < start + length; age++) sum += above(ear, age, noise);
        if (sum >= most) most = sum, best = start;
    }
    return best;
}

/* Follow the word from its peak across lulls. What lies beyond one must last, unlike a click. */
static int32_t reach(const es_hearing *ear, int32_t peak, float edge, int32_t direction) {
    const es_sound *sound = ear->sound;
    int32_t reached = 0, run = 1;
    for (int32_t far = 1; far < sound->width - sound->tail && far - reached <= sound->lull; far++) {
        run = above(ear, peak + direction * far, edge) > 0 ? run + 1 : 0;
        if (run > far || 5 * run > sound->lull) reached = far;
    }
    return peak + direction * reached;
}

bool es_clip_word(es_hearing *ear, es_word *word) {
    es_hear_finish(ear);
    if (!ear->held) return false;
    const float noise = noise_level(ear);
    const int32_t length = ear->sound->lull, core = core_age(ear, noise, length);
    int32_t peak = core;
    for (int32_t age = core; age < core + length; age++)
        if (above(ear, age, noise) > above(ear, peak, noise)) peak = age;

    const float top = es_heard(ear, peak)[ear->sound->bands + 1];
    float edge = noise + ABOVE_NOISE_DB;
    if (edge > top - ABOVE_NOISE_DB) edge = top - ABOVE_NOISE_DB;
    if (edge < top - WORD_RANGE_DB) edge = top - WORD_RANGE_DB;
    word->first = reach(ear, peak, edge, 1), word->last = reach(ear, peak, edge, -1);

    float weight = 0, moment = 0;
    for (int32_t age = word->last; age <= word->first; age++) {
        weight += above(ear, age, edge);
        moment += above(ear, age, edge) * (float)(age - word->last);
    }
    word->middle = word->last + (int32_t)(moment / weight + 0.5f);
    for (float after = 0; (after += above(ear, word->last, edge)) < END_SHARE * weight;)
        word->last++;
    return true;
}

bool es_clip_picture(es_hearing *ear, uint8_t *picture) {
    const es_sound *sound = ear->sound;
    es_word word;
    if (!es_clip_word(ear, &word)) return false;
    int32_t last = word.middle - sound->centre;
    if (sound->tail && word.last - sound->tail < last) last = word.last - sound->tail;
    /* The word sets the scale, so that a louder thump beside it does not dim it. */
    es_draw(ear, last, es_largest(ear, sound->bands, word.last, word.first), picture);
    return true;
}
