/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PROTOCOL_URL_H
#define XP_PROTOCOL_URL_H

#include <stdbool.h>

#include <apr_pools.h>

/* Finds the parts of a URL. Any string is accepted: a URL may be relative, cut short or redacted.
 */

/** The URL's host, with its port if it has one, in lower case. */
const char *xp_url_host(const char *url, apr_pool_t *pool);

/** Where the path begins in a whole or a relative URL. */
const char *xp_url_path(const char *url);

/** Does the URL start with http:// or https://, in any case? */
bool xp_url_is_http(const char *url);

/**
 * Is this the URL's host, in any case? The pattern may start with `*.` for any names below a
 * domain. Without a port, it matches every port.
 */
bool xp_url_has_host(const char *url, const char *pattern);

/** Is `peer`, a host with its port, the server of this http or https URL? */
bool xp_url_is_served_by(const char *url, const char *peer);

#endif
