/* SPDX-License-Identifier: Apache-2.0 */
/*
 * HTTP over PHP's sockets: the http:// wrapper, fsockopen() and stream_socket_client() alike.
 * Each new client socket gets its own copy of its operations, and gives it back as soon as it
 * turns out to speak something else.
 */
#include "engine/php/tracing/builtins.h"
#include "engine/php/tracing/remote.h"

#include "engine/base/ascii.h"
#include "engine/protocol/http.h"
#include "engine/protocol/url.h"

#define MAX_TRANSPORTS 12
#define REQUEST_SIZE 4096
#define URL_SIZE 2304

typedef enum {
    AWAITS_REQUEST,
    AWAITS_STATUS, /* the request is being written, and is not yet in the journal */
    IN_EXCHANGE,
} state_t;

typedef struct {
    php_stream_ops ops; /* first: the stream points here */
    const php_stream_ops *original;
    state_t state;
    bool is_encrypted;
    xp_http_reply_t reply;
    uint64_t start_us; /* of the connection, for its first request; otherwise 0 */
    uint64_t heard_us;
    const char *error;
    xp_pending_call_t activity;
    char peer[256];
    size_t length;
    char request[REQUEST_SIZE];
} watch_t;

static struct {
    char name[16];
    php_stream_transport_factory create;
} transports[MAX_TRANSPORTS];
static size_t transport_count;

static int close_socket(php_stream *stream, int close_handle);

static watch_t *watch_of(const php_stream *stream)
{
    return stream->ops->close == close_socket ? (watch_t *)stream->ops : NULL;
}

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

static void begin_exchange(watch_t *watch)
{
    xp_http_request_t request = xp_http_request_read(watch->request, watch->length);
    xp_http_text_t host =
        request.host.text ? request.host : (xp_http_text_t){watch->peer, strlen(watch->peer)};
    xp_aws_call_t aws = read_headers_and_form(&request);
    char method[XP_HTTP_METHOD_SIZE];
    char url[URL_SIZE];
    xp_text_t text;

    xp_text_copy(method, sizeof method, request.method.text, request.method.length);
    xp_text_init(&text, url, sizeof url);
    if (request.target.length > 0 && request.target.text[0] == '/') {
        xp_text_add(&text, watch->is_encrypted ? "https://" : "http://");
        xp_text_add_bytes(&text, host.text, host.length);
    }
    xp_text_add_bytes(&text, request.target.text, request.target.length);
    xp_remote_begin(&watch->activity, &(xp_remote_request_t){method, url, text.length, &aws},
                    watch->start_us);
    watch->state = IN_EXCHANGE;
    watch->reply = (xp_http_reply_t){0};
    watch->error = NULL;
    watch->heard_us = xp_run_now();
}

static void end_exchange(watch_t *watch)
{
    if (xp_run.is_recording && watch->state == AWAITS_STATUS) {
        begin_exchange(watch);
    }
    if (xp_run.is_recording && watch->state == IN_EXCHANGE) {
        xp_remote_end(&watch->activity, (xp_outcome_t){.end_us = watch->heard_us,
                                                       .status = watch->reply.status,
                                                       .error = watch->error});
        watch->start_us = 0;
    }
    watch->state = AWAITS_REQUEST;
}

static const php_stream_ops *stop_watching(php_stream *stream)
{
    watch_t *watch = watch_of(stream);

    if (watch) {
        end_exchange(watch);
        stream->ops = watch->original;
        free(watch);
    }
    return stream->ops;
}

static ssize_t write_socket(php_stream *stream, const char *bytes, size_t length)
{
    watch_t *watch = watch_of(stream);
    bool is_answered = watch->state == IN_EXCHANGE && watch->reply.status >= 200;

    if (!xp_run.is_recording ||
        ((watch->state == AWAITS_REQUEST || is_answered) && !xp_http_is_request(bytes, length)) ||
        (watch->state == IN_EXCHANGE && watch->reply.status == 101)) {
        return stop_watching(stream)->write(stream, bytes, length);
    }
    if (watch->state == AWAITS_REQUEST || is_answered) {
        end_exchange(watch);
        watch->state = AWAITS_STATUS;
        watch->length = 0;
        watch->start_us = watch->start_us != 0 ? watch->start_us : xp_run_now();
    }
    if (watch->state == AWAITS_STATUS) {
        size_t kept = MIN(length, REQUEST_SIZE - watch->length);

        memcpy(watch->request + watch->length, bytes, kept);
        watch->length += kept;
    }
    return watch->original->write(stream, bytes, length);
}

