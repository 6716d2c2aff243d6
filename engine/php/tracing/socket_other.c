/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Waits on sockets whose protocol is unknown. On a stream, a call is one round trip: some writes
 * and the reads that follow. With the sockets extension, each function call is one.
 */
#include "engine/php/tracing/socket.h"

#include "engine/php/tracing/programs.h"
#include "engine/php/tracing/streams.h"

static void describe_stream(const xp_pending_call_t *call, void *subject)
{
    const xp_socket_t *socket = subject;
    const char *transport = socket->is_encrypted ? "tls" : "tcp";

    xp_activity_write(call, false);
    xp_journal_string(&xp_run.journal, socket->peer);
    xp_journal_string(&xp_run.journal, socket->is_local ? "unix" : transport);
}

static void report(xp_socket_t *socket)
{
    xp_exchange_begin(&socket->exchange, XP_CALL_SOCKET, describe_stream, socket);
    xp_exchange_report(&socket->exchange, (xp_outcome_t){0});
}

static void finish(xp_socket_t *socket)
{
    if (socket->exchange.start_us != 0) {
        report(socket);
    }
    socket->exchange = (xp_exchange_t){0};
}

static bool write_any(xp_socket_t *socket, const char *bytes, size_t length)
{
    (void)bytes;
    (void)length;
    if (socket->exchange.is_begun) {
        finish(socket);
    }
    return true;
}

static void await_any(xp_socket_t *socket)
{
    xp_exchange_show(&socket->exchange, XP_CALL_SOCKET, describe_stream, socket);
}

static void read_any(xp_socket_t *socket, const char *bytes, size_t length)
{
    (void)bytes;
    (void)length;
    if (xp_exchange_has_news(&socket->exchange)) {
        report(socket);
    }
}

const xp_socket_protocol_t xp_other_protocol = {write_any, await_any, read_any, finish};

static void describe_function(const xp_pending_call_t *call, void *subject)
{
    const zend_string *name = ((const zend_function *)subject)->common.function_name;

    xp_activity_write(call, false);
    xp_journal_string(&xp_run.journal, "");
    xp_journal_string(&xp_run.journal, "");
    xp_journal_string(&xp_run.journal, ZSTR_VAL(name));
}

static void record_function(const xp_wrapped_call_t *call)
{
    xp_pending_call_t pending;

    xp_activity_begin(&pending, XP_CALL_SOCKET, 0, describe_function, call->frame->func);
    xp_wrapped_run(call);
    xp_activity_end(&pending, &(xp_outcome_t){0});
}

static bool select_in(const zval *streams, const xp_wrapped_call_t *call)
{
    const zval *element;

    if (!streams || Z_TYPE_P(Z_REFVAL_P(streams)) != IS_ARRAY) {
        return false;
    }
    ZEND_HASH_FOREACH_VAL(Z_ARRVAL_P(Z_REFVAL_P(streams)), element) {
        ZVAL_DEREF(element);
        if (Z_TYPE_P(element) == IS_RESOURCE && (Z_RES_TYPE_P(element) == php_file_le_stream() ||
                                                 Z_RES_TYPE_P(element) == php_file_le_pstream())) {
            php_stream *stream = Z_RES_VAL_P(element);

            if (xp_streams_select(stream, call) || xp_programs_select(stream, call)) {
                return true;
            }
        }
    }
    ZEND_HASH_FOREACH_END();
    return false;
}

/* The wait belongs to the first stream that has a call of its own. */
static void record_select(const xp_wrapped_call_t *call)
{
    if (!select_in(xp_frame_argument(call->frame, 1, IS_REFERENCE), call) &&
        !select_in(xp_frame_argument(call->frame, 2, IS_REFERENCE), call)) {
        record_function(call);
    }
}

static void install(void)
{
    static const xp_wrapping_t wrappings[] = {
        {NULL, "stream_select", record_select, 0},     {NULL, "socket_connect", record_function, 0},
        {NULL, "socket_read", record_function, 0},     {NULL, "socket_recv", record_function, 0},
        {NULL, "socket_recvfrom", record_function, 0}, {NULL, "socket_select", record_function, 0},
        {NULL, "socket_send", record_function, 0},     {NULL, "socket_write", record_function, 0},
    };

    XP_BUILTINS_WRAP(wrappings);
}

const xp_recorder_t xp_socket_recorder = {.install = install};
