/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PROTOCOL_ROUTE_H
#define XP_PROTOCOL_ROUTE_H

#include "engine/base/text.h"

/* A framework's pattern of URL paths, such as /orders/{order}. Nothing here allocates. */

/** Add a regular expression as a pattern: /posts/(?P<id>[\d]+) becomes /posts/{id}. */
void xp_route_from_regex(xp_text_t *route, const char *regex, size_t length);

/**
 * Whether a path, up to its query, fits a pattern. A segment with a brace stands for any one
 * segment, and `{name?}` also for none.
 */
bool xp_route_fits(const char *route, const char *path);

#endif
