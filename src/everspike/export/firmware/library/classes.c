#include "classes.h"

#include <string.h>

enum { FEATURES = EVERSPIKE_FEATURES, EXPORTED = EVERSPIKE_EXPORTED };

/* The store holds this, the lessons and the digests. */
typedef struct {
    uint8_t identity[ES_IDENTITY_BYTES];
    uint32_t features, name_bytes, lessons, digests;
} summary;

static int exported_named(const char *name) {
    for (int n = 0; n < EXPORTED; n++)
        if (!strcmp(es_exported.names[n], name)) return n;
    return -1;
}

/* The exported class that a lesson adds to, or -1. */
static int base_of(const es_lesson *lesson) {
    return lesson->forgot ? -1 : exported_named(lesson->name);
}

/* Or the place for a new one. */
static size_t lesson_named(const es_classes *classes, const char *name) {
    size_t n = 0;
    while (n < classes->lesson_count && strcmp(classes->lessons[n].name, name)) n++;
    return n;
}

static es_digest *digests_of(es_classes *classes, size_t lesson) {
    es_digest *first = classes->digests;
    for (size_t n = 0; n < lesson; n++) first += classes->lessons[n].examples;
    return first;
}

static bool exported_has(int exported, es_digest digest) {
    if (exported < 0) return false;
    const uint32_t *starts = es_exported.digest_starts + exported;
    for (uint32_t i = starts[0]; i < starts[1]; i++)
        if (es_exported.digests[i] == digest) return true;
    return false;
}

/* The examples that its exported class lacks: all, unless that came from a dump of this store. */
static uint32_t fresh_examples(es_classes *classes, size_t n) {
    const es_digest *digests = digests_of(classes, n);
    const int base = base_of(classes->lessons + n);
    uint32_t fresh = 0;
    for (size_t i = 0; i < classes->lessons[n].examples; i++)
        fresh += !exported_has(base, digests[i]);
    return fresh;
}

/* A sum cannot be split, so where only some examples are fresh, its mean stands for each. */
static void refresh(es_classes *classes, size_t n, es_workings *work) {
    const es_lesson *lesson = classes->lessons + n;
    es_prototype *prototype = classes->prototypes + n;
    const int base = base_of(lesson), twin = exported_named(lesson->name);
    const uint32_t fresh = fresh_examples(classes, n);
    if (twin >= 0) classes->changed[twin] = true;
    prototype->examples = fresh + (base < 0 ? 0 : es_exported.examples[base]);
    if (!prototype->examples) return;
    for (size_t i = 0; i < FEATURES; i++) {
        int64_t own = lesson->total[i];
        if (fresh < lesson->examples) own = own / lesson->examples * fresh;
        uint64_t total = base < 0 ? 0 : (uint64_t)es_exported.totals[base * FEATURES + i];
        work->total[i] = (int64_t)(total + (uint64_t)own * ES_EXAMPLE_WEIGHT);
    }
    int64_t weight = (int64_t)fresh * ES_EXAMPLE_WEIGHT + (base < 0 ? 0 : es_exported.weights[base]);
    es_vector(&es_exported.head, work->total, weight, work->vector, work->rounded);
    es_direction(work->vector, FEATURES, prototype->direction);
    prototype->gain = es_gain(es_exported.noise, prototype->examples);
}

static es_lesson *new_lesson(es_classes *classes, const char *name) {
    es_lesson *lesson = memset(classes->lessons + classes->lesson_count++, 0, sizeof *lesson);
    strcpy(lesson->name, name);
    return lesson;
}

static void drop_lesson(es_classes *classes, size_t n) {
    es_digest *first = digests_of(classes, n);
    const size_t examples = classes->lessons[n].examples, later = --classes->lesson_count - n;
    classes->digest_count -= examples;
    memmove(first, first + examples,
            (classes->digests + classes->digest_count - first) * sizeof *first);
    memmove(classes->lessons + n, classes->lessons + n + 1, later * sizeof(es_lesson));
    memmove(classes->prototypes + n, classes->prototypes + n + 1, later * sizeof(es_prototype));
}

void es_classes_clear(es_classes *classes) {
    classes->lesson_count = classes->digest_count = 0;
    memset(classes->changed, 0, sizeof classes->changed);
}

static bool is_name(const char *name) {
    size_t length = 0;
    while (name && length < EVERSPIKE_NAME_BYTES && name[length]) length++;
    return 0 < length && length < EVERSPIKE_NAME_BYTES;
}

everspike_status es_classes_add(es_classes *classes, const char *name, es_digest digest,
                                const int64_t *features, es_workings *work) {
    if (!is_name(name)) return EVERSPIKE_BAD_NAME;
    const size_t n = lesson_named(classes, name);
    const bool is_new = n == classes->lesson_count;
    es_lesson *lesson = classes->lessons + n;
    es_digest *place = digests_of(classes, n);
    if (exported_has(is_new ? exported_named(name) : base_of(lesson), digest))
        return EVERSPIKE_REPEAT;
    for (size_t i = 0; !is_new && i < lesson->examples; i++)
        if (*place++ == digest) return EVERSPIKE_REPEAT;
    if (n == EVERSPIKE_CLASSES || classes->digest_count == EVERSPIKE_EXAMPLES)
        return EVERSPIKE_FULL;

    if (is_new) new_lesson(classes, name);
    memmove(place + 1, place, (classes->digests + classes->digest_count++ - place) * sizeof *place);
    *place = digest, lesson->examples++;
    for (size_t i = 0; i < FEATURES; i++)
        lesson->total[i] = (int64_t)((uint64_t)lesson->total[i] + (uint64_t)features[i]);
    refresh(classes, n, work);
    return EVERSPIKE_OK;
}

