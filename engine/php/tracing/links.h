/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_TRACING_LINKS_H
#define XP_PHP_TRACING_LINKS_H

/**
 * Record which of WordPress's plugins are symlinks, for engine/trace/paths.h. Call it at the end
 * of a recorded request, while the script's global variables still exist.
 */
void xp_links_record(void);

#endif
