/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Remembers the latest exceptions. Most that the application catches are harmless, so they are
 * listed only if the request fails, which is known at its end. By then an exception is freed. So
 * its stack goes into the journal when it is thrown, and its texts wait here, in the worker's own
 * memory.
 */
#include "engine/php/tracing/errors.h"

#include <SAPI.h>

#include "engine/php/frameworks/framework.h"
#include "engine/php/tracing/stacks.h"

#define MAX_REMEMBERED 8
#define MAX_THROWS 200 /* Later ones are remembered only if they reach a framework's handler. */
#define MAX_GUESSES 3  /* listed when none reached a framework's handler */
#define MAX_FRAMES_TO_PLACE 8 /* An error handler throws a few frames below the place. */

typedef struct {
    uint64_t identity; /* 0 for an empty entry */
    uint64_t place;
    uint64_t order; /* of its latest throw */
    uint64_t time_us;
    uint32_t stack_key;
    uint32_t line;
    bool reached_handler;
    bool was_made_here; /* The stack of its first throw passes through its place. */
    bool is_excused;    /* It is listed as the cause of another. */
    size_t link_count;
    xp_exception_link_t links[XP_MAX_EXCEPTION_LINKS]; /* They point into `bytes`. */
    const char *file;
    size_t used;
    char *bytes;
} caught_t;

static struct {
    uint64_t throws;
    uint64_t forgotten;
    caught_t entries[MAX_REMEMBERED];
} run;

/* Several times what is stored, since redaction must see the whole of a secret at the limit. */
static char bytes[MAX_REMEMBERED][4 * XP_ERROR_MESSAGE_LIMIT];

static uint64_t mix(uint64_t hash, uint64_t more)
{
    return (hash + more) * UINT64_C(0x9E3779B97F4A7C15);
}

static uint64_t hash_of(const zend_string *text)
{
    return text ? zend_hash_func(ZSTR_VAL(text), MIN(ZSTR_LEN(text), XP_ERROR_MESSAGE_LIMIT)) : 0;
}

static uint64_t place_of(zend_object *exception)
{
    xp_exception_place_t place = xp_exception_place(exception);

    return mix(hash_of(place.file), place.line);
}

/* An object's address says nothing, since PHP gives it to the next object. */
static uint64_t identity_of(zend_object *exception)
{
    uint64_t hash = mix(place_of(exception), (uintptr_t)exception->ce);

    hash = mix(hash, xp_exception_stack_hash(exception));

    return mix(hash, hash_of(xp_exception_message(exception))) | 1;
}

static caught_t *find(zend_object *exception)
{
    uint64_t identity = exception ? identity_of(exception) : 0;

    for (size_t i = 0; exception && i < MAX_REMEMBERED; i++) {
        if (run.entries[i].identity == identity) {
            return &run.entries[i];
        }
    }
    return NULL;
}

static bool matters_less(const caught_t *one, const caught_t *other)
{
    return one->reached_handler != other->reached_handler ? other->reached_handler
                                                          : one->order < other->order;
}

/* @param spared an entry that must not be reused, or NULL */
static caught_t *make_room(const caught_t *spared)
{
    caught_t *least = NULL;

    for (caught_t *entry = run.entries; entry < run.entries + MAX_REMEMBERED; entry++) {
        least = entry != spared && (!least || matters_less(entry, least)) ? entry : least;
    }
    *least = (caught_t){.bytes = bytes[least - run.entries], .time_us = xp_run_now()};
    return least;
}

/* @param length is cut to the room that is left */
static const char *keep(caught_t *entry, const char *text, size_t *length)
{
    char *copy = entry->bytes + entry->used;

    *length = MIN(*length, sizeof *bytes - entry->used - 1);
    memcpy(copy, text, *length);
    copy[*length] = '\0';
    entry->used = MIN(entry->used + *length + 1, sizeof *bytes - 1);
    return copy;
}

static const char *keep_name(caught_t *entry, const char *name)
{
    size_t length = strnlen(name, XP_ERROR_PATH_LIMIT);

    return keep(entry, name, &length);
}

static void keep_links(caught_t *entry, const xp_exception_link_t *links, size_t count)
{
    for (; entry->link_count < count && entry->used < sizeof *bytes / 2; entry->link_count++) {
        xp_exception_link_t *link = &entry->links[entry->link_count];

        *link = links[entry->link_count];
        link->class = keep_name(entry, link->class);
        link->message = keep(entry, link->message, &link->length);
    }
}

static bool is_at(const zend_execute_data *frame, xp_exception_place_t place)
{
    return frame->func && ZEND_USER_CODE(frame->func->type) && place.file &&
           xp_frame_line(frame) == place.line &&
           xp_string_is(frame->func->op_array.filename, ZSTR_VAL(place.file));
}

/* A place in a compiled template becomes the place in its source. */
static void keep_place(caught_t *entry, xp_exception_place_t place, const zend_execute_data *frame)
{
    xp_template_t template;

    for (int i = 0; frame && i < MAX_FRAMES_TO_PLACE && !entry->was_made_here; i++) {
        entry->was_made_here = is_at(frame, place);
        if (entry->was_made_here && xp_frameworks_find_template(&template, frame)) {
            place = (xp_exception_place_t){template.file, xp_template_line(&template, place.line)};
        }
        frame = frame->prev_execute_data;
    }
    entry->file = keep_name(entry, place.file ? ZSTR_VAL(place.file) : "");
    entry->line = place.line;
}

