/* The scores of overlapping windows to one answer for each word. */
#include <float.h>

#include "sound.h"

void es_peaks_start(es_peaks *peaks) {
    *peaks = (es_peaks){.said.age = INT32_MAX, .previous = -FLT_MAX};
}

/* A word stays in view for several windows, and its remains may resemble anything. */
static bool is_echo(const es_peak *answer, const es_peak *said, const es_sound *sound) {
    return (said->age <= sound->hold && answer->score <= said->score) ||
           (said->age <= sound->repeat && (answer->label == said->label || !answer->known));
}

static bool beats(const es_peak *answer, const es_peak *best) {
    return answer->known == best->known ? answer->score > best->score : answer->known;
}

bool es_peaks_offer(es_peaks *peaks, const es_sound *sound, const es_peak *answer, es_peak *word) {
    es_peak *best = &peaks->best;
    best->age += peaks->waiting;
    peaks->said.age += peaks->said.age < INT32_MAX;
    if (answer && answer->score > peaks->previous && !is_echo(answer, &peaks->said, sound) &&
        (!peaks->waiting || beats(answer, best))) {
        *best = *answer;
        best->age = 0, peaks->waiting = true;
    }
    peaks->previous = answer ? answer->score : -FLT_MAX;

    const int32_t patience = best->known ? sound->wait : sound->width / sound->step;
    if (!peaks->waiting || (answer && best->age < patience)) return false;
    *word = *best, peaks->waiting = false;
    if (best->known) peaks->said = *best;
    return true;
}
