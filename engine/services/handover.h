/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SERVICES_HANDOVER_H
#define XP_SERVICES_HANDOVER_H

#include "engine/collector/service.h"

/*
 * The collector's side of engine/shm/handover.h. A thread of its own answers the sockets, because a
 * PHP worker's first request waits for the answer. That thread never touches the disk.
 */

/**
 * Start the thread, which runs until the process exits. Call this first thing in a new collector,
 * with all signals blocked, so that it answers while the previous collector is still stopping.
 * @param listener the abstract socket
 * @param file the segment's
 */
apr_status_t xp_handover_thread_start(xp_segment_t *segment, int listener, int file);

/** Keeps a socket in the state directory, and makes it again if it is deleted. */
extern const xp_service_t xp_handover_service;

#endif
