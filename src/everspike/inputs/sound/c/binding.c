/* everspike.inputs.sound._core: sound.h for Python. It checks the size of every buffer. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "sound.h"

static const char SOUND[] = "everspike.sound", LISTENER[] = "everspike.listener";

enum { TAPER, TWIDDLES, WEIGHTS, ORDER, SPANS, TABLES };

typedef struct {
    es_sound sound;
    Py_buffer views[TABLES];
} constants;

typedef struct {
    es_hearing ear;
    es_peaks peaks;
    PyObject *constants; /* kept alive for the ear's sake */
    float memory[];
} listener;

static bool check(bool holds) {
    if (!holds) PyErr_SetString(PyExc_ValueError, "an array or a setting has the wrong size");
    return holds;
}

static void release(constants *held) {
    for (int i = 0; i < TABLES; i++) PyBuffer_Release(&held->views[i]);
    PyMem_Free(held);
}

static void free_constants(PyObject *capsule) { release(PyCapsule_GetPointer(capsule, SOUND)); }

static bool is_sound(const es_sound *s, const Py_buffer *views) {
    if (s->window < 8 || s->window > 4096 || s->window % 8 || s->hop < 1 || s->hop > s->window ||
        s->bands < 1 || s->width < 1 || s->range_db < 1 || s->lull < 1 || s->step < 1 ||
        s->bands > ES_MOST_BANDS || s->width > ES_MOST_WIDTH || s->tail < 0 ||
        s->tail >= s->width || s->centre < 0 || s->centre >= s->width)
        return false;
    Py_ssize_t size = s->window / 2, part = size & -size, weights = 0;
    Py_ssize_t twiddles = 2 * (part - 4 + (size / part - 1) * size + size + 1);
    if (views[TAPER].len != 4 * s->window || views[TWIDDLES].len != 4 * twiddles ||
        views[ORDER].len != size / 2 || views[SPANS].len != 4 * (Py_ssize_t)s->bands)
        return false;
    for (int i = 0; i < size / 4; i++)
        if (s->order[i] + 1 >= s->window / 4) return false;
    for (const uint16_t *span = s->spans; span < s->spans + 2 * s->bands; span += 2) {
        if (span[0] > span[1] || span[1] > size + 1) return false;
        weights += span[1] - span[0];
    }
    return views[WEIGHTS].len == 4 * weights;
}

static PyObject *pack(PyObject *module, PyObject *args) {
    constants *held = PyMem_Calloc(1, sizeof *held);
    if (!held) return PyErr_NoMemory();
    es_sound *s = &held->sound;
    Py_buffer *views = held->views;
    PyObject *capsule = NULL;
    if (PyArg_ParseTuple(args, "iiiiiiiiiiiiiiy*y*y*y*y*", &s->window, &s->hop, &s->bands,
                         &s->width, &s->range_db, &s->voice_band, &s->centre, &s->tail, &s->lull,
                         &s->step, &s->wait, &s->hold, &s->repeat, &s->varied, &views[TAPER],
                         &views[TWIDDLES], &views[WEIGHTS], &views[ORDER], &views[SPANS])) {
        s->taper = views[TAPER].buf, s->twiddles = views[TWIDDLES].buf;
        s->weights = views[WEIGHTS].buf, s->order = views[ORDER].buf, s->spans = views[SPANS].buf;
        if (check(is_sound(s, views))) capsule = PyCapsule_New(held, SOUND, free_constants);
    }
    if (!capsule) release(held);
    return capsule;
}

static int to_sound(PyObject *capsule, es_sound **sound) {
    return (*sound = PyCapsule_GetPointer(capsule, SOUND)) != NULL;
}

static int to_listener(PyObject *capsule, listener **state) {
    return (*state = PyCapsule_GetPointer(capsule, LISTENER)) != NULL;
}

static listener *new_listener(const es_sound *sound, Py_ssize_t room) {
    if (!check(room <= INT32_MAX)) return NULL;
    size_t floats = ES_HEARING_FLOATS(sound->window, sound->bands, room);
    listener *state = PyMem_Malloc(sizeof *state + floats * sizeof(float));
    if (!state) return PyErr_NoMemory(), NULL;
    es_hear_start(&state->ear, sound, state->memory, room);
    es_peaks_start(&state->peaks);
    return state;
}

static Py_ssize_t cells(const es_sound *sound) { return (Py_ssize_t)sound->bands * sound->width; }

static PyObject *spread(PyObject *module, PyObject *args) {
    es_sound *sound;
    Py_buffer samples, picture;
    if (!PyArg_ParseTuple(args, "O&y*w*", to_sound, &sound, &samples, &picture)) return NULL;
    Py_ssize_t slack = samples.len / 4 - sound->window, width = sound->width;
    listener *state = check(slack >= 0 && picture.len == cells(sound))
                          ? new_listener(sound, width) : NULL;
    if (state) {
        es_hearing *ear = &state->ear;
        for (Py_ssize_t column = 0; column < width; column++) {
            Py_ssize_t start = column ? lrint(column * ((double)slack / (width - 1))) : 0;
            es_sound_frame(sound, (float *)samples.buf + start, ear->scratch,
                           ear->frames + column * ES_FRAME_FLOATS(sound->bands));
        }
        ear->held = width, ear->newest = width - 1;
        es_draw(ear, 0, es_largest(ear, sound->bands, 0, width - 1), picture.buf);
    }
    PyMem_Free(state), PyBuffer_Release(&samples), PyBuffer_Release(&picture);
    return state ? Py_NewRef(Py_None) : NULL;
}