static void read_reply(watch_t *watch, const char *bytes, ssize_t length)
{
    xp_http_reply_read(&watch->reply, bytes, length > 0 ? (size_t)length : 0);
    watch->error = watch->reply.is_done && watch->reply.status != 0 ? NULL : "No reply came.";

    /* A connection that is kept open may be closed by its peer much later. */
    if (length > 0 || watch->error) {
        watch->heard_us = xp_run_now();
    }
}

static ssize_t read_socket(php_stream *stream, char *bytes, size_t size)
{
    watch_t *watch = watch_of(stream);

    if (!xp_run.is_recording || watch->state == AWAITS_REQUEST) {
        return stop_watching(stream)->read(stream, bytes, size);
    }
    xp_blocking_begin();
    if (watch->state == AWAITS_STATUS) {
        begin_exchange(watch);
    }
    ssize_t length = watch->original->read(stream, bytes, size);
    xp_blocking_end();

    /* An error handler may have used the stream meanwhile. */
    watch = watch_of(stream);
    if (watch && watch->state == IN_EXCHANGE) {
        read_reply(watch, bytes, length);
    }
    return length;
}

static int close_socket(php_stream *stream, int close_handle)
{
    return stop_watching(stream)->close(stream, close_handle);
}

static const zend_string *http_option(php_stream *stream, const char *name)
{
    php_stream_context *context = PHP_STREAM_CONTEXT(stream);
    const zval *value = context ? php_stream_context_get_option(context, "http", name) : NULL;

    return value && Z_TYPE_P(value) == IS_STRING && Z_STRLEN_P(value) > 0 ? Z_STR_P(value) : NULL;
}

static const char *connection_error(const watch_t *watch, const zend_string *error)
{
    if (error) {
        return ZSTR_VAL(error);
    }
    return watch->is_encrypted ? "The TLS handshake failed." : "The connection failed.";
}

/*
 * A connection that fails has carried no request, so its caller has to say what that would have
 * been. Only the peer is known of a bare socket, and of the target of a redirect.
 */
static void record_failed_connection(php_stream *stream, const watch_t *watch,
                                     const zend_string *error)
{
    zend_execute_data *frame = EG(current_execute_data);
    bool is_builtin = frame && frame->func && !ZEND_USER_CODE(frame->func->type);
    const zval *target = is_builtin ? xp_frame_argument(frame, 1, IS_STRING) : NULL;
    const zend_string *name = is_builtin ? frame->func->common.function_name : NULL;
    bool is_wrapper = target && xp_url_is_http(Z_STRVAL_P(target));
    char url[sizeof watch->peer + sizeof "tcp://"];
    char method[XP_HTTP_METHOD_SIZE] = "CONNECT";
    xp_remote_request_t request = {method, url, 0, &(xp_aws_call_t){"", ""}};
    xp_pending_call_t activity;

    if (is_wrapper &&
        (http_option(stream, "proxy") || xp_url_is_served_by(Z_STRVAL_P(target), watch->peer))) {
        const zend_string *given = http_option(stream, "method");

        strlcpy(method, given ? ZSTR_VAL(given) : "GET", sizeof method);
        request.url = Z_STRVAL_P(target);
        request.url_length = Z_STRLEN_P(target);
    } else if (is_wrapper || (name && (zend_string_equals_literal(name, "fsockopen") ||
                                       zend_string_equals_literal(name, "stream_socket_client")))) {
        request.url_length = (size_t)slprintf(url, sizeof url, "tcp://%s", watch->peer);
    } else {
        return;
    }
    xp_remote_begin(&activity, &request, watch->start_us);
    xp_remote_end(&activity, (xp_outcome_t){.error = connection_error(watch, error)});
}

static int connect_socket(php_stream *stream, int value, php_stream_xport_param *request)
{
    xp_blocking_begin();
    int result =
        watch_of(stream)->original->set_option(stream, PHP_STREAM_OPTION_XPORT_API, value, request);
    xp_blocking_end();

    const watch_t *watch = watch_of(stream);

    if (xp_run.is_recording && watch && request->outputs.returncode < 0) {
        record_failed_connection(stream, watch, request->outputs.error_text);
    }
    return result;
}

