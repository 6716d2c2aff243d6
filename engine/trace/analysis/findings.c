/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/trace/analysis/findings.h"

#include <stdlib.h>
#include <string.h>

#include <apr_strings.h>

#include "engine/base/hash.h"
#include "engine/base/idmap.h"
#include "engine/protocol/url.h"

/* docs/findings.md states these. */
enum {
    LOOPED_QUERIES = 10,
    SCATTERED_QUERIES = 25,
    DUPLICATE_QUERIES = 3,
    SLOW_US = 100000,
    SERIAL_CALLS = 3,
    WAIT_US = 20000,
    FPM_WAIT_US = 50000,
    HOT_CPU_US = 40000,
    HOT_PERCENT = 20,
    MEMORY_PERCENT = 70,
    MAX_FINDINGS = 30,
};

static const char *const NAMES[XP_FINDING_KIND_COUNT] = {
    "n-plus-one",  "duplicate-query", "slow-query", "slow-remote",  "serial-remote",
    "sleep",       "session-lock",    "lock",       "hot-function", "memory",
    "opcache-off", "opcache-full",    "fpm-wait"};

const char *xp_finding_name(xp_finding_kind_t kind)
{
    return NAMES[kind];
}

/* Evidence for one finding, which may yet prove too slight. */
typedef struct {
    xp_finding_kind_t kind;
    xp_group_t group; /* its time_us is the sum of what was seen */
    int64_t longest_us;
    uint64_t most_from_one_stack;
} suspect_t;

typedef struct {
    const xp_trace_t *trace;
    const xp_summary_t *summary;
    const xp_attribution_t *attribution;
    apr_array_header_t *suspects;
    xp_idmap_t by_id;
    xp_idmap_t times_by_stack;
} search_t;

static void suspect(search_t *search, xp_finding_kind_t kind, const char *subject, xp_stack_t stack,
                    int64_t time_us)
{
    xp_group_t group = xp_group_make(XP_GROUP_FINDING, NAMES[kind], subject);

    group.site = xp_attribution_location(search->attribution, stack);
    xp_group_identify(&group);

    uint64_t *slot = xp_idmap_slot(&search->by_id, group.id);
    if (*slot == 0) {
        APR_ARRAY_PUSH(search->suspects, suspect_t) = (suspect_t){kind, group, 0, 0};
        *slot = (uint64_t)search->suspects->nelts;
    }
    suspect_t *known = XP_AT(search->suspects, *slot - 1, suspect_t);
    uint64_t times = ++*xp_idmap_slot(&search->times_by_stack, group.id + stack);
    if (times > known->most_from_one_stack) {
        known->most_from_one_stack = times;
    }
    known->group.count++;
    known->group.time_us += time_us;
    if (time_us > known->longest_us) {
        known->longest_us = time_us;
        known->group.site = group.site;
    }
}

/* Equal text means an equal result only for a read of a table, with its values in sight. */
static bool is_repeatable(const xp_trace_call_t *query, const char *fingerprint)
{
    return !query->prepared && strncasecmp(fingerprint, "SELECT ", 7) == 0 &&
           strstr(query->subject, "'?'") == NULL && strcasestr(fingerprint, " FROM ") != NULL &&
           strstr(query->subject, "= ?") == NULL;
}

static void examine_queries(search_t *search, const char *const *fingerprints)
{
    const apr_array_header_t *queries = search->trace->calls;
    xp_idmap_t seen;

    xp_idmap_init(&seen, search->trace->pool);
    for (int i = 0; i < queries->nelts; i++) {
        const xp_trace_call_t *query = XP_AT(queries, i, xp_trace_call_t);

        if (query->kind != XP_CALL_SQL) {
            continue;
        }
        uint64_t *times = xp_idmap_slot(&seen, xp_hash_text(query->subject, 0));
        bool is_repeat = ++*times > 1 && is_repeatable(query, fingerprints[i]);

        suspect(search, is_repeat ? XP_FINDING_DUPLICATE_QUERY : XP_FINDING_N_PLUS_ONE,
                fingerprints[i], query->stack, query->duration_us);
        if (query->duration_us >= SLOW_US) {
            suspect(search, XP_FINDING_SLOW_QUERY, fingerprints[i], query->stack,
                    query->duration_us);
        }
    }
}

