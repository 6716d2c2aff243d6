/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/trace/analysis/findings.h"

#include <stdlib.h>
#include <string.h>

#include <apr_strings.h>

#include "engine/base/ascii.h"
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
    ROUND_TRIPS = 25,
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
    "opcache-off", "opcache-full",    "fpm-wait",   "slow-call",    "round-trips"};

const char *xp_finding_name(xp_finding_kind_t kind)
{
    return NAMES[kind];
}

/* time_us * part / whole, for a part that is no larger than the whole. */
static int64_t share_of(int64_t time_us, int64_t part, int64_t whole)
{
    return part >= whole ? time_us : (int64_t)((double)time_us * ((double)part / (double)whole));
}

/* What the trace shows of one possible finding. */
typedef struct {
    xp_finding_kind_t kind;
    xp_group_t group; /* Its time_us is the sum of all evidence, until it becomes the cost. */
    int64_t longest_us;
    int64_t most_from_one_stack;
    int64_t slow_count; /* calls whose time a finding of their own already costs */
    int64_t slow_us;
    bool hides_values;
    xp_call_kind_t call_kind; /* for a slow call and for round trips */
} candidate_t;

/* One call, sum of calls or stack that counts toward a finding. */
typedef struct {
    xp_stack_t stack;
    int64_t count;
    int64_t time_us;
    int64_t each_us; /* how long one call took; 0 for time_us / count */
    bool is_slow;    /* Its time belongs to the finding for one slow call. */
} evidence_t;

typedef struct {
    const xp_trace_t *trace;
    const xp_summary_t *summary;
    const xp_attribution_t *attribution;
    apr_array_header_t *candidates;
    xp_idmap_t by_id;
    xp_idmap_t times_by_stack;
    int64_t examined[XP_CALL_KIND_COUNT]; /* Calls that no record counts cannot be examined. */
    int64_t sqlite_us; /* SQLite runs in PHP's process, and so takes a part of its CPU time. */
} search_t;

/* @return the candidate, valid until the next call */
static candidate_t *add_evidence(search_t *search, xp_finding_kind_t kind, const char *subject,
                                 evidence_t evidence)
{
    xp_group_t group = xp_group_make(XP_GROUP_FINDING, NAMES[kind], subject);
    int64_t each_us = evidence.each_us > 0 ? evidence.each_us : evidence.time_us / evidence.count;

    group.location = xp_attribution_location(search->attribution, evidence.stack);
    xp_group_identify(&group);

    uint64_t *slot = xp_idmap_slot(&search->by_id, group.id);
    if (*slot == 0) {
        APR_ARRAY_PUSH(search->candidates, candidate_t) =
            (candidate_t){.kind = kind, .group = group};
        *slot = (uint64_t)search->candidates->nelts;
    }
    candidate_t *known = XP_AT(search->candidates, *slot - 1, candidate_t);
    uint64_t *times = xp_idmap_slot(&search->times_by_stack, group.id + evidence.stack);

    *times += (uint64_t)evidence.count;
    if ((int64_t)*times > known->most_from_one_stack) {
        known->most_from_one_stack = (int64_t)*times;
    }
    known->group.count += evidence.count;
    known->group.time_us += evidence.time_us;
    known->slow_count += evidence.is_slow ? evidence.count : 0;
    known->slow_us += evidence.is_slow ? evidence.time_us : 0;
    if (each_us > known->longest_us) {
        known->longest_us = each_us;
        known->group.location = group.location;
    }
    return known;
}

static void add_time(search_t *search, xp_finding_kind_t kind, const char *subject,
                     xp_stack_t stack, int64_t time_us)
{
    add_evidence(search, kind, subject,
                 (evidence_t){.stack = stack, .count = 1, .time_us = time_us});
}

static evidence_t evidence_of(const xp_trace_call_t *call)
{
    return (evidence_t){
        .stack = call->stack, .count = xp_call_count(call), .time_us = call->duration_us};
}

static bool is_slow(const xp_trace_call_t *call)
{
    return call->duration_us / xp_call_count(call) >= SLOW_US;
}

/* Then two queries with the same text may still have had different values. */
static bool hides_values(const xp_trace_call_t *query)
{
    return query->prepared || strstr(query->subject, "'?'") != NULL ||
           strstr(query->subject, "= ?") != NULL || strstr(query->subject, "…") != NULL;
}

