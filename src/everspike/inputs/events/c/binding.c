/* The Python face of event_frames.c: every size and coordinate is checked here, and none there. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "event_frames.h"

typedef struct {
    es_event_format format;
    Py_buffer events, pixels;
    size_t count;
} Call;

static int read_format(PyObject *fields, void *address) {
    es_event_format *f = address;
    int by_time;
    long long duration;
    if (!PyArg_ParseTuple(fields, "IIIIIpLI", &f->sensor_width, &f->sensor_height, &f->width,
                          &f->height, &f->frames, &by_time, &duration, &f->typical_events))
        return 0;
    f->by_time = by_time;
    f->duration = duration;
    return 1;
}

static bool is_valid(Call *c) {
    const es_event_format *f = &c->format;
    const es_event *events = c->events.buf;
    c->count = c->events.len / sizeof(es_event);
    bool ok = f->sensor_width <= 4096 && f->sensor_height <= 4096 &&
              f->width - 1 < f->sensor_width && f->height - 1 < f->sensor_height &&
              f->frames - 1 < 64 && f->duration >= 16 && f->duration < 1LL << 54 &&
              c->count < 1 << 29 && c->events.len % sizeof(es_event) == 0 &&
              (size_t)c->pixels.len == sizeof(es_pixel) * f->sensor_width * f->sensor_height;
    for (size_t i = 0; i < c->count; i++)
        ok &= (events[i].x < f->sensor_width) & (events[i].y < f->sensor_height) & (events[i].p < 2);
    return ok;
}

/* Release the buffers, and return `result` or else an error. */
static PyObject *finish(Call *c, PyObject *result) {
    PyBuffer_Release(&c->events);
    PyBuffer_Release(&c->pixels);
    if (!result && !PyErr_Occurred())
        PyErr_SetString(PyExc_ValueError, "the kernel cannot take these arrays");
    return result;
}

#define CALL(c) read_format, &c.format, &c.events, &c.pixels

static PyObject *mark_hot(PyObject *module, PyObject *args) {
    Call c;
    if (!PyArg_ParseTuple(args, "O&y*w*", CALL(c))) return NULL;
    if (!is_valid(&c)) return finish(&c, NULL);
    size_t kept;
    Py_BEGIN_ALLOW_THREADS
    kept = es_mark_hot(&c.format, c.events.buf, c.count, c.pixels.buf);
    Py_END_ALLOW_THREADS
    return finish(&c, PyLong_FromSize_t(kept));
}

static PyObject *next_window(PyObject *module, PyObject *args) {
    Call c;
    long long keep_from, last_end, now;
    if (!PyArg_ParseTuple(args, "O&y*w*(LL)L", CALL(c), &keep_from, &last_end, &now)) return NULL;
    if (!is_valid(&c)) return finish(&c, NULL);
    es_event_stream stream = {keep_from, last_end};
    es_window w;
    bool found;
    Py_BEGIN_ALLOW_THREADS
    found = es_next_window(&c.format, &stream, c.events.buf, c.count, now, c.pixels.buf, &w);
    Py_END_ALLOW_THREADS
    return finish(&c, Py_BuildValue("Onn(LL)", found ? Py_True : Py_False, (Py_ssize_t)w.first,
                                    (Py_ssize_t)w.end, (long long)stream.keep_from,
                                    (long long)stream.last_end));
}

static PyObject *frames(PyObject *module, PyObject *args) {
    Call c;
    Py_buffer cells, out;
    if (!PyArg_ParseTuple(args, "O&y*y*w*w*", CALL(c), &cells, &out)) return NULL;
    size_t size = (size_t)2 * c.format.width * c.format.height, all = size * c.format.frames;
    size_t room = cells.len / sizeof(es_cell);
    bool ok = is_valid(&c) && room >= size && (size_t)out.len == all;
    if (ok) {
        Py_BEGIN_ALLOW_THREADS
        es_frames(&c.format, c.events.buf, c.count, c.pixels.buf, cells.buf, room >= all, out.buf);
        Py_END_ALLOW_THREADS
    }
    PyBuffer_Release(&cells);
    PyBuffer_Release(&out);
    return finish(&c, ok ? Py_NewRef(Py_None) : NULL);
}

static PyMethodDef methods[] = {
    {"mark_hot", mark_hot, METH_VARARGS, NULL},
    {"next_window", next_window, METH_VARARGS, NULL},
    {"frames", frames, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_core", NULL, 0, methods};

PyMODINIT_FUNC PyInit__core(void) { return PyModule_Create(&definition); }