static bool overlaps(int64_t start, int64_t duration, int64_t other_start, int64_t other_duration)
{
    return start < other_start + other_duration && other_start < start + duration;
}

static bool ran_alone(const apr_array_header_t *calls, int index)
{
    const xp_trace_call_t *call = XP_AT(calls, index, xp_trace_call_t);

    for (int i = index > 0 ? index - 1 : 0; i <= index + 1 && i < calls->nelts; i++) {
        const xp_trace_call_t *other = XP_AT(calls, i, xp_trace_call_t);

        if (i != index &&
            overlaps(call->start_us, call->duration_us, other->start_us, other->duration_us)) {
            return false;
        }
    }
    return true;
}

static void examine_remote(search_t *search)
{
    apr_array_header_t *calls = apr_array_make(search->trace->pool, 0, sizeof(xp_trace_call_t));

    for (int i = 0; i < search->trace->calls->nelts; i++) {
        if (XP_AT(search->trace->calls, i, xp_trace_call_t)->kind == XP_CALL_HTTP) {
            APR_ARRAY_PUSH(calls, xp_trace_call_t) =
                *XP_AT(search->trace->calls, i, xp_trace_call_t);
        }
    }
    for (int i = 0; i < calls->nelts; i++) {
        const xp_trace_call_t *call = XP_AT(calls, i, xp_trace_call_t);

        if (call->duration_us >= SLOW_US) {
            suspect(search, XP_FINDING_SLOW_REMOTE, xp_url_host(call->subject, search->trace->pool),
                    call->stack, call->duration_us);
        }
        if (ran_alone(calls, i)) {
            suspect(search, XP_FINDING_SERIAL_REMOTE, "", call->stack, call->duration_us);
        }
    }
}

static void examine_waits(search_t *search)
{
    const xp_trace_t *trace = search->trace;

    for (int i = 0; i < trace->calls->nelts; i++) {
        const xp_trace_call_t *span = XP_AT(trace->calls, i, xp_trace_call_t);
        xp_finding_kind_t kind = span->kind == XP_CALL_SLEEP          ? XP_FINDING_SLEEP
                                 : span->kind == XP_CALL_SESSION_LOCK ? XP_FINDING_SESSION_LOCK
                                                                      : XP_FINDING_LOCK;

        if (xp_call_kinds[span->kind].list == XP_LIST_SPANS && xp_call_is_wait(span)) {
            suspect(search, kind, span->subject, span->stack, span->duration_us);
        }
    }
    for (int i = 0; i < trace->phases->nelts; i++) {
        const xp_trace_phase_t *phase = XP_AT(trace->phases, i, xp_trace_phase_t);

        if (strcmp(phase->name, XP_PHASE_FPM_WAIT) == 0) {
            suspect(search, XP_FINDING_FPM_WAIT, "", XP_STACK_NONE, phase->duration_us);
        }
    }
}

/* A built-in function's time counts as its caller's own. */
static xp_stack_t without_built_ins(const xp_trace_t *trace, xp_stack_t stack)
{
    while (stack != XP_STACK_NONE && xp_trace_stack_frame(trace, stack)->file[0] == '\0') {
        stack = xp_trace_stack_parent(trace, stack);
    }
    return stack;
}

static void mark_waiting(bool *is_waiting, const xp_trace_t *trace, xp_stack_t stack)
{
    is_waiting[without_built_ins(trace, stack)] = true;
}

/* The stacks from which queries, remote calls and waits were made: no CPU is spent there. */
static const bool *waiting_stacks(const xp_trace_t *trace)
{
    bool *is_waiting = apr_pcalloc(trace->pool, (size_t)trace->nodes->nelts * sizeof(bool));

    for (int i = 0; i < trace->calls->nelts; i++) {
        const xp_trace_call_t *span = XP_AT(trace->calls, i, xp_trace_call_t);

        if (xp_call_is_wait(span)) {
            mark_waiting(is_waiting, trace, span->stack);
        }
    }
    /* Callbacks of the call that waits, such as curl's, can be charged with the wait too. */
    is_waiting[XP_STACK_NONE] = false;
    for (xp_stack_t stack = 1; stack < (xp_stack_t)trace->nodes->nelts; stack++) {
        xp_stack_t parent = xp_trace_stack_parent(trace, stack);

        is_waiting[stack] |=
            is_waiting[parent] && (xp_trace_stack_frame(trace, stack)->file[0] == 0 ||
                                   xp_trace_stack_frame(trace, parent)->file[0] == 0);
    }
    return is_waiting;
}