/* Other statements, such as COMMIT or SELECT LAST_INSERT_ID(), are meant to be repeated. */
static bool uses_a_table(const char *fingerprint)
{
    static const char *const writes[] = {"update", "insert", "replace", "delete", NULL};
    size_t length = strcspn(fingerprint, " ");

    return xp_is_any_word(fingerprint, length, writes) ||
           (xp_is_word(fingerprint, length, "select") && strcasestr(fingerprint, " FROM ") != NULL);
}

static void examine_query(search_t *search, const xp_trace_call_t *query, const char *fingerprint,
                          bool was_seen)
{
    evidence_t distinct = evidence_of(query);
    bool is_hidden = !query->compared && hides_values(query);
    int64_t repeats = !is_hidden && uses_a_table(fingerprint)
                          ? (int64_t)query->repeats + (was_seen && !query->compared)
                          : 0;

    if (is_slow(query)) {
        add_evidence(search, XP_FINDING_SLOW_QUERY, fingerprint, distinct);
        distinct.is_slow = true;
    }
    if (repeats > 0) {
        evidence_t repeated = distinct;

        repeated.count = repeats;
        repeated.time_us = share_of(distinct.time_us, repeats, distinct.count);
        add_evidence(search, XP_FINDING_DUPLICATE_QUERY, fingerprint, repeated);
        distinct.count -= repeated.count;
        distinct.time_us -= repeated.time_us;
    }
    if (distinct.count > 0) {
        add_evidence(search, XP_FINDING_N_PLUS_ONE, fingerprint, distinct)->hides_values |=
            is_hidden;
    }
}

