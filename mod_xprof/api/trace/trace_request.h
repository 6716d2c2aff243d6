/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_API_TRACE_TRACE_REQUEST_H
#define XP_MOD_XPROF_API_TRACE_TRACE_REQUEST_H

#include "engine/store/store.h"
#include "mod_xprof/api/request.h"

/**
 * One API request's reading of the store of traces. A function that returns false has sent the
 * error reply.
 */
typedef struct {
    xp_api_request_t *request;
    const xp_store_t *store;
    xp_store_config_t config;
    uint64_t deadline_ns;
    xp_store_reader_t *reader;
    apr_pool_t *pool; /* The reader's. */
    xp_selection_t selection;
    const xp_filter_t *filter; /* As the client wrote it; the selection's also has the site. */
    const char *filter_text;   /* "" for none */
    int64_t now_us;
    apr_hash_t *renames; /* of endpoints that were regrouped after their traces were stored */
} xp_trace_request_t;

/** Read the parameters filter, origin, after, before, tz and time_limit, and open the store. */
bool xp_trace_request_open(xp_trace_request_t *trace_request, xp_api_request_t *request);

/** Close the store, clear the reader's pool, and open the store with a new time limit. */
apr_status_t xp_trace_request_reopen(xp_trace_request_t *trace_request, uint64_t limit_ns);

/** Read PREFIXfilter, PREFIXafter and PREFIXbefore over what the selection already holds. */
bool xp_trace_request_select(xp_selection_t *selection, const xp_trace_request_t *trace_request,
                             const char *prefix);

/** Add the parameter vhost, if given, to the selection's filter. */
bool xp_trace_request_limit_to_site(xp_selection_t *selection, xp_api_request_t *request);

/** Whether a read succeeded. */
bool xp_trace_request_check(const xp_trace_request_t *trace_request, apr_status_t rv);

/** The trace that the route's :id names. */
bool xp_trace_request_load(xp_trace_t **trace, xp_trace_request_t *trace_request);

/**
 * Close the store, so that a slow client does not pin its snapshot, and reply with 200.
 * The reply gains `widened` if redaction has widened the filter.
 */
int xp_trace_request_reply(xp_trace_request_t *trace_request, json_t *reply);

/** xp_json_summary(), with the endpoint as it is named today. */
json_t *xp_trace_request_summary(const xp_trace_request_t *trace_request,
                                 const xp_summary_t *summary);

/** {"after", "before"} */
json_t *xp_trace_request_range(const xp_trace_request_t *trace_request);

/** The request's own filter and this condition, which may be "", as a JSON string. */
json_t *xp_trace_request_narrow(const xp_trace_request_t *trace_request, const char *condition);

/** Whether this server lost traces during the window, before they reached the store. */
bool xp_trace_request_has_gap(const xp_trace_request_t *trace_request,
                              const xp_selection_t *window);

#endif
