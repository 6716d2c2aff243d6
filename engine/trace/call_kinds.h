/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_TRACE_CALL_KINDS_H
#define XP_TRACE_CALL_KINDS_H

#include <stdbool.h>
#include <stdint.h>

/*
 * The kinds of call. A call is something that a request does for a while, such as a query, an HTTP
 * request or a sleep. The probe, the journal, the stores, the filters and the API treat all kinds
 * alike, and take what differs from the table here. docs/architecture.md shows how to add one.
 */

/** Where a request's time went. The layers add up to its duration. The order is stored. */
typedef enum {
    XP_LAYER_PHP,
    XP_LAYER_DB,
    XP_LAYER_REMOTE,
    XP_LAYER_WAIT, /* sleeps, locks, programs, and the queue for a PHP-FPM worker */
    XP_LAYER_HTTPD,
    XP_LAYER_CACHE,
    XP_LAYER_COUNT
} xp_layer_t;

/** The list of a trace's JSON that holds a kind's calls. New kinds go in XP_LIST_CALLS. */
typedef enum {
    XP_LIST_QUERIES,
    XP_LIST_REMOTE,
    XP_LIST_SPANS,
    XP_LIST_CALLS,
    XP_LIST_COUNT
} xp_call_list_t;

/** What calls must share to be added up in one row of the overview. */
typedef enum {
    XP_BY_NOTHING,     /* They get no row. */
    XP_BY_FINGERPRINT, /* the statement without its values */
    XP_BY_HOST,        /* the host and port of the URL */
    XP_BY_SUBJECT,     /* the system, the operation and the subject */
} xp_call_grouping_t;

typedef struct {
    const char *name;
    const char *activity; /* its name in /api/inflight */
    xp_call_list_t list;
    xp_layer_t layer; /* XP_LAYER_PHP if PHP keeps running during the call */
    uint32_t limit;   /* how many calls one run of PHP lists one by one */
    bool overlaps;    /* Several can run at once, and their common time then counts once. */
    xp_call_grouping_t grouping;
} xp_call_kind_info_t;

/*
 * A row's position is the kind's stored number: add rows at the end, and never remove one.
 * OTHER stands for any kind that only a later release knows.
 */
// clang-format off
#define XP_CALL_KINDS(X) \
    /*              name            activity   list     layer   limit overlaps grouping */ \
    X(CUSTOM,       "custom",       "span",    SPANS,   PHP,    500,  true,    NOTHING) \
    X(SLEEP,        "sleep",        "sleep",   SPANS,   WAIT,   500,  false,   NOTHING) \
    X(SESSION_LOCK, "session-lock", "lock",    SPANS,   WAIT,   500,  false,   NOTHING) \
    X(LOCK,         "lock",         "lock",    SPANS,   WAIT,   500,  false,   NOTHING) \
    X(SQL,          "sql",          "query",   QUERIES, DB,     2000, false,   FINGERPRINT) \
    X(HTTP,         "http",         "remote",  REMOTE,  REMOTE, 500,  true,    HOST) \
    X(OTHER,        "other",        "other",   CALLS,   PHP,    0,    false,   SUBJECT) \
    X(CACHE,        "cache",        "cache",   CALLS,   CACHE,  500,  false,   SUBJECT) \
    X(MAIL,         "mail",         "mail",    CALLS,   REMOTE, 500,  false,   SUBJECT) \
    X(PROGRAM,      "program",      "program", CALLS,   WAIT,   500,  false,   SUBJECT) \
    X(SOCKET,       "socket",       "socket",  CALLS,   REMOTE, 500,  false,   SUBJECT)

typedef enum {
#define X(id, ...) XP_CALL_##id,
    XP_CALL_KINDS(X)
#undef X
    XP_CALL_KIND_COUNT
} xp_call_kind_t;
// clang-format on

extern const xp_call_kind_info_t xp_call_kinds[XP_CALL_KIND_COUNT];

/** The kind of a number that was read from a journal or a store. */
static inline xp_call_kind_t xp_call_kind_of(uint64_t number)
{
    return number < XP_CALL_KIND_COUNT ? (xp_call_kind_t)number : XP_CALL_OTHER;
}

/** Such as "queries". A trace's `cut` uses the same names. */
const char *xp_call_list_name(xp_call_list_t list);

#endif
