/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_WATCH_ALERTS_DELIVERY_H
#define XP_WATCH_ALERTS_DELIVERY_H

#include "engine/watch/alerts/formats.h"

/** One attempt to hand an alert to a receiver. It has a thread of its own, so nothing waits for it.
 */
typedef struct xp_delivery_t xp_delivery_t;

/** The alert is copied, and the receiver must last. @return NULL if it could not start */
xp_delivery_t *xp_delivery_start(const xp_receiver_t *receiver, xp_alert_t alert);

#define XP_DELIVERY_PROBLEM_SIZE 128

/**
 * If the attempt is over, free it.
 * @param problem then set to why it failed, in words without the URL; or to ""
 * @return whether it is over
 */
bool xp_delivery_finish(char problem[XP_DELIVERY_PROBLEM_SIZE], xp_delivery_t *delivery);

#endif
