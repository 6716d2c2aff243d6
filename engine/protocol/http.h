/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PROTOCOL_HTTP_H
#define XP_PROTOCOL_HTTP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * Reads the HTTP/1 that a script exchanges with another server over a socket. All input is any
 * bytes, and may be cut short anywhere. Nothing allocates, and results point into the input.
 */

/** A method and its NUL fit in this many bytes. */
#define XP_HTTP_METHOD_SIZE 16

typedef struct {
    const char *text;
    size_t length;
} xp_http_text_t;

typedef struct {
    xp_http_text_t method;
    xp_http_text_t target;  /* a path, or a whole URL if the request goes to a proxy */
    xp_http_text_t host;    /* the value of the Host header; its text is NULL if there is none */
    xp_http_text_t headers; /* their lines, for xp_http_next_line() */
    xp_http_text_t body;
} xp_http_request_t;

/** Do the bytes start like a request? */
bool xp_http_is_request(const char *bytes, size_t length);

/** Split a request, or its start. The parts that are missing are empty. */
xp_http_request_t xp_http_request_read(const char *bytes, size_t length);

/** Take the first line from `lines`, without its line break. @return false if none is left */
bool xp_http_next_line(xp_http_text_t *line, xp_http_text_t *lines);

/** The search for a reply's status. Start with zeros. */
typedef struct {
    uint32_t status; /* the latest, which may be an interim one such as 100; 0 if none came */
    bool is_done;    /* the status is final, or the bytes are not HTTP */

    uint8_t kept;       /* how much of `start` is filled */
    bool is_line_empty; /* so far, while the headers of an interim reply are skipped */
    char start[sizeof "HTTP/1.1 200" - 1];
} xp_http_reply_t;

/** Read the reply's next bytes. It does not matter how they are split between calls. */
void xp_http_reply_read(xp_http_reply_t *reply, const char *bytes, size_t length);

#endif
