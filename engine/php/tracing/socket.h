/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_TRACING_SOCKET_H
#define XP_PHP_TRACING_SOCKET_H

#include "engine/php/tracing/exchange.h"
#include "engine/protocol/http.h"
#include "engine/protocol/resp.h"
#include "engine/protocol/smtp.h"

/*
 * A client socket among PHP's streams. streams.c sees what passes through it, times the waits, and
 * chooses a protocol by the first bytes. The protocol, in socket_NAME.c, turns them into calls.
 */

typedef struct {
    enum {
        XP_HTTP_IDLE,
        XP_HTTP_WRITING, /* the request is not yet in the journal */
        XP_HTTP_BEGUN,
    } stage;
    xp_http_reply_t reply;
    uint64_t heard_us;
    uint64_t span_id;  /* of the traceparent that we added, or 0 */
    bool is_continued; /* The latest write was not the request's first. */
    const char *error;
    size_t length; /* of the request in the socket's `text` */
} xp_http_state_t;

typedef struct {
    xp_resp_command_t command; /* the exchange's first; its key is in the socket's `text` */
    xp_resp_reader_t commands;
    xp_resp_reader_t replies;
    bool has_command;
} xp_redis_state_t;

typedef struct {
    xp_smtp_t smtp;
    bool has_message;
    uint32_t verdict; /* the code that accepted or refused the message, or 0 */
} xp_smtp_state_t;

typedef struct xp_socket_t {
    const struct xp_socket_protocol_t *protocol; /* NULL until it is known */
    bool is_encrypted;
    bool is_local;   /* a Unix socket */
    bool is_scripts; /* The script opened it, and not an extension or a wrapper. */
    char peer[256];

    /* Until the protocol is known, this holds the time to connect and to be greeted. */
    xp_exchange_t exchange;

    /* A protocol starts with zeros here, and so does each later run of a persistent socket. */
    union {
        xp_http_state_t http;
        xp_redis_state_t redis;
        xp_smtp_state_t smtp;
    } state;
    char text[4096];
} xp_socket_t;

/** Its functions are called only while a run is recorded. */
typedef struct xp_socket_protocol_t {
    /** Before a write. @return false if the bytes are not of this protocol */
    bool (*write)(xp_socket_t *socket, const char *bytes, size_t length);

    /** Before a read, or a select. */
    void (*await)(xp_socket_t *socket);

    /** After it. The length is 0 after a select, and if nothing came. */
    void (*read)(xp_socket_t *socket, const char *bytes, size_t length);

    /** End the present call, if there is one, and clear the exchange. */
    void (*finish)(xp_socket_t *socket);
} xp_socket_protocol_t;

extern const xp_socket_protocol_t xp_http_protocol;
extern const xp_socket_protocol_t xp_redis_protocol;
extern const xp_socket_protocol_t xp_smtp_protocol;
extern const xp_socket_protocol_t xp_other_protocol;

typedef struct {
    char bytes[32 << 10];
    size_t length;       /* The end of a long body is left out. */
    size_t inserted;     /* bytes */
    size_t inserted_end; /* where they end */
} xp_http_extended_t;

/**
 * After xp_http_protocol has seen a write: add a traceparent, if these bytes hold a request's whole
 * head and it is due one. The caller must then write `out`, at least as far as `inserted_end`.
 */
bool xp_http_extend(xp_http_extended_t *out, xp_socket_t *socket, const char *bytes, size_t length);

/** Record a connection that failed, as a remote call. @param error PHP's text, or NULL */
void xp_http_record_failure(xp_socket_t *socket, php_stream *stream, const zend_string *error);

/** Record the exchange as the connecting to Redis. @param error not yet redacted, or NULL */
void xp_redis_record_connection(xp_socket_t *socket, const char *error);

#endif
