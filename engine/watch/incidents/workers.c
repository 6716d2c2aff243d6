/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/watch/incidents/workers.h"

#include <stdlib.h>
#include <string.h>

#include <apr_file_io.h>
#include <apr_strings.h>

#include "engine/watch/detect/saturation.h"
#include "engine/watch/explain/words.h"
#include "engine/watch/records/view.h"

#define MAX_WAITS 10
#define MAX_REQUESTS 20
#define MAX_LOCK_LINES 100000

/*
 * The processes that hold a file lock for which another waits. PHP's sessions use such locks too.
 * In /proc/locks, a holder's line "7: FLOCK ADVISORY WRITE 123 ..." is followed by "7: -> ...".
 * @return an object with a member for each pid
 */
static json_t *find_lock_holders(apr_pool_t *pool)
{
    json_t *holders = xp_json_keep(json_object(), pool);
    const char *holder = "";
    apr_file_t *file;
    char line[256];

    if (apr_file_open(&file, "/proc/locks", APR_FOPEN_READ | APR_FOPEN_BUFFERED, 0, pool) !=
        APR_SUCCESS) {
        return holders;
    }
    for (int i = 0; i < MAX_LOCK_LINES && apr_file_gets(line, sizeof line, file) == APR_SUCCESS;
         i++) {
        char *rest;
        const char *word = apr_strtok(line, " ", &rest);
        int column = 0;

        for (; word != NULL && column < 4 && strcmp(word, "->") != 0; column++) {
            word = apr_strtok(NULL, " ", &rest);
        }
        if (word != NULL && column == 4) {
            holder = apr_pstrdup(pool, word);
        } else if (word != NULL) {
            json_object_set_new(holders, holder, json_true());
        }
    }
    apr_file_close(file);
    return holders;
}

static json_t *describe_request(const json_t *request, const json_t *holders, apr_pool_t *pool)
{
    const char *pid = apr_ltoa(pool, (long)xp_json_number_at(request, "pid"));

    // clang-format off
    return json_pack("{sO? sO? so sO? sO? so so sO? sb}",
        "id", json_object_get(request, "id"),
        "endpoint", json_object_get(request, "endpoint"),
        "vhost", xp_json_text_or_null(xp_json_string_at(request, "vhost")),
        "elapsed_ms", json_object_get(request, "elapsed_ms"),
        "phase", json_object_get(request, "phase"),
        "activity", xp_json_text_or_null(xp_json_string_at(request, "activity.kind")),
        "subject", xp_json_text_or_null(xp_json_string_at(request, "activity.group")),
        "cause", json_object_get(request, "cause"),
        "holds_lock", xp_record_has(request, "phase", XP_PHASE_PHP) &&
                      json_object_get(holders, pid) != NULL);
    // clang-format on
}

/* Requests that do the same in the same place are one wait. The commonest comes first. */
static void count_wait(json_t *waits, const json_t *request, apr_pool_t *pool)
{
    static const char *const members[] = {"phase", "activity", "subject", "cause"};
    json_t *wait = xp_json_keep(json_object(), pool);
    size_t place = 0;

    for (size_t i = 0; i < sizeof members / sizeof *members; i++) {
        json_object_set(wait, members[i], json_object_get(request, members[i]));
    }
    for (; place < json_array_size(waits); place++) {
        json_object_set(wait, "count", json_object_get(json_array_get(waits, place), "count"));
        if (json_equal(wait, json_array_get(waits, place))) {
            break;
        }
    }
    int64_t count = place < json_array_size(waits) ? xp_json_number_at(wait, "count") + 1 : 1;

    json_object_set_new(wait, "count", json_integer(count));
    json_array_remove(waits, place);
    while (place > 0 && xp_json_number_at(json_array_get(waits, place - 1), "count") < count) {
        place--;
    }
    json_array_insert(waits, place, wait);
}