static void examine_samples(search_t *search)
{
    const xp_trace_t *trace = search->trace;

    if (search->summary->cpu_us < HOT_CPU_US && !trace->partial) {
        return;
    }
    const bool *is_waiting = waiting_stacks(trace);
    int64_t *time_at = apr_pcalloc(trace->pool, (size_t)trace->nodes->nelts * sizeof *time_at);

    for (int i = 0; i < trace->samples->nelts; i++) {
        const xp_trace_sample_t *sample = XP_AT(trace->samples, i, xp_trace_sample_t);

        if (!is_waiting[sample->stack]) {
            time_at[without_built_ins(trace, sample->stack)] += sample->duration_us;
        }
    }
    for (xp_stack_t stack = 1; stack < (xp_stack_t)trace->nodes->nelts; stack++) {
        if (time_at[stack] > 0) {
            suspect(search, XP_FINDING_HOT_FUNCTION, xp_trace_stack_frame(trace, stack)->name,
                    stack, time_at[stack]);
        }
    }
}

/* Compiling is seen as time at a file's top level, where the `require` stands. */
static int64_t compile_time(const xp_trace_t *trace)
{
    int64_t time_us = 0;

    for (int i = 0; i < trace->samples->nelts; i++) {
        const xp_trace_sample_t *sample = XP_AT(trace->samples, i, xp_trace_sample_t);

        if (sample->stack != XP_STACK_NONE) {
            const char *dot = strrchr(xp_trace_stack_frame(trace, sample->stack)->name, '.');

            if (dot != NULL && strcmp(dot, ".php") == 0) {
                time_us += sample->duration_us;
            }
        }
    }
    return time_us;
}

static void examine_runtime(search_t *search)
{
    const xp_trace_t *trace = search->trace;

    if (trace->memory_limit > 0 &&
        trace->memory_peak >= trace->memory_limit / 100 * MEMORY_PERCENT) {
        suspect(search, XP_FINDING_MEMORY, "", trace->memory_stack, 0);
    }
    if (trace->opcache == XP_OPCACHE_OFF || trace->opcache == XP_OPCACHE_FULL) {
        suspect(search,
                trace->opcache == XP_OPCACHE_OFF ? XP_FINDING_OPCACHE_OFF : XP_FINDING_OPCACHE_FULL,
                "", XP_STACK_NONE, compile_time(trace));
    }
}

/* Wall time in one function may only mean that the machine was busy, so scale it to CPU time. */
static bool is_hot(const search_t *search, int64_t time_us)
{
    double php_us = (double)search->summary->layer_us[XP_LAYER_PHP];
    double share = (double)time_us >= php_us ? 1 : (double)time_us / php_us;
    double cpu_us = search->trace->partial ? php_us : (double)search->summary->cpu_us;

    return time_us >= HOT_CPU_US && share * 100 >= HOT_PERCENT && share * cpu_us >= HOT_CPU_US;
}

/* Whether the evidence suffices. If so, time_us becomes the time that could be saved. */
static bool convict(suspect_t *suspect, const search_t *search)
{
    xp_group_t *group = &suspect->group;

    switch (suspect->kind) {
    case XP_FINDING_N_PLUS_ONE:
        group->time_us -= group->time_us / group->count;
        return (suspect->most_from_one_stack >= LOOPED_QUERIES ||
                group->count >= SCATTERED_QUERIES) &&
               strchr(group->name, '?') != NULL;
    case XP_FINDING_DUPLICATE_QUERY:
        return group->count >= DUPLICATE_QUERIES - 1;
    case XP_FINDING_SERIAL_REMOTE:
        group->time_us -= suspect->longest_us;
        return group->count >= SERIAL_CALLS && group->time_us >= WAIT_US;
    case XP_FINDING_SLEEP:
    case XP_FINDING_SESSION_LOCK:
    case XP_FINDING_LOCK:
        return group->time_us >= WAIT_US;
    case XP_FINDING_FPM_WAIT:
        return group->time_us >= FPM_WAIT_US;
    case XP_FINDING_HOT_FUNCTION:
        group->count = 1;
        return is_hot(search, group->time_us);
    default:
        return true;
    }
}

