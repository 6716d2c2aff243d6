/* SPDX-License-Identifier: Apache-2.0 */
/* PHP's errors, from an observer, which hears them before any handler of the application. */
#include "engine/php/tracing/errors.h"

#include <zend_observer.h>

#include "engine/php/tracing/queries.h"
#include "engine/php/tracing/samples.h"
#include "engine/php/tracing/stacks.h"
#include "engine/base/ascii.h"

/* Of errors that differ. Silenced ones have their own limit, so that they crowd out no others. */
#define MAX_LISTED 100
#define MAX_FATAL 8
#define TABLE_SIZE 256

/* Past MAX_LISTED, the errors of one line and level are counted as one, whatever their messages. */
#define MAX_PLACES 400
#define PLACES_SIZE 1024

/*
 * Past MAX_PLACES, a place is listed once it has raised two errors. That number doubles after every
 * few such places, so there is always room for one that is commoner than those before it.
 */
#define MAX_LATE_PLACES 480
#define PLACES_PER_DOUBLING 16

/* Until then it is counted in one of these buckets, from which the rarest place is evicted. */
#define UNLISTED_BUCKETS 256
#define BUCKET_SIZE 4

_Static_assert(2 * MAX_LISTED < TABLE_SIZE && MAX_PLACES + MAX_LATE_PLACES < PLACES_SIZE,
               "a search of a table must end");

typedef struct {
    uint64_t hash;
    uint64_t message_hash;
    uint64_t count;
    uint32_t key; /* 0 for an empty entry */
} seen_t;

typedef struct {
    uint64_t hash;
    uint64_t count;
} unlisted_t;

static struct {
    uint32_t listed[2]; /* by whether they were silenced */
    uint32_t fatal;
    uint32_t places;
    uint64_t dropped;
    uint64_t uncounted; /* dropped, not silenced, and without a place */
    uint64_t shortened;
    bool is_listening;
    bool has_heard;
} run;

static seen_t seen[TABLE_SIZE];
static seen_t places[PLACES_SIZE];
static unlisted_t unlisted[UNLISTED_BUCKETS][BUCKET_SIZE];
static char heard[2048];

static const char *type_name(int type)
{
    static const char *const names[] = {
        "E_ERROR",
        "E_WARNING",
        "E_PARSE",
        "E_NOTICE",
        "E_CORE_ERROR",
        "E_CORE_WARNING",
        "E_COMPILE_ERROR",
        "E_COMPILE_WARNING",
        "E_USER_ERROR",
        "E_USER_WARNING",
        "E_USER_NOTICE",
        "E_STRICT",
        "E_RECOVERABLE_ERROR",
        "E_DEPRECATED",
        "E_USER_DEPRECATED",
    };

    for (size_t bit = 0; bit < sizeof names / sizeof *names; bit++) {
        if (type & 1 << bit) {
            return names[bit];
        }
    }
    return "E_UNKNOWN";
}

static bool ends_script(int type)
{
    bool is_handled =
        Z_TYPE(EG(user_error_handler)) != IS_UNDEF && EG(user_error_handler_error_reporting) & type;

    return type & (E_ERROR | E_PARSE | E_CORE_ERROR | E_COMPILE_ERROR) ||
           (type & (E_USER_ERROR | E_RECOVERABLE_ERROR) && !is_handled);
}

/*
 * Database errors quote values, also when they come back in a warning or an exception.
 * A message that is raised while a driver runs is one, in whatever language.
 */
static const char *find_sql_error(const char *message, size_t length)
{
    static const char *const signs[] = {"SQLSTATE[",
                                        "Query failed: ",
                                        "Duplicate entry ",
                                        "SQL syntax",
                                        " value: '",
                                        "near \"",
                                        "unrecognized token: ",
                                        "Unable to execute statement: ",
                                        " with params ",
                                        "»",
                                        "«"};
    const char *first = run.is_listening ? message : NULL;

    for (size_t i = 0; i < sizeof signs / sizeof *signs; i++) {
        const char *found = memmem(message, length, signs[i], strlen(signs[i]));
        first = found && (!first || found < first) ? found : first;
    }
    return first;
}

/* An exception that was turned into text has its trace there, with the start of every argument. */
static size_t length_without_trace(const char *message, size_t length)
{
    static const char heading[] = "\nStack trace:\n";
    const char *trace = memmem(message, length, heading, sizeof heading - 1);

    return trace ? (size_t)(trace - message) : length;
}

