/* everspike.h, but for the streams. */
#include <string.h>

#include "device.h"

_Static_assert(sizeof(everspike) <= EVERSPIKE_MEMORY_BYTES, "export the model again");

const char *everspike_message(everspike_status status) {
    static const char *const MESSAGES[] = {
        "ok",
        "the memory is too small, or not aligned",
        "compiled with fused or fast arithmetic",
        "the model's data is damaged",
        "the store's last save is damaged",
        "the store holds the classes of another network",
        "the store failed",
        "there is no room for more classes or examples",
        "the sample is empty, incomplete or silent",
        "the sample is too long",
        "an event lies outside the sensor",
        "the name is empty or too long",
        "there is no such class",
        "the class has that example already",
    };
    return (unsigned)status <= EVERSPIKE_REPEAT ? MESSAGES[status] : "unknown status";
}

/* A fused multiply-add keeps the square's last bit, and would move spikes. */
static bool rounds_like_python(void) {
#ifdef __FAST_MATH__
    return false;
#else
    static volatile const float ROOT = 1 + 0x1p-12f, ROUNDED = 1 + 0x1p-11f;
    return ROOT * ROOT - ROUNDED == 0;
#endif
}

static bool is_whole(void) {
    uint32_t checksum = 0;
    for (const es_constant *each = es_exported.constants; each->start; each++)
        checksum = es_crc(checksum, each->start, each->bytes);
    return checksum == es_exported.checksum;
}

everspike_status everspike_open(everspike **opened, void *memory, size_t bytes,
                                const everspike_store *store) {
    *opened = NULL;
    if (!memory || (uintptr_t)memory % 8 || bytes < EVERSPIKE_MEMORY_BYTES)
        return EVERSPIKE_SHORT_MEMORY;
    if (!rounds_like_python()) return EVERSPIKE_BAD_BUILD;
    everspike *model = memset(memory, 0, sizeof *model);
    if (!is_whole() || es_open(&model->engine, &es_scalar, es_exported.plan, es_exported.plan_bytes,
                               model->work.words, sizeof model->work.words) != ES_OK)
        return EVERSPIKE_DAMAGED_MODEL;
    *opened = model;
    if (store && !(store->read && store->write && store->erase))
        return model->store_fault = EVERSPIKE_STORE_FAILED;
    if (store) model->slots.store = *store;
    everspike_status found = es_slots_open(&model->slots);
    if (found && found != EVERSPIKE_DAMAGED_STORE) return model->store_fault = found;
    model->store_fault = es_classes_load(&model->classes, &model->slots, &model->work.bank);
    return model->store_fault ? model->store_fault : found;
}

everspike_status everspike_save(everspike *model) {
    if (model->store_fault) return model->store_fault;
    return es_classes_save(&model->classes, &model->slots);
}

everspike_status everspike_erase(everspike *model) {
    everspike_status status = es_slots_erase(&model->slots);
    if (status) return status;
    es_classes_clear(&model->classes);
    everspike_discard(model);
    return model->store_fault = EVERSPIKE_OK;
}

void everspike_discard(everspike *model) { model->activity = ES_IDLE; }

everspike_status everspike_record(everspike *model, const everspike_value *values, size_t count) {
    if (model->activity != ES_RECORDING) {
        model->activity = ES_RECORDING, model->sample_fault = EVERSPIKE_OK, model->values = 0;
        es_input_start(model);
    }
    if (model->sample_fault) return model->sample_fault;
    if (count > EVERSPIKE_VALUES - model->values) return model->sample_fault = EVERSPIKE_TOO_LONG;
    model->sample_fault = es_input_add(model, values, count);
    model->values += count;
    return model->sample_fault;
}

void es_add_features(everspike *model) {
    const int32_t *products = es_run(&model->engine, model->frames);
    for (size_t i = 0; i < EVERSPIKE_FEATURES; i++)
        model->features[i] += products[i] + (es_exported.shift ? es_exported.shift[i] : 0);
}

static void run_network(everspike *model) {
    memset(model->features, 0, sizeof model->features);
    es_add_features(model);
    es_query_of(model->features, &model->query, &model->work.bank);
}

static everspike_status end_sample(everspike *model) {
    if (model->activity == ES_RECORDING) {
        model->activity = ES_RECORDED;
        if (!model->sample_fault) model->sample_fault = es_input_frames(model);
        if (!model->sample_fault) run_network(model);
    }
    return model->activity == ES_RECORDED ? model->sample_fault : EVERSPIKE_NO_SAMPLE;
}

static int32_t decide(const everspike *model, everspike_answer *answer) {
    everspike_class best = {0};
    const int32_t label = es_nearest(&model->classes, &model->query, &best);
    *answer = (everspike_answer){best.name, best.score, false};
#ifdef EVERSPIKE_THRESHOLD
    answer->known = label >= 0 && best.score >= EVERSPIKE_THRESHOLD;
#endif
    return label;
}

int32_t es_classify(everspike *model, everspike_answer *answer) {
    run_network(model);
    return decide(model, answer);
}

everspike_status everspike_predict(everspike *model, everspike_answer *answer) {
    everspike_status status = end_sample(model);
    if (status) return status;
    return decide(model, answer) < 0 ? EVERSPIKE_NO_CLASS : EVERSPIKE_OK;
}

everspike_status everspike_learn(everspike *model, const char *name) {
    everspike_status status = end_sample(model);
    if (status) return status;
    const es_digest digest = es_digest_of(model->frames, sizeof model->frames);
    es_input_views(model);
    return es_classes_add(&model->classes, name, digest, model->features, &model->work.bank);
}

everspike_status everspike_forget(everspike *model, const char *name) {
    if (model->activity == ES_LISTENING) everspike_discard(model);
    return es_classes_remove(&model->classes, name);
}

everspike_status everspike_class_at(const everspike *model, size_t number, everspike_class *found) {
    const bool scored = model->activity == ES_RECORDED && !model->sample_fault;
    for (size_t label = 0; label < EVERSPIKE_EXPORTED + model->classes.lesson_count; label++)
        if (es_class_of(&model->classes, label, NULL, found) && !number--) {
            es_class_of(&model->classes, label, scored ? &model->query : NULL, found);
            return EVERSPIKE_OK;
        }
    return EVERSPIKE_NO_CLASS;
}

bool es_has_class(const everspike *model) {
    everspike_class first;
    return everspike_class_at(model, 0, &first) == EVERSPIKE_OK;
}
