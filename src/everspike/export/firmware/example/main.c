/* An example firmware, which is taught over its serial port and then listens. A command is a line:

       learn COUNT NAME    each of these is followed by COUNT of everspike_value, as they lie
       predict COUNT       in memory. `python -m everspike.export.firmware` writes them from files
       listen COUNT
       forget NAME, save, erase, classes, dump, quit

   Each reply ends with a line "ok TICKS" or "error MESSAGE". The ticks are the library's alone. */
#include <string.h>

#include "board.h"

enum { PIECE = 512 / sizeof(everspike_value) };

static uint64_t memory[EVERSPIKE_MEMORY_BYTES / 8];
static everspike *model;
static uint64_t ticks;

#define TIMED(statement)                  \
    do {                                  \
        uint32_t started = board_ticks(); \
        statement;                        \
        ticks += board_ticks() - started; \
    } while (0)

static void say(const char *text) { board_write(text, strlen(text)); }

static void say_number(uint64_t number, unsigned base, int digits) {
    char text[20], *first = text + sizeof text;
    for (; number || digits > 0; number /= base, digits--)
        *--first = "0123456789abcdef"[number % base];
    board_write(first, (size_t)(text + sizeof text - first));
}

static void say_score(float score) {
    uint32_t millionths = (uint32_t)((score < 0 ? -score : score) * 1e6f + 0.5f);
    if (score < 0) say("-");
    say_number(millionths / 1000000, 10, 1), say("."), say_number(millionths % 1000000, 10, 6);
}

/* It ends the line. Control characters are spelt out, so that a terminal shows them as text. */
static void say_name(const char *name) {
    say(" ");
    for (const uint8_t *byte = (const uint8_t *)name; *byte; byte++) {
        if (byte[0] == 0xc2 && (byte[1] & 0xe0) == 0x80)
            say("\\x"), say_number(*++byte, 16, 2);
        else if (*byte < ' ' || *byte == 127)
            say("\\x"), say_number(*byte, 16, 2);
        else
            board_write((const char *)byte, 1);
    }
    say("\n");
}

static void say_answer(const everspike_answer *answer) {
    say(answer->known ? "known " : "unknown "), say_score(answer->score), say_name(answer->name);
}

static everspike_status record(const everspike_value *values, size_t count) {
    return everspike_record(model, values, count);
}

#ifndef EVERSPIKE_IMAGE
/* Here a product would act on `answer->name`, if `answer->known`. */
static void on_answer(void *context, const everspike_answer *answer, uint64_t milliseconds) {
    (void)context;
    say("at "), say_number(milliseconds, 10, 1), say(" ms "), say_answer(answer);
}

static everspike_status listen(const everspike_value *values, size_t count) {
    return everspike_listen(model, values, count, on_answer, NULL);
}
#endif

/* Pass on the values that `*text` counts, a piece at a time, as a microphone's driver would. */
static everspike_status receive(char **text, everspike_status (*take)(const everspike_value *, size_t)) {
    static everspike_value piece[PIECE];
    everspike_status first = EVERSPIKE_OK, status;
    uint32_t count = 0;
    for (; **text >= '0' && **text <= '9'; ++*text) count = count * 10 + (uint32_t)(**text - '0');
    *text += **text == ' ';
    everspike_discard(model);
    for (size_t part; count; count -= part) {
        part = count < PIECE ? count : PIECE;
        if (!board_read(piece, part * sizeof *piece)) return EVERSPIKE_NO_SAMPLE;
        TIMED(status = take(piece, part));
        if (!first) first = status;
    }
    return first;
}

static void say_classes(void) {
    everspike_class each;
    for (size_t number = 0; everspike_class_at(model, number, &each) == EVERSPIKE_OK; number++) {
        say("class "), say_number(each.examples, 10, 1);
        say(" "), say_score(each.score), say_name(each.name);
    }
}

/* In hexadecimal. `xxd -r -p` makes it a file for `everspike merge`. */
static everspike_status say_store(void) {
    for (int slot = 0; slot < 2; slot++)
        for (size_t offset = 0; offset < EVERSPIKE_SLOT_BYTES; offset += 32) {
            uint8_t block[32];
            if (!board_store.read(board_store.context, slot, offset, block, sizeof block))
                return EVERSPIKE_STORE_FAILED;
            for (size_t i = 0; i < sizeof block; i++) say_number(block[i], 16, 2);
            say("\n");
        }
    return EVERSPIKE_OK;
}

/* False if there is no such command. */
static bool obey(const char *command, char *rest, everspike_status *status) {
    everspike_answer answer;
    if (!strcmp(command, "learn")) {
        if (!(*status = receive(&rest, record))) TIMED(*status = everspike_learn(model, rest));
    } else if (!strcmp(command, "predict")) {
        if (!(*status = receive(&rest, record))) TIMED(*status = everspike_predict(model, &answer));
        if (!*status) say_answer(&answer);
#ifndef EVERSPIKE_IMAGE
    } else if (!strcmp(command, "listen")) {
        *status = receive(&rest, listen);
        TIMED(everspike_listen_end(model, on_answer, NULL));
#endif
    } else if (!strcmp(command, "forget")) {
        TIMED(*status = everspike_forget(model, rest));
    } else if (!strcmp(command, "save")) {
        TIMED(*status = everspike_save(model));
    } else if (!strcmp(command, "erase")) {
        TIMED(*status = everspike_erase(model));
    } else if (!strcmp(command, "classes")) {
        say_classes();
    } else if (!strcmp(command, "dump")) {
        *status = say_store();
    } else {
        return false;
    }
    return true;
}

static void reply(everspike_status status) {
    if (status)
        say("error "), say(everspike_message(status));
    else
        say("ok "), say_number(ticks, 10, 1);
    say("\n");
    ticks = 0;
}

/* What does not fit is dropped. By then the name is too long, so none is learned cut short. */
static bool read_line(char *line, size_t room) {
    size_t length = 0;
    for (char letter; board_read(&letter, 1);) {
        if (letter == '\n') return line[length] = 0, true;
        if (letter != '\r' && length + 1 < room) line[length++] = letter;
    }
    return false;
}

int main(void) {
    static char line[EVERSPIKE_NAME_BYTES + 32];
    everspike_status status;
    TIMED(status = everspike_open(&model, memory, sizeof memory, &board_store));
    reply(status);
    while (model && read_line(line, sizeof line) && strcmp(line, "quit")) {
        char *rest = line + strcspn(line, " ");
        if (*rest) *rest++ = 0;
        status = EVERSPIKE_OK;
        if (obey(line, rest, &status))
            reply(status);
        else
            say("error there is no such command\n");
    }
    say("stack "), say_number(board_stack_bytes(), 10, 1), say("\n");
    return !model;
}
