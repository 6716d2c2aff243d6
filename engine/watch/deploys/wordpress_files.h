/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_WATCH_DEPLOYS_WORDPRESS_FILES_H
#define XP_WATCH_DEPLOYS_WORDPRESS_FILES_H

#include "engine/encoding/json.h"

/**
 * Read the versions in a directory wp-includes or wp-content.
 * @return an object with a member {name, version, stamp} for the core, or for each plugin and
 * theme. The stamp changes with the file that states the version. NULL if the directory cannot be
 *         read. The pool frees it.
 * @param changed_us given a member for each of those: when that file last changed
 */
json_t *xp_wordpress_read(json_t *changed_us, const char *directory, apr_pool_t *pool);

#endif
