/* The Python face of the picture kernels: checks sizes, and releases the GIL. */
#include <Python.h>

#include "pictures.h"

/* The arrays of one call, each contiguous and of two dimensions. */
typedef struct {
    Py_buffer buffers[3];
    plane planes[3];
    int count;
} arrays;

static int take(PyObject *object, arrays *a, int flags, Py_ssize_t itemsize) {
    Py_buffer *b = &a->buffers[a->count];
    if (PyObject_GetBuffer(object, b, PyBUF_C_CONTIGUOUS | flags)) return 0;
    a->count++;
    if (b->ndim != 2 || b->itemsize != itemsize || !b->len || b->len > INT32_MAX) {
        PyErr_SetString(PyExc_ValueError, "expected a plane of pixels");
        return 0;
    }
    a->planes[a->count - 1] = (plane){b->buf, b->shape[0], b->shape[1]};
    return 1;
}

static int bytes_in(PyObject *object, void *a) { return take(object, a, 0, 1); }
static int bytes_out(PyObject *object, void *a) { return take(object, a, PyBUF_WRITABLE, 1); }
static int floats_in(PyObject *object, void *a) { return take(object, a, 0, 4); }
static int floats_out(PyObject *object, void *a) { return take(object, a, PyBUF_WRITABLE, 4); }

static int alike(plane p, plane q) { return p.rows == q.rows && p.columns == q.columns; }

/* Parses `args` as the trailing arguments say and, if they `fit`, makes the `call`, which is
 * true if memory ran out. Returns from the function on any fault. */
#define RUN(fit, call, ...)                                                               \
    arrays a = {.count = 0};                                                              \
    plane *p = a.planes;                                                                  \
    int parsed = PyArg_ParseTuple(args, __VA_ARGS__), fits = parsed && (fit), failed = 0; \
    if (fits) {                                                                           \
        Py_BEGIN_ALLOW_THREADS failed = (call);                                           \
        Py_END_ALLOW_THREADS                                                              \
    }                                                                                     \
    while (a.count) PyBuffer_Release(&a.buffers[--a.count]);                              \
    if (!parsed) return NULL;                                                             \
    if (!fits) return PyErr_Format(PyExc_ValueError, "the planes do not fit");            \
    if (failed) return PyErr_NoMemory()

#define FROM_TO bytes_in, &a, bytes_out, &a

static PyObject *py_transpose(PyObject *self, PyObject *args) {
    RUN(p[0].rows == p[1].columns && p[0].columns == p[1].rows, (transpose(p[0], p[1]), 0),
        "O&O&", FROM_TO);
    Py_RETURN_NONE;
}

static PyObject *py_resample_down(PyObject *self, PyObject *args) {
    float start, end;
    int cubic;
    RUN(p[0].columns == p[1].columns && 0 <= start && start < end && end <= p[0].rows,
        resample_down(p[0], p[1], start, end, cubic), "O&O&ffp", FROM_TO, &start, &end, &cubic);
    Py_RETURN_NONE;
}

static PyObject *py_reduce(PyObject *self, PyObject *args) {
    int channels, across, down;
    RUN((channels == 1 || channels == 3) && across > 0 && down > 0 &&
            (double)across * down < 1 << 24 && p[0].columns % channels == 0 &&
            p[1].rows == (p[0].rows + down - 1) / down &&
            p[1].columns == (p[0].columns / channels + across - 1) / across * channels,
        reduce(p[0], p[1], channels, across, down), "O&O&iii", FROM_TO, &channels, &across, &down);
    Py_RETURN_NONE;
}

static PyObject *py_blur_down(PyObject *self, PyObject *args) {
    int radius;
    RUN(alike(p[0], p[1]) && 0 <= radius && radius < 1 << 22, blur_down(p[0], p[1], radius),
        "O&O&i", FROM_TO, &radius);
    Py_RETURN_NONE;
}

static PyObject *py_extreme_down(PyObject *self, PyObject *args) {
    int window, before, fill, largest;
    RUN(p[0].columns == p[1].columns && window > 0,
        extreme_down(p[0], p[1], window, before, fill, largest), "O&O&iiip", FROM_TO, &window,
        &before, &fill, &largest);
    Py_RETURN_NONE;
}

static PyObject *py_cubed_difference(PyObject *self, PyObject *args) {
    int64_t total = 0;
    RUN(alike(p[0], p[1]), (total = cubed_difference(p[0], p[1]), 0), "O&O&", bytes_in, &a,
        bytes_in, &a);
    return PyLong_FromLongLong(total);
}

static PyObject *py_darkness(PyObject *self, PyObject *args) {
    RUN(alike(p[0], p[1]) && alike(p[0], p[2]), (darkness(p[0], p[1], a.buffers[2].buf), 0),
        "O&O&O&", bytes_in, &a, bytes_in, &a, floats_out, &a);
    Py_RETURN_NONE;
}

static PyObject *py_ranked(PyObject *self, PyObject *args) {
    int rank;
    float value = 0;
    RUN(rank > 0, ranked(a.buffers[0].buf, p[0].rows * p[0].columns, rank, &value), "O&i",
        floats_in, &a, &rank);
    return PyFloat_FromDouble(value);
}

static PyObject *py_stretch(PyObject *self, PyObject *args) {
    float peak;
    RUN(alike(p[0], p[1]) && peak > 0, (stretch(a.buffers[0].buf, p[1], peak), 0), "O&O&f",
        floats_in, &a, bytes_out, &a, &peak);
    Py_RETURN_NONE;
}

static PyObject *py_outline(PyObject *self, PyObject *args) {
    double area = 0, length = 0;
    RUN(1, outline(p[0], &area, &length), "O&", bytes_in, &a);
    return Py_BuildValue("dd", area, length);
}

static PyObject *py_inked_lines(PyObject *self, PyObject *args) {
    ptrdiff_t lines[2] = {0};
    RUN(1, inked_lines(p[0], lines), "O&", bytes_in, &a);
    return Py_BuildValue("nn", lines[0], lines[1]);
}

static PyObject *py_bounds(PyObject *self, PyObject *args) {
    double radii;
    ptrdiff_t box[4] = {0};
    RUN(radii > 1, bounds(p[0], radii, box), "O&d", bytes_in, &a, &radii);
    return Py_BuildValue("nnnn", box[0], box[1], box[2], box[3]);
}

#define METHOD(name) {#name, py_##name, METH_VARARGS, NULL}

static PyMethodDef methods[] = {
    METHOD(transpose),
    METHOD(resample_down),
    METHOD(reduce),
    METHOD(blur_down),
    METHOD(extreme_down),
    METHOD(cubed_difference),
    METHOD(darkness),
    METHOD(ranked),
    METHOD(stretch),
    METHOD(outline),
    METHOD(inked_lines),
    METHOD(bounds),
    {NULL},
};

static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "_core", NULL, 0, methods};

PyMODINIT_FUNC PyInit__core(void) { return PyModule_Create(&module); }