void xp_error_add_message(xp_text_t *text, const char *message, size_t length)
{
    length = length_without_trace(message, length);

    const xp_secrets_t *secrets = xp_php_secrets();
    const char *sql_error = xp_sql_errors_may_leak() ? find_sql_error(message, length) : NULL;
    size_t plain = sql_error ? (size_t)(sql_error - message) : length;

    /* The request has secrets that there was no room to remember. */
    if (!secrets->rules) {
        xp_text_add(text, XP_REDACTED);
        return;
    }
    xp_redact_text(text, secrets, message, plain);
    if (sql_error) {
        xp_redact_sql_error(text, secrets, sql_error, length - plain);
    }
}

static uint32_t begin_event(int type, uint32_t line, bool is_silenced, bool is_fatal)
{
    xp_run.last_key++;
    XP_JOURNAL(&xp_run.journal, XP_EVENT_ERROR, xp_run.last_key, xp_run_now(), line, is_silenced,
               is_fatal);
    xp_journal_string(&xp_run.journal, type_name(type));
    return xp_run.last_key;
}

void xp_error_begin_exception(uint64_t time_us, uint32_t line, bool is_fatal, uint32_t stack_key)
{
    xp_run.has_failed |= is_fatal;
    xp_run.last_key++;
    XP_JOURNAL(&xp_run.journal, XP_EVENT_ERROR, xp_run.last_key, time_us, line, false, is_fatal,
               stack_key);
    xp_journal_string(&xp_run.journal, type_name(E_ERROR));
}

static size_t unescape_html(char *plain, size_t size, const char *html, size_t length)
{
    static const struct {
        const char *entity;
        char byte;
    } entities[] = {
        {"&amp;", '&'}, {"&quot;", '"'}, {"&#039;", '\''}, {"&lt;", '<'}, {"&gt;", '>'}};
    size_t used = 0;

    for (size_t at = 0; at < length && used < size - 1; at++, used++) {
        plain[used] = html[at];
        for (size_t i = 0; html[at] == '&' && i < sizeof entities / sizeof *entities; i++) {
            if (xp_starts_with(html + at, length - at, entities[i].entity)) {
                plain[used] = entities[i].byte;
                at += strlen(entities[i].entity) - 1;
            }
        }
    }
    plain[used] = '\0';
    return used;
}

/* The message as a person would read it, and as secrets are spelled. Lasts until the next call. */
static const char *plain_message(size_t *length, int type, const zend_string *message)
{
    static char plain[4 * XP_ERROR_MESSAGE_LIMIT];
    const char *text = ZSTR_VAL(message);

    *length = length_without_trace(text, ZSTR_LEN(message));

    /* With html_errors, built-in functions escape theirs before anyone hears them. */
    if (PG(html_errors) && type & (E_WARNING | E_NOTICE) && memchr(text, '&', *length)) {
        *length = unescape_html(plain, sizeof plain, text, *length);
        return plain;
    }
    return text;
}

static uint32_t list_error(int type, const zend_string *file, uint32_t line,
                           const zend_string *message, bool is_silenced, bool is_fatal)
{
    xp_journal_t *journal = &xp_run.journal;
    size_t length;
    const char *plain = plain_message(&length, type, message);

    xp_stack_record(EG(current_execute_data), NULL);

    uint32_t key = begin_event(type, line, is_silenced, is_fatal);
    xp_text_t text = xp_journal_open_text(journal, XP_ERROR_MESSAGE_LIMIT);

    xp_error_add_message(&text, plain, length);
    xp_journal_close_text(journal, &text);
    run.shortened += text.cut;
    if (file) {
        xp_journal_bytes(journal, ZSTR_VAL(file), ZSTR_LEN(file), XP_ERROR_PATH_LIMIT);
    }
    xp_journal_publish(journal);
    return key;
}

static void record_fatal(int type, const zend_string *file, uint32_t line,
                         const zend_string *message)
{
    xp_run.has_failed = true;
    if (run.fatal++ >= MAX_FATAL) {
        return;
    }
    /* The call that ran out of time or memory will not return to be sampled. */
    xp_samples_settle(xp_run_now());
    if (!xp_starts_with(ZSTR_VAL(message), ZSTR_LEN(message), "uncaught ") ||
        !xp_exception_record_uncaught(file, line)) {
        list_error(type, file, line, message, false, true);
    }
}

static size_t index_of(uint64_t hash, size_t size)
{
    return (hash * UINT64_C(0x9E3779B97F4A7C15) >> 32) % size;
}

/* @return the entry with this hash, or else the empty one where it belongs */
static seen_t *find_seen(seen_t *table, size_t size, uint64_t hash)
{
    size_t index = index_of(hash, size);

    while (table[index].key != 0 && table[index].hash != hash) {
        index = (index + 1) % size;
    }
    return &table[index];
}