static void examine_queries(search_t *search, const char *const *fingerprints)
{
    const apr_array_header_t *calls = search->trace->calls;
    xp_idmap_t seen;

    xp_idmap_init(&seen, search->trace->pool);
    for (int i = 0; i < calls->nelts; i++) {
        const xp_trace_call_t *call = XP_AT(calls, i, xp_trace_call_t);

        if (call->kind == XP_CALL_SQL) {
            search->examined[XP_CALL_SQL] += xp_call_count(call);
            search->sqlite_us += strcmp(call->system, "sqlite") == 0 ? call->duration_us : 0;
            examine_query(search, call, fingerprints[i],
                          (*xp_idmap_slot(&seen, xp_hash_text(call->subject, 0)))++ > 0);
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

static void add_slow_remote(search_t *search, const xp_trace_call_t *call, int64_t shared_us)
{
    evidence_t evidence = evidence_of(call);

    evidence.each_us = call->duration_us / evidence.count;
    evidence.time_us -= shared_us;
    add_evidence(search, XP_FINDING_SLOW_REMOTE, xp_url_host(call->subject, search->trace->pool),
                 evidence);
}

static void examine_remote(search_t *search)
{
    const apr_array_header_t *calls = xp_trace_listed_calls(search->trace, XP_CALL_HTTP);
    int64_t slow_until_us = 0;

    for (int i = 0; i < search->trace->calls->nelts; i++) {
        const xp_trace_call_t *call = XP_AT(search->trace->calls, i, xp_trace_call_t);

        /* A sum does not say whether its calls ran side by side, so it is never serial. */
        if (call->kind == XP_CALL_HTTP && call->summed > 0 && is_slow(call)) {
            add_slow_remote(search, call, 0);
        }
    }
    search->examined[XP_CALL_HTTP] = calls->nelts;

    for (int i = 0; i < calls->nelts; i++) {
        const xp_trace_call_t *call = XP_AT(calls, i, xp_trace_call_t);
        evidence_t evidence = evidence_of(call);

        if (is_slow(call)) {
            int64_t end_us = call->start_us + call->duration_us;

            /* Time in which two slow calls ran is charged to the earlier. */
            add_slow_remote(search, call,
                            xp_clamp(slow_until_us - call->start_us, call->duration_us));
            slow_until_us = end_us > slow_until_us ? end_us : slow_until_us;
            evidence.is_slow = true;
        }
        if (ran_alone(calls, i)) {
            add_evidence(search, XP_FINDING_SERIAL_REMOTE, "", evidence);
        }
    }
}

/* Such as "redis GET". Keys are left out, since a loop's keys may be names with no pattern. */
static const char *round_trip_name(const xp_trace_call_t *call, const char *name, apr_pool_t *pool)
{
    return call->kind == XP_CALL_CACHE ? apr_pstrcat(pool, call->system, " ", call->operation, NULL)
                                       : name;
}

static void examine_other_calls(search_t *search, const char *const *names)
{
    const xp_trace_t *trace = search->trace;

    for (int i = 0; i < trace->calls->nelts; i++) {
        const xp_trace_call_t *call = XP_AT(trace->calls, i, xp_trace_call_t);
        evidence_t evidence = evidence_of(call);

        if (xp_call_kinds[call->kind].list != XP_LIST_CALLS || !xp_call_is_wait(call)) {
            continue;
        }
        search->examined[call->kind] += evidence.count;
        if (is_slow(call)) {
            add_evidence(search, XP_FINDING_SLOW_CALL, names[i], evidence)->call_kind = call->kind;
            evidence.is_slow = true;
        }
        add_evidence(search, XP_FINDING_ROUND_TRIPS, round_trip_name(call, names[i], trace->pool),
                     evidence)
            ->call_kind = call->kind;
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
            add_evidence(search, kind, span->subject, evidence_of(span));
        }
    }
    for (int i = 0; i < trace->phases->nelts; i++) {
        const xp_trace_phase_t *phase = XP_AT(trace->phases, i, xp_trace_phase_t);

        if (strcmp(phase->name, XP_PHASE_FPM_WAIT) == 0) {
            add_time(search, XP_FINDING_FPM_WAIT, "", XP_STACK_NONE, phase->duration_us);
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

/* Such as connecting, or fetching the rows of a query that another function ran. */
static bool is_database_work(const xp_trace_frame_t *frame)
{
    static const char *const drivers[] = {"mysqli", "pdo", "pg_", "sqlite3",
                                          XP_FRAME_FETCHING_ROWS};

    for (size_t i = 0; frame->file[0] == '\0' && i < sizeof drivers / sizeof *drivers; i++) {
        if (xp_starts_with(frame->name, strlen(frame->name), drivers[i])) {
            return true;
        }
    }
    return false;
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

        is_waiting[stack] |= is_database_work(xp_trace_stack_frame(trace, stack));
        is_waiting[stack] |=
            is_waiting[parent] && (xp_trace_stack_frame(trace, stack)->file[0] == 0 ||
                                   xp_trace_stack_frame(trace, parent)->file[0] == 0);
    }
    return is_waiting;
}

static bool lacks_opcache(const xp_trace_t *trace)
{
    return trace->opcache == XP_OPCACHE_OFF || trace->opcache == XP_OPCACHE_FULL;
}

/* Compiling is seen as time at a file's top level, where the `require` stands. */
static bool is_compiling(const xp_trace_t *trace, xp_stack_t stack)
{
    const char *dot =
        stack != XP_STACK_NONE ? strrchr(xp_trace_stack_frame(trace, stack)->name, '.') : NULL;

    return dot != NULL && strcmp(dot, ".php") == 0;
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

        if (!is_waiting[sample->stack] &&
            !(lacks_opcache(trace) && is_compiling(trace, sample->stack))) {
            time_at[without_built_ins(trace, sample->stack)] += sample->duration_us;
        }
    }
    for (xp_stack_t stack = 1; stack < (xp_stack_t)trace->nodes->nelts; stack++) {
        if (time_at[stack] > 0) {
            add_time(search, XP_FINDING_HOT_FUNCTION, xp_trace_stack_frame(trace, stack)->name,
                     stack, time_at[stack]);
        }
    }
}

static int64_t compile_time(const xp_trace_t *trace)
{
    int64_t time_us = 0;

    for (int i = 0; i < trace->samples->nelts; i++) {
        const xp_trace_sample_t *sample = XP_AT(trace->samples, i, xp_trace_sample_t);

        time_us += is_compiling(trace, sample->stack) ? sample->duration_us : 0;
    }
    return time_us;
}

static void examine_runtime(search_t *search)
{
    const xp_trace_t *trace = search->trace;

    if (trace->memory_limit > 0 &&
        trace->memory_peak >= trace->memory_limit / 100 * MEMORY_PERCENT) {
        add_time(search, XP_FINDING_MEMORY, "", trace->memory_stack, 0);
    }
    if (lacks_opcache(trace)) {
        add_time(search,
                 trace->opcache == XP_OPCACHE_OFF ? XP_FINDING_OPCACHE_OFF
                                                  : XP_FINDING_OPCACHE_FULL,
                 "", XP_STACK_NONE, compile_time(trace));
    }
}

/* Wall time in one function may only mean that the machine was busy, so scale it to CPU time. */
static bool is_hot(const search_t *search, int64_t time_us)
{
    double php_us = (double)search->summary->layer_us[XP_LAYER_PHP];
    double share = (double)time_us >= php_us ? 1 : (double)time_us / php_us;
    double php_part = search->sqlite_us > 0 ? php_us / (php_us + (double)search->sqlite_us) : 1;
    double cpu_us = search->trace->partial ? php_us : (double)search->summary->cpu_us * php_part;

    return time_us >= HOT_CPU_US && share * 100 >= HOT_PERCENT && share * cpu_us >= HOT_CPU_US;
}

/* Whether the evidence suffices. If so, time_us becomes the time that could be saved. */
static bool confirm(candidate_t *candidate, const search_t *search)
{
    xp_group_t *group = &candidate->group;
    int64_t whole_us = group->time_us;
    bool has_slow_calls = candidate->slow_count > 0;

    /* One call must remain in a mended loop. If there is a slow one, it is taken to be that. */
    group->time_us -= candidate->slow_us;
    switch (candidate->kind) {
    case XP_FINDING_N_PLUS_ONE:
        group->time_us -= has_slow_calls ? 0 : group->time_us / group->count;
        return (candidate->most_from_one_stack >= LOOPED_QUERIES ||
                group->count >= SCATTERED_QUERIES) &&
               strchr(group->name, '?') != NULL;
    case XP_FINDING_ROUND_TRIPS:
        group->time_us -= has_slow_calls ? 0 : group->time_us / group->count;
        return candidate->most_from_one_stack >= ROUND_TRIPS &&
               candidate->slow_count < group->count;
    case XP_FINDING_DUPLICATE_QUERY:
        return group->count >= DUPLICATE_QUERIES - 1;
    case XP_FINDING_SERIAL_REMOTE:
        group->time_us -= has_slow_calls ? 0 : candidate->longest_us;
        return group->count >= SERIAL_CALLS && whole_us - candidate->longest_us >= WAIT_US;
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

static const char *count_text(const candidate_t *candidate, const search_t *search)
{
    const xp_trace_t *trace = search->trace;
    xp_call_kind_t kind = candidate->kind == XP_FINDING_SERIAL_REMOTE ? XP_CALL_HTTP
                          : candidate->kind == XP_FINDING_ROUND_TRIPS ? candidate->call_kind
                                                                      : XP_CALL_SQL;
    bool is_exact = !trace->partial && search->examined[kind] >= trace->totals[kind].count;

    return apr_psprintf(trace->pool, "%s%" APR_INT64_T_FMT, is_exact ? "" : "at least ",
                        candidate->group.count);
}

static const char *describe(const candidate_t *candidate, const search_t *search)
{
    const xp_trace_t *trace = search->trace;
    const xp_group_t *group = &candidate->group;
    const char *who = group->location.function[0] != '\0' ? group->location.function : "The script";
    apr_pool_t *pool = trace->pool;
    const char *count = count_text(candidate, search);
    double ms = (double)group->time_us / 1000;
    double longest_ms = (double)candidate->longest_us / 1000;
    const double mib = 1024 * 1024;

    switch (candidate->kind) {
    case XP_FINDING_N_PLUS_ONE:
        return apr_psprintf(pool, "%s ran %s queries that differ %s in their values.", who, count,
                            candidate->hides_values ? "at most" : "only");
    case XP_FINDING_DUPLICATE_QUERY:
        return apr_psprintf(pool, "%s repeated %s queries that had already been run.", who, count);
    case XP_FINDING_SLOW_QUERY:
        return apr_psprintf(pool, "%s ran a query that took %.0f ms.", who, longest_ms);
    case XP_FINDING_ROUND_TRIPS:
        return apr_psprintf(pool, "%s made %s separate calls of %s.", who, count, group->name);
    case XP_FINDING_SLOW_CALL:
    case XP_FINDING_SLOW_REMOTE:
        return apr_psprintf(pool, "%s waited %.0f ms for %s.", who, longest_ms, group->name);
    case XP_FINDING_SERIAL_REMOTE:
        return apr_psprintf(pool, "%s made %s remote calls one after another.", who, count);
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
                            group->location.function[0] != '\0' ? ", and grew most in " : "",
                            group->location.function);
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
    const xp_group_t *a = &((const candidate_t *)left)->group;
    const xp_group_t *b = &((const candidate_t *)right)->group;

    return a->time_us != b->time_us ? (a->time_us < b->time_us ? 1 : -1)
                                    : (a->id > b->id) - (a->id < b->id);
}

static xp_layer_t layer_of(const candidate_t *finding)
{
    switch (finding->kind) {
    case XP_FINDING_SLOW_CALL:
    case XP_FINDING_ROUND_TRIPS:
        return xp_call_kinds[finding->call_kind].layer;
    case XP_FINDING_N_PLUS_ONE:
    case XP_FINDING_DUPLICATE_QUERY:
    case XP_FINDING_SLOW_QUERY:
        return XP_LAYER_DB;
    case XP_FINDING_SLOW_REMOTE:
    case XP_FINDING_SERIAL_REMOTE:
        return XP_LAYER_REMOTE;
    case XP_FINDING_SLEEP:
    case XP_FINDING_SESSION_LOCK:
    case XP_FINDING_LOCK:
    case XP_FINDING_FPM_WAIT:
        return XP_LAYER_WAIT;
    default:
        return XP_LAYER_PHP;
    }
}

/*
 * Costs can still overlap: samples are rounded to whole periods, and a callback may sleep inside a
 * remote call. The layers add up to the duration, so findings are scaled down to fit their layer.
 */
static void fit_into_layers(candidate_t *findings, int count, const xp_summary_t *summary)
{
    int64_t wanted_us[XP_LAYER_COUNT] = {0};
    int64_t left_us[XP_LAYER_COUNT];

    memcpy(left_us, summary->layer_us, sizeof left_us);
    for (int i = 0; i < count; i++) {
        wanted_us[layer_of(&findings[i])] += findings[i].group.time_us;
    }
    for (int i = 0; i < count; i++) {
        xp_layer_t layer = layer_of(&findings[i]);
        int64_t *cost_us = &findings[i].group.time_us;

        *cost_us = xp_clamp(share_of(*cost_us, summary->layer_us[layer], wanted_us[layer]),
                            left_us[layer]);
        left_us[layer] -= *cost_us;
    }
}

void xp_findings_add(xp_digest_t *digest, const xp_trace_t *trace,
                     const xp_attribution_t *attribution, const char *const *names)
{
    search_t search = {.trace = trace, .summary = &digest->summary, .attribution = attribution};
    int count = 0;

    search.candidates = apr_array_make(trace->pool, trace->calls->nelts + 4, sizeof(candidate_t));
    xp_idmap_init(&search.by_id, trace->pool);
    xp_idmap_init(&search.times_by_stack, trace->pool);
    examine_queries(&search, names);
    examine_remote(&search);
    /* An event stream waits between its events by design. */
    if (!digest->summary.stream) {
        examine_other_calls(&search, names);
        examine_waits(&search);
    }
    examine_samples(&search);
    examine_runtime(&search);

    candidate_t *findings = (candidate_t *)search.candidates->elts;
    for (int i = 0; i < search.candidates->nelts; i++) {
        if (confirm(&findings[i], &search)) {
            findings[count++] = findings[i];
        }
    }
    fit_into_layers(findings, count, &digest->summary);
    qsort(findings, (size_t)count, sizeof *findings, costliest_first);
    for (int i = 0; i < count && i < MAX_FINDINGS; i++) {
        findings[i].group.message = describe(&findings[i], &search);
        APR_ARRAY_PUSH(digest->groups, xp_group_t) = findings[i].group;
        digest->summary.finding_kinds |= 1 << findings[i].kind;
    }
}
