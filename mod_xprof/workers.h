/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_WORKERS_H
#define XP_MOD_XPROF_WORKERS_H

/** How many requests httpd can serve at once. */
int xp_worker_limit(void);

/** Has httpd's parent count the scoreboard into the segment, since the collector cannot see it. */
void xp_workers_register_hooks(void);

#endif
