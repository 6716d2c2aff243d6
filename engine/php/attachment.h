/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_ATTACHMENT_H
#define XP_ATTACHMENT_H

/* The probe's hold on the segment that httpd names with each request. See probe.h for its use. */

/** Attach, stay attached, or move to a newer segment. Without one the request runs unprofiled. */
void xp_attachment_begin_request(void);

void xp_attachment_end_request(void);

void xp_attachment_startup(void);
void xp_attachment_shutdown(void);

#endif
