/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/api/request.h"

#include <errno.h>

#include <apr_lib.h>
#include <apr_poll.h>
#include <apr_strings.h>
#include <http_protocol.h>
#include <util_filter.h>

#include "engine/base/allowance.h"
#include "engine/base/buffer.h"

#define MAX_PARAMS 256
#define READ_SIZE (256 * XP_KIB)

/* The longest pause in a body. The whole body gets as long, plus a second for each 16 KiB. */
#define BODY_PATIENCE_NS (20 * XP_NS_PER_SECOND)
#define BODY_BYTES_PER_SECOND (16 * XP_KIB)
#define BODY_POLL apr_time_from_msec(50)
#define STREAM_POLL apr_time_from_msec(2)

const char *xp_api_param(const xp_api_request_t *request, const char *name)
{
    return apr_table_get(request->params, name);
}

bool xp_api_require(const char **value, xp_api_request_t *request, const char *name)
{
    *value = xp_api_param(request, name);
    if (!*value || !**value) {
        xp_reply_error(request, HTTP_BAD_REQUEST, "The parameter \"%s\" is missing.", name);
        return false;
    }
    return true;
}

bool xp_api_integer(int64_t *value, xp_api_request_t *request, const char *name, int64_t min,
                    int64_t max)
{
    const char *text = xp_api_param(request, name);
    char *end;

    if (!text || !*text) {
        return true;
    }
    errno = 0;
    int64_t number = apr_strtoi64(text, &end, 10);
    if (errno == 0 && *end == '\0' && apr_isdigit(end[-1]) && number >= min && number <= max) {
        *value = number;
        return true;
    }
    const char *range =
        max == INT64_MAX
            ? (min == INT64_MIN
                   ? ""
                   : apr_psprintf(request->pool, " of %" APR_INT64_T_FMT " or more", min))
            : apr_psprintf(request->pool, " from %" APR_INT64_T_FMT " to %" APR_INT64_T_FMT, min,
                           max);
    xp_reply_error(request, HTTP_BAD_REQUEST,
                   "The parameter \"%s\" must be a whole number%s, not \"%.64s\".", name, range,
                   text);
    return false;
}

bool xp_api_require_integer(int64_t *value, xp_api_request_t *request, const char *name,
                            int64_t min, int64_t max)
{
    const char *text;

    return xp_api_require(&text, request, name) && xp_api_integer(value, request, name, min, max);
}

bool xp_api_flag(const xp_api_request_t *request, const char *name)
{
    const char *text = xp_api_param(request, name);

    return text && strcmp(text, "0") != 0 && ap_cstr_casecmp(text, "false") != 0;
}

/** Decode in place. As in browsers and PHP, a % that starts no escape stands for itself. */
static bool decode(char *text)
{
    char *out = text;

    for (; *text; text++, out++) {
        if (text[0] == '%' && apr_isxdigit(text[1]) && apr_isxdigit(text[2])) {
            char digits[] = {text[1], text[2], '\0'};

            *out = (char)apr_strtoi64(digits, NULL, 16);
            text += 2;
        } else {
            *out = (char)(*text == '+' ? ' ' : *text);
        }
        if (*out == '\0') {
            return false;
        }
    }
    *out = '\0';
    return true;
}

bool xp_api_add_params(xp_api_request_t *request, const char *encoded)
{
    char *rest = NULL;

    if (!encoded) {
        return true;
    }
    for (char *name = apr_strtok(apr_pstrdup(request->pool, encoded), "&", &rest); name;
         name = apr_strtok(NULL, "&", &rest)) {
        char *value = name + strcspn(name, "=");

        if (*value) {
            *value++ = '\0';
        }
        if (!decode(name) || !decode(value)) {
            xp_reply_error(request, HTTP_BAD_REQUEST, "The parameter \"%.64s\" holds a NUL byte.",
                           name);
            return false;
        }
        if (apr_table_elts(request->params)->nelts == MAX_PARAMS) {
            xp_reply_error(request, HTTP_BAD_REQUEST, "At most %d parameters are read.",
                           MAX_PARAMS);
            return false;
        }
        apr_table_setn(request->params, name, value);
    }
    return true;
}

typedef struct {
    xp_body_consumer_t *consume;
    void *context;
    size_t limit;
    size_t length;
    uint64_t last_piece_ns;
    bool is_complete;
} stream_t;

