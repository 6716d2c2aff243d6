/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Watches the client sockets among PHP's streams, for the protocols in socket.h. Each new socket
 * gets its own copy of its operations. An extension's socket gives the copy back as soon as it
 * turns out to speak an unknown protocol: it may be a database driver's, whose waits are queries.
 */
#include "engine/php/tracing/streams.h"

#include <sys/queue.h>

#include <php.h>
#include <php_network.h>

#include "engine/base/ascii.h"
#include "engine/base/hot.h"
#include "engine/php/core/command.h"
#include "engine/php/tracing/propagation.h"
#include "engine/php/tracing/socket.h"

#define MAX_TRANSPORTS 12

typedef struct watch_t {
    php_stream_ops ops; /* first: the stream points here */
    const php_stream_ops *original;
    LIST_ENTRY(watch_t) link;
    bool is_greeted; /* as a mail server greets */
    xp_socket_t socket;
} watch_t;

static LIST_HEAD(, watch_t) watches;

/* The one that a select waits for. An error handler may close it meanwhile. */
static watch_t *selected;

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

static void finish(xp_socket_t *socket)
{
    if (socket->protocol) {
        socket->protocol->finish(socket);
    } else if (socket->is_scripts) {
        xp_other_protocol.finish(socket);
    }
    socket->exchange = (xp_exchange_t){0};
    memset(&socket->state, 0, sizeof socket->state);
}

static const php_stream_ops *stop_watching(php_stream *stream)
{
    watch_t *watch = watch_of(stream);

    if (watch) {
        if (xp_run.is_recording) {
            finish(&watch->socket);
        }
        selected = selected == watch ? NULL : selected;
        stream->ops = watch->original;
        LIST_REMOVE(watch, link);
        free(watch);
    }
    return stream->ops;
}

static const xp_socket_protocol_t *protocol_of(const watch_t *watch, const char *bytes,
                                               size_t length)
{
    xp_resp_command_t command;

    if (xp_http_is_request(bytes, length)) {
        return &xp_http_protocol;
    }
    if (xp_resp_command_read(&command, bytes, length)) {
        return &xp_redis_protocol;
    }
    if (watch->is_greeted && xp_smtp_is_hello(bytes, length)) {
        return &xp_smtp_protocol;
    }
    return watch->socket.is_scripts ? &xp_other_protocol : NULL;
}

static XP_HOT void before_write(php_stream *stream, const char *bytes, size_t length)
{
    watch_t *watch = watch_of(stream);
    xp_socket_t *socket = &watch->socket;

    if (!socket->protocol || !socket->protocol->write(socket, bytes, length)) {
        if (socket->protocol) {
            finish(socket);
        }
        socket->protocol = protocol_of(watch, bytes, length);
        if (!socket->protocol) {
            stop_watching(stream);
            return;
        }
        socket->protocol->write(socket, bytes, length);
    }
    xp_exchange_wait(&socket->exchange);
}

static XP_HOT void after_write(const php_stream *stream)
{
    /* An error handler may have used the stream meanwhile. */
    watch_t *watch = watch_of(stream);

    if (watch) {
        xp_exchange_resume(&watch->socket.exchange);
    }
}

static XP_HOT void before_read(php_stream *stream)
{
    xp_socket_t *socket = &watch_of(stream)->socket;

    if (!socket->protocol && !socket->is_scripts) {
        stop_watching(stream);
        return;
    }
    xp_exchange_wait(&socket->exchange);
    if (socket->protocol) {
        socket->protocol->await(socket);
    } else {
        xp_blocking_begin();
    }
}

static XP_HOT void after_read(watch_t *watch, const char *bytes, ssize_t result)
{
    if (!watch || !xp_run.is_recording) {
        return;
    }
    xp_socket_t *socket = &watch->socket;
    size_t length = result > 0 ? (size_t)result : 0;
    int saved_errno = errno;

    xp_exchange_resume(&socket->exchange);
    if (!socket->protocol && !watch->is_greeted && length > 0) {
        watch->is_greeted = xp_smtp_is_greeting(bytes, length);
        socket->protocol = watch->is_greeted ? NULL : &xp_other_protocol;
    }
    if (socket->protocol) {
        socket->protocol->read(socket, bytes, length);
    }
    errno = saved_errno;
}