static const char *describe(const suspect_t *suspect, const xp_trace_t *trace)
{
    const xp_group_t *group = &suspect->group;
    const char *who = group->site.function[0] != '\0' ? group->site.function : "The script";
    apr_pool_t *pool = trace->pool;
    int count = (int)group->count;
    double ms = (double)group->time_us / 1000;
    double longest_ms = (double)suspect->longest_us / 1000;
    const double mib = 1024 * 1024;

    switch (suspect->kind) {
    case XP_FINDING_N_PLUS_ONE:
        return apr_psprintf(pool, "%s ran %d queries that differ only in their values.", who,
                            count);
    case XP_FINDING_DUPLICATE_QUERY:
        return apr_psprintf(pool, "%s repeated %d queries that had already been run.", who, count);
    case XP_FINDING_SLOW_QUERY:
        return apr_psprintf(pool, "%s ran a query that took %.0f ms.", who, longest_ms);
    case XP_FINDING_SLOW_REMOTE:
        return apr_psprintf(pool, "%s waited %.0f ms for %s.", who, longest_ms, group->name);
    case XP_FINDING_SERIAL_REMOTE:
        return apr_psprintf(pool, "%s made %d remote calls one after another.", who, count);
    case XP_FINDING_SLEEP:
        return apr_psprintf(pool, "%s slept for %.0f ms in %s().", who, ms, group->name);
    case XP_FINDING_SESSION_LOCK:
        return apr_psprintf(pool, "%s waited %.0f ms for the session's lock.", who, ms);
    case XP_FINDING_LOCK:
        return apr_psprintf(pool, "%s waited %.0f ms for a lock in %s().", who, ms, group->name);
    case XP_FINDING_HOT_FUNCTION:
        return apr_psprintf(pool, "%s spent %.0f ms in its own code.", group->name, ms);
    case XP_FINDING_MEMORY:
        return apr_psprintf(pool, "Memory peaked at %.1f MiB of the %.1f MiB allowed%s%s.",
                            (double)trace->memory_peak / mib, (double)trace->memory_limit / mib,
                            group->site.function[0] != '\0' ? ", and grew most in " : "",
                            group->site.function);
    case XP_FINDING_OPCACHE_OFF:
        return "Opcache is off, so every request compiles its files anew.";
    case XP_FINDING_OPCACHE_FULL:
        return "Opcache is full, so some files are compiled on every request. Raise "
               "opcache.memory_consumption or opcache.max_accelerated_files.";
    default:
        return apr_psprintf(pool,
                            "The request waited %.0f ms for a PHP-FPM worker. Is "
                            "pm.max_children too low?",
                            ms);
    }
}

static int costliest_first(const void *left, const void *right)
{
    const xp_group_t *a = &((const suspect_t *)left)->group;
    const xp_group_t *b = &((const suspect_t *)right)->group;

    return a->time_us != b->time_us ? (a->time_us < b->time_us ? 1 : -1)
                                    : (a->id > b->id) - (a->id < b->id);
}

void xp_findings_add(xp_digest_t *digest, const xp_trace_t *trace,
                     const xp_attribution_t *attribution, const char *const *names)
{
    search_t search = {.trace = trace, .summary = &digest->summary, .attribution = attribution};
    int convicted = 0;

    search.suspects = apr_array_make(trace->pool, trace->calls->nelts + 4, sizeof(suspect_t));
    xp_idmap_init(&search.by_id, trace->pool);
    xp_idmap_init(&search.times_by_stack, trace->pool);
    examine_queries(&search, names);
    examine_remote(&search);
    /* An event stream waits between its events by design. */
    if (!digest->summary.stream) {
        examine_waits(&search);
    }
    examine_samples(&search);
    examine_runtime(&search);

    suspect_t *suspects = (suspect_t *)search.suspects->elts;
    for (int i = 0; i < search.suspects->nelts; i++) {
        if (convict(&suspects[i], &search)) {
            suspects[convicted++] = suspects[i];
        }
    }
    qsort(suspects, (size_t)convicted, sizeof *suspects, costliest_first);
    for (int i = 0; i < convicted && i < MAX_FINDINGS; i++) {
        suspects[i].group.message = describe(&suspects[i], trace);
        APR_ARRAY_PUSH(digest->groups, xp_group_t) = suspects[i].group;
        digest->summary.finding_kinds |= 1 << suspects[i].kind;
    }
}
