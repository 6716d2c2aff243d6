/* SPDX-License-Identifier: Apache-2.0 */
/* HTTP on a socket: the http:// wrapper, fsockopen() and stream_socket_client() alike. */
#include "engine/php/tracing/socket.h"

#include "engine/php/tracing/builtins.h"
#include "engine/php/tracing/propagation.h"
#include "engine/php/tracing/remote.h"
#include "engine/protocol/url.h"

#define URL_SIZE 2304
#define SWITCHING_PROTOCOLS 101

static xp_aws_call_t read_headers_and_form(const xp_http_request_t *request)
{
    xp_aws_call_t aws = {"", ""};
    xp_http_text_t lines = request->headers;

    for (xp_http_text_t line; xp_http_next_line(&line, &lines);) {
        xp_remote_read_header(&aws, line.text, line.length);
    }
    xp_aws_read_form(&aws, request->body.text, request->body.length);
    return aws;
}

static size_t write_url(char url[URL_SIZE], const xp_socket_t *socket,
                        const xp_http_request_t *request)
{
    xp_http_text_t host =
        request->host.text ? request->host : (xp_http_text_t){socket->peer, strlen(socket->peer)};
    xp_text_t text;

    xp_text_init(&text, url, URL_SIZE);
    if (request->target.length > 0 && request->target.text[0] == '/') {
        xp_text_add(&text, socket->is_encrypted ? "https://" : "http://");
        xp_text_add_bytes(&text, host.text, host.length);
    }
    xp_text_add_bytes(&text, request->target.text, request->target.length);
    return text.length;
}

static void begin_call(xp_socket_t *socket)
{
    xp_http_state_t *http = &socket->state.http;
    xp_http_request_t request = xp_http_request_read(socket->text, http->length);
    xp_aws_call_t aws = read_headers_and_form(&request);
    char method[XP_HTTP_METHOD_SIZE];
    char url[URL_SIZE];
    size_t url_length = write_url(url, socket, &request);

    xp_text_copy(method, sizeof method, request.method.text, request.method.length);
    xp_remote_begin(&socket->exchange.call, &(xp_remote_request_t){method, url, url_length, &aws},
                    socket->exchange.start_us);
    xp_propagation_record(&socket->exchange.call, http->span_id);
    *http = (xp_http_state_t){.stage = XP_HTTP_BEGUN, .heard_us = xp_run_now()};
}

static void finish(xp_socket_t *socket)
{
    xp_http_state_t *http = &socket->state.http;

    if (http->stage == XP_HTTP_WRITING) {
        begin_call(socket);
    }
    if (http->stage == XP_HTTP_BEGUN) {
        xp_remote_end(&socket->exchange.call, (xp_outcome_t){.end_us = http->heard_us,
                                                             .status = http->reply.status,
                                                             .error = http->error});
    }
    *http = (xp_http_state_t){0};
    socket->exchange = (xp_exchange_t){0};
}

static bool write_request(xp_socket_t *socket, const char *bytes, size_t length)
{
    xp_http_state_t *http = &socket->state.http;
    bool is_answered = http->reply.status >= 200;

    if (http->reply.status == SWITCHING_PROTOCOLS ||
        ((http->stage == XP_HTTP_IDLE || is_answered) && !xp_http_is_request(bytes, length))) {
        return false;
    }
    if (is_answered) {
        finish(socket);
    }
    http->is_continued = http->stage != XP_HTTP_IDLE;
    if (http->stage != XP_HTTP_BEGUN) {
        size_t kept = MIN(length, sizeof socket->text - http->length);

        memcpy(socket->text + http->length, bytes, kept);
        http->length += kept;
        http->stage = XP_HTTP_WRITING;
    }
    return true;
}

static bool has_own_context(xp_http_text_t lines)
{
    for (xp_http_text_t line; xp_http_next_line(&line, &lines);) {
        if (xp_propagation_is_own(line.text, line.length)) {
            return true;
        }
    }
    return false;
}

