/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/api/request.h"

#include <errno.h>

#include <apr_strings.h>
#include <http_protocol.h>

#include "engine/base/allowance.h"
#include "engine/store/opensearch/cluster.h"

/* Under 2 GiB, as ap_rwrite counts in an int. */
#define WRITE_SIZE (1024 * XP_KIB)

static void set_default_header(request_rec *r, const char *name, const char *value)
{
    if (!apr_table_get(r->headers_out, name)) {
        apr_table_setn(r->headers_out, name, value);
    }
}

/*
 * Set r->status and return OK. If the handler returned the status, the site's ErrorDocument would
 * replace the reply's body.
 */
int xp_reply_empty(xp_api_request_t *request, int status)
{
    request->r->status = status;
    set_default_header(request->r, "Cache-Control", "no-store");
    set_default_header(request->r, "Content-Security-Policy",
                       "default-src 'none'; frame-ancestors 'self'");
    set_default_header(request->r, "X-Content-Type-Options", "nosniff");
    return OK;
}

static bool is_refused(const xp_api_request_t *request)
{
    return request->admission && xp_admission_refusal(request->admission).status != 0;
}

int xp_reply_refusal(xp_api_request_t *request)
{
    xp_admission_refusal_t refusal = xp_admission_refusal(request->admission);

    request->admission = NULL; /* So that this reply is not replaced in its turn. */
    if (refusal.may_retry) {
        apr_table_setn(request->r->headers_out, "Retry-After", "1");
    }
    return xp_reply_error(request, refusal.status, "%s", refusal.message);
}

static apr_status_t release_json(void *json)
{
    json_decref(json);
    return APR_SUCCESS;
}

static void keep_answer(xp_api_request_t *request, int status, const char *content_type,
                        const char *bytes, size_t length)
{
    json_t *json =
        strcmp(content_type, "application/json") == 0 ? json_loadb(bytes, length, 0, NULL) : NULL;

    *request->answer = (xp_answer_t){status, apr_pstrmemdup(request->pool, bytes, length), json};
    apr_pool_cleanup_register(request->pool, json, release_json, apr_pool_cleanup_null);
}

int xp_reply_bytes(xp_api_request_t *request, int status, const char *content_type,
                   const void *bytes, size_t length)
{
    /* The handler knows only that time or memory ran out, and the admission knows why. */
    if (ap_is_HTTP_ERROR(status) && is_refused(request)) {
        return xp_reply_refusal(request);
    }
    if (request->answer) {
        keep_answer(request, status, content_type, bytes, length);
        return OK;
    }
    /* Sending waits for the client, so other requests may have the CPU. */
    (void)xp_allowance_may_wait();
    xp_reply_empty(request, status);
    ap_set_content_type(request->r, content_type);
    ap_set_content_length(request->r, (apr_off_t)length);
    for (size_t sent = 0; sent < length && !request->r->header_only; sent += WRITE_SIZE) {
        size_t piece = length - sent < WRITE_SIZE ? length - sent : WRITE_SIZE;

        if (ap_rwrite((const char *)bytes + sent, (int)piece, request->r) < 0) {
            break;
        }
    }
    return OK;
}

int xp_reply_json(xp_api_request_t *request, int status, json_t *value)
{
    /* 15 digits print 0.1 as 0.1, and still hold a Unix time to ten microseconds. */
    char *text = json_dumps(value, XP_JSON_FLAGS);

    json_decref(value);
    if (!text) {
        ap_log_rerror(APLOG_MARK, APLOG_ERR, 0, request->r, "a reply could not be written as JSON");
        return HTTP_INTERNAL_SERVER_ERROR;
    }
    xp_reply_bytes(request, status, "application/json", text, strlen(text));
    free(text);
    return OK;
}

int xp_reply_error(xp_api_request_t *request, int status, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    const char *message = apr_pvsprintf(request->pool, format, arguments);
    va_end(arguments);
    return xp_reply_json(request, status,
                         request->shape_error
                             ? request->shape_error(status, message)
                             : json_pack("{so}", "message", xp_json_text(message)));
}

int xp_reply_problem(xp_api_request_t *request, const xp_problem_t *problem)
{
    json_t *reply = json_pack("{so}", "message", xp_json_text(problem->message));

    if (problem->column > 0) {
        json_object_set_new(reply, "column", json_integer((json_int_t)problem->column));
    }
    return xp_reply_json(request, HTTP_BAD_REQUEST, reply);
}

int xp_reply_failure(xp_api_request_t *request, apr_status_t rv, const char *doing)
{
    if (rv == XP_CLUSTER_FAILED) {
        return xp_reply_error(request, HTTP_SERVICE_UNAVAILABLE, "Failed while %s. %s.", doing,
                              xp_cluster_failure());
    }
    if (is_refused(request)) {
        return xp_reply_refusal(request);
    }
    if (APR_STATUS_IS_EBUSY(rv)) {
        return xp_reply_error(
            request, HTTP_SERVICE_UNAVAILABLE,
            "Failed while %s: the collector is held up. /api/health has the cause.", doing);
    }
    ap_log_rerror(APLOG_MARK, APLOG_ERR, rv, request->r, "failed while %s", doing);
    if (APR_STATUS_IS_TIMEUP(rv) || APR_STATUS_IS_EAGAIN(rv)) {
        return xp_reply_error(request, HTTP_SERVICE_UNAVAILABLE, "Time ran out while %s.", doing);
    }
    if (APR_STATUS_IS_ECONNREFUSED(rv) || APR_STATUS_IS_ECONNRESET(rv) || APR_STATUS_IS_EOF(rv) ||
        APR_STATUS_IS_EPIPE(rv)) {
        return xp_reply_error(request, HTTP_SERVICE_UNAVAILABLE,
                              "The collector was not running while %s. Try again shortly.", doing);
    }
    return xp_reply_error(request, HTTP_INTERNAL_SERVER_ERROR, "Failed while %s: %s.", doing,
                          apr_psprintf(request->pool, "%pm", &rv));
}
