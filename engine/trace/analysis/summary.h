/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_TRACE_ANALYSIS_SUMMARY_H
#define XP_TRACE_ANALYSIS_SUMMARY_H

#include "engine/encoding/record.h"
#include "engine/trace/trace.h"

/*
 * The summary of a trace: the few fields that lists, filters and totals read, without loading the
 * trace itself. xp_digest_derive() fills it in. Strings are never NULL.
 */

/*
 * The one list of the summary's fields. The struct, the stored form and SQLite's bindings are made
 * from it. The order is stored, so a new field goes at the end, and 0 or "" must be right for older
 * traces. Its SQLite column has the same name, and is added by a migration.
 *
 * FIELD(type, name) is a member: an ID, a TEXT, or a U64, which is held as an int64_t.
 * LAYER(name, layer) is an element of `layer_us`.
 */
// clang-format off
#define XP_SUMMARY_FIELDS(FIELD, LAYER) \
    FIELD(ID, id) \
    FIELD(U64, start_us) \
    FIELD(U64, duration_us) \
    FIELD(U64, response_us) \
    FIELD(U64, status) \
    FIELD(U64, partial) \
    FIELD(U64, has_php) \
    FIELD(U64, fatal) \
    FIELD(U64, error_count)   /* without the silenced */ \
    FIELD(U64, query_count) \
    FIELD(U64, remote_count) \
    FIELD(U64, cpu_us) \
    FIELD(U64, memory) \
    FIELD(U64, finding_kinds) /* a bit for each xp_finding_kind_t */ \
    LAYER(php_us, XP_LAYER_PHP) \
    LAYER(db_us, XP_LAYER_DB) \
    LAYER(remote_us, XP_LAYER_REMOTE) \
    LAYER(wait_us, XP_LAYER_WAIT) \
    LAYER(httpd_us, XP_LAYER_HTTPD) \
    FIELD(TEXT, method) \
    FIELD(TEXT, url) \
    FIELD(TEXT, client_ip) \
    FIELD(TEXT, user_agent) \
    FIELD(TEXT, user) \
    FIELD(TEXT, host) \
    FIELD(TEXT, vhost) \
    FIELD(TEXT, endpoint) \
    FIELD(U64, weight)        /* read it through xp_summary_weight() */ \
    FIELD(U64, origin)        /* xp_trace_origin_t */ \
    FIELD(U64, stream)        /* an event stream: it is counted, but its time says nothing */ \
    LAYER(cache_us, XP_LAYER_CACHE) \
    FIELD(U64, exit_code)     /* These five are 0 for a request. */ \
    FIELD(U64, killed) \
    FIELD(U64, worker)        /* the process's id */ \
    FIELD(U64, heap_before) \
    FIELD(U64, heap_after) \
    FIELD(TEXT, user_id) \
    FIELD(TEXT, traceparent) \
    FIELD(TEXT, parent_id)

#define XP_SUMMARY_ID(name) xp_trace_id_t name;
#define XP_SUMMARY_U64(name) int64_t name;
#define XP_SUMMARY_TEXT(name) const char *name;
#define XP_SUMMARY_DECLARE(type, name) XP_SUMMARY_##type(name)
#define XP_SUMMARY_SKIP(name, layer)

typedef struct {
    XP_SUMMARY_FIELDS(XP_SUMMARY_DECLARE, XP_SUMMARY_SKIP)
    int64_t layer_us[XP_LAYER_COUNT];
} xp_summary_t;
// clang-format on

/** Each field's type and offset, in the list's order: the table for xp_record_put() and _get(). */
extern const xp_member_t xp_summary_members[];

/** How many requests the trace stands for. Traces that were stored without a weight have 0. */
static inline int64_t xp_summary_weight(const xp_summary_t *summary)
{
    return summary->weight > 0 ? summary->weight : 1;
}

/** False if PHP died before it could report its CPU time and memory, which then read as 0. */
static inline bool xp_summary_has_usage(const xp_summary_t *summary)
{
    return summary->partial == 0 || summary->memory != 0;
}

static inline bool xp_summary_has_exit_code(const xp_summary_t *summary)
{
    return summary->origin == XP_ORIGIN_JOB && summary->killed == 0;
}

/** A 5xx status, a fatal error after the status was sent, or a job that did not end well. */
static inline bool xp_summary_failed(const xp_summary_t *summary)
{
    return summary->status >= 500 || summary->fatal != 0 || summary->exit_code != 0 ||
           summary->killed != 0;
}

#endif
