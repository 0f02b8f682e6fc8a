/* The Python face of the byte convolution: every size is checked here, and none below. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "bytes.h"

static PyObject *most_product(PyObject *module, PyObject *unused) {
    return PyLong_FromLong(bytes_products() ? bytes_products()->most : 0);
}

#ifdef BYTE_KERNELS
#define SHAPE(s) &s.images, &s.height, &s.width, &s.channels
#define COUNT(array) (sizeof(array) / sizeof *(array))

static bool whole_blocks(size_t channels) {
    return channels > 0 && channels <= MAX_CHANNELS && channels % BLOCK == 0;
}

/* Whether a call may go ahead, with each buffer of its size. Raises ValueError if not. */
static bool fits(Shape s, size_t outputs, int threads, const Py_buffer *buffers,
                 const size_t *sizes, size_t count) {
    /* Within these limits no size overflows. A negative number has become a huge one. */
    bool ok = bytes_products() && threads > 0 && s.images - 1 < 1 << 20 &&
              s.height - 1 < MAX_SIDE && s.width - 1 < MAX_SIDE && whole_blocks(s.channels) &&
              whole_blocks(outputs);
    for (size_t i = 0; i < count; i++) ok = ok && (size_t)buffers[i].len == sizes[i];
    if (!ok) PyErr_SetString(PyExc_ValueError, "the kernels cannot take these arrays");
    return ok;
}

static size_t floats(Shape s, size_t channels) { return pixel_count(s) * channels * sizeof(float); }

static size_t bordered(Shape s, size_t channels) { return s.images * bordered_area(s) * channels; }

/* Runs `call` without the GIL if the buffers `b` have the sizes listed, and releases them. */
#define RUN(outputs, call, ...)                                \
    size_t sizes[COUNT(b)] = {__VA_ARGS__};                    \
    bool ok = fits(s, outputs, threads, b, sizes, COUNT(b));   \
    if (ok) {                                                  \
        Py_BEGIN_ALLOW_THREADS call;                           \
        Py_END_ALLOW_THREADS                                   \
    }                                                          \
    for (size_t i = 0; i < COUNT(b); i++) PyBuffer_Release(b + i); \
    if (!ok) return NULL

static PyObject *from_spikes(PyObject *module, PyObject *args) {
    Shape s;
    Py_buffer b[2];
    float levels;
    int threads, peak = -1;
    if (!PyArg_ParseTuple(args, "(nnnn)y*fw*i", SHAPE(s), b, &levels, b + 1, &threads)) return NULL;
    RUN(BLOCK, peak = bytes_from_spikes(s, b[0].buf, levels, b[1].buf, threads),
        floats(s, s.channels), bordered(s, s.channels));
    return PyLong_FromLong(peak);
}

static PyObject *largest(PyObject *module, PyObject *args) {
    Shape s;
    Py_buffer b[2];
    int threads;
    if (!PyArg_ParseTuple(args, "(nnnn)y*w*i", SHAPE(s), b, b + 1, &threads)) return NULL;
    RUN(BLOCK, bytes_largest(s, b[0].buf, b[1].buf, threads), floats(s, s.channels),
        s.channels * sizeof(float));
    Py_RETURN_NONE;
}

static PyObject *from_gradient(PyObject *module, PyObject *args) {
    Shape s;
    Py_buffer b[4];
    unsigned seed;
    int threads;
    if (!PyArg_ParseTuple(args, "(nnnn)y*y*Iy*w*i", SHAPE(s), b, b + 1, &seed, b + 2, b + 3,
                          &threads))
        return NULL;
    RUN(BLOCK, bytes_from_gradient(s, b[0].buf, b[1].buf, seed, b[2].buf, b[3].buf, threads),
        floats(s, s.channels), s.channels * sizeof(float), s.images * sizeof(int64_t),
        bordered(s, s.channels));
    Py_RETURN_NONE;
}

static PyObject *convolve(PyObject *module, PyObject *args) {
    Shape s;
    Py_buffer b[5];
    size_t outputs;
    int peak, threads;
    if (!PyArg_ParseTuple(args, "(nnnn)y*iny*y*y*w*i", SHAPE(s), b, &peak, &outputs, b + 1, b + 2,
                          b + 3, b + 4, &threads))
        return NULL;
    RUN(outputs,
        bytes_convolve(s, b[0].buf, peak, outputs, b[1].buf, b[2].buf, b[3].buf, b[4].buf, threads),
        bordered(s, s.channels), outputs * TAPS * s.channels, outputs * sizeof(int32_t),
        outputs * sizeof(float), floats(s, outputs));
    Py_RETURN_NONE;
}

static PyObject *correlate(PyObject *module, PyObject *args) {
    Shape s;
    Py_buffer b[3];
    size_t outputs;
    int peak, threads;
    bool done = false;
    if (!PyArg_ParseTuple(args, "(nnnn)y*iny*w*i", SHAPE(s), b, &peak, &outputs, b + 1, b + 2,
                          &threads))
        return NULL;
    RUN(outputs, done = bytes_correlate(s, b[0].buf, peak, outputs, b[1].buf, b[2].buf, threads),
        bordered(s, s.channels), bordered(s, outputs), TAPS * s.channels * outputs * sizeof(float));
    return done ? Py_NewRef(Py_None) : PyErr_NoMemory();
}
#endif

static PyMethodDef methods[] = {
    {"most_product", most_product, METH_NOARGS, "The largest of two bytes here, or 0."},
#ifdef BYTE_KERNELS
    {"from_spikes", from_spikes, METH_VARARGS, "Spikes as bytes, and their peak or -1."},
    {"largest", largest, METH_VARARGS, "Each channel's greatest magnitude."},
    {"from_gradient", from_gradient, METH_VARARGS, "Round a gradient to bytes at random."},
    {"convolve", convolve, METH_VARARGS, "Convolve bytes with packed weights."},
    {"correlate", correlate, METH_VARARGS, "The gradient of convolve's weights."},
#endif
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "_bytes",
    .m_doc = "A 3x3 convolution in bytes, for training.",
    .m_methods = methods,
};

PyMODINIT_FUNC PyInit__bytes(void) { return PyModuleDef_Init(&definition); }
