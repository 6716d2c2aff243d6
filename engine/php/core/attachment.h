/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_CORE_ATTACHMENT_H
#define XP_PHP_CORE_ATTACHMENT_H

#include "engine/shm/probe_registry.h"

/*
 * The probe's hold on the segment. httpd names it with each request, and a command finds it through
 * the state directory. See probe.h for its use.
 */

/**
 * Attach, stay attached, or move to a newer segment. Without one the request runs unprofiled.
 * This waits at most once for each segment, for up to xprof.attach_wait_ms. A worker calls it
 * again before each job.
 * @param timing and `reason` tell /api/health how this PHP times functions, or why it cannot
 */
void xp_attachment_begin_request(xp_timing_t timing, const char *reason);

/** Instead of that, for a probe that cannot record at all: tell /api/health why. */
void xp_attachment_decline_request(const char *reason);

void xp_attachment_end_request(void);

/** Let go of a command's segment, and of the threads that use it. */
void xp_attachment_leave(void);

/** Why a command has no segment. */
const char *xp_attachment_problem(void);

void xp_attachment_startup(void);
void xp_attachment_shutdown(void);

#endif