static void keep_stack(caught_t *entry, const zend_execute_data *frame)
{
    xp_stack_record(frame, NULL);
    entry->stack_key = ++xp_run.last_key;
    XP_JOURNAL(&xp_run.journal, XP_EVENT_THROW, entry->stack_key);
}

static caught_t *remember(zend_object *exception)
{
    xp_exception_link_t links[XP_MAX_EXCEPTION_LINKS];
    caught_t *cause = find(xp_exception_cause(exception));
    caught_t *entry = make_room(cause);

    entry->identity = identity_of(exception);
    entry->place = place_of(exception);

    /* A wrapper that takes its cause's place, as a view's does, is thrown far from that place. */
    if (cause && cause->place == entry->place) {
        entry->file = keep_name(entry, cause->file);
        entry->line = cause->line;
        entry->stack_key = cause->stack_key;
        entry->was_made_here = cause->was_made_here;
    } else {
        keep_place(entry, xp_exception_place(exception), EG(current_execute_data));
        keep_stack(entry, EG(current_execute_data));
    }
    keep_links(entry, links, xp_exception_links(links, exception));
    if (cause) {
        cause->is_excused = true;
    }
    return entry;
}

static bool has_error_status(void)
{
    return xp_run.is_job ? xp_run.is_failed_job : SG(sapi_headers).http_response_code >= 500;
}

void xp_caught_note(zend_object *exception, const zend_function *catcher)
{
    bool reaches_handler = catcher && xp_frameworks_handle_errors_in(catcher);

    run.throws++;
    if (!xp_run_has_room() || (!reaches_handler && run.throws > MAX_THROWS)) {
        run.forgotten++;
        return;
    }
    if (!reaches_handler && has_error_status()) {
        return; /* It is no cause of a failure that came before it. */
    }
    caught_t *entry = find(exception);

    entry = entry ? entry : remember(exception);
    entry->order = run.throws;
    entry->reached_handler |= reaches_handler;
    entry->is_excused = false;
}

void xp_caught_note_page(const zend_execute_data *call, const zend_string *message)
{
    const zend_execute_data *caller = call->prev_execute_data;
    xp_exception_link_t link = {"", message ? ZSTR_VAL(message) : "",
                                message ? ZSTR_LEN(message) : 0};
    caught_t *entry = make_room(NULL);
    xp_exception_place_t place = {0};

    if (caller && caller->func && ZEND_USER_CODE(caller->func->type)) {
        place = (xp_exception_place_t){caller->func->op_array.filename, xp_frame_line(caller)};
    }
    keep_place(entry, place, caller);
    keep_stack(entry, caller);
    keep_links(entry, &link, 1);
    entry->identity = 2;
    entry->order = ++run.throws;
    entry->reached_handler = true;
}

static void list(const caught_t *entry)
{
    xp_error_begin_exception(entry->time_us, entry->line, false, entry->stack_key);
    xp_exception_write("", entry->links, entry->link_count, entry->file);
}

static int earliest_first(const void *left, const void *right)
{
    const caught_t *a = left;
    const caught_t *b = right;

    return (a->order > b->order) - (a->order < b->order);
}

/* A framework's handler names the cause. Without one, the latest exceptions are the best guess. */
static void list_causes(void)
{
    const caught_t *chosen[2][MAX_REMEMBERED]; /* by whether they reached a handler */
    size_t counts[2] = {0};

    qsort(run.entries, MAX_REMEMBERED, sizeof *run.entries, earliest_first);
    for (const caught_t *entry = run.entries; entry < run.entries + MAX_REMEMBERED; entry++) {
        if (entry->identity != 0 && !entry->is_excused) {
            chosen[entry->reached_handler][counts[entry->reached_handler]++] = entry;
        }
    }
    for (size_t i = 0; i < counts[true]; i++) {
        list(chosen[true][i]);
    }
    /* A fatal error is cause enough. */
    if (counts[true] > 0 || xp_run.has_failed) {
        return;
    }
    xp_journal_cut(&xp_run.journal, "errors", run.forgotten);
    for (size_t i = counts[false] - MIN(counts[false], MAX_GUESSES);
         run.forgotten == 0 && i < counts[false]; i++) {
        list(chosen[false][i]);
    }
}

bool xp_caught_escape(xp_throw_t *first, zend_object *exception)
{
    const caught_t *own = run.throws > 0 ? find(exception) : NULL;

    for (size_t i = 0; run.throws > 0 && exception && i < XP_MAX_EXCEPTION_LINKS; i++) {
        caught_t *entry = find(exception);

        if (entry) {
            entry->is_excused = true;
        }
        exception = xp_exception_cause(exception);
    }
    if (own && own->was_made_here) {
        *first = (xp_throw_t){own->file, own->line, own->stack_key};
    }
    return own && own->was_made_here;
}

static void end(void)
{
    if (run.throws > 0) {
        if (has_error_status() || xp_run.has_failed) {
            list_causes();
        }
        memset(&run, 0, sizeof run);
    }
}

const xp_recorder_t xp_caught_recorder = {.end = end};