static apr_status_t pass_brigade(stream_t *stream, apr_bucket_brigade *brigade)
{
    apr_status_t rv = APR_SUCCESS;

    for (apr_bucket *bucket = APR_BRIGADE_FIRST(brigade);
         rv == APR_SUCCESS && bucket != APR_BRIGADE_SENTINEL(brigade);
         bucket = APR_BUCKET_NEXT(bucket)) {
        const char *data;
        size_t length = 0;

        stream->is_complete |= APR_BUCKET_IS_EOS(bucket);
        rv = apr_bucket_read(bucket, &data, &length, APR_BLOCK_READ);
        if (rv == APR_SUCCESS && length > stream->limit - stream->length) {
            rv = APR_ENOSPC;
        } else if (rv == APR_SUCCESS && length > 0) {
            stream->length += length;
            rv = stream->consume(stream->context, (xp_bytes_t){data, length});
            stream->last_piece_ns = xp_clock_now();
        }
    }
    return rv;
}

/** A blocking read would hold the worker for httpd's whole Timeout, after every byte. */
static apr_status_t await_body(const request_rec *r, const stream_t *stream, uint64_t began_ns)
{
    apr_pollfd_t watched = {.p = r->pool,
                            .desc_type = APR_POLL_SOCKET,
                            .reqevents = APR_POLLIN,
                            .desc.s = xp_client_socket(r)};
    uint64_t earned_ns = stream->length / BODY_BYTES_PER_SECOND * XP_NS_PER_SECOND;
    apr_int32_t ready;

    if (xp_clock_now() - began_ns > BODY_PATIENCE_NS + earned_ns ||
        xp_clock_now() - stream->last_piece_ns > BODY_PATIENCE_NS || !xp_allowance_may_wait()) {
        return APR_TIMEUP;
    }
    if (watched.desc.s) {
        (void)apr_poll(&watched, 1, &ready, BODY_POLL);
    } else {
        apr_sleep(STREAM_POLL);
    }
    return APR_SUCCESS;
}

int xp_api_stream_body(xp_problem_t *problem, xp_api_request_t *request, size_t limit,
                       xp_body_consumer_t *consume, void *context)
{
    request_rec *r = request->r;
    const char *declared = apr_table_get(r->headers_in, "Content-Length");
    apr_bucket_brigade *brigade = apr_brigade_create(r->pool, r->connection->bucket_alloc);
    uint64_t began_ns = xp_clock_now();
    stream_t stream = {consume, context, limit, 0, began_ns, false};
    apr_status_t rv = declared && apr_atoi64(declared) > (int64_t)limit ? APR_ENOSPC : APR_SUCCESS;

    while (rv == APR_SUCCESS && !stream.is_complete) {
        rv = ap_get_brigade(r->input_filters, brigade, AP_MODE_READBYTES, APR_NONBLOCK_READ,
                            READ_SIZE);
        if (APR_STATUS_IS_EAGAIN(rv) || (rv == APR_SUCCESS && APR_BRIGADE_EMPTY(brigade))) {
            rv = await_body(r, &stream, began_ns);
        } else if (rv == APR_SUCCESS) {
            rv = pass_brigade(&stream, brigade);
        }
        apr_brigade_cleanup(brigade);
    }
    if (rv == APR_SUCCESS) {
        return OK;
    }

    /* Or httpd would read the rest of the body before it sends the refusal. */
    r->connection->keepalive = AP_CONN_CLOSE;
    if (APR_STATUS_IS_ENOSPC(rv)) {
        xp_problem_set(problem, 0,
                       "The request's body is larger than %zu bytes, or than LimitRequestBody.",
                       limit);
        return HTTP_REQUEST_ENTITY_TOO_LARGE;
    }
    xp_problem_set(problem, 0, "The request's body broke off after %zu bytes: %s.", stream.length,
                   apr_psprintf(r->pool, "%pm", &rv));
    return APR_STATUS_IS_TIMEUP(rv) ? HTTP_REQUEST_TIME_OUT : HTTP_BAD_REQUEST;
}

static apr_status_t append_to_buffer(void *buffer, xp_bytes_t bytes)
{
    xp_buffer_append(buffer, bytes.data, bytes.length);
    return ((xp_buffer_t *)buffer)->failed ? APR_ENOMEM : APR_SUCCESS;
}

int xp_api_read_body(xp_bytes_t *bytes, xp_problem_t *problem, xp_api_request_t *request,
                     size_t limit)
{
    xp_buffer_t *body = xp_buffer_create(request->r->pool);

    body->limit = limit;
    int status = xp_api_stream_body(problem, request, limit, append_to_buffer, body);
    *bytes = (xp_bytes_t){"", 0};
    if (status == OK && body->length > 0) {
        body->data[body->length] = '\0'; /* A buffer always has a spare byte. */
        *bytes = (xp_bytes_t){body->data, body->length};
    }
    return status;
}