static int set_socket_option(php_stream *stream, int option, int value, void *parameter)
{
    watch_t *watch = watch_of(stream);

    if (option == PHP_STREAM_OPTION_XPORT_API) {
        php_stream_xport_param *request = parameter;

        if (request->op == STREAM_XPORT_OP_CONNECT && xp_run.is_recording) {
            return connect_socket(stream, value, request);
        }
        if (request->op == STREAM_XPORT_OP_ACCEPT) {
            return stop_watching(stream)->set_option(stream, option, value, request);
        }
    }
    if (option == PHP_STREAM_OPTION_CRYPTO_API) {
        php_stream_xport_crypto_param *request = parameter;

        watch->is_encrypted = true;
        /* OpenSSL knows a stream whose session it may reuse by the address of its operations. */
        if (request->op == STREAM_XPORT_CRYPTO_OP_SETUP && request->inputs.session) {
            const php_stream_ops *original = watch->original;

            stop_watching(request->inputs.session);
            return original->set_option(stream, option, value, parameter);
        }
    }
    return watch->original->set_option(stream, option, value, parameter);
}

static void start_watching(php_stream *stream, const char *peer, size_t peer_length)
{
    const php_stream_ops *ops = stream->ops;
    watch_t *watch = ops->read && ops->write && ops->set_option ? malloc(sizeof *watch) : NULL;

    if (!watch) {
        return;
    }
    memset(watch, 0, offsetof(watch_t, request));
    watch->ops = *ops;
    watch->ops.read = read_socket;
    watch->ops.write = write_socket;
    watch->ops.close = close_socket;
    watch->ops.set_option = set_socket_option;
    watch->original = ops;
    watch->start_us = xp_run_now();
    xp_text_copy(watch->peer, sizeof watch->peer, peer, peer_length);
    stream->ops = &watch->ops;
}

static php_stream_transport_factory original_factory(const char *name, size_t length)
{
    for (size_t i = 0; i < transport_count; i++) {
        if (strlen(transports[i].name) == length && memcmp(transports[i].name, name, length) == 0) {
            return transports[i].create;
        }
    }
    return php_stream_generic_socket_factory;
}

static php_stream *create_socket(const char *protocol, size_t protocol_length, const char *peer,
                                 size_t peer_length, const char *persistent_id, int options,
                                 int flags, struct timeval *timeout,
                                 php_stream_context *context STREAMS_DC)
{
    php_stream *stream = original_factory(protocol, protocol_length)(
        protocol, protocol_length, peer, peer_length, persistent_id, options, flags, timeout,
        context STREAMS_REL_CC);

    /* A persistent socket outlives the run, and one that accepts passes its operations on. */
    if (stream && xp_run.is_recording && !persistent_id && !(flags & STREAM_XPORT_SERVER) &&
        flags & (STREAM_XPORT_CONNECT | STREAM_XPORT_CONNECT_ASYNC)) {
        start_watching(stream, peer, peer_length);
    }
    return stream;
}

static void install(void)
{
    zend_string *name;
    zval *entry;

    ZEND_HASH_FOREACH_STR_KEY_VAL(php_stream_xport_get_hash(), name, entry) {
        if (name && ZSTR_LEN(name) < sizeof transports[0].name &&
            transport_count < MAX_TRANSPORTS &&
            (zend_string_equals_literal(name, "tcp") ||
             xp_starts_with(ZSTR_VAL(name), ZSTR_LEN(name), "ssl") ||
             xp_starts_with(ZSTR_VAL(name), ZSTR_LEN(name), "tls"))) {
            strlcpy(transports[transport_count].name, ZSTR_VAL(name), sizeof transports[0].name);
            transports[transport_count++].create = Z_PTR_P(entry);
            Z_PTR_P(entry) = create_socket;
        }
    }
    ZEND_HASH_FOREACH_END();
}

static void uninstall(void)
{
    for (; transport_count > 0; transport_count--) {
        const char *name = transports[transport_count - 1].name;
        zval *entry = zend_hash_str_find(php_stream_xport_get_hash(), name, strlen(name));

        if (entry && Z_PTR_P(entry) == create_socket) {
            Z_PTR_P(entry) = transports[transport_count - 1].create;
        }
    }
}

const xp_recorder_t xp_stream_recorder = {.install = install, .uninstall = uninstall};
