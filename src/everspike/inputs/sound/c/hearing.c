/* Samples to a ring of frames, and frames to the pictures of a stream's windows. */
#include <string.h>

#include "sound.h"

/* A window is scored if its word's place is this much louder than its quietest frame. */
#define GATE_DB 7.0f
#define QUIETEST_WORD_DB (-80.0f)

void es_hear_start(es_hearing *ear, const es_sound *sound, float *memory, int32_t room) {
    float *scratch = memory + sound->window;
    *ear = (es_hearing){.sound = sound, .samples = memory, .scratch = scratch, .room = room};
    ear->frames = scratch + ES_SPECTRUM_FLOATS(sound->window);
}

static void pass_frame(es_hearing *ear) {
    ear->due = ++ear->phase == ear->sound->step;
    if (ear->due) ear->phase = 0, ear->windows++;
}

static void add_frame(es_hearing *ear) {
    const es_sound *sound = ear->sound;
    ear->newest = ear->newest + 1 < ear->room ? ear->newest + 1 : 0;
    ear->held += ear->held < ear->room;
    es_sound_frame(sound, ear->samples, ear->scratch,
                   ear->frames + (size_t)ear->newest * ES_FRAME_FLOATS(sound->bands));
    ear->filled = sound->window - sound->hop;
    memmove(ear->samples, ear->samples + sound->hop, (size_t)ear->filled * sizeof(float));
}

/* A recording is continued both ways by its outermost sample, so that an offset makes no click. */
static void fill(es_hearing *ear, float sample, int32_t until) {
    while (ear->filled < until) ear->samples[ear->filled++] = sample;
}

static size_t hear(es_hearing *ear, const float *floats, const int16_t *integers, size_t count) {
    const es_sound *sound = ear->sound;
    const float unit = 1.0f / 32768;
    size_t taken = 0;
    if (count && !ear->held && !ear->filled)
        fill(ear, floats ? floats[0] : integers[0] * unit, sound->window - sound->hop);
    for (ear->due = false; taken < count && !ear->due;) {
        const size_t wanted = (size_t)(sound->window - ear->filled);
        const size_t part = count - taken < wanted ? count - taken : wanted;
        float *to = ear->samples + ear->filled;
        if (floats)
            memcpy(to, floats + taken, part * sizeof *to);
        else
            for (size_t n = 0; n < part; n++) to[n] = integers[taken + n] * unit;
        taken += part, ear->filled += (int32_t)part;
        if (part == wanted) add_frame(ear), pass_frame(ear);
    }
    return taken;
}

size_t es_hear(es_hearing *ear, const float *samples, size_t count) {
    return hear(ear, samples, NULL, count);
}

size_t es_hear_int16(es_hearing *ear, const int16_t *samples, size_t count) {
    return hear(ear, NULL, samples, count);
}

void es_hear_finish(es_hearing *ear) {
    const es_sound *sound = ear->sound;
    if (ear->ended) return;
    ear->ended = true;
    const float last = ear->filled ? ear->samples[ear->filled - 1] : 0;
    for (int32_t left = ear->filled; left > 0; left -= sound->hop, ear->beyond--) {
        fill(ear, last, sound->window);
        add_frame(ear);
    }
}

/* The age, within a window, of the frame where a word has its middle, or else its end. */
static int32_t place(const es_sound *sound) { return sound->centre ? sound->centre : sound->tail; }

bool es_hear_end(es_hearing *ear) {
    es_hear_finish(ear);
    if (!ear->held || ear->beyond >= place(ear->sound)) return false;
    do ear->beyond++, pass_frame(ear);
    while (!ear->due);
    return true;
}

const float *es_heard(const es_hearing *ear, int32_t age) {
    if (age < 0 || age >= ear->held) return NULL;
    const int32_t slot = ear->newest - age + (age > ear->newest ? ear->room : 0);
    return ear->frames + (size_t)slot * ES_FRAME_FLOATS(ear->sound->bands);
}

float es_largest(const es_hearing *ear, int32_t index, int32_t youngest, int32_t oldest) {
    float largest = ES_SILENT_DB;
    for (int32_t age = youngest; age <= oldest; age++) {
        const float *frame = es_heard(ear, age);
        if (frame && frame[index] > largest) largest = frame[index];
    }
    return largest;
}

void es_draw(const es_hearing *ear, int32_t age, float top, uint8_t *picture) {
    const int32_t bands = ear->sound->bands, width = ear->sound->width;
    const float slope = 255.0f / (float)ear->sound->range_db;
    if (top < ES_SILENT_DB / 2) top = ES_SILENT_DB / 2;
    for (int32_t column = 0; column < width; column++) {
        const float *frame = es_heard(ear, age + width - 1 - column);
        for (int32_t band = 0; band < bands; band++) {
            const int32_t value = frame ? (int32_t)((frame[band] - top) * slope + 255.5f) : 0;
            picture[band * width + column] = (uint8_t)(value < 0 ? 0 : value > 255 ? 255 : value);
        }
    }
}

bool es_window_picture(const es_hearing *ear, uint8_t *picture) {
    const es_sound *sound = ear->sound;
    const int32_t last = -ear->beyond, first = last + sound->width - 1, loud = sound->bands + 1;
    const int32_t youngest = last + place(sound) - (sound->centre ? sound->lull / 2 : 0);
    const float word = es_largest(ear, loud, youngest, youngest + sound->lull);
    /* Frames that reach beyond the recording are quieter than the room. */
    const int32_t partial = sound->window / sound->hop + 1;
    float quietest = word;
    for (int32_t age = ear->ended ? partial : 0; age <= first && age < ear->held - partial; age++)
        if (es_heard(ear, age)[loud] < quietest) quietest = es_heard(ear, age)[loud];
    if (word < QUIETEST_WORD_DB || word < quietest + GATE_DB) return false;
    es_draw(ear, last, es_largest(ear, sound->bands, last, first), picture);
    return true;
}
