/* everspike.engine._core: host.h for Python. It trusts a plan and its places, which are made by
   the package from a checked network, and checks the size of the other buffers. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "host.h"

static bool check(bool holds, const char *fault) {
    if (!holds) PyErr_SetString(PyExc_ValueError, fault);
    return holds;
}

static bool holds_bytes(const Py_buffer *view, size_t bytes) {
    return check((size_t)view->len == bytes, "an array has the wrong size");
}

static PyObject *release(bool succeeded, Py_buffer *views, int count) {
    while (count--) PyBuffer_Release(views + count);
    return succeeded ? Py_NewRef(Py_None) : NULL;
}

static PyObject *paths(PyObject *module, PyObject *unused) {
    PyObject *found = PyDict_New();
    const es_path *path;
    for (int i = 0; found && (path = es_supported_path(i)); i++) {
        PyObject *entry = Py_BuildValue("If", path->layout, path->dot_cost);
        if (!entry || PyDict_SetItemString(found, path->name, entry)) Py_CLEAR(found);
        Py_XDECREF(entry);
    }
    return found;
}

/* The path that a plan was packed for. */
static const es_path *path_of(const Py_buffer *view) {
    es_engine unused;
    const es_path *path;
    for (int i = 0; (path = es_supported_path(i)); i++)
        if (es_open(&unused, path, view->buf, view->len, NULL, 0) != ES_BAD_PLAN) return path;
    check(false, "the plan is not one for this CPU");
    return NULL;
}

static bool open_engine(es_engine *engine, const Py_buffer *plan, const Py_buffer *memory,
                        int threads) {
    const es_path *path = path_of(plan);
    if (!path || !check(1 <= threads && threads <= ES_MOST_THREADS, "threads are out of range"))
        return false;
    bool opened = es_open(engine, path, plan->buf, plan->len, memory->buf, memory->len) == ES_OK;
    bool shared = threads == 1 || (size_t)memory->len >= es_memory_bytes(path, plan->buf, threads);
    return check(opened && shared, "the memory is too small, or not aligned");
}

static PyObject *memory_bytes(PyObject *module, PyObject *args) {
    Py_buffer plan;
    int threads;
    if (!PyArg_ParseTuple(args, "y*i", &plan, &threads)) return NULL;
    const es_path *path = path_of(&plan);
    PyObject *bytes = path ? PyLong_FromSize_t(es_memory_bytes(path, plan.buf, threads)) : NULL;
    PyBuffer_Release(&plan);
    return bytes;
}

/* An empty array stands for none. */
static void *optional(const Py_buffer *view) { return view->len ? view->buf : NULL; }

static PyObject *run(PyObject *module, PyObject *args) {
    enum { PLAN, MEMORY, INPUTS, PRODUCTS, PLACES, COUNTS, TRACE, MAPS, VIEWS };
    Py_buffer views[VIEWS] = {0};
    int threads, twin_steps = false;
    es_engine engine;
    if (!PyArg_ParseTuple(args, "y*w*iy*w*|y*w*w*w*p", views + PLAN, views + MEMORY, &threads,
                          views + INPUTS, views + PRODUCTS, views + PLACES, views + COUNTS,
                          views + TRACE, views + MAPS, &twin_steps))
        return NULL;
    if (!open_engine(&engine, views + PLAN, views + MEMORY, threads))
        return release(false, views, VIEWS);
    const es_plan *plan = engine.plan;
    size_t sample_bytes = (size_t)plan->frames * plan->frame_bytes;
    size_t samples = views[INPUTS].len / sample_bytes;
    es_batch batch = {
        .samples = samples,
        .inputs = views[INPUTS].buf,
        .products = views[PRODUCTS].buf,
        .places = views[PLACES].buf,
        .counts = optional(views + COUNTS),
        .channels = views[COUNTS].len / sizeof(int64_t) / larger(samples, 1),
        .trace = optional(views + TRACE),
        .maps = optional(views + MAPS),
        .twin_steps = twin_steps,
    };
    bool recorded = batch.counts || batch.trace || batch.maps;
    bool valid = holds_bytes(views + INPUTS, samples * sample_bytes) &&
                 holds_bytes(views + PRODUCTS, samples * plan->features * sizeof(int32_t)) &&
                 (!recorded || holds_bytes(views + PLACES, plan->operations * sizeof(es_places)));
    if (valid) {
        Py_BEGIN_ALLOW_THREADS
        if (threads > 1)
            es_run_team(&engine, &batch, threads);
        else
            es_run_batch(&engine, &batch);
        Py_END_ALLOW_THREADS
    }
    return release(valid, views, VIEWS);
}

