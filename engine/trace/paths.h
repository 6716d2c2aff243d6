/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_TRACE_PATHS_H
#define XP_TRACE_PATHS_H

#include "engine/trace/trace.h"

/*
 * PHP names each file by its real path, with symlinks resolved. That path changes with every
 * deploy that switches a symlink, and hides the name under which a linked plugin is installed.
 *
 * A file's stable path is the one by which the site reaches it: /srv/shop/current/app/Cart.php for
 * /srv/shop/releases/42/app/Cart.php. Whatever is added up across traces is identified by it. On a
 * site without symlinks the two paths are the same. A trace's `links` hold what is needed to turn
 * one into the other, so nothing here reads the disk.
 */

/** Add the link to the site's release, if there is one. Call it once the trace has its stacks. */
void xp_trace_find_release(xp_trace_t *trace);

/** @return `text`, a path or a message, with real paths made stable; the same pointer if none is */
const char *xp_stable_paths(const xp_trace_t *trace, const char *text);

/** That link, or NULL. Its target is a directory, and not the root. */
const xp_trace_pair_t *xp_trace_release_link(const xp_trace_t *trace);

#endif