/* @return how many of the script's own bytes were written */
static ssize_t write_extended(php_stream *stream, const xp_http_extended_t *request)
{
    const php_stream_ops *original = watch_of(stream)->original;
    size_t written = 0;

    while (written < request->inserted_end) {
        ssize_t result =
            original->write(stream, request->bytes + written, request->length - written);

        if (result <= 0) {
            return result;
        }
        written += (size_t)result;
    }
    return (ssize_t)(written - request->inserted);
}

/* A socket that does not block may take half a header, and the script would not send the rest. */
static bool may_extend(const php_stream *stream)
{
    const watch_t *watch = watch_of(stream);

    return xp_run.is_recording && watch && watch->socket.protocol == &xp_http_protocol &&
           xp_propagation_is_on() && ((const php_netstream_data_t *)stream->abstract)->is_blocked;
}

static XP_HOT ssize_t write_socket(php_stream *stream, const char *bytes, size_t length)
{
    const php_stream_ops *original = watch_of(stream)->original;
    static xp_http_extended_t extended;

    if (xp_run.is_recording) {
        before_write(stream, bytes, length);
    }
    ssize_t result =
        may_extend(stream) && xp_http_extend(&extended, &watch_of(stream)->socket, bytes, length)
            ? write_extended(stream, &extended)
            : original->write(stream, bytes, length);
    after_write(stream);
    return result;
}

static XP_HOT ssize_t read_socket(php_stream *stream, char *bytes, size_t size)
{
    const php_stream_ops *original = watch_of(stream)->original;

    if (xp_run.is_recording) {
        before_read(stream);
    }
    ssize_t result = original->read(stream, bytes, size);
    after_read(watch_of(stream), bytes, result);
    return result;
}

static int close_socket(php_stream *stream, int close_handle)
{
    return stop_watching(stream)->close(stream, close_handle);
}

bool xp_streams_select(php_stream *stream, const xp_wrapped_call_t *call)
{
    if (watch_of(stream)) {
        before_read(stream);
    }
    selected = watch_of(stream);
    if (!selected) {
        return false;
    }
    xp_wrapped_run(call);
    after_read(selected, "", 0);
    return true;
}

static int pass_connect(watch_t *watch, php_stream *stream, php_stream_xport_param *request)
{
    /* PHP knows a Unix socket by the address of its operations. */
    stream->ops = watch->socket.is_local ? watch->original : &watch->ops;
    int result = watch->original->set_option(stream, PHP_STREAM_OPTION_XPORT_API, 0, request);
    stream->ops = &watch->ops;
    return result;
}

static int connect_socket(watch_t *watch, php_stream *stream, php_stream_xport_param *request)
{
    xp_socket_t *socket = &watch->socket;

    xp_exchange_wait(&socket->exchange);
    xp_blocking_begin();
    int result = pass_connect(watch, stream, request);
    xp_exchange_resume(&socket->exchange);

    const zend_string *error = request->outputs.error_text;
    bool has_failed = request->outputs.returncode < 0;

    if (xp_run.is_recording && socket->protocol == &xp_redis_protocol) {
        const char *reason = error ? ZSTR_VAL(error) : "The connection failed.";

        xp_redis_record_connection(socket, has_failed ? reason : NULL);
    } else if (xp_run.is_recording && has_failed) {
        xp_http_record_failure(socket, stream, error);
        socket->exchange = (xp_exchange_t){0};
    }
    return result;
}

/* stream_socket_sendto() and stream_socket_recvfrom() bypass the other operations. */
static int use_transport(watch_t *watch, php_stream *stream, php_stream_xport_param *request)
{
    const php_stream_ops *original = watch->original;
    bool is_seen = xp_run.is_recording && request->inputs.flags == 0;

    if (request->op == STREAM_XPORT_OP_CONNECT || request->op == STREAM_XPORT_OP_CONNECT_ASYNC) {
        return xp_run.is_recording ? connect_socket(watch, stream, request)
                                   : pass_connect(watch, stream, request);
    }
    if (request->op == STREAM_XPORT_OP_ACCEPT) {
        stop_watching(stream);
    } else if (is_seen && request->op == STREAM_XPORT_OP_SEND) {
        before_write(stream, request->inputs.buf, request->inputs.buflen);
    } else if (is_seen && request->op == STREAM_XPORT_OP_RECV) {
        before_read(stream);
    }
    int result = original->set_option(stream, PHP_STREAM_OPTION_XPORT_API, 0, request);

    if (is_seen && request->op == STREAM_XPORT_OP_SEND) {
        after_write(stream);
    } else if (is_seen && request->op == STREAM_XPORT_OP_RECV) {
        after_read(watch_of(stream), request->inputs.buf, request->outputs.returncode);
    }
    return result;
}

