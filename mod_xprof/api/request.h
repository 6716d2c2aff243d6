/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_API_REQUEST_H
#define XP_MOD_XPROF_API_REQUEST_H

#include "mod_xprof/admission.h"
#include "mod_xprof/server.h"
#include "mod_xprof/sites.h"

#include "engine/encoding/json.h"
#include "engine/base/problem.h"

/** A route's reply to another handler: see xp_dispatch_ask(). */
typedef struct {
    int status;
    const char *text;
    json_t *json; /* NULL if the reply is not JSON. */
} xp_answer_t;

/** One admitted request to one of our routes. */
typedef struct {
    request_rec *r;
    apr_pool_t *pool;
    const xp_server_t *server; /* Never NULL in a route's handler. */
    const char *prefix;        /* "/xprof", or "" at the root; not escaped. */
    const xp_sites_t *sites;   /* XProfSites; NULL if the section serves the whole server. */
    apr_table_t *params;       /* Decoded; free of NUL, but not always UTF-8. */
    xp_admission_t *admission; /* NULL outside a route's handler. */
    xp_answer_t *answer;       /* If set, the reply goes here and not to the client. */

    /** A handler may set this to give its errors another shape than {"message": …}. */
    json_t *(*shape_error)(int status, const char *message);
} xp_api_request_t;

/* Reading. A function that returns false has sent the error reply: return OK. */

/** From the route's pattern, the query string or a form body. NULL if absent, "" for `?last`. */
const char *xp_api_param(const xp_api_request_t *request, const char *name);

bool xp_api_require(const char **value, xp_api_request_t *request, const char *name);

/** A whole number from min to max. An absent or empty parameter leaves *value as it is. */
bool xp_api_integer(int64_t *value, xp_api_request_t *request, const char *name, int64_t min,
                    int64_t max);

bool xp_api_require_integer(int64_t *value, xp_api_request_t *request, const char *name,
                            int64_t min, int64_t max);

/** True if present, unless it is "0" or "false". */
bool xp_api_flag(const xp_api_request_t *request, const char *name);

/**
 * Read the whole body; a NUL follows it. Sends nothing, as error shapes differ between routes.
 * @return OK, or the HTTP status to refuse with: 413 past the limit, 400, or 408 if it is too slow
 */
int xp_api_read_body(xp_bytes_t *bytes, xp_problem_t *problem, xp_api_request_t *request,
                     size_t limit);

typedef apr_status_t xp_body_consumer_t(void *context, xp_bytes_t bytes);

/** The same for a body that is not kept: each piece goes to the consumer as it arrives. */
int xp_api_stream_body(xp_problem_t *problem, xp_api_request_t *request, size_t limit,
                       xp_body_consumer_t *consume, void *context);

/** Add the parameters of a query string or a form body. For the dispatcher. */
bool xp_api_add_params(xp_api_request_t *request, const char *encoded);

/* Replying. Each returns what the handler returns. Set further headers in r->headers_out first. */

/** Takes over the reference to the value. */
int xp_reply_json(xp_api_request_t *request, int status, json_t *value);

int xp_reply_bytes(xp_api_request_t *request, int status, const char *content_type,
                   const void *bytes, size_t length);

/** The reply to a request that its admission has refused, at its start or later. */
int xp_reply_refusal(xp_api_request_t *request);

int xp_reply_empty(xp_api_request_t *request, int status);

/** {"message": …}. The format is APR's. */
int xp_reply_error(xp_api_request_t *request, int status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/** 400, with the problem's message and column. */
int xp_reply_problem(xp_api_request_t *request, const xp_problem_t *problem);

/**
 * A fault of ours: logged, and answered with 503 if trying again may help, otherwise 500.
 * @param doing such as "loading a trace"
 */
int xp_reply_failure(xp_api_request_t *request, apr_status_t rv, const char *doing);

#endif
