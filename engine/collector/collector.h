/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_COLLECTOR_COLLECTOR_H
#define XP_COLLECTOR_COLLECTOR_H

#include "engine/collector/channel.h"
#include "engine/collector/service.h"

/**
 * Be the collector until SIGTERM or SIGINT: start the services, run both threads, and stop.
 * Any other thread must block all signals, and the process must exit afterwards.
 * @param services ends with NULL
 * @param turn a file that this server's collectors lock, so that each waits for the one before
 */
apr_status_t xp_collector_run(const xp_collector_t *collector, const xp_service_t *const *services,
                              const xp_channel_t *channel, int turn);

/** No healthy step of the work thread takes this long, and the traces that wait are soon lost. */
#define XP_COLLECTOR_STALL_NS (10 * XP_NS_PER_SECOND)

/** How long a running collector's work thread has been in its present step; 0 if none runs. */
uint64_t xp_collector_busy_ns(const xp_segment_t *segment);

#endif