static int use_crypto(watch_t *watch, php_stream *stream, php_stream_xport_crypto_param *request)
{
    const php_stream_ops *original = watch->original;

    /* A handshake while connecting is timed already. */
    bool is_timed = xp_run.is_recording && watch->socket.exchange.since_us == 0;

    watch->socket.is_encrypted = true;
    if (is_timed) {
        xp_exchange_wait(&watch->socket.exchange);
    }
    /* OpenSSL knows a stream whose session it may reuse by the address of its operations. */
    if (request->op == STREAM_XPORT_CRYPTO_OP_SETUP && request->inputs.session) {
        stop_watching(request->inputs.session);
    }
    int result = original->set_option(stream, PHP_STREAM_OPTION_CRYPTO_API, 0, request);
    if (is_timed) {
        after_write(stream);
    }
    return result;
}

static int set_socket_option(php_stream *stream, int option, int value, void *parameter)
{
    watch_t *watch = watch_of(stream);

    if (option == PHP_STREAM_OPTION_XPORT_API) {
        return use_transport(watch, stream, parameter);
    }
    if (option == PHP_STREAM_OPTION_CRYPTO_API) {
        return use_crypto(watch, stream, parameter);
    }
    return watch->original->set_option(stream, option, value, parameter);
}

static void note_opener(xp_socket_t *socket)
{
    static const char *const openers[] = {"fsockopen", "pfsockopen", "stream_socket_client", NULL};
    const zend_execute_data *frame = EG(current_execute_data);
    const zend_function *function = frame ? frame->func : NULL;

    if (function && function->type == ZEND_INTERNAL_FUNCTION && function->common.function_name) {
        const zend_string *name = function->common.function_name;
        const zend_module_entry *module = function->internal_function.module;

        socket->is_scripts = xp_is_any_word(ZSTR_VAL(name), ZSTR_LEN(name), openers);
        socket->protocol = module && strcmp(module->name, "redis") == 0 ? &xp_redis_protocol : NULL;
    }
}

static void start_watching(php_stream *stream, bool is_local, const char *peer, size_t peer_length)
{
    const php_stream_ops *ops = stream->ops;
    watch_t *watch = ops->read && ops->write && ops->set_option ? malloc(sizeof *watch) : NULL;

    if (!watch) {
        return;
    }
    memset(watch, 0, offsetof(watch_t, socket.text));
    watch->ops = *ops;
    watch->ops.read = read_socket;
    watch->ops.write = write_socket;
    watch->ops.close = close_socket;
    watch->ops.set_option = set_socket_option;
    watch->original = ops;
    watch->socket.is_local = is_local;
    xp_text_copy(watch->socket.peer, sizeof watch->socket.peer, peer, peer_length);
    if (!is_local) {
        /* PHP ignores what follows the port, so clients put their own data there. */
        watch->socket.peer[strcspn(watch->socket.peer, "/?")] = '\0';
    }
    note_opener(&watch->socket);
    LIST_INSERT_HEAD(&watches, watch, link);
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

    /*
     * A later run may use a persistent socket, or one that a worker opens between jobs. A socket
     * that accepts would pass its operations on.
     */
    if (stream && (xp_run.is_recording || persistent_id || xp_is_command()) &&
        !(flags & STREAM_XPORT_SERVER) &&
        flags & (STREAM_XPORT_CONNECT | STREAM_XPORT_CONNECT_ASYNC)) {
        start_watching(stream, xp_is_word(protocol, protocol_length, "unix"), peer, peer_length);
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
            (zend_string_equals_literal(name, "tcp") || zend_string_equals_literal(name, "unix") ||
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

/* Only persistent sockets are still open, and those of a worker that goes on to its next job. */
static void end(void)
{
    for (watch_t *watch = LIST_FIRST(&watches); watch; watch = LIST_NEXT(watch, link)) {
        finish(&watch->socket);
    }
}

const xp_recorder_t xp_stream_recorder = {.install = install, .end = end, .uninstall = uninstall};