everspike_status es_classes_remove(es_classes *classes, const char *name) {
    if (!is_name(name)) return EVERSPIKE_BAD_NAME;
    const size_t n = lesson_named(classes, name);
    const int exported = exported_named(name);
    if (n < classes->lesson_count ? !classes->prototypes[n].examples : exported < 0)
        return EVERSPIKE_NO_CLASS;
    if (n == EVERSPIKE_CLASSES) return EVERSPIKE_FULL;
    if (n < classes->lesson_count) drop_lesson(classes, n);
    if (exported >= 0) {
        classes->prototypes[classes->lesson_count].examples = 0;
        new_lesson(classes, es_exported.names[exported])->forgot = true;
        classes->changed[exported] = true;
    }
    return EVERSPIKE_OK;
}

everspike_status es_classes_save(const es_classes *classes, es_slots *slots) {
    summary own = {{0}, FEATURES, EVERSPIKE_NAME_BYTES, classes->lesson_count, classes->digest_count};
    memcpy(own.identity, es_exported.identity, sizeof own.identity);
    const es_part parts[] = {
        {&own, sizeof own},
        {classes->lessons, own.lessons * sizeof(es_lesson)},
        {classes->digests, own.digests * sizeof(es_digest)},
    };
    return es_slots_save(slots, parts, 3);
}

everspike_status es_classes_load(es_classes *classes, const es_slots *slots, es_workings *work) {
    summary own;
    es_classes_clear(classes);
    if (slots->latest < 0) return EVERSPIKE_OK;
    if (slots->bytes < sizeof own) return EVERSPIKE_DAMAGED_STORE;
    if (!es_slots_read(slots, 0, &own, sizeof own)) return EVERSPIKE_STORE_FAILED;
    if (memcmp(own.identity, es_exported.identity, sizeof own.identity))
        return EVERSPIKE_OTHER_NETWORK;
    if (own.lessons > EVERSPIKE_CLASSES || own.digests > EVERSPIKE_EXAMPLES) return EVERSPIKE_FULL;
    const size_t lessons = own.lessons * sizeof(es_lesson), digests = own.digests * sizeof(es_digest);
    if (slots->bytes != sizeof own + lessons + digests) return EVERSPIKE_DAMAGED_STORE;
    if (!es_slots_read(slots, sizeof own, classes->lessons, lessons) ||
        !es_slots_read(slots, sizeof own + lessons, classes->digests, digests))
        return EVERSPIKE_STORE_FAILED;
    uint64_t examples = 0;
    for (size_t n = 0; n < own.lessons; n++) {
        if (!is_name(classes->lessons[n].name)) return EVERSPIKE_DAMAGED_STORE;
        examples += classes->lessons[n].examples;
    }
    if (examples != own.digests) return EVERSPIKE_DAMAGED_STORE;

    classes->lesson_count = own.lessons, classes->digest_count = own.digests;
    for (size_t n = 0; n < classes->lesson_count;) {
        const es_lesson *lesson = classes->lessons + n;
        if (fresh_examples(classes, n) || (lesson->forgot && exported_named(lesson->name) >= 0))
            refresh(classes, n++, work);
        else
            drop_lesson(classes, n); /* A later export has caught up with it. */
    }
    return EVERSPIKE_OK;
}

void es_query_of(const int64_t *features, es_query *query, es_workings *work) {
    es_vector(&es_exported.head, features, 1, work->vector, work->rounded);
    es_direction(work->vector, FEATURES, query->direction);
    query->penalty = es_penalty(query->direction, FEATURES, es_exported.rivals,
                                es_exported.rival_count, es_exported.rival_weight);
}

bool es_class_of(const es_classes *classes, size_t label, const es_query *query,
                 everspike_class *found) {
    const int16_t *direction;
    float gain;
    if (EXPORTED > 0 && (int32_t)label < EXPORTED) {
        if (classes->changed[label]) return false;
        *found = (everspike_class){es_exported.names[label], es_exported.examples[label], 0};
        direction = es_exported.directions + label * FEATURES, gain = es_exported.gains[label];
    } else {
        const es_prototype *own = classes->prototypes + (label - EXPORTED);
        if (!own->examples) return false;
        *found = (everspike_class){classes->lessons[label - EXPORTED].name, own->examples, 0};
        direction = own->direction, gain = own->gain;
    }
    if (query) found->score = es_score(query->direction, FEATURES, direction, gain, query->penalty);
    return true;
}

/* A tie goes to the first name, as in Python. */
int32_t es_nearest(const es_classes *classes, const es_query *query, everspike_class *best) {
    int32_t nearest = -1;
    for (size_t label = 0; label < EXPORTED + classes->lesson_count; label++) {
        everspike_class each;
        if (!es_class_of(classes, label, query, &each)) continue;
        if (nearest < 0 || each.score > best->score ||
            (each.score == best->score && strcmp(each.name, best->name) < 0))
            *best = each, nearest = (int32_t)label;
    }
    return nearest;
}
