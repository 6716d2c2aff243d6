/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_WATCH_ALERTS_FORMATS_H
#define XP_WATCH_ALERTS_FORMATS_H

#include "engine/encoding/json.h"
#include "engine/watch/alerts/receiver.h"

/* Writes an alert in a receiver's format. Text from requests stays text in each. */

typedef struct {
    const char *subject; /* For mail: a header's value, already encoded. */
    const char *body;
} xp_alert_t;

/**
 * @param incidents each has opened, or has ended if it has an `end`. Several make a summary, and
 *        none a test.
 * @param host this server's name
 */
xp_alert_t xp_alert_write(const xp_receiver_t *receiver, const json_t *incidents, const char *host,
                          int64_t now_us, apr_pool_t *pool);

#endif
