/* Prophesee's EVT 2.0, 2.1 and 3.0: words that set the time or the place, and words that fire pixels.
 * A file cut from a stream starts with events whose time or place went before it. They are dropped. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdbool.h>
#include <stdint.h>

enum { EVT2, EVT21, EVT21_SWAPPED, EVT3 };
enum { ROW = 0, COLUMN = 2, VECTOR_BASE, VECTOR_12, VECTOR_8, TIME_LOW, TIME_HIGH = 8 };
enum { EVT21_KINDS = 1 << 0 | 1 << 1 | 1 << TIME_HIGH | 1 << 10 | 1 << 14 | 1 << 15, MAX_SIDE = 4096 };

#pragma pack(push, 1)
typedef struct {
    int64_t t;
    uint16_t x, y;
    uint8_t p;
} Event;
#pragma pack(pop)

/* Each is -1 until a word has set it. */
typedef struct {
    int64_t high, low, row, base, polarity;
} State;

static uint32_t word_at(const uint8_t *b) {
    return b[0] | b[1] << 8 | b[2] << 16 | (uint32_t)b[3] << 24;
}

/* Continue a counter that wraps at `period`, and may step back by less than `slack`. */
static int64_t continued(int64_t before, int64_t ticks, int64_t period, int64_t slack) {
    if (before < 0) return ticks;
    int64_t after = before + ((ticks - before + slack) & (period - 1)) - slack;
    return after < 0 ? ticks : after;
}

static Event *fire(Event *out, int64_t t, uint32_t x, uint32_t y, uint32_t p, uint32_t mask) {
    for (; mask; mask &= mask - 1) *out++ = (Event){t, x + __builtin_ctz(mask), y, p};
    return out;
}

/* EVT 2.1 joins to each word of EVT 2.0 a mask of the 32 pixels from its x onwards. */
static Event *evt2(State *s, int version, const uint8_t *at, const uint8_t *end, Event *out) {
    for (; at < end; at += version == EVT2 ? 4 : 8) {
        uint32_t word = word_at(at + 4 * (version == EVT21)), kind = word >> 28;
        uint32_t mask = version == EVT2 ? 1 : word_at(at + 4 * (version != EVT21));
        if (kind <= 1 && s->high >= 0)
            out = fire(out, s->high << 6 | (word >> 22 & 63), word >> 11 & 2047, word & 2047, kind, mask);
        else if (kind == TIME_HIGH)
            s->high = continued(s->high, word & 0xFFFFFFF, 1 << 28, 1 << 27);
        else if (version != EVT2 && !(EVT21_KINDS >> kind & 1))
            return NULL;
    }
    return out;
}

static Event *evt3(State *s, const uint8_t *at, const uint8_t *end, Event *out) {
    for (; at < end; at += 2) {
        uint32_t kind = at[1] >> 4, value = at[0] | (at[1] & 15) << 8;
        if (kind == TIME_HIGH) {
            int64_t high = continued(s->high, value, 1 << 12, 16);
            if (high != s->high) s->low = 0;
            s->high = high;
        } else if (s->high < 0) {
            continue;
        } else if (kind == COLUMN) {
            if (s->row >= 0) *out++ = (Event){s->high << 12 | s->low, value & 2047, s->row, value >> 11};
        } else if (kind == ROW) {
            s->row = value & 2047;
        } else if (kind == TIME_LOW) {
            s->low = value;
        } else if (kind == VECTOR_BASE) {
            s->base = value & 2047;
            s->polarity = value >> 11;
        } else if ((kind == VECTOR_12 || kind == VECTOR_8) && s->base >= 0) {
            int width = kind == VECTOR_12 ? 12 : 8;
            if (s->base + width > MAX_SIDE) return NULL;
            uint32_t mask = s->row >= 0 ? value & ((1 << width) - 1) : 0;
            out = fire(out, s->high << 12 | s->low, s->base, s->row, s->polarity, mask);
            s->base += width;
        }
    }
    return out;
}

/* decode(version, words, state, events) gives the number of events written, or -1 for damage. */
static PyObject *decode(PyObject *module, PyObject *args) {
    static const size_t word_bytes[] = {4, 8, 8, 2}, most_events[] = {1, 32, 32, 12};
    unsigned version;
    Py_buffer words, state, events;
    if (!PyArg_ParseTuple(args, "Iy*w*w*", &version, &words, &state, &events)) return NULL;
    bool ok = version <= EVT3 && words.len % word_bytes[version] == 0 && state.len == sizeof(State) &&
              events.len / sizeof(Event) >= words.len / word_bytes[version] * most_events[version];
    Py_ssize_t count = -1;
    if (ok) {
        const uint8_t *start = words.buf, *end = start + words.len;
        State s = *(State *)state.buf;
        Event *out = version == EVT3 ? evt3(&s, start, end, events.buf)
                                     : evt2(&s, version, start, end, events.buf);
        *(State *)state.buf = s;
        if (out) count = out - (Event *)events.buf;
    }
    PyBuffer_Release(&words);
    PyBuffer_Release(&state);
    PyBuffer_Release(&events);
    if (!ok) return PyErr_Format(PyExc_ValueError, "the decoder cannot take these arrays");
    return PyLong_FromSsize_t(count);
}

static PyMethodDef methods[] = {{"decode", decode, METH_VARARGS, NULL}, {NULL, NULL, 0, NULL}};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_core", NULL, 0, methods};

PyMODINIT_FUNC PyInit__core(void) { return PyModule_Create(&definition); }
