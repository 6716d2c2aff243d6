/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_BASE_LOG_H
#define XP_BASE_LOG_H

#include <apr_errno.h>

typedef enum {
    XP_LOG_ERROR,
    XP_LOG_WARNING,
    XP_LOG_NOTICE,
    XP_LOG_DEBUG,
} xp_log_level_t;

typedef void xp_log_sink_t(xp_log_level_t level, apr_status_t status, const char *message);

/** Choose where messages go, before any thread starts. Without a sink they are discarded. */
void xp_log_set_sink(xp_log_sink_t *sink);

/** Never call this on a site's request path: it writes to disk. */
void xp_log(xp_log_level_t level, apr_status_t status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#endif
