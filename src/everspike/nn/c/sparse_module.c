/* The Python face of the sparse convolution: every size is checked here, and none below. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "sparse.h"

static bool cpu_has_kernels(void) {
#ifdef SPARSE_KERNELS
    return __builtin_cpu_supports("avx512f");
#else
    return false;
#endif
}

static PyObject *supported(PyObject *module, PyObject *unused) {
    return PyBool_FromLong(cpu_has_kernels());
}

#ifdef SPARSE_KERNELS
/* Returns `condition`, having raised ValueError if it is false. */
static bool require(bool condition, const char *message) {
    if (!condition)
        PyErr_SetString(PyExc_ValueError, message);
    return condition;
}

static bool can_run(int threads) {
    return require(cpu_has_kernels(), "this CPU lacks AVX-512") &&
           require(threads > 0, "threads must be positive");
}

static PyObject *compress(PyObject *module, PyObject *args) {
    Py_buffer dense, masks, values;
    int threads;
    if (!PyArg_ParseTuple(args, "y*w*w*i", &dense, &masks, &values, &threads))
        return NULL;
    size_t vectors = masks.len / sizeof(uint16_t), count = 0;
    bool ok = can_run(threads) &&
              require((size_t)dense.len == vectors * sizeof(__m512) && values.len == dense.len,
                      "masks or values do not match the dense array");
    if (ok) {
        Py_BEGIN_ALLOW_THREADS
        count = sparse_compress(dense.buf, vectors, masks.buf, values.buf, threads);
        Py_END_ALLOW_THREADS
    }
    PyBuffer_Release(&dense);
    PyBuffer_Release(&masks);
    PyBuffer_Release(&values);
    return ok ? PyLong_FromSize_t(count) : NULL;
}

static bool valid_channels(size_t channels) {
    return channels > 0 && channels <= MAX_EXTENT && channels % LANES == 0;
}

static bool sizes_match(Shape shape, const Py_buffer *masks, const Py_buffer *weights,
                        const Py_buffer *output) {
    if (!require(shape.images > 0 && shape.height > 0 && shape.width > 0 &&
                     shape.width <= MAX_EXTENT && valid_channels(shape.inputs) &&
                     valid_channels(shape.outputs),
                 "unsupported shape"))
        return false;
    /* Doubles cannot overflow here, and are exact for any size that fits in memory. */
    double pixels = (double)shape.images * shape.height * shape.width;
    return require(masks->len == pixels * shape.inputs / 8, "masks do not match the shape") &&
           require(output->len == pixels * shape.outputs * sizeof(float),
                   "the output does not match the shape") &&
           require((size_t)weights->len == shape.outputs * shape.inputs * TAPS * sizeof(float),
                   "weights do not match the shape") &&
           require((uintptr_t)weights->buf % sizeof(__m512) == 0,
                   "weights must be aligned to 64 bytes");
}

typedef bool Kernel(Shape, Spikes, const float *, float *, size_t);

static bool run(Kernel *kernel, Shape shape, const Py_buffer *masks, const Py_buffer *values,
                const float *source, float *target, size_t threads) {
    size_t rows = shape.images * shape.height;
    size_t *row_starts = allocate((rows + 1) * sizeof(size_t));
    bool consistent = true, done = false;
    if (row_starts) {
        Py_BEGIN_ALLOW_THREADS
        sparse_index_rows(masks->buf, rows, shape.width * shape.inputs / LANES, row_starts);
        consistent = row_starts[rows] * sizeof(float) == (size_t)values->len;
        Spikes spikes = {masks->buf, values->buf, row_starts};
        done = consistent && kernel(shape, spikes, source, target, threads);
        Py_END_ALLOW_THREADS
    }
    free(row_starts);
    if (require(consistent, "values do not match the masks") && !done)
        PyErr_NoMemory();
    return done;
}

/* One kernel maps weights to an output, and the other an output's gradient to the weights'. */
static PyObject *call(Kernel *kernel, PyObject *args) {
    Py_ssize_t images, height, width, inputs, outputs;
    Py_buffer masks, values, source, target;
    int threads;
    if (!PyArg_ParseTuple(args, "(nnnnn)y*y*y*w*i", &images, &height, &width, &inputs, &outputs,
                          &masks, &values, &source, &target, &threads))
        return NULL;
    /* A negative size becomes a huge one, which no buffer matches. */
    Shape shape = {images, height, width, inputs, outputs};
    bool ok = can_run(threads) &&
              (kernel == sparse_forward ? sizes_match(shape, &masks, &source, &target)
                                        : sizes_match(shape, &masks, &target, &source)) &&
              run(kernel, shape, &masks, &values, source.buf, target.buf, threads);
    PyBuffer_Release(&masks);
    PyBuffer_Release(&values);
    PyBuffer_Release(&source);
    PyBuffer_Release(&target);
    return ok ? Py_NewRef(Py_None) : NULL;
}

static PyObject *forward(PyObject *module, PyObject *args) { return call(sparse_forward, args); }

static PyObject *weight_gradient(PyObject *module, PyObject *args) {
    return call(sparse_weight_gradient, args);
}
#endif

static PyMethodDef methods[] = {
    {"supported", supported, METH_NOARGS, "Whether the kernels run on this CPU."},
#ifdef SPARSE_KERNELS
    {"compress", compress, METH_VARARGS, "Split an array into bit masks and non-zero values."},
    {"forward", forward, METH_VARARGS, "Convolve compressed spikes."},
    {"weight_gradient", weight_gradient, METH_VARARGS, "The gradient of forward's weights."},
#endif
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "_sparse",
    .m_doc = "Event-driven 3x3 convolution for training.",
    .m_methods = methods,
};

PyMODINIT_FUNC PyInit__sparse(void) { return PyModuleDef_Init(&definition); }
