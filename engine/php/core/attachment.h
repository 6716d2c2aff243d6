/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_CORE_ATTACHMENT_H
#define XP_PHP_CORE_ATTACHMENT_H

#include "engine/shm/probe_registry.h"

/* The probe's hold on the segment that httpd names with each request. See probe.h for its use. */

/**
 * Attach, stay attached, or move to a newer segment. Without one the request runs unprofiled.
 * @param timing and `reason` tell /api/health how this PHP times functions, or why it cannot
 */
void xp_attachment_begin_request(xp_timing_t timing, const char *reason);

void xp_attachment_end_request(void);

void xp_attachment_startup(void);
void xp_attachment_shutdown(void);

#endif