static PyObject *step(PyObject *module, PyObject *args) {
    enum { PLAN, MEMORY, FRAME, PRODUCTS, VIEWS };
    Py_buffer views[VIEWS];
    unsigned int done;
    es_engine engine;
    if (!PyArg_ParseTuple(args, "y*w*Iy*w*", views + PLAN, views + MEMORY, &done, views + FRAME,
                          views + PRODUCTS))
        return NULL;
    bool valid = open_engine(&engine, views + PLAN, views + MEMORY, 1) &&
                 check(engine.plan->span == 1 && done < engine.plan->steps, "no such step") &&
                 holds_bytes(views + FRAME, engine.plan->frame_bytes) &&
                 holds_bytes(views + PRODUCTS, engine.plan->features * sizeof(int32_t));
    if (valid) {
        Py_BEGIN_ALLOW_THREADS
        if (done == 0) es_begin(&engine);
        engine.step = engine.read = done;
        es_advance(&engine, views[FRAME].buf);
        memcpy(views[PRODUCTS].buf, es_products(&engine), views[PRODUCTS].len);
        Py_END_ALLOW_THREADS
    }
    return release(valid, views, VIEWS);
}

/* Byte i of each of four runs goes to word i. */
static inline void interleave_runs(uint8_t *bytes, size_t count, const size_t run, uint32_t flips) {
    for (uint8_t *end = bytes + count; bytes < end; bytes += 4 * run) {
        uint32_t words[32];
        for (size_t i = 0; i < run; i++)
            words[i] = flips ^ (bytes[i] | bytes[run + i] << 8 | bytes[2 * run + i] << 16 |
                                (uint32_t)bytes[3 * run + i] << 24);
        memcpy(bytes, words, 4 * run);
    }
}

static PyObject *interleave(PyObject *module, PyObject *args) {
    Py_buffer view;
    unsigned int run, flips;
    if (!PyArg_ParseTuple(args, "w*II", &view, &run, &flips)) return NULL;
    bool valid = check(1 <= run && run <= 32 && view.len % (4 * run) == 0, "the runs do not fit");
    /* The compiler vectorises a constant length. */
    if (valid && run == 32)
        interleave_runs(view.buf, view.len, 32, flips);
    else if (valid && run == 16)
        interleave_runs(view.buf, view.len, 16, flips);
    else if (valid)
        interleave_runs(view.buf, view.len, run, flips);
    return release(valid, &view, 1);
}

static PyMethodDef METHODS[] = {
    {"paths", paths, METH_NOARGS, "The layout and dot cost of each path of this CPU, best first."},
    {"memory_bytes", memory_bytes, METH_VARARGS, "The working memory of a plan for some threads."},
    {"interleave", interleave, METH_VARARGS, "Turn each four runs of bytes into words, in place."},
    {"run", run, METH_VARARGS, "Fill the products, and each record that is not empty."},
    {"step", step, METH_VARARGS, "Run one step after those done, and write the products so far."},
    {NULL},
};

static PyModuleDef MODULE = {
    PyModuleDef_HEAD_INIT,
    .m_name = "everspike.engine._core",
    .m_doc = "The engine's C core.",
    .m_methods = METHODS,
};

PyMODINIT_FUNC PyInit__core(void) { return PyModuleDef_Init(&MODULE); }