static unlisted_t *find_unlisted(uint64_t hash)
{
    unlisted_t *bucket = unlisted[index_of(hash, UNLISTED_BUCKETS)];
    unlisted_t *rarest = bucket;

    for (size_t i = 0; i < BUCKET_SIZE; i++) {
        if (bucket[i].hash == hash) {
            return &bucket[i];
        }
        rarest = bucket[i].count < rarest->count ? &bucket[i] : rarest;
    }
    *rarest = (unlisted_t){hash, 0};
    return rarest;
}

/* Count an error of a place that is not listed. @return its count if it is to be listed, else 0 */
static uint64_t admit_place(uint64_t hash)
{
    if (run.places < MAX_PLACES) {
        return 1;
    }
    uint32_t late = run.places - MAX_PLACES;
    unlisted_t *place = find_unlisted(hash);
    uint64_t count = ++place->count;

    if (late == MAX_LATE_PLACES || count < UINT64_C(2) << late / PLACES_PER_DOUBLING) {
        return 0;
    }
    place->count = 0;
    return count;
}

static void record_other(int type, zend_string *file, uint32_t line, const zend_string *message)
{
    bool is_silenced = !(EG(error_reporting) & type);
    uint64_t message_hash = zend_hash_func(ZSTR_VAL(message), MIN(ZSTR_LEN(message), 256));
    uint64_t place_hash = (file ? zend_string_hash_val(file) : 0) +
                          ((uint64_t)line << 17 | (uint64_t)type << 1 | is_silenced);
    uint64_t hash = message_hash * 31 + place_hash;
    seen_t *entry = find_seen(seen, TABLE_SIZE, hash);
    uint32_t *listed = &run.listed[is_silenced];
    bool is_by_place = entry->key == 0 && *listed == MAX_LISTED && !is_silenced;

    if (is_by_place) {
        hash = place_hash;
        entry = find_seen(places, PLACES_SIZE, hash);
        listed = &run.places;
    }
    if (entry->key != 0) {
        entry->count++;
        run.dropped += entry->message_hash != message_hash;
        return;
    }
    uint64_t count = is_by_place ? admit_place(hash) : *listed < MAX_LISTED;

    if (count > 0 && xp_run_has_room()) {
        ++*listed;
        run.uncounted -= count - 1;
        *entry = (seen_t){hash, message_hash, count,
                          list_error(type, file, line, message, is_silenced, false)};
    } else {
        run.dropped++;
        run.uncounted += !is_silenced;
    }
}

static void observe(int type, zend_string *file, uint32_t line, zend_string *message)
{
    if (!xp_run.is_recording || !message) {
        return;
    }
    int saved_errno = errno;

    type &= E_ALL;
    if (run.is_listening && type == E_WARNING && !run.has_heard) {
        size_t length;

        run.has_heard = true;
        strlcpy(heard, plain_message(&length, type, message), sizeof heard);
    }
    if (ends_script(type)) {
        record_fatal(type, file, line, message);
    } else {
        record_other(type, file, line, message);
    }
    errno = saved_errno;
}

void xp_errors_listen(void)
{
    run.is_listening = true;
    run.has_heard = false;
}

const char *xp_errors_heard(void)
{
    const zend_string *message = EG(exception) ? xp_exception_message(EG(exception)) : NULL;

    run.is_listening = false;
    return message ? ZSTR_VAL(message) : run.has_heard ? heard : NULL;
}

static void startup(void)
{
    zend_observer_error_register(observe);
}

static void write_repeats(seen_t *table, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if (table[i].count > 1) {
            XP_JOURNAL(&xp_run.journal, XP_EVENT_REPEATS, table[i].key, table[i].count);
        }
        table[i] = (seen_t){0};
    }
}

static void end(void)
{
    if (run.listed[0] + run.listed[1] > 0) {
        write_repeats(seen, TABLE_SIZE);
    }
    if (run.places > 0) {
        write_repeats(places, PLACES_SIZE);
    }
    if (run.places >= MAX_PLACES) {
        memset(unlisted, 0, sizeof unlisted);
    }
    if (run.uncounted > 0) {
        XP_JOURNAL(&xp_run.journal, XP_EVENT_ERROR_TOTAL, run.uncounted);
    }
    xp_journal_cut(&xp_run.journal, "errors", run.dropped + run.shortened);
    memset(&run, 0, sizeof run);
}

const xp_recorder_t xp_error_recorder = {.startup = startup, .end = end};
