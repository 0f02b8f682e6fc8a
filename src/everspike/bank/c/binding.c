/* everspike.bank._core: bank.h for Python. It checks the size of every buffer. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdlib.h>
#include <string.h>

#include "bank.h"

enum { MOST_FEATURES = 1 << 20 };

/* Release the views. Returns None, or raises if their sizes did not fit. */
static PyObject *finish(Py_buffer *views, int count, int fits) {
    for (int i = 0; i < count; i++) PyBuffer_Release(&views[i]);
    if (fits) Py_RETURN_NONE;
    if (!PyErr_Occurred()) PyErr_SetString(PyExc_ValueError, "an array has the wrong size");
    return NULL;
}

static int holds(const Py_buffer *view, size_t values, size_t bytes) {
    return (size_t)view->len == values * bytes && (!values || (uintptr_t)view->buf % bytes == 0);
}

static PyObject *vectors(PyObject *module, PyObject *arguments) {
    enum { SCALE, BIAS, AXES, DAMPING, TOTALS, WEIGHTS, OUT, VIEWS };
    Py_buffer v[VIEWS];
    if (!PyArg_ParseTuple(arguments, "y*y*y*y*y*y*w*", &v[SCALE], &v[BIAS], &v[AXES], &v[DAMPING],
                          &v[TOTALS], &v[WEIGHTS], &v[OUT]))
        return NULL;
    size_t size = v[SCALE].len / 4, rank = v[DAMPING].len / 4, rows = v[WEIGHTS].len / 8;
    int fits = size && size <= MOST_FEATURES && holds(&v[SCALE], size, 4) &&
               holds(&v[BIAS], size, 4) && holds(&v[AXES], rank * size, 1) &&
               holds(&v[DAMPING], rank, 4) && holds(&v[TOTALS], rows * size, 8) &&
               holds(&v[WEIGHTS], rows, 8) && holds(&v[OUT], rows * size, 4);
    int16_t *work = fits ? malloc(size * sizeof *work) : NULL;
    if (fits && !work) PyErr_NoMemory();
    es_head head = {size, rank, v[SCALE].buf, v[BIAS].buf, v[AXES].buf, v[DAMPING].buf};
    const int64_t *totals = v[TOTALS].buf, *weights = v[WEIGHTS].buf;
    Py_BEGIN_ALLOW_THREADS
    for (size_t row = 0; work && row < rows; row++)
        es_vector(&head, totals + row * size, weights[row], (float *)v[OUT].buf + row * size, work);
    Py_END_ALLOW_THREADS
    fits = work != NULL;
    free(work);
    return finish(v, VIEWS, fits);
}

static PyObject *directions(PyObject *module, PyObject *arguments) {
    Py_buffer v[2];
    Py_ssize_t size;
    if (!PyArg_ParseTuple(arguments, "w*nw*", &v[0], &size, &v[1])) return NULL;
    size_t rows = size > 0 ? v[0].len / 4 / size : 0;
    int fits = size > 0 && holds(&v[0], rows * size, 4) && holds(&v[1], rows * size, 2);
    for (size_t row = 0; fits && row < rows; row++)
        es_direction((float *)v[0].buf + row * size, size, (int16_t *)v[1].buf + row * size);
    return finish(v, 2, fits);
}

static PyObject *gain(PyObject *module, PyObject *arguments) {
    float noise;
    long long examples;
    if (!PyArg_ParseTuple(arguments, "fL", &noise, &examples)) return NULL;
    return PyFloat_FromDouble(es_gain(noise, examples));
}

static PyObject *scores(PyObject *module, PyObject *arguments) {
    enum { SAMPLES, DIRECTIONS, GAINS, RIVALS, OUT, VIEWS };
    Py_buffer v[VIEWS];
    Py_ssize_t size;
    float weight;
    if (!PyArg_ParseTuple(arguments, "y*ny*y*y*fw*", &v[SAMPLES], &size, &v[DIRECTIONS], &v[GAINS],
                          &v[RIVALS], &weight, &v[OUT]))
        return NULL;
    if (size < 1) return finish(v, VIEWS, 0);
    size_t rows = v[SAMPLES].len / 2 / size, rivals = v[RIVALS].len / 2 / size;
    size_t classes = v[GAINS].len / 4;
    int fits = holds(&v[SAMPLES], rows * size, 2) && holds(&v[DIRECTIONS], classes * size, 2) &&
               holds(&v[GAINS], classes, 4) && holds(&v[RIVALS], rivals * size, 2) &&
               holds(&v[OUT], rows * classes, 4);
    const int16_t *sample = v[SAMPLES].buf, *directions = v[DIRECTIONS].buf;
    float *gains = v[GAINS].buf, *out = v[OUT].buf;
    Py_BEGIN_ALLOW_THREADS
    for (size_t row = 0; fits && row < rows; row++, sample += size) {
        float penalty = es_penalty(sample, size, v[RIVALS].buf, rivals, weight);
        for (size_t n = 0; n < classes; n++)
            *out++ = es_score(sample, size, directions + n * size, gains[n], penalty);
    }
    Py_END_ALLOW_THREADS
    return finish(v, VIEWS, fits);
}

static PyMethodDef methods[] = {
    {"vectors", vectors, METH_VARARGS, NULL},
    {"directions", directions, METH_VARARGS, NULL},
    {"gain", gain, METH_VARARGS, NULL},
    {"scores", scores, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_core", NULL, -1, methods};

PyMODINIT_FUNC PyInit__core(void) { return PyModule_Create(&definition); }
