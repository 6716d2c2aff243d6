/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_WATCH_DEPLOYS_DEPLOY_H
#define XP_WATCH_DEPLOYS_DEPLOY_H

#include "engine/watch/records/view.h"

#define XP_DEPLOY_MAX_NAME 120

/** Room for a name in which each byte is spelled like \xE9. */
#define XP_DEPLOY_NAME_SIZE (4 * XP_DEPLOY_MAX_NAME + 4)

/**
 * A new record of a deploy.
 * @param source directory, label, wordpress, php or api
 * @param description what happened, in words that can follow "after"
 * @param vhost "" for the whole server
 */
static inline json_t *xp_deploy_make(const char *source, const char *name, const char *description,
                                     const char *vhost, int64_t time_us)
{
    return json_pack("{ss so so ss so so sn sn sb}", "type", "deploy", "time",
                     xp_json_seconds(time_us), "name", xp_json_text(name), "source", source,
                     "vhost", xp_json_text_or_null(vhost), "description", xp_json_text(description),
                     "verdict", "message", "is_final", false);
}

#endif
