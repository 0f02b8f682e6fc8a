/* The Python face of neuron.c: checks sizes, releases the GIL, and shares out the samples. */
#include <Python.h>

#include <limits.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "neuron.h"

enum role { CURRENTS, ROWS, INCOMING, DRAWS, SPIKES, OUTGOING, SUMS, ROLES };

typedef struct {
    job work;
    int threads;
    Py_buffer buffers[ROLES];
} call;

static int read_layout(PyObject *layout, void *target) {
    call *c = target;
    job *w = &c->work;
    return PyArg_ParseTuple(layout, "iiiiiiiiifi", &w->frames, &w->samples, &w->height, &w->width,
                            &w->channels, &w->steps, &w->pool_height, &w->pool_width, &w->burst,
                            &w->leak, &c->threads);
}

static int is_consistent(const call *c) {
    const job *w = &c->work;
    if (w->steps < 1 || w->steps > MAX_STEPS || (w->frames != 1 && w->frames != w->steps) ||
        w->samples < 0 || w->channels < 1 || w->channels % LANES || c->threads < 1 ||
        w->pool_height < 1 || w->pool_height > w->height || w->pool_width < 1 ||
        w->pool_width > w->width)
        return 0;
    double maps = (double)w->samples * w->channels;
    double full = maps * w->frames * w->height * w->width;
    double pooled = maps * w->steps * (w->height / w->pool_height) * (w->width / w->pool_width);
    double floats[ROLES] = {
        full, 3. * w->channels, pooled, DRAW_LEVELS + LANES, pooled, full, 2 * maps,
    };
    for (int role = 0; role < ROLES; role++)
        if (c->buffers[role].obj && c->buffers[role].len != floats[role] * sizeof(float)) return 0;
    return 1;
}

static PyObject *run(call *c, void (*kernel)(const job *, int)) {
    job *w = &c->work;
    Py_buffer *b = c->buffers;
    int consistent = is_consistent(c);
    if (consistent) {
        w->currents = b[CURRENTS].buf, w->rows = b[ROWS].buf, w->incoming = b[INCOMING].buf;
        w->draws = b[DRAWS].buf, w->spikes = b[SPIKES].buf, w->outgoing = b[OUTGOING].buf;
        w->sums = b[SUMS].buf;
        w->cells = (w->height / w->pool_height) * (w->width / w->pool_width);
        Py_BEGIN_ALLOW_THREADS
#pragma omp parallel for num_threads(c->threads)
        for (int sample = 0; sample < w->samples; sample++) kernel(w, sample);
        Py_END_ALLOW_THREADS
    }
    for (int role = 0; role < ROLES; role++) PyBuffer_Release(&b[role]);
    if (!consistent) return PyErr_Format(PyExc_ValueError, "the arrays do not fit the layout");
    Py_RETURN_NONE;
}

static PyObject *moments(PyObject *self, PyObject *args) {
    call c = {0};
    Py_buffer *b = c.buffers;
    if (!PyArg_ParseTuple(args, "O&y*w*", read_layout, &c, &b[CURRENTS], &b[SUMS])) return NULL;
    return run(&c, neuron_moments);
}

static PyObject *fire(PyObject *self, PyObject *args) {
    call c = {0};
    Py_buffer *b = c.buffers;
    if (!PyArg_ParseTuple(args, "O&y*y*w*", read_layout, &c, &b[CURRENTS], &b[ROWS], &b[SPIKES]))
        return NULL;
    return run(&c, neuron_fire);
}

static PyObject *through_neurons(PyObject *self, PyObject *args) {
    call c = {0};
    Py_buffer *b = c.buffers;
    if (!PyArg_ParseTuple(args, "O&y*y*y*y*w*w*iII", read_layout, &c, &b[CURRENTS], &b[ROWS],
                          &b[INCOMING], &b[DRAWS], &b[OUTGOING], &b[SUMS], &c.work.gradient,
                          &c.work.seed, &c.work.first_sample))
        return NULL;
    return run(&c, neuron_through_neurons);
}

static PyObject *through_norm(PyObject *self, PyObject *args) {
    call c = {0};
    Py_buffer *b = c.buffers;
    if (!PyArg_ParseTuple(args, "O&y*y*w*", read_layout, &c, &b[CURRENTS], &b[ROWS], &b[OUTGOING]))
        return NULL;
    return run(&c, neuron_through_norm);
}

static PyObject *keep_freed_memory(PyObject *self, PyObject *args) {
#ifdef __GLIBC__
    mallopt(M_MMAP_THRESHOLD, 1 << 30);
    mallopt(M_TRIM_THRESHOLD, INT_MAX);
#endif
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"moments", moments, METH_VARARGS, NULL},
    {"fire", fire, METH_VARARGS, NULL},
    {"through_neurons", through_neurons, METH_VARARGS, NULL},
    {"through_norm", through_norm, METH_VARARGS, NULL},
    {"keep_freed_memory", keep_freed_memory, METH_NOARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_neuron", .m_methods = methods};

PyMODINIT_FUNC PyInit__neuron(void) {
    PyObject *module = PyModule_Create(&definition);
    if (module && (PyModule_AddIntMacro(module, LANES) || PyModule_AddIntMacro(module, MAX_STEPS) ||
                   PyModule_AddIntMacro(module, DRAW_LEVELS)))
        Py_CLEAR(module);
    return module;
}
