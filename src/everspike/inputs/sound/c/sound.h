/* The sound front end: samples to the log-mel pictures that a network takes, and scores to words.
 *
 * It is C11 without heap or libm. It only adds, multiplies and divides floats, in a fixed order,
 * so every processor gives the same bytes if it is built with -ffp-contract=off.
 *
 * A clip:    es_hear_start, es_hear until the samples are used up, es_clip_picture.
 * A stream:  es_hear_start and es_peaks_start. Whenever es_hear leaves `due` set, or es_hear_end
 *            returns true: es_window_picture, the network if that returned true, es_peaks_offer.
 */
#ifndef EVERSPIKE_SOUND_H
#define EVERSPIKE_SOUND_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Constant data. tables.py makes it, and says what each table holds. */
typedef struct {
    int32_t window, hop;  /* samples in a frame (a multiple of 8), and between frames */
    int32_t bands, width; /* a picture is uint8 [bands][width] */
    int32_t range_db;     /* how far below its loudest cell it reaches 0 */
    int32_t voice_band;   /* lower bands hold rumble, and do not count as loudness */
    int32_t centre, tail; /* the fewest frames after a word's middle and end; 0 sets no limit */
    int32_t lull;         /* frames of quiet that part two words */
    int32_t step;         /* frames between a stream's windows */
    int32_t wait;         /* windows that a known peak waits for a better one */
    int32_t hold;         /* windows after a word in which only a better score counts */
    int32_t repeat;       /* windows after a word in which its label does not count */
    int32_t varied;       /* 1 if an example is taught in ES_VIEWS views */
    const float *taper, *twiddles, *weights;
    const uint16_t *order, *spans;
} es_sound;

/* A frame is each band's level, the largest of them and the loudness, in dB of full scale. */
#define ES_FRAME_FLOATS(bands) ((bands) + 2)
#define ES_SPECTRUM_FLOATS(window) (2 * (window) + 4)
#define ES_SILENT_DB (-300.0f)

/* `window` samples to a frame, with ES_SPECTRUM_FLOATS of scratch memory. */
void es_sound_frame(const es_sound *sound, const float *samples, float *scratch, float *frame);

/* Holds the latest frames. */
typedef struct {
    const es_sound *sound;
    float *samples, *scratch, *frames;
    int32_t room, held, newest; /* frames that fit, that are there, and the latest one's slot */
    int32_t filled;             /* samples towards the next frame */
    int32_t phase;              /* frames since the last window */
    int32_t beyond;             /* frames by which the window has passed the recording's end */
    bool ended;
    bool due;         /* a window has just been completed */
    uint32_t windows; /* so far. The latest ends at sample windows * step * hop */
} es_hearing;

#define ES_HEARING_FLOATS(window, bands, room) \
    ((window) + ES_SPECTRUM_FLOATS(window) + (size_t)(room) * ES_FRAME_FLOATS(bands))
/* The room that a stream needs, and a clip of so many samples. A longer clip loses its start. */
#define ES_STREAM_FRAMES(window, hop, width) ((width) + (window) / (hop) + 1)
#define ES_CLIP_FRAMES(window, hop, samples) (((samples) + (window)) / (hop) + 1)

void es_hear_start(es_hearing *ear, const es_sound *sound, float *memory, int32_t room);
/* Take samples until a window is due, and return how many. Floats have a full scale of 1. */
size_t es_hear(es_hearing *ear, const float *samples, size_t count);
size_t es_hear_int16(es_hearing *ear, const int16_t *samples, size_t count);
/* The recording is over. Moves on to its next window, or returns false if there is none. */
bool es_hear_end(es_hearing *ear);

/* The frame that came `age` frames before the newest, or NULL if it is not held. */
const float *es_heard(const es_hearing *ear, int32_t age);
/* Complete the frames that the recording's last samples reach into. */
void es_hear_finish(es_hearing *ear);
/* The picture whose last frame has this age. `top` dB becomes 255, and missing frames are 0. */
void es_draw(const es_hearing *ear, int32_t age, float top, uint8_t *picture);
/* The largest value at `index` in the frames from one age to another. */
float es_largest(const es_hearing *ear, int32_t index, int32_t youngest, int32_t oldest);

/* The window that is due. False, with no picture, if nothing is heard where its word would lie. */
bool es_window_picture(const es_hearing *ear, uint8_t *picture);

typedef struct {
    int32_t first, middle, last; /* ages of frames */
} es_word;

/* End a clip and find its word. False if the clip is empty. */
bool es_clip_word(es_hearing *ear, es_word *word);
/* End a clip and draw it with its word in place. False, with no picture, if it is empty. */
bool es_clip_picture(es_hearing *ear, uint8_t *picture);

#define ES_MOST_BANDS 128
#define ES_MOST_WIDTH 256
/* Each band's level of steady noise in a picture. Returns the decibels by which that lies below the
 * loudest cell, or 0 if there is no noise to take out. */
int32_t es_noise_floor(const es_sound *sound, const uint8_t *picture, uint8_t *floor);
void es_clean(const es_sound *sound, const uint8_t *floor, uint8_t *picture);

#define ES_VIEWS 3
/* Turn an example's picture into one of those whose mean features its class stores. */
void es_view(const es_sound *sound, int32_t view, uint8_t *picture);

/* The model's answer for one window. */
typedef struct {
    int32_t label;
    float score;
    bool known;
    int32_t age; /* windows since then; es_peaks_offer sets it */
} es_peak;

typedef struct {
    es_peak best, said; /* the candidate, and the last known word */
    float previous;     /* the score of the window before */
    bool waiting;       /* `best` holds a candidate */
} es_peaks;

void es_peaks_start(es_peaks *peaks);
/* Give the next window's answer, or NULL if it had no picture or the stream is over. Returns true
 * with a word: each peak of known scores, or the best of a stretch of sound that had none. */
bool es_peaks_offer(es_peaks *peaks, const es_sound *sound, const es_peak *answer, es_peak *word);

#endif
