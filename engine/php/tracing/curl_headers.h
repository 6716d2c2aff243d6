/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_TRACING_CURL_HEADERS_H
#define XP_PHP_TRACING_CURL_HEADERS_H

#include <php.h>

/*
 * Adds traceparent to a curl handle's request. curl can only replace its list of headers, and does
 * not show it, so this keeps a copy of the script's list. Start with zeros, which mean that the
 * list is unknown. Such a handle is left alone.
 */
typedef struct {
    bool is_known;
    bool is_extended; /* The handle has our lines too. */
    char *lines;      /* each with its NUL; from malloc() */
    size_t length;
} xp_curl_headers_t;

/** At start-up, before curl's functions are wrapped. */
void xp_curl_headers_install(void);

/** Free the copy. @param is_empty whether the handle is now known to have no list */
void xp_curl_headers_clear(xp_curl_headers_t *headers, bool is_empty);

/** For a cloned handle. `copy` must have zeros. */
void xp_curl_headers_copy(xp_curl_headers_t *copy, const xp_curl_headers_t *original);

/** The script has set this array as CURLOPT_HTTPHEADER. */
void xp_curl_headers_follow(xp_curl_headers_t *headers, const zval *list);

/** Before a transfer. @return the span id that it will carry, or 0 */
uint64_t xp_curl_headers_extend(xp_curl_headers_t *headers, const zval *handle, const char *url);

/** Give the handle the script's own list again. This clears curl_errno(). */
void xp_curl_headers_restore(xp_curl_headers_t *headers, const zval *handle);

#endif
