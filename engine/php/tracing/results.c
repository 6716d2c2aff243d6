/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/tracing/results.h"

#include "engine/php/tracing/samples.h"

/* Past this many, the source that has been unused for longest is forgotten. */
#define MAX_SOURCES 64

/*
 * Waits go into the journal once they have lengthened the query by a millisecond and by an eighth.
 * So a million rows take a few dozen events, and a worker that dies loses little of their time.
 */
#define LEAST_WRITTEN_NS 1000000
#define LEAST_WRITTEN_PART 8

typedef struct {
    xp_sql_query_t query;
    uint64_t unwritten_ns;
    uint64_t last_use;
    bool is_awaited;
    uint64_t others_us; /* xp_sql_total_us() when an awaited query was sent */
} result_t;

static struct {
    size_t count;
    uint64_t uses;
    const void *sources[MAX_SOURCES]; /* apart from the results, so that a search is quick */
    result_t results[MAX_SOURCES];
} run;

static result_t *find(const void *source)
{
    for (size_t i = run.count; i-- > 0;) {
        if (run.sources[i] == source) {
            return &run.results[i];
        }
    }
    return NULL;
}

static void write_waits(result_t *result, const char *error)
{
    xp_sql_query_lengthen(&result->query, result->unwritten_ns / XP_NS_PER_US, error);
    result->unwritten_ns %= XP_NS_PER_US;
}

/*
 * An awaited query has run since it was sent. Time that other queries have been charged with
 * meanwhile is left out, so that queries which run side by side count their common time once.
 */
static uint64_t awaited_ns(const result_t *result, uint64_t now_ns)
{
    uint64_t start_us = result->query.activity.start_us + xp_sql_total_us() - result->others_us;

    return now_ns - MIN(now_ns, start_us * XP_NS_PER_US);
}

static void drop(result_t *result)
{
    size_t index = (size_t)(result - run.results);

    /* The current stack is no longer the query's, so it is too late to list it. */
    xp_sql_query_release(&result->query);
    if (!result->is_awaited && result->unwritten_ns >= XP_NS_PER_US) {
        write_waits(result, NULL);
    }
    if (index < --run.count) {
        run.sources[index] = run.sources[run.count];
        *result = run.results[run.count];
    }
}

void xp_results_forget(const void *source)
{
    result_t *result = find(source);

    if (!result) {
        return;
    }
    if (result->is_awaited) {
        result->unwritten_ns = awaited_ns(result, xp_clock_now());
        result->is_awaited = false;
        write_waits(result, NULL);
    }
    drop(result);
}

static result_t *least_recently_used(void)
{
    result_t *oldest = run.results;

    for (size_t i = 1; i < run.count; i++) {
        oldest = run.results[i].last_use < oldest->last_use ? &run.results[i] : oldest;
    }
    return oldest;
}

static void add(const void *source, const xp_sql_query_t *query, bool is_awaited)
{
    if (!xp_run.is_recording || !source) {
        return;
    }
    xp_results_forget(source);
    if (run.count == MAX_SOURCES) {
        drop(least_recently_used());
    }
    run.sources[run.count] = source;

    result_t *result = &run.results[run.count++];

    *result = (result_t){*query, 0, ++run.uses, is_awaited, xp_sql_total_us()};
    xp_sql_query_keep(&result->query);
}

void xp_results_follow(const void *source, const xp_sql_query_t *query)
{
    add(source, query, false);
}

void xp_results_await(const void *source, const xp_sql_query_t *query)
{
    add(source, query, true);
}

xp_fetch_t xp_fetch_begin(const void *source)
{
    const result_t *result = find(source);

    if (!result) {
        return (xp_fetch_t){0};
    }
    if (result->is_awaited) {
        xp_blocking_begin();
    }
    xp_fetch_t fetch = {source, xp_clock_now(), result->query.hides_values};

    xp_samples_before_wait(fetch.start_ns / XP_NS_PER_US);
    if (fetch.hides_values) {
        xp_sql_hiding_begin();
    }
    return fetch;
}

void xp_fetch_end(const xp_fetch_t *fetch, const char *error)
{
    if (!fetch->source || !xp_run.is_recording) {
        return;
    }
    if (fetch->hides_values && !error) {
        xp_sql_hiding_end();
    }
    /* Looked up again: an error handler may have run other queries meanwhile. */
    result_t *result = find(fetch->source);

    if (!result) {
        return;
    }
    uint64_t now_ns = xp_samples_after_fetch();
    uint64_t least_ns = result->query.time_us * XP_NS_PER_US / LEAST_WRITTEN_PART;

    result->last_use = ++run.uses;
    result->unwritten_ns +=
        result->is_awaited ? awaited_ns(result, now_ns) : now_ns - fetch->start_ns;
    if (error || result->is_awaited || result->unwritten_ns >= MAX(least_ns, LEAST_WRITTEN_NS)) {
        write_waits(result, error);
        result->is_awaited = false;
    }
    if (error) {
        drop(result);
    }
}

static void end(void)
{
    while (run.count > 0) {
        drop(&run.results[run.count - 1]);
    }
}

const xp_recorder_t xp_result_recorder = {.end = end};