bool xp_http_extend(xp_http_extended_t *out, xp_socket_t *socket, const char *bytes, size_t length)
{
    xp_propagation_t ours;
    char url[URL_SIZE];

    length = MIN(length, sizeof out->bytes - sizeof ours);

    const char *blank =
        socket->state.http.is_continued ? NULL : memmem(bytes, length, "\r\n\r\n", 4);

    if (!blank) {
        return false;
    }
    xp_http_request_t request = xp_http_request_read(bytes, length);
    size_t head = (size_t)(blank - bytes) + 2;

    write_url(url, socket, &request);
    if (request.body.text != blank + 4 || !xp_url_is_http(url) ||
        has_own_context(request.headers) || !xp_propagation_make(&ours, url)) {
        return false;
    }
    memcpy(out->bytes, bytes, head);
    out->inserted = (size_t)slprintf(out->bytes + head, sizeof ours, "%s\r\n%s%s", ours.parent,
                                     ours.state, ours.state[0] ? "\r\n" : "");
    out->inserted_end = head + out->inserted;
    memcpy(out->bytes + out->inserted_end, bytes + head, length - head);
    out->length = length + out->inserted;
    socket->state.http.span_id = ours.span_id;
    return true;
}

static void await_reply(xp_socket_t *socket)
{
    xp_blocking_begin();
    if (socket->state.http.stage == XP_HTTP_WRITING) {
        begin_call(socket);
    }
}

static void read_reply(xp_socket_t *socket, const char *bytes, size_t length)
{
    xp_http_state_t *http = &socket->state.http;

    if (http->stage != XP_HTTP_BEGUN) {
        return;
    }
    xp_http_reply_read(&http->reply, bytes, length);
    http->error = http->reply.is_done && http->reply.status != 0 ? NULL : "No reply came.";

    /* A connection that is kept open may be closed by its peer much later. */
    if (length > 0 || http->error) {
        http->heard_us = xp_run_now();
    }
}

const xp_socket_protocol_t xp_http_protocol = {write_request, await_reply, read_reply, finish};

static const zend_string *http_option(php_stream *stream, const char *name)
{
    php_stream_context *context = PHP_STREAM_CONTEXT(stream);
    const zval *value = context ? php_stream_context_get_option(context, "http", name) : NULL;

    return value && Z_TYPE_P(value) == IS_STRING && Z_STRLEN_P(value) > 0 ? Z_STR_P(value) : NULL;
}

static const char *connection_error(const xp_socket_t *socket, const zend_string *error)
{
    if (error) {
        return ZSTR_VAL(error);
    }
    return socket->is_encrypted ? "The TLS handshake failed." : "The connection failed.";
}

/*
 * A connection that fails has carried no request, so its caller has to say what that would have
 * been. Only the peer is known of a bare socket, and of the target of a redirect.
 */
void xp_http_record_failure(xp_socket_t *socket, php_stream *stream, const zend_string *error)
{
    zend_execute_data *frame = EG(current_execute_data);
    bool is_builtin = frame && frame->func && !ZEND_USER_CODE(frame->func->type);
    const zval *target = is_builtin ? xp_frame_argument(frame, 1, IS_STRING) : NULL;
    bool is_wrapper = target && xp_url_is_http(Z_STRVAL_P(target));
    char url[sizeof socket->peer + sizeof "unix://"];
    char method[XP_HTTP_METHOD_SIZE] = "CONNECT";
    xp_remote_request_t request = {method, url, 0, &(xp_aws_call_t){"", ""}};
    xp_pending_call_t activity;

    if (is_wrapper &&
        (http_option(stream, "proxy") || xp_url_is_served_by(Z_STRVAL_P(target), socket->peer))) {
        const zend_string *given = http_option(stream, "method");

        strlcpy(method, given ? ZSTR_VAL(given) : "GET", sizeof method);
        request.url = Z_STRVAL_P(target);
        request.url_length = Z_STRLEN_P(target);
    } else if (is_wrapper || socket->is_scripts) {
        request.url_length = (size_t)slprintf(url, sizeof url, "%s://%s",
                                              socket->is_local ? "unix" : "tcp", socket->peer);
    } else {
        return;
    }
    xp_remote_begin(&activity, &request, socket->exchange.start_us);
    xp_remote_end(&activity, (xp_outcome_t){.error = connection_error(socket, error)});
}