static const char *describe_wait(const json_t *wait, apr_pool_t *pool)
{
    static const struct {
        const char *activity;
        const char *words;
    } phrases[] = {{"query", "waiting for the query"},
                   {"remote", "waiting for"},
                   {"lock", "waiting for a lock"},
                   {"sleep", "sleeping"},
                   {"span", "running PHP"},
                   {"", "running PHP"}};
    const char *activity = xp_json_string_at(wait, "activity");
    const char *subject = xp_json_string_at(wait, "subject");
    const char *words = apr_psprintf(pool, "waiting for the %s call", activity);
    const json_t *cause = json_object_get(wait, "cause");
    int64_t count = xp_json_number_at(wait, "count");

    for (size_t i = 0; i < sizeof phrases / sizeof *phrases; i++) {
        words = strcmp(activity, phrases[i].activity) == 0 ? phrases[i].words : words;
    }
    if (!xp_record_has(wait, "phase", XP_PHASE_PHP)) {
        words = apr_pstrcat(pool, "in httpd's phase ", xp_json_string_at(wait, "phase"), NULL);
    }
    return apr_psprintf(pool, "%s %s%s%s%s%s", xp_words_count(count, "is", "are", pool), words,
                        subject[0] != '\0' ? " " : "", xp_words_brief(subject, pool),
                        json_is_object(cause) ? " in " : "", xp_words_place(cause, pool));
}

static const char *write_message(const json_t *workers, apr_pool_t *pool)
{
    const json_t *wait = xp_json_at(workers, "waits.0");
    const json_t *first = xp_json_at(workers, "requests.0");
    int64_t queued = xp_json_number_at(workers, "queued");
    int64_t idle = xp_json_number_at(workers, "idle_connections");
    const char *message =
        queued > 0 ? apr_psprintf(pool, "PHP-FPM has no free worker, and %s for one.",
                                  xp_words_count(queued, "request waits", "requests wait", pool))
                   : apr_psprintf(pool, "All %d of httpd's workers are busy.",
                                  (int)xp_json_number_at(workers, "limit"));

    if (queued == 0 && idle > xp_json_number_at(wait, "count")) {
        return apr_psprintf(pool,
                            "%s %s a connection without serving a request. Lower KeepAliveTimeout, "
                            "or use the event MPM.",
                            message, xp_words_count(idle, "holds", "hold", pool));
    }
    if (wait == NULL) {
        return message;
    }
    return apr_psprintf(
        pool, "%s Of the busy ones, %s. %s %s, which has run for %s.", message,
        describe_wait(wait, pool),
        json_is_true(json_object_get(first, "holds_lock")) ? "The lock is held by"
                                                           : "The oldest is",
        xp_words_brief(xp_json_string_at(first, "endpoint"), pool),
        xp_words_duration(xp_clamp(xp_json_number_at(first, "elapsed_ms"), XP_DAY) * 1000, pool));
}

static void shorten(json_t *array, size_t size)
{
    while (json_array_size(array) > size) {
        json_array_remove(array, json_array_size(array) - 1);
    }
}

json_t *xp_workers_describe(xp_reason_t *reason, const json_t *inflight,
                            const xp_segment_t *segment, apr_pool_t *pool)
{
    const json_t *holders = find_lock_holders(pool);
    json_t *waits = json_array();
    json_t *requests = json_array();
    size_t holder_count = 0;
    int queued = 0;
    const json_t *request;
    size_t i;

    json_array_foreach(json_object_get(inflight, "requests"), i, request) {
        queued += xp_is_queued(request);
        if (xp_record_has(request, "phase", XP_PHASE_FPM_WAIT) ||
            xp_record_has(request, "origin", "job")) {
            continue;
        }
        json_t *row = describe_request(request, holders, pool);

        count_wait(waits, row, pool);
        json_array_insert_new(requests,
                              json_is_true(json_object_get(row, "holds_lock"))
                                  ? holder_count++
                                  : json_array_size(requests),
                              row);
    }
    shorten(waits, MAX_WAITS);
    shorten(requests, MAX_REQUESTS);

    json_t *workers = xp_json_pack(
        pool, "{sI sI si so so}", "limit", (json_int_t)segment->workers.limit, "idle_connections",
        (json_int_t)segment->workers.idle, "queued", queued, "waits", waits, "requests", requests);

    *reason = xp_reason_unknown(pool);
    reason->clause = write_message(workers, pool);
    if (json_array_size(waits) > 0) {
        reason->cause = xp_json_at(waits, "0.cause");
    }
    for (i = 0; i < json_array_size(requests) && i < XP_MAX_EXAMPLES; i++) {
        json_array_append(reason->examples, json_object_get(json_array_get(requests, i), "id"));
    }
    return workers;
}
