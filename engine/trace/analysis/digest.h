/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_TRACE_ANALYSIS_DIGEST_H
#define XP_TRACE_ANALYSIS_DIGEST_H

#include "engine/trace/analysis/summary.h"

/*
 * What is derived from a trace, once, before any back end sees it: the summary that lists and
 * filters use, and the groups that add up across traces. Strings are never NULL.
 */

/** The code that caused something. */
typedef struct {
    const char *function;
    const char *file;
    const char *component;
    int64_t line;
    const char *stable_file; /* the file's stable path (paths.h); "" if that is `file` */
} xp_code_location_t;

#define XP_LOCATION_UNKNOWN ((xp_code_location_t){"", "", "", 0, ""})

/* The numbers are stored: add, never change. */
typedef enum {
    /*                    name           type            message          */
    XP_GROUP_STATEMENT,  /* fingerprint                                    */
    XP_GROUP_REMOTE,     /* host                                           */
    XP_GROUP_ERROR,      /* fingerprint    E_WARNING, ...  as raised        */
    XP_GROUP_FINDING,    /* subject        n-plus-one, ... for the operator */
    XP_GROUP_COMPONENT,  /* its name       plugin, ...                      */
    XP_GROUP_VHOST,      /* the site                                       */
    XP_GROUP_LABEL,      /* key            string          value            */
    XP_GROUP_ANNOTATION, /* key            number, ...     value            */
    XP_GROUP_CALL,       /* what was done  the call's kind                 */
    XP_GROUP_HOOK,       /* its name       hook or template                 */
    XP_GROUP_KIND_COUNT
} xp_group_kind_t;

/** Like things, counted: in one trace, or over many. */
typedef struct {
    uint64_t id; /* xp_group_identify() */
    xp_group_kind_t kind;
    const char *name;
    const char *type;
    const char *message;
    xp_code_location_t location; /* where there are several, the costliest */
    int64_t count;
    int64_t errors;
    int64_t time_us; /* for a finding, the time that mending it would save */

    /* Components only. Their `count` is of samples and waits. */
    int64_t queries;
    int64_t db_us;
    int64_t remote_us;
    int64_t wait_us;
    int64_t cache_us;

    /* Calls to a cache only. */
    int64_t hits;
    int64_t misses;
} xp_group_t;

typedef struct {
    xp_summary_t summary;
    apr_array_header_t *groups; /* xp_group_t */
} xp_digest_t;

/** Sanitizes the trace first. The result is in the trace's pool, and points into the trace. */
xp_digest_t *xp_digest_derive(xp_trace_t *trace);

/** A group with empty strings and zero counts. */
xp_group_t xp_group_make(xp_group_kind_t kind, const char *type, const char *name);

/** The row of the overview that a call belongs to. Its name holds none of the call's values. */
xp_group_t xp_call_group(const xp_trace_call_t *call, apr_pool_t *pool);

/** Set the id from what tells groups of its kind apart. Filters and URLs carry it. */
void xp_group_identify(xp_group_t *group);

/** The same without an error's line, which a deploy may move. */
uint64_t xp_group_lasting_id(const xp_group_t *group);

#define XP_GROUP_ID_TEXT_SIZE 17

void xp_group_id_format(char text[XP_GROUP_ID_TEXT_SIZE], const xp_group_t *group);

/** Add the other's counts. */
void xp_group_add(xp_group_t *group, const xp_group_t *other);

/** Counts read from a damaged store may be anything, and signed overflow is undefined. */
static inline void xp_accumulate(int64_t *sum, int64_t amount)
{
    *sum = (int64_t)(((uint64_t)*sum + (uint64_t)amount) & INT64_MAX);
}

static inline int64_t xp_weigh(int64_t amount, int64_t weight)
{
    return (int64_t)((uint64_t)amount * (uint64_t)weight & INT64_MAX);
}

#endif