/* Sums of squares over a sliding span: as many samples as there are more of them than sums. */
static PyObject *energies(PyObject *module, PyObject *args) {
    Py_buffer samples, sums;
    if (!PyArg_ParseTuple(args, "y*w*", &samples, &sums)) return NULL;
    const float *x = samples.buf;
    Py_ssize_t count = sums.len / 4, span = samples.len / 4 - count;
    double sum = 0;
    for (Py_ssize_t n = 0; n < span; n++) sum += (double)x[n] * x[n];
    for (Py_ssize_t n = 0; span > 0 && n < count; n++) {
        sum += (double)x[n + span] * x[n + span] - (double)x[n] * x[n];
        ((float *)sums.buf)[n] = (sum > 0 ? sum : 0) + 1e-30;
    }
    PyBuffer_Release(&samples), PyBuffer_Release(&sums);
    return check(span > 0) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *clip(PyObject *module, PyObject *args) {
    es_sound *sound;
    Py_buffer samples, picture;
    PyObject *result = NULL;
    if (!PyArg_ParseTuple(args, "O&y*w*", to_sound, &sound, &samples, &picture)) return NULL;
    Py_ssize_t count = samples.len / 4, room = ES_CLIP_FRAMES(sound->window, sound->hop, count);
    listener *state = check(count && picture.len == cells(sound)) ? new_listener(sound, room) : NULL;
    if (state) {
        es_hearing *ear = &state->ear;
        es_word word;
        for (Py_ssize_t done = 0; done < count;)
            done += es_hear(ear, (float *)samples.buf + done, count - done);
        es_clip_picture(ear, picture.buf);
        es_clip_word(ear, &word);
        result = Py_BuildValue("ii", ear->held - 1 - word.first, ear->held - 1 - word.last);
    }
    PyMem_Free(state), PyBuffer_Release(&samples), PyBuffer_Release(&picture);
    return result;
}

static PyObject *views(PyObject *module, PyObject *args) {
    es_sound *sound;
    Py_buffer pictures;
    if (!PyArg_ParseTuple(args, "O&w*", to_sound, &sound, &pictures)) return NULL;
    const bool fits = check(pictures.len == ES_VIEWS * cells(sound));
    for (int32_t view = 0; fits && view < ES_VIEWS; view++)
        es_view(sound, view, (uint8_t *)pictures.buf + view * cells(sound));
    PyBuffer_Release(&pictures);
    return fits ? Py_NewRef(Py_None) : NULL;
}

static PyObject *clean(PyObject *module, PyObject *args) {
    es_sound *sound;
    Py_buffer picture;
    uint8_t floor[ES_MOST_BANDS];
    if (!PyArg_ParseTuple(args, "O&w*", to_sound, &sound, &picture)) return NULL;
    const bool fits = check(picture.len == cells(sound));
    const int32_t depth = fits ? es_noise_floor(sound, picture.buf, floor) : 0;
    if (depth) es_clean(sound, floor, picture.buf);
    PyBuffer_Release(&picture);
    return fits ? PyLong_FromLong(depth) : NULL;
}

static void free_listener(PyObject *capsule) {
    listener *state = PyCapsule_GetPointer(capsule, LISTENER);
    Py_DECREF(state->constants);
    PyMem_Free(state);
}

static PyObject *start(PyObject *module, PyObject *held) {
    es_sound *sound;
    if (!to_sound(held, &sound)) return NULL;
    listener *state = new_listener(sound, ES_STREAM_FRAMES(sound->window, sound->hop, sound->width));
    PyObject *capsule = state ? PyCapsule_New(state, LISTENER, free_listener) : NULL;
    if (capsule) state->constants = Py_NewRef(held);
    else PyMem_Free(state);
    return capsule;
}

static PyObject *hear(PyObject *module, PyObject *args) {
    listener *state;
    Py_buffer samples;
    int ended;
    if (!PyArg_ParseTuple(args, "O&y*p", to_listener, &state, &samples, &ended)) return NULL;
    es_hearing *ear = &state->ear;
    PyObject *windows = PyList_New(0);
    for (Py_ssize_t done = 0, count = samples.len / 4; windows;) {
        if (done < count) done += es_hear(ear, (float *)samples.buf + done, count - done);
        else if (!ended || !es_hear_end(ear)) break;
        if (!ear->due) continue;
        PyObject *picture = PyByteArray_FromStringAndSize(NULL, cells(ear->sound));
        bool heard = picture && es_window_picture(ear, (uint8_t *)PyByteArray_AsString(picture));
        if (!picture || PyList_Append(windows, heard ? picture : Py_None)) Py_CLEAR(windows);
        Py_XDECREF(picture);
    }
    PyBuffer_Release(&samples);
    return windows;
}

static PyObject *offer(PyObject *module, PyObject *args) {
    listener *state;
    es_peak answer = {0}, word;
    int known = 0;
    if (!PyArg_ParseTuple(args, "O&|ifp", to_listener, &state, &answer.label, &answer.score, &known))
        return NULL;
    answer.known = known;
    const es_peak *given = PyTuple_Size(args) > 1 ? &answer : NULL;
    if (!es_peaks_offer(&state->peaks, state->ear.sound, given, &word)) Py_RETURN_NONE;
    return PyLong_FromLong(word.age);
}

static PyMethodDef methods[] = {
    {"pack", pack, METH_VARARGS}, {"spread", spread, METH_VARARGS}, {"clip", clip, METH_VARARGS},
    {"start", start, METH_O},     {"hear", hear, METH_VARARGS},     {"offer", offer, METH_VARARGS},
    {"energies", energies, METH_VARARGS}, {"clean", clean, METH_VARARGS},
    {"views", views, METH_VARARGS},       {NULL},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_core", NULL, 0, methods};

PyMODINIT_FUNC PyInit__core(void) { return PyModuleDef_Init(&definition); }
